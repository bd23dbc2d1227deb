"""Every linear and Bayes form against exact arithmetic, on awkward data and next to boundaries."""

import numpy as np
import pytest

from decisor import Classifier
from decisor.engine.result import Reason
from decisor.engine.scorer import Requested
from decisor.table import as_table
from tests.support.exact import Exact, real
from tests.support.models import DATA, FORMS, LIKELIHOODS, Maker, applies

CASES = [(form, data) for form in FORMS for data in DATA if applies(form, data)]
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))]
EXTREMES = [0.0, 5e-324, 1e-300, 1e-160, 1e-20, 1.0, 1e16, 1e20, 1e100, 1e154, 1e200, 1.7e308]


def outcomes(result):
    return result.indices * 16 + result.reason_codes


def edge_rows(classifier, rows, options):
    """Pairs of rows, as close as doubles allow, on either side of a change in the outcome."""
    low, high = np.array(rows[::2]), np.array(rows[1::2])
    start, end = (outcomes(classifier.classify(x, **options)) for x in (low, high))
    differ = np.flatnonzero(start != end)[:4]
    low, high, start = low[differ], high[differ], start[differ]
    for _ in range(60):
        middle = low / 2 + high / 2
        same = outcomes(classifier.classify(middle, **options)) == start
        low[same], high[~same] = middle[same], middle[~same]
    return [*low.tolist(), *high.tolist()]


def assert_exact(model, rows, result, options):
    exact = Exact(model)
    reasons = {item["row"]: item["reason"] for item in result.undecided}
    for index, (row, label) in enumerate(zip(rows, result.labels, strict=True)):
        answer, reason = exact.classify(row, **options), reasons.get(index)
        if reason not in ("tie", "out_of_range"):
            assert (label, reason) == (answer.label, answer.reason), (row, options)


def assert_alone_alike(classifier, rows, result, options):
    alone = [classifier.classify([row], **options) for row in rows]
    assert [one.labels[0] for one in alone] == result.labels
    assert [one.reason_codes[0] for one in alone] == result.reason_codes.tolist()
    assert np.array_equal(np.concatenate([one.candidates for one in alone]), result.candidates)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("form", "data"), CASES)
def test_labels_are_exact_in_any_batch(form, data, seed):
    maker = Maker(form, data, seed, width=3 + seed, count=3 + seed)
    classifier = Classifier(maker.model)
    for options in maker.options():
        crowd = maker.rows(400)
        rows = crowd[:6]
        if data != "categories":
            rows += edge_rows(classifier, crowd[:60], options)
        result, rest = classifier.classify(rows + crowd, **options).split([len(rows), 400])
        assert_exact(maker.model, rows, result, options)
        assert_alone_alike(classifier, rows, result, options)
        for include in ("scores", "explanation"):
            other = classifier.classify(rows, include=[include], **options)
            assert np.array_equal(outcomes(other), outcomes(result))
        if data not in ("grid", "apart") or (form in LIKELIHOODS and data == "apart"):
            assert np.isin(rest.reason_codes, [Reason.TIE, Reason.OUT_OF_RANGE]).sum() <= 1


@pytest.mark.parametrize("form", FORMS)
def test_on_a_grid_only_true_ties_are_ties(form):
    maker = Maker(form, "grid")
    rows, exact = maker.rows(60), Exact(maker.model)
    result = Classifier(maker.model).classify(rows)
    for item in result.undecided:
        answer = exact.classify(rows[item["row"]])
        if item["reason"] != answer.reason:  # equal on paper, but from rounded probabilities
            best, second = sorted(answer.scores)[:-3:-1]
            assert best - second < 1e-14
    assert_exact(maker.model, rows, result, {})


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("data", ["plain", "units"])
@pytest.mark.parametrize("form", FORMS)
def test_extreme_magnitudes_spoil_no_label_and_no_other_row(form, data, seed):
    maker = Maker(form, data, seed)
    classifier, shape = Classifier(maker.model), (20, maker.numeric)
    wild = maker.random.choice(EXTREMES, shape) * maker.random.choice([1, 1, -1], shape)
    rows = np.where(maker.random.random(shape) < 0.5, wild, maker.rows(20)).tolist()
    tame = maker.rows(300)
    for options in list(maker.options())[:2]:
        result, rest = classifier.classify(rows + tame, **options).split([20, 300])
        assert_exact(maker.model, rows, result, options)
        assert_alone_alike(classifier, rows, result, options)
        assert rest.labels == classifier.classify(tame, **options).labels


@pytest.mark.parametrize(("form", "data"), CASES)
def test_error_bounds_hold_and_probabilities_keep_their_digits(form, data):
    maker = Maker(form, data)
    classifier, exact, rows = Classifier(maker.model), Exact(maker.model), maker.rows(16)
    answers = [exact.classify(row) for row in rows]
    encoder = classifier.encoder
    with np.errstate(all="ignore"):
        scorer = classifier.document.compile(encoder, classifier.classes)
        form = encoder.input_form(scorer.input)
        block, *_ = encoder.block(encoder.read(as_table(rows), ()), slice(None), form)
        tiers = [scorer.score(block, Requested()), scorer.estimate(block, Requested())]
    for scores in filter(None, tiers):
        bounds = np.broadcast_to(scores.errors, scores.values.shape)
        for answer, values, errors in zip(answers, scores.values, bounds, strict=True):
            if answer.scores is None or not np.isfinite(values + errors).all():
                continue
            misses = [real(s) - v for s, v in zip(answer.scores, values, strict=True)]
            # Only differences between classes count, so one shift must bring all within bounds.
            assert max(misses - errors) <= min(misses + errors)

    if classifier.has_probabilities:
        result = classifier.classify(rows, include=["probabilities"])
        linear_offset = data == "offset" and form in ("two_class", "argmax")
        for answer, found in zip(answers, result.probabilities, strict=True):
            wanted = np.array(answer.probabilities or np.nan, float)
            np.testing.assert_allclose(found, wanted, rtol=1e-5 if linear_offset else 1e-6)


@pytest.mark.parametrize("data", ["plain", "offset", "standardised"])
@pytest.mark.parametrize("form", ["argmax", "pairwise", "covariance", "covariances", "variances"])
def test_wide_models_decide_nearly_every_row_of_a_large_batch(form, data):
    maker = Maker(form, data, width=48, count=5)
    classifier, rows = Classifier(maker.model), np.array(maker.rows(12_000))
    result = classifier.classify(rows)
    assert (result.reason_codes == Reason.TIE).sum() <= 3
    careful = classifier.classify(rows[:2000], include=["explanation"])
    assert np.array_equal(outcomes(careful), outcomes(result)[:2000])
    backwards = classifier.classify(np.asfortranarray(rows)[::-1])
    assert np.array_equal(outcomes(backwards)[::-1], outcomes(result))
