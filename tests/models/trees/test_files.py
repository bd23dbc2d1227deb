"""Model files over HTTP, against the libraries that wrote them."""

import json
import pickle
import re
import subprocess
import sys
from contextlib import suppress

import lightgbm
import numpy as np
import pytest
import xgboost

import decisor
from decisor.errors import DecisorError
from tests.support.app import serving
from tests.support.tree_data import TEXTS, at_thresholds, frame, numbers


@pytest.fixture(scope="module")
def api(tmp_path_factory, new_database):
    with serving(tmp_path_factory.mktemp("trees"), database=new_database()) as client:
        yield client


def lightgbm_file(x, labels, **settings):
    usual = {"objective": "binary", "verbose": -1, "num_threads": 1, "min_data_per_group": 5}
    booster = lightgbm.train(usual | settings, lightgbm.Dataset(x, labels), 8)
    return booster, booster.model_to_string().encode()


def xgboost_file(x, labels, **settings):
    settings = {"n_estimators": 8, "n_jobs": 1, "enable_categorical": True} | settings
    estimator = xgboost.XGBClassifier(**settings).fit(x, labels)
    return estimator, bytes(estimator.get_booster().save_raw("json"))


@pytest.fixture(scope="module")
def files():
    table, labels = frame()
    table = table.astype(dict.fromkeys(TEXTS, "category")).rename(columns={"size": "size in m"})
    booster, text = lightgbm_file(table, labels)
    estimator, saved = xgboost_file(table, labels)
    return table, {
        "lightgbm": (text, lambda rows: booster.predict(rows) > 0.5),
        "xgboost": (saved, estimator.predict),
    }


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_file_gives_its_librarys_labels_for_a_csv(api, files, library):
    table, (content, predict) = files[0], files[1][library]
    stored = api.put(f"/models/{library}", content=content, params={"classes": "no,yes"}).json()
    assert (stored["kind"], stored["classes"], stored["tree_count"]) == ("trees", ["no", "yes"], 8)
    answer = api.post(
        f"/models/{library}/classify",
        content=table.to_csv(index=False),
        headers={"content-type": "text/csv"},
    ).json()
    assert answer["labels"] == [["no", "yes"][int(each)] for each in predict(table)]


@pytest.mark.parametrize("objective", ["multiclass", "multiclassova"])
def test_a_stored_model_keeps_every_threshold(api, objective):
    x, labels = numbers(3, rows=3000)
    booster, text = lightgbm_file(
        x, labels, objective=objective, num_class=3, num_leaves=400, min_data_in_leaf=2
    )
    windows = b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")
    stored = api.put("/models/first", content=windows, params={"features": "a,b,c,d"}).json()
    assert (stored["features"], stored["has_probabilities"]) == (
        [*"abcd"],
        objective == "multiclass",
    )
    document = api.get("/models/first").json()
    assert {type(child) for tree in document["trees"] for child in tree["left"]} == {int}
    api.put("/models/copy", json=document).raise_for_status()
    api.patch("/models/copy", json={"description": "patched"}).raise_for_status()
    rows = at_thresholds(document, x)
    samples = np.where(np.isnan(rows), None, rows).tolist()
    answer = api.post("/models/copy/classify", json={"samples": samples, "include": ["scores"]})
    assert answer.json()["scores"] == booster.predict(rows, raw_score=True).tolist()


def test_the_inference_protocol_and_plots_take_trees(api):
    x, labels = numbers(2)
    estimator, saved = xgboost_file(x, labels)
    api.put("/models/served", content=saved).raise_for_status()
    rows = np.nan_to_num(x[:50])
    tensor = {"name": "x", "shape": rows.shape, "datatype": "FP64", "data": rows.ravel().tolist()}
    answer = api.post("/v2/models/served/infer", json={"inputs": [tensor]}).json()
    assert answer["outputs"][0]["data"] == list(map(str, estimator.predict(rows)))
    plot = api.get("/models/served/plot", params={"x": "x3", "y": "x1", "format": "json"}).json()
    low, high = plot["x"]["range"]
    assert 0.99e6 < low < 1e6 < high < 1.01e6
    assert api.get("/models/served/curves").json()["code"] == "no_curves"


def test_a_base_score_and_nan_as_xgboost_2_wrote_them():
    x, labels = numbers(2)
    estimator, saved = xgboost_file(x, labels, base_score=0.3, feature_types=list("qqqc"))
    older = json.loads(saved)
    older["learner"]["learner_model_param"]["base_score"] = "3E-1"
    model = older["learner"]["gradient_booster"]["model"]
    del model["cats"]
    for tree in model["trees"]:
        for node in tree["categories_nodes"]:
            tree["split_conditions"][node] = float("nan")
    text = json.dumps(older, indent=2)
    assert "NaN" in text
    result = decisor.Classifier(decisor.from_model_file(text.encode())).classify(x)
    assert result.labels == estimator.predict(x).tolist()


def test_category_columns_are_found_in_a_file_that_does_not_list_them(files):
    text = files[1]["lightgbm"][0]
    unlisted = text.replace(b"[categorical_feature: 3,4]", b"[categorical_feature: ]")
    assert unlisted != text
    assert decisor.from_model_file(unlisted) == decisor.from_model_file(text)


def test_what_is_not_a_classifiers_file_is_refused_by_name(api):
    x, labels = numbers(2)
    booster, text = lightgbm_file(x, labels)
    estimator, saved = xgboost_file(x, labels)
    for content, options, status, words in [
        (pickle.dumps(estimator), {}, 415, "pickle"),
        (bytes(estimator.get_booster().save_raw("ubj")), {}, 415, "binary format"),
        (json.dumps(booster.dump_model()), {}, 415, "dump_model"),
        (lightgbm_file(x, labels, objective="regression")[1], {}, 422, "'regression'"),
        (text[: len(text) // 3], {}, 422, "damaged"),
        (saved[:-20], {}, 422, "damaged"),
        (text, {"classes": "a,b,c"}, 422, "has 2 classes"),
        (text, {"classes": "a,a"}, 422, "repeated"),
        (saved.replace(b'"num_feature":"4"', b'"num_feature":"999999999"'), {}, 413, "features"),
        (b'{"kind": "linear"}', {"classes": "a,b"}, 422, "model file"),
    ]:
        answer = api.put("/models/refused", content=content, params=options)
        assert answer.status_code == status, answer.text
        assert words in answer.json()["detail"]
    assert api.get("/models/refused").status_code == 404


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_damaged_file_gives_a_model_that_runs_or_a_clear_error(files, library):
    table, content = files[0], files[1][library][0]
    random, loaded = np.random.default_rng(0), 0
    spans = [found.span() for found in re.finditer(rb"(?<=[ ,=\[\"])-?\d+(?=[ ,\]\n\"])", content)]
    for at in random.integers(len(spans), size=150):
        value = random.choice([b"-1", b"0", b"3", b"70", b"-70", b"1e30", b"", b"null"])
        with suppress(DecisorError):
            changed = content[: spans[at][0]] + value + content[spans[at][1] :]
            model = decisor.Classifier(decisor.from_model_file(changed, features=list(table)))
            assert len(model.classify(table).labels) == len(table)
            loaded += 1
    assert 10 < loaded < 140


def test_neither_library_is_imported(files, tmp_path):
    for library, (content, _) in files[1].items():
        (tmp_path / library).write_bytes(content)
    script = """
import sys, decisor
for name in ("lightgbm", "xgboost"):
    print(len(decisor.from_model_file(name)["trees"]), name in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == ["8", "False"] * 2
