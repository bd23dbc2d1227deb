"""Sentence embeddings, with the real encoder from huggingface.co."""

import hashlib
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import errors, hf_hub_download
from tokenizers import Tokenizer

import decisor
from decisor.errors import ConflictError, InvalidError
from decisor.features.text.embedding import SentenceEncoder, load_encoder
from tests.support.needs import ROOT
from tests.support.server import Server

FILES = ["onnx/model_quantized.onnx", "tokenizer.json"]
TICKETS = ROOT / "examples" / "tickets.csv"
TEXTS = ["my dog barks", "a cat is purring", "horses eat hay", "the cow gives milk"]
TEXTS += ["the car needs fuel", "a bus was late", "trains run on rails", "my bicycle has a flat"]
LABELS = ["animal"] * 4 + ["vehicle"] * 4
UNSEEN = ["kitten", "lorry", "sheep", "motorbike"]  # none shares a word with TEXTS


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minilm")
    (folder / "onnx").mkdir()
    try:
        for file in FILES:
            shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), folder / file)
    except errors.LocalEntryNotFoundError:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the encoder cannot be downloaded")
    return folder


@pytest.fixture(scope="module")
def document(folder):
    return decisor.fit(TEXTS, LABELS, encoder="minilm")


def test_an_embedding_is_the_masked_mean_of_the_models_own_output(folder, document):
    text = "Where is my new card?"
    encoded = Tokenizer.from_file(str(folder / FILES[1])).compile().encode(text)
    ids = np.array([encoded.ids])[:, np.array(encoded.attention_mask, bool)]
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    mean = onnxruntime.InferenceSession(folder / FILES[0], options).run(None, feed)[0][0].mean(0)
    assert load_encoder("minilm").embed(text) == pytest.approx(
        mean / np.linalg.norm(mean), abs=1e-6
    )
    digest = hashlib.sha256(b"".join((folder / file).read_bytes() for file in FILES)).hexdigest()
    assert document["features"][0]["embedding"]["digest"] == digest


@pytest.mark.parametrize("ngrams", [True, False])
@pytest.mark.parametrize("method", ["auto", "svm", "centroid", "prototypes", "knn", "kernel"])
def test_unseen_words_are_classified_by_their_meaning_whatever_the_batch(folder, method, ngrams):
    own = {"k": 3} if method == "knn" else {}
    fitted = decisor.fit(TEXTS, LABELS, method, encoder="minilm", ngrams=ngrams, **own)
    assert bool(fitted["features"][0].get("ngrams")) == (ngrams and method != "kernel")
    model = pickle.loads(pickle.dumps(decisor.Classifier(fitted)))
    batch = model.classify([*UNSEEN, "word " * 500, "", "😀"], include=["scores"])
    assert batch.labels[:4] == ["animal", "vehicle"] * 2
    assert [row["reason"] for row in batch.undecided[-2:]] == ["missing_value", "outlier"]
    for row, text in enumerate(UNSEEN):
        alone = model.classify([text], include=["scores"]).scores[0]
        assert alone == pytest.approx(batch.scores[row], rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("ngrams", [True, False])
def test_class_names_are_examples_only_if_they_describe_the_texts(folder, ngrams):
    texts = ["my dog barks", "the bus was late", "it rains all day", "a bowl of pasta"]
    texts += ["he plays the piano", "we won the football match"]
    names = ["pet_animal", "public-transport", "badWeather", "food", "music", "sport"]
    words = ["pet animal", "public transport", "bad Weather", "food", "music", "sport"]

    def weights(samples, labels):
        options = {"encoder": "minilm", "ngrams": ngrams, "types": {"x1": "text"}}
        document = decisor.fit(samples * 2, labels * 2, "logistic", **options)
        order = [document["classes"].index(label) for label in labels[:6]]
        return np.array(document["weights"])[order, :384]

    numbered = weights(texts, list(range(6)))
    for useless in ([f"queue {n}" for n in "abcdef"], names[1:] + names[:1]):
        assert weights(texts, useless) == pytest.approx(numbered, abs=1e-3)
    embeddings = np.array([*map(load_encoder("minilm").embed, words)])
    gains = np.vecdot(weights(texts, names) - numbered, embeddings)
    assert (gains > 0.05).all()


def test_the_reason_is_the_word_that_carries_the_meaning(document):
    result = decisor.Classifier(document).classify(["I saw a kitten today"], include=["reasons"])
    assert (result.labels, result.reasons[0][0]["value"]) == (["animal"], "kitten")


def test_only_the_start_of_a_long_text_is_embedded(folder):
    embed = load_encoder("minilm").embed
    assert (embed("cat " * 254 + "lorry " * 20_000) == embed("cat " * 254)).all()
    assert (embed("cat " * 253 + "lorry") != embed("cat " * 254)).any()


def test_a_fit_embeds_each_text_once(folder, monkeypatch):
    load_encoder("minilm")
    calls, run = [], SentenceEncoder._run
    monkeypatch.setattr(SentenceEncoder, "_run", lambda *given: calls.append(1) or run(*given))
    texts = [f"{text} today" for text in TEXTS]
    decisor.fit(texts * 2, LABELS * 2, encoder="minilm", outliers=0.2, types={"x1": "text"})
    assert len(calls) == len(texts)


def test_a_missing_or_different_encoder_is_an_error(folder, document, tmp_path, monkeypatch):
    monkeypatch.setenv("DECISOR_ENCODERS", f"minilm={tmp_path}")
    with pytest.raises(ConflictError, match=r"cannot be found.*DECISOR_ENCODERS=minilm="):
        decisor.Classifier(document)
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "tokenizer.json").open("a") as file:
        file.write("\n")
    with pytest.raises(ConflictError, match="is not the one that this model was fitted with"):
        decisor.Classifier(document)


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (TEXTS, {"encoder": "Xenova/all-MiniLM-L6-v2"}, "Use one of minilm"),
        (TEXTS, {"encoder": "/tmp"}, "Use one of minilm"),
        (TEXTS, {"encoder": "minilm", "method": "multinomial"}, "needs counts, not embeddings"),
        (TEXTS, {"ngrams": False}, "needs an `encoder`"),
        ([[row] for row in range(8)], {"encoder": "minilm"}, "No column was taken for text"),
    ],
)
def test_options_that_cannot_be_obeyed_are_refused(samples, options, message):
    with pytest.raises(InvalidError, match=message):
        decisor.fit(samples, LABELS, **options)


def test_with_no_network_and_no_cache_the_error_names_the_way_out(tmp_path):
    code = "from decisor.features.text.embedding import load_encoder; load_encoder('minilm')"
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert "With no network, copy them to a folder" in done.stderr


def test_a_server_with_no_network_fits_serves_and_learns_an_intent(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    jobs = ["Are you hiring?", "How do I apply for a job?", "Where do I send my CV?"]
    asked = {"samples": ["The courier never showed up", "Any vacancies for engineers?"]}
    with Server(tmp_path, encoders=f"local={folder}") as server:
        fit = [Path(sys.executable).with_name("decisor"), "fit", "intents", TICKETS]
        fit += ["--encoder", "local", "--method", "centroid"]
        subprocess.run(fit, env=server.env | {"DECISOR_URL": server.url}, check=True)
        added = {"samples": jobs, "labels": ["jobs"] * 3}
        server.http.post("/models/intents/examples", json=added).raise_for_status()
        answer = server.http.post("/models/intents/classify", json=asked).json()
        assert answer["labels"] == ["delivery", "jobs"]
        tensor = {"name": "text", "shape": [2], "datatype": "BYTES", "data": asked["samples"]}
        inferred = server.http.post("/v2/models/intents/infer", json={"inputs": [tensor]}).json()
        assert inferred["outputs"][0]["data"] == answer["labels"]
        for query, has_encoder in ({}, True), ({"encoder": "null"}, False):
            query |= {"method": "centroid", "folds": 0, "live": False}
            version = server.http.post(
                "/models/intents/fit", files={"file": TICKETS.read_bytes()}, params=query
            ).json()["version"]
            stored = server.http.get("/models/intents", params={"version": version}).json()
            assert ("embedding" in stored["features"][0]) == has_encoder
    with Server(tmp_path) as server:
        refused = server.http.post("/models/intents/classify", json=asked)
        assert (refused.status_code, refused.json()["code"]) == (409, "encoder_unavailable")
        assert server.http.get("/models/intents").json()["kind"] == "distance"


@pytest.mark.parametrize("method", ["lda", "kernel", "boosting"])
def test_training_texts_with_nothing_known_do_not_stop_a_fit(folder, method):
    texts, labels = [*TEXTS, "", "🙂"], [*LABELS, "animal", "vehicle"]
    model = decisor.Classifier(decisor.fit(texts, labels, method, encoder="minilm"))
    assert model.classify(["", TEXTS[0]]).labels == [None, "animal"]


def test_the_reasons_are_words_that_no_training_text_has(document):
    texts = ["yesterday we saw a kitten", "yesterday we saw a lorry"]
    reasons = decisor.Classifier(document).classify(texts, include=["reasons"]).reasons
    assert [row[0]["value"] for row in reasons] == ["kitten", "lorry"]
