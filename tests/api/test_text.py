"""Text models through the service."""

import io
import threading

import orjson
import pandas as pd
import pytest

from decisor import Client
from decisor.classifier import Classifier
from tests.support.app import serving
from tests.support.http import ok, problem
from tests.support.needs import ROOT
from tests.support.tensors import in_binary, in_json, outputs, tensor
from tests.support.texts import QUESTIONS

FILE = ROOT / "examples" / "tickets.csv"
TEXTS, LABELS = list(QUESTIONS), list(QUESTIONS.values())
METHODS = ["svm", "multinomial", "centroid", "knn"]
USER = {"authorization": "Bearer user"}


@pytest.fixture(scope="module")
def http(tmp_path_factory, new_database):
    keys = {"admin_keys": "root", "classify_keys": "user"}
    with serving(tmp_path_factory.mktemp("text"), database=new_database(), **keys) as http:
        http.headers["authorization"] = "Bearer root"
        for method in METHODS:
            ok(http.post(f"/models/{method}/fit?method={method}", content=FILE.read_bytes()), 201)
        yield http


def classify(http, samples, name="svm", **options):
    return http.post(f"/models/{name}/classify", json={"samples": samples, **options})


@pytest.mark.parametrize("name", METHODS)
def test_the_document_gives_the_same_answers_anywhere(http, name):
    answer = ok(classify(http, TEXTS, name, include=["scores"]))
    assert answer["labels"] == LABELS
    document = ok(http.get(f"/models/{name}"))
    assert (
        Classifier(document).classify(TEXTS, include="scores").scores.tolist() == answer["scores"]
    )
    ok(http.put(f"/models/{name}-copy", json=document), 201)
    assert (
        ok(classify(http, TEXTS, f"{name}-copy", include=["scores"]))["scores"] == answer["scores"]
    )


def test_every_form_of_samples_gives_one_answer(http):
    texts = [*TEXTS, 'a "quoted",\ntwo-line pässword', "404"]
    expected = ok(classify(http, texts, include=["scores"]))["scores"]
    for samples in ([[text] for text in texts], [{"text": text, "id": 1} for text in texts]):
        assert ok(classify(http, samples, include=["scores"]))["scores"] == expected
    frame, parquet = pd.DataFrame({"text": texts}), io.BytesIO()
    frame.to_parquet(parquet)
    for body in (frame.to_csv(index=False).encode(), parquet.getvalue()):
        answer = ok(http.post("/models/svm/classify?include=scores", content=body))
        assert answer["scores"] == expected
    with Client(str(http.base_url), "user") as client:
        assert client.classify("svm", pd.Series(TEXTS)).labels == LABELS


def test_a_long_flat_list(http):
    labels = ok(classify(http, [None, *TEXTS * 8000]))["labels"]
    assert labels == [None, *LABELS * 8000]
    fault = problem(classify(http, [*TEXTS * 8000, ["a list"]]), 422)["errors"][0]
    assert fault["pointer"] == "/samples/32000"


@pytest.mark.parametrize("shape", [[4], [4, 1]])
@pytest.mark.parametrize("form", [in_json, in_binary])
def test_v2_takes_bytes(http, form, shape):
    (described,) = ok(http.get("/v2/models/svm"))["inputs"]
    assert described["datatype"] == "BYTES"
    request = form([tensor(described["name"], "BYTES", shape, TEXTS)])
    assert outputs(http.post("/v2/models/svm/infer", **request))["label"] == LABELS


def test_a_text_that_is_too_long_is_refused(http):
    assert ok(classify(http, ["my parcel " * 20_000]))["labels"] == ["delivery"]
    assert "limit is 200,000" in problem(classify(http, ["a", "x" * 200_001]), 422)["detail"]


def test_long_texts_are_encoded_off_the_event_loop(http, monkeypatch):
    threads, run = [], Classifier.run

    def watched(*arguments):
        threads.append(threading.current_thread().name)
        return run(*arguments)

    monkeypatch.setattr(Classifier, "run", watched)
    ok(classify(http, ["my parcel " * 4000]))
    assert [name.startswith("work") for name in threads] == [True]


@pytest.mark.parametrize("name", METHODS)
def test_a_classify_key_never_sees_the_vocabulary(http, name):
    body = {"samples": ["my parcel"], "include": ["scores", "explanation"]}
    answers = [
        http.post(f"/models/{name}/classify", json=body, headers=USER),
        *(
            http.get(path.format(name), headers=USER)
            for path in ("/models", "/models/{}", "/models/{}/summary", "/v2/models/{}")
        ),
        *(
            http.get(f"/models/{name}/{p}", headers=USER)
            for p in ("boundaries", "report", "versions")
        ),
    ]
    assert answers[0].status_code == 200
    assert b"courier" in http.get(f"/models/{name}").content
    assert not any(b"courier" in answer.content for answer in answers)


def test_a_new_intent_at_once(http):
    examples = [f"is there a {word} vacancy" for word in ("job", "shop", "summer", "new", "night")]
    body = orjson.dumps({"samples": examples, "labels": ["jobs"] * 5})
    ok(http.put("/models/grown", json=ok(http.get("/models/centroid"))), 201)
    assert ok(http.post("/models/grown/examples", content=body))["rows"] == 5
    assert ok(classify(http, ["any job vacancy?", *TEXTS], "grown"))["labels"] == ["jobs", *LABELS]
    assert (
        "method=centroid" in problem(http.post("/models/svm/examples", content=body), 422)["detail"]
    )
