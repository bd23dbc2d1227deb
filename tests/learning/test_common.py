"""Checks that every fitting method and every kind must pass. They follow the registries."""

import io
import json
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest

from decisor import Classifier, fit
from decisor.fit_options import Tuning
from decisor.learning.methods import METHODS
from decisor.models import KINDS

COLUMNS = ["visits", "plan", "spent", "region"]
CATEGORIES = {"plan": ["basic", "plus", "pro"], "region": ["north", "south"]}
every_method = pytest.mark.parametrize("method", METHODS)


def table(rows, seed):
    """Three overlapping classes of different sizes, with numbers and two categories."""
    random = np.random.default_rng(seed)
    labels = random.choice(3, rows, p=[0.5, 0.3, 0.2])
    frame = pd.DataFrame(
        {
            "visits": random.gamma(2 + 2 * labels),
            "plan": np.where(random.random(rows) < 0.6, labels, random.integers(3, size=rows)),
            "spent": random.gamma(5 - labels),
            "region": np.where(random.random(rows) < 0.5 + 0.1 * labels, "north", "south"),
        }
    )
    return frame.assign(plan=np.array(CATEGORIES["plan"])[frame.plan]), labels


(TRAIN, LABELS), (TEST, TRUTH) = table(150, 0), table(200, 1)


@cache
def document(method):
    return fit(TRAIN, LABELS, method)


def labels_of(model, samples):
    return Classifier(model).classify(samples).labels


def test_every_kind_is_made_by_some_method():
    assert {document(method)["kind"] for method in METHODS} == set(KINDS)


@every_method
def test_the_record_describes_the_model(method):
    record, model = METHODS[method], Classifier(document(method)).document
    assert record.has_probabilities == model.has_probabilities
    assert record.has_distance == model.has_distance
    assert set(record.options) <= {*Tuning.__annotations__, "priors"}


@every_method
def test_it_beats_the_most_common_class(method):
    right = np.equal(labels_of(document(method), TEST), TRUTH)
    assert right.mean() > np.bincount(TRUTH).max() / len(TRUTH) + 0.1


@every_method
def test_a_rows_answer_does_not_depend_on_its_batch(method):
    classifier, records = Classifier(document(method)), TEST.to_dict("records")
    whole = classifier.classify(records).labels
    assert [classifier.classify([record]).labels[0] for record in records] == whole
    assert classifier.classify(records[::-1] * 30).labels == whole[::-1] * 30


@every_method
def test_reasons_quote_the_row_and_do_not_depend_on_its_batch(method):
    classifier, records = Classifier(document(method)), TEST.to_dict("records")
    whole = classifier.classify(records, include=["reasons"], max_reasons=3).reasons
    assert sum(map(bool, whole)) > 0.8 * len(records)
    for record, reasons in zip(records, whole, strict=True):
        effects = [each["effect"] for each in reasons]
        assert effects == sorted(filter(lambda effect: effect > 0, effects), reverse=True)[:3]
        assert all(each["value"] == record[each["feature"]] for each in reasons)
    alone = [classifier.classify([r], include=["reasons"], max_reasons=3) for r in records[:25]]
    assert [result.reasons[0] for result in alone] == whole[:25]


@every_method
def test_the_format_changes_no_answer(method, send, http):
    expected = labels_of(document(method), TEST)
    http.put(f"/models/common-{method}", json=document(method)).raise_for_status()
    path, shuffled = f"common-{method}/classify", TEST[COLUMNS[::-1]].assign(unused=1)
    parquet = io.BytesIO()
    shuffled.to_parquet(parquet)
    answers = [
        send(path, {"samples": TEST.to_numpy().tolist()}),
        send(path, {"samples": TEST.to_dict("records")}),
        send(path, shuffled.to_csv(index=False)),
        http.post(f"/models/{path}", files={"file": parquet.getvalue()}).json(),
    ]
    assert [answer["labels"] for answer in answers] == [expected] * len(answers)


@every_method
def test_pickling_and_json_change_no_score(method):
    original = Classifier(document(method))
    expected = original.classify(TEST, include=["scores"])
    text = json.dumps(original.document.plain(), default=np.ndarray.tolist, allow_nan=False)
    for copy in (pickle.loads(pickle.dumps(original)), Classifier(json.loads(text))):
        result = copy.classify(TEST, include=["scores"])
        assert result.labels == expected.labels
        np.testing.assert_array_equal(result.scores, expected.scores)


@pytest.mark.parametrize("method", [m.name for m in METHODS.values() if m.has_probabilities])
def test_probabilities_sum_to_one_and_the_label_has_the_largest(method):
    result = Classifier(document(method)).classify(TEST, include=["probabilities"])
    probabilities = result.probabilities
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-12)
    chosen = probabilities[np.arange(len(TEST)), result.labels]
    np.testing.assert_allclose(chosen, probabilities.max(axis=1), rtol=1e-12)


def recoded(frame, codes):
    """The frame with `codes`, if there are any, in place of each column's categories."""
    maps = {name: dict(zip(old, codes or old, strict=False)) for name, old in CATEGORIES.items()}
    return frame.assign(**{name: frame[name].map(new) for name, new in maps.items()})


VARIANTS = [(method, {}) for method in METHODS] + [
    ("perceptron", {"rule": "pairwise"}),
    ("logistic", {"basis": {"type": "rbf", "centers": 5}}),
]


@pytest.mark.parametrize("columns", [COLUMNS, ["plan", "region"]], ids=["mixed", "categories"])
@pytest.mark.parametrize(("rows", "seed"), [(30, 3), (60, 4), (120, 2)])
@pytest.mark.parametrize(("method", "options"), VARIANTS, ids=str)
def test_recoding_and_reordering_change_no_decision(method, options, rows, seed, columns):
    train, labels = table(rows, seed)

    def decisions(columns=columns, codes=None, classes=(0, 1, 2)):
        seen, new = (recoded(frame, codes)[columns] for frame in (train, TEST))
        named = [classes[label] for label in labels]
        model = fit(seen, named, method, categorical=list(CATEGORIES), resolve=False, **options)
        return [None if label is None else classes.index(label) for label in labels_of(model, new)]

    expected = decisions()
    assert expected.count(None) < len(expected) / 2
    assert decisions(columns=columns[::-1]) == expected
    for codes in (("z", "m", "a"), (1, 2, 3), (2, 0, 1)):
        assert decisions(codes=codes) == expected
        assert decisions(classes=codes) == expected


@every_method
@pytest.mark.parametrize("codes", [(1, 2, 3), (3, 1, 2), (0, 2, 1), (2, 5, -1)], ids=str)
def test_integer_categories_of_a_tiny_table_are_not_taken_for_positions(method, codes):
    rows = [{"plan": code} for code in codes]
    assert labels_of(fit(rows * 2, list("abc") * 2, method, categorical=["plan"]), rows) == list(
        "abc"
    )


def imported_by(code, stdin=""):
    """The top-level modules that a fresh interpreter holds after running `code`."""
    script = f"import json, sys\n{code}\nprint(*{{name.split('.')[0] for name in sys.modules}})"
    done = subprocess.run(
        [sys.executable, "-c", script], input=stdin, text=True, capture_output=True, check=True
    )
    return set(done.stdout.split())


def test_serving_imports_no_library_that_only_fitting_needs():
    code = (
        "import decisor.api.app\n"
        "for model in json.load(sys.stdin):\n"
        f"    decisor.Classifier(model).classify({TEST[:5].to_dict('records')})"
    )
    documents = list(map(document, METHODS))
    modules = imported_by(code, json.dumps([each for each in documents if each["kind"] != "trees"]))
    assert "numpy" in modules
    assert not modules & {"sklearn", "scipy", "lightgbm", "numba"}
    # numba imports SciPy's top package, to check its version.
    code += "\nassert 'scipy.linalg' not in sys.modules"
    assert not imported_by(code, json.dumps(documents)) & {"sklearn", "lightgbm"}


def test_the_client_and_the_command_line_import_neither_numpy_nor_pydantic():
    modules = imported_by("import decisor.cli, decisor.client")
    assert "typer" in modules
    assert not modules & {"numpy", "pydantic"}
