"""A report's figures, against scikit-learn, SciPy and what classify really answers."""

import numpy as np
import pytest
from scipy import stats
from sklearn import datasets, metrics
from sklearn.calibration import calibration_curve
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import decisor
from decisor.learning.probabilities import ProbabilityTally
from decisor.learning.uncertainty import _student, is_clearly_positive, share_interval
from tests.support.memory import traced


def made(classes, rows=600, **options):
    return datasets.make_classification(
        rows, 6, n_informative=4, n_redundant=0, n_classes=classes, random_state=1, **options
    )


@pytest.mark.parametrize("method", ["logistic", "knn"])
@pytest.mark.parametrize("weights", [[0.8], [0.2], [0.5, 0.3, 0.1, 0.1]])
def test_the_figures_are_those_of_scikit_learn(method, weights):
    classes = max(2, len(weights))
    samples, labels = made(classes, weights=weights)
    model = decisor.Classifier(decisor.fit(samples[:300], labels[:300], method=method))
    samples, truth = samples[300:], labels[300:]
    answer = model.classify(samples, include="probabilities")
    found, given = decisor.evaluate(model, samples, truth), answer.probabilities
    if classes == 2:
        rare = np.bincount(truth).argmin()
        assert found["positive_class"] == found["calibration"]["class"] == rare
        happened, stated = truth == rare, given[:, rare]
        auc = metrics.roc_auc_score(happened, stated)
    else:
        happened, stated = given.argmax(axis=1) == truth, given.max(axis=1)
        auc = metrics.roc_auc_score(truth, given, multi_class="ovr")
    assert found["auc"] == pytest.approx(auc)
    assert found["log_loss"] == pytest.approx(metrics.log_loss(truth, given))
    balanced = metrics.balanced_accuracy_score(truth, answer.labels)
    assert found["balanced_accuracy"] == pytest.approx(balanced)
    bins = [
        [each[key] for each in found["calibration"]["bins"]] for key in ("observed", "probability")
    ]
    assert np.allclose(bins, calibration_curve(happened, stated, n_bins=10))
    interval = stats.binomtest(found["correct"], 300).proportion_ci(method="wilson")
    assert found["accuracy_interval"] == pytest.approx(list(interval))
    assert found["baseline"]["accuracy"] == np.bincount(truth).max() / 300


def test_a_fit_reports_on_held_out_probabilities(send):
    samples, labels = made(3, rows=2000)
    body = {"samples": samples.tolist(), "labels": labels.tolist(), "method": "lda"}
    report = send("held/fit", body)["report"]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = LinearDiscriminantAnalysis()
    given = cross_val_predict(model, samples, labels, cv=folds, method="predict_proba")
    # The two divide the covariance by N and by N − 3.
    assert report["log_loss"] == pytest.approx(metrics.log_loss(labels, given), 3e-4)
    auc = metrics.roc_auc_score(labels, given, multi_class="ovr")
    assert report["auc"] == pytest.approx(auc, 1e-4)


def test_the_baseline_is_the_cheapest_constant_answer():
    model = {"kind": "bayes", "classes": ["ok", "bad"], "likelihood": {"type": "given"}}
    rows = [[0.6, 0.4]] * 10, ["ok"] * 9 + ["bad"]
    plain = decisor.evaluate(model, *rows)
    assert plain["baseline"] == {
        "class": "ok",
        "accuracy": 0.9,
        "average_loss": 0.1,
        "beaten": False,
    }
    assert plain["notes"][0].startswith(
        "The model does not beat the baseline: always answering 'ok'"
    )
    costly = decisor.evaluate(model, *rows, loss={"bad": {"ok": 20}})["baseline"]
    assert (costly["class"], costly["accuracy"], costly["average_loss"]) == ("bad", 0.1, 0.9)


def test_a_model_that_only_ranks_a_rare_class_is_pointed_to_the_thresholds():
    model = {"kind": "bayes", "classes": ["ok", "bad"], "likelihood": {"type": "given"}}
    found = decisor.evaluate(model, [[9, 1]] * 400 + [[7, 3]] * 20, ["ok"] * 400 + ["bad"] * 20)
    assert "It does rank the rows (AUC 1.00)" in found["warnings"][0]


def test_a_good_model_that_rejects_most_rows_still_beats_the_baseline():
    samples, labels = made(2)
    model = decisor.fit(samples, labels, method="qda", reject={"min_probability": 0.999})
    found = decisor.evaluate(model, samples, labels)
    assert found["accuracy"] < found["baseline"]["accuracy"]
    assert found["baseline"]["beaten"]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "logistic"},
        {"method": "knn", "k": 10},  # its probabilities lie on the round thresholds
        {"method": "lda", "loss": {"1": {"0": 4}}, "reject": {"cost": 0.6}},
        {"method": "qda", "reject": {"min_probability": 0.7, "max_distance": 3}},
    ],
)
def test_each_threshold_is_what_its_loss_selects(options):
    samples, labels = made(2, weights=[0.75])
    model = decisor.Classifier(decisor.fit(samples[:300], labels[:300], **options))
    samples, actual = samples[300:], labels[300:] == 1
    samples[0, 0] = np.nan
    table = decisor.evaluate(model, samples, labels[300:])["thresholds"]
    assert len(table) > 10
    for row in table:
        answer = model.classify(samples, loss=row["loss"], include="probabilities")
        flagged = answer.indices == 1
        assert row["flagged"] == flagged.mean()
        assert row["recall"] == flagged[actual].mean()
        assert row["precision"] == (actual[flagged].mean() if flagged.any() else None)
        if "reject" not in options:
            assert (flagged == (answer.probabilities[:, 1] > row["threshold"])).all()
            assert row["average_loss"] == pytest.approx((answer.indices != actual).mean())


def test_a_thousand_classes_take_bounded_memory_and_give_nearly_the_exact_auc():
    rows, classes, random = 20_000, 1000, np.random.default_rng(0)
    truth = np.arange(rows) % classes
    with traced() as memory:
        tally = ProbabilityTally(truth, classes)
        for block in np.split(np.arange(rows), 40):
            given = random.normal(size=(len(block), classes))
            given[np.arange(len(block)), truth[block]] += 1
            tally.add(block, stats.norm.cdf(given))
        found = tally.figures(range(classes), None)
    assert memory.peak < 8 * rows * classes / 2
    assert found["auc"] == pytest.approx(stats.norm.cdf(1 / np.sqrt(2)), abs=0.006)


@pytest.mark.parametrize(("subjects", "rows"), [(6, 50), (40, 10)])
def test_the_interval_covers_the_truth_when_a_subjects_rows_agree(subjects, rows):
    random, clusters = np.random.default_rng(0), np.repeat(np.arange(subjects), rows)
    grouped = plain = 0
    for _ in range(400):
        hits = (random.random(len(clusters)) < random.beta(0.7, 0.3, subjects)[clusters]) * 1.0
        (low, high), (near, far) = share_interval(hits, clusters), share_interval(hits, None)
        grouped, plain = grouped + (low <= 0.7 <= high), plain + (near <= 0.7 <= far)
    assert plain < 0.7 * 400
    assert grouped > 0.92 * 400


def test_perfect_subjects_count_once_each():
    low, high = share_interval(np.ones(1000), np.arange(1000) // 100)
    assert low < stats.binomtest(10, 10).proportion_ci(method="wilson").low
    assert high == 1


def test_students_quantiles():
    freedoms = np.arange(1, 60)
    assert np.allclose(list(map(_student, freedoms)), stats.t.ppf(0.975, freedoms), atol=0.003)


def test_noise_seldom_counts_as_better():
    noise = np.random.default_rng(0).choice([-1.0, 1.0], (400, 30)).repeat(5, axis=1)
    assert sum(is_clearly_positive(each, np.arange(150) // 5) for each in noise) < 0.08 * 400
