"""`auto`: what the race chooses, how it calibrates, and whether its report can be believed."""

import itertools
import re

import numpy as np
import pytest
from sklearn import datasets

import decisor
from decisor import Classifier
from decisor.engine import parallel
from decisor.learning import auto, plain_json, race
from decisor.learning.columns import build_dataset
from decisor.learning.options import parse_fit_options
from decisor.learning.training import train
from decisor.limits import NO_LIMITS
from decisor.models.calibration import calibrate
from decisor.models.problem import own_threads, parallel_map
from decisor.table import as_table


def fitted(samples, labels, **options):
    parsed = parse_fit_options(options)
    return train(build_dataset(as_table(samples), labels, parsed, NO_LIMITS), parsed, NO_LIMITS)


def method_of(fit):
    return fit.document["metadata"]["fit"]["method"]


def probabilities(document, samples):
    return Classifier(document).classify(samples, include="probabilities").probabilities


def test_the_leaderboard_has_the_winner_first_and_losers_dropped_early(send):
    samples, labels = datasets.make_circles(90, noise=0.05, factor=0.4, random_state=0)
    answer = send("rings/fit", {"samples": samples.tolist(), "labels": labels.tolist(), "folds": 3})
    best, *others = answer["leaderboard"]
    assert (answer["method"], answer["has_probabilities"]) == (best["method"], True)
    assert (best["rows"], best["dropped"], best["average_loss"]) == (90, False, 0)
    lda = next(entry for entry in others if entry["method"] == "lda")
    assert (lda["rows"], lda["dropped"], lda["accuracy"] < 0.7) == (30, True, True)


def test_each_family_wins_on_its_own_kind_of_table():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 5))
    plane = random.random(400) < 1 / (1 + np.exp(-2 * x.sum(axis=1)))
    assert method_of(fitted(x, plane)) in ("logistic", "lda")
    assert method_of(fitted(x, (x[:, 0] > 0.5) & (x[:, 1] < 1))) in ("additive", "boosting")
    assert method_of(fitted(x, np.sin(1.5 * x[:, :3].sum(axis=1)) > 0)) == "kernel"


def test_the_choice_is_made_under_the_loss():
    """One candidate knows the common rows better. The other finds the rare, costly ones."""
    labels = np.arange(2000) % 2
    data = build_dataset(as_table(np.zeros((2000, 1))), labels, parse_fit_options({}), NO_LIMITS)
    sharp, wary = np.where(labels, 0.99, 0.01), np.where(labels, 0.7, 0.3)
    sharp[1:200:2] = 0.01
    wary[:600:2] = 0.7

    def winner(**options):
        parsed = parse_fit_options(options)
        contest = race.Race(data, {0: auto.Fold(labels[:0], np.arange(2000))}, parsed, NO_LIMITS)
        entrants = [
            race.Candidate(rank, {}, {}, {0: auto.Model({}, [])}, {0: np.log([1 - p, p]).T})
            for rank, p in ((10, sharp), (20, wary))
        ]
        return contest.winner(contest.standings(entrants, [0])).candidate.rank

    assert (winner(), winner(loss=[[0, 1], [8, 0]])) == (10, 20)


def test_the_loss_and_priors_reach_the_document():
    x, y = datasets.make_moons(30, noise=0.2, random_state=0)
    assert fitted(x, y, loss=[[0, 1], [9, 0]]).document["loss"].tolist() == [[0, 1], [9, 0]]
    assert fitted(x, y, priors=[0.9, 0.1]).document["priors"].tolist() == [0.9, 0.1]


def test_calibration_recovers_a_known_factor_and_biases():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(20_000, 3)) + [1, 0, -1]
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    found = calibrate(4 * logits + [0, 2, 0], labels, np.bincount(labels) / len(labels))
    assert found.factor == pytest.approx(0.25, rel=0.03)
    np.testing.assert_allclose(found.biases - found.biases[0], [0, -0.5, 0], atol=0.08)


def test_an_overconfident_winner_is_calibrated():
    """Five copies of each column make naive Bayes five times too sure. Only Bayes takes priors."""
    random = np.random.default_rng(0)
    y = np.arange(4000) % 2
    x = (random.normal(size=(4000, 8)) + 0.4 * y[:, None]).repeat(5, axis=1)
    plain = decisor.fit(x[:300], y[:300], "naive_bayes")
    chosen = fitted(x[:300], y[:300], priors=[0.5, 0.5]).document

    def overconfidence(document):
        p = probabilities(document, x[300:])
        return p.max(axis=1).mean() - (p.argmax(axis=1) == y[300:]).mean()

    assert abs(overconfidence(chosen)) < 0.04 < 0.15 < overconfidence(plain)


def test_the_report_on_noise_is_not_flattered_by_the_choice():
    reports, winners = [], []
    for seed in range(12):
        fit = fitted(np.random.default_rng(seed).normal(size=(36, 4)), np.arange(36) % 2)
        reports.append(fit.report["accuracy"])
        winners.append(fit.leaderboard[0]["accuracy"])
    assert np.mean(reports) < 0.54
    assert np.mean(reports) < np.mean(winners)


def test_the_report_reuses_the_race(monkeypatch):
    fits, fit_fold = [], race.fit_fold

    def counting(data, fold, options, *rest):
        fits.append((options.method, options.penalty, options.scale, int(fold.held[0])))
        return fit_fold(data, fold, options, *rest)

    monkeypatch.setattr(race, "fit_fold", counting)
    assert fitted(*datasets.make_moons(30, noise=0.2, random_state=0)).report["folds"] == 5
    assert len(fits) == len(set(fits))


@pytest.mark.parametrize("rows", [30, 200])
def test_a_missing_value_is_evidence(rows):
    random, labels = np.random.default_rng(0), np.arange(rows) % 2
    x = random.normal(size=(rows, 2))
    x[labels == 1, 0] = np.nan
    result = Classifier(fitted(x, labels).document).classify([[np.nan, 0], [0, 0]])
    assert result.labels == [1, 0]


def test_the_model_depends_on_neither_the_threads_nor_the_report():
    x, y = datasets.make_classification(300, 10, n_informative=6, random_state=0)
    documents = []
    try:
        for threads, folds in ((1, 0), (3, 5)):
            parallel.set_threads(threads)
            documents.append(plain_json(fitted(x, y, folds=folds).document))
    finally:
        parallel.set_threads(None)
    assert documents[0] == documents[1]


def test_auto_says_when_it_sampled_or_ran_out_of_time(monkeypatch, caplog):
    clock = itertools.count().__next__
    monkeypatch.setattr(auto, "_RACING_SHARE", 0.7)
    monkeypatch.setattr(auto, "monotonic", clock)
    monkeypatch.setattr(race, "monotonic", clock)
    document = decisor.fit(*datasets.load_digits(return_X_y=True), seconds=0.5)
    assert document["metadata"]["fit"]["rows"] == 1797
    assert "of the 1,797 rows" in caplog.text
    assert "budget of 0.5 s ran out" in caplog.text


def test_the_last_trees_are_grown_on_the_rows_that_the_budget_allows(monkeypatch):
    x = np.random.default_rng(0).normal(size=(3000, 3))
    y = (x[:, 0] > 0.5) & (x[:, 1] < 1)
    assert not any("were grown on" in note for note in fitted(x, y, seconds=1, folds=0).notes)
    monkeypatch.setattr(auto, "_CELLS_A_SECOND", 1)  # folds of 500 rows
    monkeypatch.setattr(auto, "_LAST_FIT_SHARE", 1e-9)
    short = fitted(x, y, seconds=1, folds=0)
    assert re.search(r"were grown on 50\d of the 3,000 rows", " ".join(short.notes))
    assert (probabilities(short.document, x).argmax(axis=1) == y).mean() > 0.98


def test_a_model_that_is_slow_to_score_is_tested_on_fewer_rows(monkeypatch):
    x, y = datasets.make_moons(200, noise=0.2, random_state=0)
    whole = fitted(x, y)
    monkeypatch.setattr(auto, "_REPORT_WORK", 0)
    monkeypatch.setattr(auto, "_LEAST_REPORTED_ROWS", 50)
    sampled = fitted(x, y)
    assert (whole.report["rows"], sampled.report["rows"]) == (200, 50)
    assert any("a random 50 of the 200 rows" in note for note in sampled.notes)
    assert plain_json(sampled.document) == plain_json(whole.document)


def test_fits_that_run_side_by_side_share_the_threads():
    def shares(jobs):
        return parallel_map(lambda _: own_threads(), range(jobs), 10**9)

    try:
        parallel.set_threads(4)
        assert (shares(1), shares(2), shares(5), own_threads()) == ([4], [2, 2], [1] * 5, 4)
    finally:
        parallel.set_threads(None)


@pytest.mark.parametrize(
    ("rows", "width", "classes"), [(10, 2, 2), (10, 2, 5), (30, 600, 2), (900, 8, 300)]
)
def test_extreme_shapes(rows, width, classes):
    random, labels = np.random.default_rng(0), np.arange(2 * rows) % classes
    x = 8 * random.normal(size=(classes, width))[labels] + random.normal(size=(2 * rows, width))
    p = probabilities(fitted(x[:rows], labels[:rows], seconds=2).document, x[rows:])
    assert (p.argmax(axis=1) == labels[rows:]).mean() >= 0.8
