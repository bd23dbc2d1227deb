"""What a document may hold, and where a fault in one is reported."""

import copy
import json
import pickle
import random

import jsonschema
import numpy as np
import orjson
import pytest
from pydantic import TypeAdapter

from decisor import Classifier, DecisorError
from decisor.errors import InvalidError, LimitError
from decisor.limits import Limits
from decisor.models import Document, parse_document
from tests.support.models import FORMS, Maker
from tests.support.needs import ROOT

EXAMPLES = {path.stem: json.loads(path.read_text()) for path in (ROOT / "examples").glob("*.json")}
IDENTITY = [[1, 0], [0, 1]]
GONE = object()


def changed(name, place, value):
    model = holder = copy.deepcopy(EXAMPLES[name])
    *path, last = [int(part) if part.isdigit() else part for part in place.split("/")[1:]]
    for part in path:
        holder = holder[part]
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value
    return model


@pytest.mark.parametrize(
    ("name", "place", "value", "below", "words"),
    [
        ("regions", "/kind", "forest", "", "linear, distance, knn, bayes"),
        ("regions", "/kind", GONE, "", "one of"),
        ("regions", "/wieghts", 1, "", "Unknown field"),
        ("regions", "/priors", [0.5, 0.25, 0.25], "", "Unknown field"),
        ("regions", "/classes", GONE, "", "required"),
        ("regions", "/classes", ["a"], "", "two classes"),
        ("regions", "/classes/2", "W1", "", "repeated"),
        ("regions", "/classes", [1, True, 2], "/1", "all integers"),
        ("regions", "/classes", [0.5, 1.5, 2.5], "/0", "all integers"),
        ("regions", "/classes", [1, 2, 2**63], "", "64 bits"),
        ("regions", "/classes", ["a", "b", "\ud800"], "", "Unicode"),
        ("regions", "/weights", [[1, 2, 3]], "", "Expected 3 × 3"),
        ("regions", "/weights", [[1], [2], [3]], "", "Expected 3 × 2"),
        ("regions", "/weights", [1, 2, 3], "", "rows"),
        ("regions", "/weights/1", [1, 2], "", "entries"),
        ("regions", "/weights/1/2", "5", "", "number"),
        ("regions", "/weights/1/2", float("nan"), "", "finite"),
        ("regions", "/rule", "two_class", "", "2 classes"),
        ("regions", "/link", "logistic", "", "argmax"),
        ("regions", "/loss", np.eye(3), "", "needs probabilities"),
        ("regions", "/reject", {"cost": 1}, "/cost", "needs probabilities"),
        ("regions", "/reject", {"max_distance": 1}, "/max_distance", "no distance"),
        ("regions", "/resolve", "yes", "", "boolean"),
        ("regions", "/metadata", {"big": 2**70}, "", "plain JSON"),
        ("regions", "/features", ["a", "a"], "/1", "repeated"),
        ("regions", "/features", ["a", ""], "/1", "name"),
        ("regions", "/features", ["a", 2], "/1", "object"),
        ("regions", "/features", ["a", {"name": "b", "scale": 0}], "/1/scale", "greater than 0"),
        ("regions", "/features", ["a", {"name": "b", "fill": "x"}], "/1/fill", "number"),
        ("weather", "/features/1/fill", "snow", "", "not one of"),
        ("weather", "/features/1/center", 1, "", "does not apply"),
        ("weather", "/features/1/categories/1", "sun", "", "repeated"),
        ("weather", "/likelihood/features/0/variances/1", 0, "", "above 0"),
        ("weather", "/likelihood/features/0/means", [1], "", "each class"),
        ("weather", "/likelihood/features/0/gaussian", 1, "", "Unknown field"),
        ("weather", "/likelihood/features/1/probabilities/1", [0.5, 0.4], "", "sum to 1"),
        ("weather", "/likelihood/features/1/type", "poisson", "", "gaussian, categorical"),
        ("circle", "/basis/degree", 0, "", "greater than or equal to 1"),
        ("circle", "/basis/degree", True, "", "integer"),
        ("circle", "/weights", [[1, 2, 3, 4]], "", "Expected 1 × 6"),
        ("wave", "/basis/terms/1", "x1 +", "", "ends"),
        ("wave", "/basis/terms/1", "log(0)", "", "undefined"),
        ("xor", "/basis/gamma", -1, "", "greater than 0"),
        ("fraud", "/priors", [0.5, 0.6], "", "sum to 1"),
        ("fraud", "/priors", [1], "", "each class"),
        ("fraud", "/loss", [[0, 1]], "", "Expected 2 × 2"),
        ("fraud", "/reject", {"min_probability": 2}, "/min_probability", "less than"),
        ("fraud", "/likelihood/means", [[0, 0]], "", "Expected 2 × 2"),
        ("fraud", "/likelihood/covariance/0/1", 0.5, "", "symmetric"),
        ("fraud", "/likelihood/covariance/1/1", -1, "", "above 0"),
        ("fraud", "/likelihood/covariance", [[1, 1], [1, 1]], "", "positive definite"),
        ("fraud", "/likelihood/covariance", [[0.1, 0.3], [0.3, 0.9]], "", "singular"),
        ("fraud", "/likelihood", {"type": "gaussian", "means": IDENTITY}, "", "exactly one"),
        ("mixture", "/likelihood/components/0/1/mean", [1, 2], "", "Expected 1"),
        ("mixture", "/likelihood/components/0/1/weight", -1, "", "greater than or equal"),
        ("mixture", "/likelihood/components/1", [], "", "at least 1"),
    ],
)
def test_a_fault_is_reported_at_its_field(name, place, value, below, words):
    with pytest.raises(InvalidError) as refusal:
        parse_document(changed(name, place, value))
    assert refusal.value.code == "invalid_model"
    assert [fault["pointer"] for fault in refusal.value.errors] == [place + below]
    assert words in refusal.value.detail


@pytest.mark.parametrize(
    ("name", "place", "value", "limit"),
    [
        ("regions", "/classes", list(range(10_001)), "CLASSES"),
        ("regions", "/features", [None] * 20_001, "FEATURES"),
        ("regions", "/weights", np.zeros((3, 20_002)), "FEATURES"),
        ("weather", "/features/1/categories", list(range(20_000)), "FEATURES"),
        ("wave", "/basis/terms", [None] * 100_001, "TERMS"),
        ("wave", "/basis/terms", ["x1" + "+1" * 900] * 1000, "TERMS"),
        ("wave", "/basis/terms/0", "x1" + "+1" * 1000, "EXPRESSION_LENGTH"),
        ("wave", "/basis/terms/0", "(" * 33 + "x1" + ")" * 33, "NESTING"),
        ("wave", "/basis/terms/0", "x999999999", "FEATURES"),
        ("mixture", "/likelihood/components/0", [None] * 100_001, "TERMS"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_limits(name, place, value, limit):
    with pytest.raises(LimitError, match=f"DECISOR_MAX_{limit}"):
        parse_document(changed(name, place, value), Limits())


def test_a_huge_polynomial_or_factorisation_is_refused_before_it_is_built():
    wide = changed("circle", "/basis/degree", 64) | {"features": list(map(str, range(5000)))}
    with pytest.raises(LimitError, match="DECISOR_MAX_TERMS"):
        parse_document(wide, Limits())
    with pytest.raises(LimitError, match="DECISOR_MAX_WORK"):
        parse_document(EXAMPLES["fraud"], Limits(work=100))


@pytest.mark.parametrize("name", sorted(EXAMPLES))
def test_an_example_fits_the_schema_and_reads_back_as_given(name):
    model = EXAMPLES[name]
    jsonschema.validate(model, TypeAdapter(Document).json_schema())
    stored = model | {"name": name, "version": 3, "created_at": "2027-01-01T00:00:00Z"}
    plain = parse_document(stored).plain()
    assert orjson.loads(orjson.dumps(plain, option=orjson.OPT_SERIALIZE_NUMPY)) == model
    assert pickle.loads(pickle.dumps(Classifier(plain))).classes == Classifier(model).classes


def test_the_schema_states_bounds_in_json_schemas_words():
    text = json.dumps(TypeAdapter(Document).json_schema())
    assert '"exclusiveMinimum": 0' in text
    assert not any(f'"{word}":' in text for word in ("gt", "ge", "le", "min_length"))


def test_numpys_scalars_are_welcome():
    features = [{"name": "a", "center": np.int64(1), "scale": np.float32(2)}, np.str_("b")]
    basis = {"type": "polynomial", "degree": np.int64(2)}
    model = EXAMPLES["circle"] | {"features": features, "basis": basis, "classes": np.arange(2)}
    assert Classifier(model).classify([[4, 0], [6, 0]]).labels == [0, 1]


def test_the_summary_holds_names_and_settings_only():
    assert parse_document(EXAMPLES["weather"]).summary() == {
        "kind": "bayes",
        "classes": ["go", "stay"],
        "features": ["temp", "sky"],
        "types": {"temp": "number", "sky": "category"},
        "categories": {"sky": ["sun", "rain"]},
        "description": EXAMPLES["weather"]["description"],
        "has_probabilities": True,
        "has_distance": True,
        "likelihood": "naive",
    }


def test_a_model_does_not_change_with_the_array_it_was_made_from():
    weights = np.array([[1.0, 1, -5]])
    classifier = Classifier(EXAMPLES["two-class"] | {"weights": weights})
    weights *= -1
    assert classifier.document.plain()["weights"].tolist() == [[1, 1, -5]]


@pytest.mark.parametrize("size", [2, 5, 40])
def test_a_covariance_that_is_accepted_can_classify_its_own_means(size):
    generator = np.random.default_rng(size)
    accepted = 0
    for ridge in np.logspace(-18, -9, 37):
        root = generator.normal(size=(size, size // 2))
        means = generator.normal(size=(2, size // 2)) @ root.T
        covariance = root @ root.T + ridge * np.eye(size)
        for spread in (
            {"covariance": covariance},
            {"covariances": [covariance, covariance * 1.01]},
        ):
            model = changed("bayes", "/likelihood", {"type": "gaussian", "means": means, **spread})
            try:
                document = parse_document(model)
            except InvalidError:
                assert ridge < 1e-11
                continue
            accepted += 1
            assert Classifier(document).classify(means).labels[0] == "W1"
    assert accepted > 16


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def unless_refused(call, *arguments, **options):
    try:
        return call(*arguments, **options)
    except DecisorError as error:
        answer = [error.status, error.detail, error.errors]
    assert answer[0] < 500
    assert len(orjson.dumps(answer)) < 3000
    return None


JUNK = [None, True, 0, -1, 3, 0.5, 5e-324, 1e-300, 1e300, -1.7e308, 10**400, "", "x1", "\ud800"]
JUNK += [[], [[]], [0], [[1]], {}, {"type": []}, {"\ud800": 1}, {1: 2}, {"name": "a"}, float("inf")]


@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_document_is_refused_or_else_works(form):
    chooser = random.Random(form)
    maker = Maker(form, "plain" if form == "given" else "categories")
    whole = maker.model | {"description": "d", "metadata": {"a": 1}, "resolve": True}
    if form not in ("one_vs_rest", "pairwise"):
        whole |= {"loss": (1 - np.eye(maker.count)).tolist(), "reject": {"cost": 0.4}}
    rows, spots = maker.rows(20), list(places(whole))[1:]
    for _ in range(150):
        model = holder = json.loads(json.dumps(whole))
        *path, last = chooser.choice(spots)
        for part in path:
            holder = holder[part]
        numeric = isinstance(holder[last], float) and chooser.random() < 0.7
        holder[last] = chooser.choice(JUNK[2:10] if numeric else JUNK)
        document = unless_refused(parse_document, model, Limits())
        if document is None:
            continue
        classifier = Classifier(document)
        orjson.dumps([document.plain(), document.summary()], option=orjson.OPT_SERIALIZE_NUMPY)
        classifier.landmarks()
        unless_refused(classifier.boundaries)
        for include in (["scores"], ["explanation"], []):
            result = unless_refused(classifier.classify, rows, include=include)
            assert len(result.labels) == 20 if result else [*path, last][0] == "features"
