"""Options, reasons, explanations and limits, as a caller of the library meets them."""

import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from decisor import Classifier
from decisor.classify_options import Options
from decisor.engine import parallel
from decisor.errors import AbandonedError, InvalidError, LimitError
from decisor.limits import Limits, RequestContext
from decisor.table import as_table
from tests.support.models import BASES, FORMS, Maker
from tests.support.needs import ROOT


def example(name, **changes):
    model = json.loads((ROOT / "examples" / f"{name}.json").read_text()) | changes
    return Classifier(model)


def given(count=2, **changes):
    return example("bayes", classes=list("abc")[:count], likelihood={"type": "given"}, **changes)


def outcomes(result):
    reasons = {item["row"]: item["reason"] for item in result.undecided}
    return [(label, reasons.get(row)) for row, label in enumerate(result.labels)]


@pytest.mark.parametrize(
    ("name", "options", "place"),
    [
        ("regions", {"include": ["probabilities"]}, "/include"),
        ("regions", {"include": ["scores", "odds"]}, "/include/1"),
        ("regions", {"loss": np.eye(3)}, "/loss"),
        ("regions", {"priors": [0.5, 0.25, 0.25]}, "/priors"),
        ("regions", {"reject": {"min_probability": 0.5}}, "/reject/min_probability"),
        ("regions", {"reject": {"max_distance": 1}}, "/reject/max_distance"),
        ("prototypes", {"reject": {"cost": 1}}, "/reject/cost"),
        ("neighbors", {"priors": [0.5, 0.5]}, "/priors"),
        ("fraud", {"loss": np.eye(3)}, "/loss"),
        ("fraud", {"loss": [[0, None], [1, 0]]}, "/loss/0/1"),
        ("fraud", {"priors": [-1, 2]}, "/priors/0"),
        ("fraud", {"priors": [0, 0]}, "/priors"),
        ("fraud", {"reject": {"threshold": 1}}, "/reject/threshold"),
        ("fraud", {"reject": 0.5}, "/reject"),
        ("fraud", {"resolve": 1}, "/resolve"),
    ],
)
@pytest.mark.parametrize("samples", [[], [[0, 0]]])
def test_an_option_that_does_not_apply_is_refused(name, options, place, samples):
    with pytest.raises(InvalidError) as refusal:
        example(name).classify(samples, **options)
    assert (refusal.value.code, refusal.value.errors[0]["pointer"]) == ("invalid_option", place)


def test_a_requests_settings_replace_the_models_for_that_request_alone():
    model = given(loss=[[0, 1], [9, 0]], reject={"min_probability": 0.9})
    assert outcomes(model.classify([[0.8, 0.2]])) == [(None, "low_confidence")]
    assert model.classify([[0.8, 0.2]], reject={}).labels == ["b"]
    assert model.classify([[0.8, 0.2]], reject={}, loss=[[0, 1], [1, 0]]).labels == ["a"]
    assert model.classify([[0.8, 0.2]], reject={}, priors=[0.9, 0.1]).labels == ["a"]
    assert model.classify([[0.8, 0.2]]).labels == [None]


def test_a_row_on_a_reject_threshold_is_a_tie():
    rows, reject = [[0.7, 0.3], [0.6, 0.4], [0.5, 0.5]], {"min_probability": 0.6}
    resolved = [("a", None), ("a", "tie"), (None, "low_confidence")]
    assert outcomes(given().classify(rows, reject=reject)) == resolved
    assert given().classify(rows, reject=reject, resolve=False).labels == ["a", None, None]
    far = example("bayes").classify([[4.9], [5], [5.1]], reject={"max_distance": 3})
    assert outcomes(far) == [("W2", None), ("W2", "tie"), (None, "outlier")]


def test_a_row_whose_numbers_miss_a_threshold_gets_no_guess():
    # The second neighbour is 0.1 or 0.5, equally far in decimals, so a's share is 0.5 to 1.
    model = example("neighbors", k=2, samples=[[0.3], [0.1], [0.5]], labels=["a", "a", "b"])
    result = model.classify([[0.3]], include=["probabilities"], reject={"min_probability": 0.9})
    assert result.probabilities.max() < 0.9
    assert outcomes(result) == [(None, "low_confidence")]


def test_pairwise_resolves_by_pairs_won_and_not_by_score():
    # b and c win two pairs each; a has the best score, but wins only one.
    weights = [[0, d] for d in (-0.1, -0.1, 1, 5, -9, 5)]
    model = example("pairwise", classes=list("abcd"), weights=weights)
    for rows in (1, 300):
        assert outcomes(model.classify([[0]] * rows, resolve=True)) == [("b", "unclaimed")] * rows


def test_zero_probabilities_rule_classes_out():
    rows = [[0, 1, 0], [0, 0, 0], [1, -1, 1], [0, 1e-320, 0]]
    result = given(3).classify(rows, include=["probabilities"])
    assert outcomes(result) == [("b", None), (None, "outlier"), (None, "out_of_range"), ("b", None)]
    assert [item["candidates"] for item in result.undecided] == [[], []]
    np.testing.assert_array_equal(result.probabilities[:, 1], [1, np.nan, np.nan, 1])
    counts = {"type": "multinomial", "probabilities": [[0.5, 0.5, 0], [0, 0.1, 0.9]]}
    result = example("bayes", likelihood=counts).classify([[0, 1, 0], [0, 9, 1], [1, 0, 1]])
    assert outcomes(result) == [("W1", None), ("W2", None), (None, "outlier")]


def test_a_small_risk_keeps_its_digits():
    result = example("bayes").classify([[100]], include=["scores"])
    assert result.score == "risk"
    np.testing.assert_allclose(result.scores, [[1, math.exp(-198)]], rtol=1e-9)


def test_rows_that_cannot_be_encoded_have_no_numbers_and_spoil_no_others():
    rows = [[None, "snow"], [16, "sun"], [9, "snow"], [9, None]] * 3000
    result = example("weather").classify(rows, include=["scores", "explanation"], resolve=True)
    reasons = ["missing_value", None, "unknown_category", "missing_value"]
    assert outcomes(result) == list(zip([None, "go", None, None], reasons, strict=True)) * 3000
    assert np.isnan(result.scores).all(axis=1).tolist() == [bool(r) for r in reasons] * 3000
    assert [item is None for item in result.explanation] == [bool(r) for r in reasons] * 3000


def test_encoding_and_terms_that_overflow_are_out_of_range():
    tiny = example("two-class", features=[{"name": "a", "scale": 1e-200}, "b"])
    assert outcomes(tiny.classify([[1e200, 0], [1, 0]])) == [(None, "out_of_range"), ("W1", None)]
    logs = example("wave", basis={"type": "terms", "terms": ["log(x1)", "sqrt(x2)"]})
    result = logs.classify([[0, 1], [9, -1], [9, 0]], include=["explanation"], resolve=True)
    assert outcomes(result) == [(None, "out_of_range")] * 2 + [("above", None)]
    assert result.explanation[:2] == [None, None]


def test_an_infinite_sample_is_refused_by_its_place():
    rows = np.zeros((50_000, 2))
    rows[[40_000, 49_000], 1] = np.inf
    with pytest.raises(InvalidError) as refusal:
        example("regions").classify(rows)
    assert refusal.value.errors[0]["pointer"] == "/samples/40000/1"


@pytest.mark.parametrize("form", FORMS)
def test_an_empty_batch(form):
    maker = Maker(form, "plain")
    result = Classifier(maker.model).classify([], include=["scores", "explanation"])
    assert (result.labels, result.undecided, result.explanation) == ([], [], [])
    assert result.scores.shape == (0, maker.count)


@pytest.mark.parametrize("form", FORMS)
def test_the_callers_array_is_left_alone(form):
    maker = Maker(form, "plain")
    rows = np.array(maker.rows(40))
    rows.flags.writeable = False
    for include in ([], ["scores"], ["explanation"]):
        assert len(Classifier(maker.model).classify(rows, include=include).labels) == 40


@pytest.mark.parametrize("form", ["two_class", "one_vs_rest", "argmax", *BASES])
def test_contributions_add_up_to_the_scores(form):
    maker = Maker(form, "categories")
    result = Classifier(maker.model).classify(maker.rows(9), include=["scores", "explanation"])
    for item, scores in zip(result.explanation, result.scores, strict=True):
        assert item["contributions"].shape == (maker.count, len(item["terms"]))
        np.testing.assert_allclose(item["contributions"].sum(axis=1), scores)


def test_linear_explanations_name_terms_and_pairs():
    (item,) = example("pairwise").classify([[4, 3]], include=["explanation"]).explanation
    assert item["contributions"].tolist() == [[-4, -3, 5], [-4, 0, 3], [-4, 3, 0]]
    assert item["pairs"][0] == {"between": ["W1", "W2"], "value": -2}
    assert [pair["value"] for pair in item["pairs"]] == [-2, -1, -1]
    circle = example("circle", features=["u", "v"]).classify([[1, 2]], include="explanation")
    assert circle.explanation[0]["terms"] == ["u", "v", "u^2", "u*v", "v^2", "1"]


@pytest.mark.parametrize("form", ["covariance", "covariances"])
def test_log_likelihoods_are_the_densities(form):
    maker = Maker(form, "plain")
    spec, rows = maker.model["likelihood"], maker.rows(5)
    matrices = spec.get("covariances") or [spec["covariance"]] * 3
    wanted = [
        multivariate_normal(*p).logpdf(rows) for p in zip(spec["means"], matrices, strict=True)
    ]
    found = Classifier(maker.model).classify(rows, include=["explanation"]).explanation
    np.testing.assert_allclose([item["log_likelihoods"] for item in found], np.transpose(wanted))


def test_two_classes_are_a_likelihood_ratio_test():
    options = {"priors": [0.8, 0.2], "loss": [[1, 3], [5, 2]], "include": ["explanation"]}
    result = example("bayes").classify([[0.5], [1.4], [1.6], [-900]], **options)
    assert result.explanation[0]["log_likelihood_ratio"] == pytest.approx(1)
    assert result.explanation[0]["threshold"] == pytest.approx(0.2 * 3 / (0.8 * 2))
    above = [item["likelihood_ratio"] > item["threshold"] for item in result.explanation]
    assert above == [label == "W1" for label in result.labels] == [True, True, False, True]


def test_a_constant_feature_does_not_drown_the_others():
    spread = {"means": [[0, 7], [2, 7]], "covariance": [[1, 0], [0, 1e-10]]}
    result = example("bayes", likelihood={"type": "gaussian", **spread}).classify(
        [[1.1, 9], [0.9, 0]]
    )
    assert outcomes(result) == [("W2", None), ("W1", None)]


def test_landmarks_are_in_the_users_units():
    features = [{"name": "temp", "center": 273, "scale": 2}, {"name": "sky", "categories": [0, 1]}]
    marks = example("weather", features=features).landmarks()
    assert (marks.role, marks.points.tolist()) == ("means", [[313, 0], [293, 1]])
    assert example("mixture").landmarks().classes.tolist() == [0, 0, 1]
    assert example("regions").landmarks() is None


@pytest.mark.parametrize("form", ["one_vs_rest", "covariances"])
def test_threads_change_no_answer(form):
    maker = Maker(form, "grid")
    classifier, rows = Classifier(maker.model), np.array(maker.rows(50_000))
    before = parallel.threads()
    try:
        parallel.set_threads(1)
        alone = classifier.classify(rows)
        parallel.set_threads(3)
        with ThreadPoolExecutor(3) as callers:
            for result in callers.map(classifier.classify, [rows] * 3):
                assert result.labels == alone.labels
                assert np.array_equal(result.candidates, alone.candidates)
    finally:
        parallel.set_threads(before)


def test_limits_on_work_and_answers():
    rows = as_table(np.tile([3.0, 4.0], (50_000, 1)))
    with pytest.raises(LimitError, match="DECISOR_MAX_WORK"):
        example("regions").run(rows, context=RequestContext(Limits(work=10**6)))
    small = RequestContext(Limits(answer_bytes=10**6))
    assert set(example("argmax").run(rows, context=small).labels) == {"W2"}
    with pytest.raises(LimitError, match="DECISOR_MAX_ANSWER_BYTES"):
        example("argmax").run(rows, Options(include=["scores"]), small)
    with pytest.raises(LimitError, match="DECISOR_MAX_ANSWER_BYTES"):
        example("regions").run(rows, context=small)  # every row is listed as ambiguous


def test_work_stops_when_asked():
    stop = threading.Event()
    stop.set()
    with pytest.raises(AbandonedError):
        example("regions").run(as_table(np.zeros((50_000, 2))), context=RequestContext(stop=stop))


def test_top_lists_the_most_probable_classes():
    model = {"kind": "bayes", "classes": ["a", "b", "c"], "likelihood": {"type": "given"}}
    classifier, rows = Classifier(model), np.array([[1, 5, 2], [np.nan, 1, 1]])
    result = classifier.classify(rows, top=2)
    best = [{"class": c, "probability": pytest.approx(p)} for c, p in [("b", 5 / 8), ("c", 2 / 8)]]
    assert (result.top, result.probabilities) == ([best, []], None)
    assert classifier.classify(rows[:1], top=np.int64(2)).top == [best]
    assert classifier.classify(rows, top=9, include="probabilities").probabilities.shape == (2, 3)
    with pytest.raises(InvalidError, match="whole number"):
        classifier.classify(rows[:1], top=0)
    with pytest.raises(InvalidError, match="needs probabilities"):
        Classifier({"kind": "linear", "classes": [0, 1], "weights": np.eye(2)}).classify(
            [[1]], top=1
        )
