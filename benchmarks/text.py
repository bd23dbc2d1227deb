"""Text models on banking77 and the SMS set, beside fastText and scikit-learn.

Each library fits its own model, so the labels are not compared: the accuracy rows stand for that.
The library rows use all cores. BENCHMARK_TINY=1 shrinks the data, to check that the suite runs.
"""

import gzip
import io
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import fasttext
import joblib
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.svm import LinearSVC

import decisor
from benchmarks import servers
from benchmarks.harness import DECISOR, PUBLIC_DATA, Row, race
from benchmarks.load import Call, dumps
from benchmarks.serving import throughput

TINY = bool(os.environ.get("BENCHMARK_TINY"))
FASTTEXT, SKLEARN, FASTAPI = "fastText", "scikit-learn", "FastAPI + scikit-learn"
WORDS_ONLY = [{"name": "text", "type": "text", "ngrams": [{"unit": "word", "sizes": [1, 2]}]}]
ACCURACY = {"banking77": 91.2, "sms": 99.0}  # the targets
_PUNCTUATION = re.compile(r"([^\w\s])")


@cache
def data(name: str, part: str) -> pd.DataFrame:
    frame = pd.read_csv(PUBLIC_DATA / "text" / f"{name}_{part}.csv.gz", keep_default_na=False)
    return frame[:: 10 if TINY else 1]


def pipeline(frame: pd.DataFrame) -> Pipeline:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_pipeline(make_union(words, characters), LinearSVC()).fit(frame.text, frame.label)


def for_fasttext(texts: list[str]) -> list[str]:
    """fastText splits at spaces only, and keeps case. This preparation is never timed."""
    return [" ".join(_PUNCTUATION.sub(r" \1 ", text.lower()).split()) for text in texts]


def fasttext_model(frame: pd.DataFrame, folder: Path) -> Callable[[list[str]], list[str]]:
    frame = frame.sample(frac=1, random_state=0)
    pairs = zip(frame.label, for_fasttext(frame.text.tolist()), strict=True)
    (folder / "train.txt").write_text("".join(f"__label__{y} {x}\n" for y, x in pairs))
    settings = {"epoch": 25, "lr": 1.0, "wordNgrams": 2, "bucket": 200_000, "thread": 1}
    model = fasttext.train_supervised(str(folder / "train.txt"), verbose=0, **settings)
    return lambda texts: model.predict(texts)[0]


def rate(case: str, calls: dict[str, Callable[[], Any]], texts: int, target: float | None) -> Row:
    return Row(
        case, "texts/s", {name: texts / ms * 1000 for name, ms in race(calls).items()}, target
    )


def labels_of(classifier: decisor.Classifier, texts: list[str]) -> list[Any]:
    return classifier.classify(texts).labels


def library_rows(name: str, folder: Path) -> Iterator[Row]:
    train, test = data(name, "train"), data(name, "test")
    texts = test.text.tolist()
    default = decisor.Classifier(decisor.fit(train))
    theirs, quick = pipeline(train), fasttext_model(train, folder)
    answers = {
        DECISOR: labels_of(default, texts),
        SKLEARN: theirs.predict(texts),
        FASTTEXT: [best.removeprefix("__label__") for (best,) in quick(for_fasttext(texts))],
    }
    right = {peer: 100 * np.mean(test.label == list(found)) for peer, found in answers.items()}
    notes = [f"accuracy {', '.join(f'{share:.2f}%' for share in right.values())}"]
    notes.append(f"the target is {ACCURACY[name]}%")
    errors = {peer: round((1 - share / 100) * len(texts)) for peer, share in right.items()}
    yield Row(f"Default fit, {name}: of {len(texts):,} test texts", "errors", errors, None, notes)
    if name != "banking77":
        return
    joblib.dump(theirs, folder / "text.joblib")
    words = decisor.Classifier(decisor.fit(train, features=WORDS_ONLY))
    documents = [" ".join(texts[at : at + 100]) for at in range(0, len(texts) - 100, 10)]
    size = round(np.mean(list(map(len, documents))), -2)
    for batch, kind in (texts, "messages"), (documents, f"documents of {size:,.0f} characters"):
        case = f"{len(batch):,} {kind}"
        calls = {
            DECISOR: partial(labels_of, words, batch),
            FASTTEXT: partial(quick, for_fasttext(batch)),
        }
        yield rate(f"Word n-grams, {case}", calls, len(batch), 4)
        calls = {
            DECISOR: partial(labels_of, default, batch),
            SKLEARN: partial(theirs.predict, batch),
        }
        yield rate(f"The default model, {case}", calls, len(batch), 10)


class OwnModelCall(Call):
    def labels(self) -> list[object]:
        """The two servers have different models, so only the number of labels must agree."""
        return [label is not None for label in super().labels()]


def http_rows(folder: Path) -> Iterator[Row]:
    file = gzip.compress(data("banking77", "train").to_csv(index=False).encode())
    ours, theirs = [], []
    with servers.decisor(folder, servers.ALL_CORES) as server:
        for _ in range(2):
            start = time.perf_counter()
            server.http.post("/models/intents/fit?folds=0", content=file).raise_for_status()
            ours.append(time.perf_counter() - start)
            start = time.perf_counter()
            pipeline(pd.read_csv(io.BytesIO(file), compression="gzip", keep_default_na=False))
            theirs.append(time.perf_counter() - start)
    figures = {DECISOR: 1000 * min(ours), f"pandas + {SKLEARN}": 1000 * min(theirs)}
    yield Row("From banking77's file to a served model, with `folds=0`", "ms", figures, 1)

    texts = data("banking77", "test").text.sample(frac=1, random_state=0).tolist()
    batches = {"1 text": texts[:1], "100 texts": texts[:100], "1 document": [" ".join(texts[:100])]}
    with servers.decisor(folder) as server, servers.fastapi(folder, "fastapi_text") as fastapi:
        for words, samples in batches.items():
            body = dumps({"samples": samples})
            calls: dict[str, Call] = {
                DECISOR: OwnModelCall(server, "/models/intents/classify", body),
                FASTAPI: OwnModelCall(fastapi, "/texts", body),
            }
            yield throughput(f"HTTP, the default model, {words}", calls, 5)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        for name in ACCURACY:
            yield from library_rows(name, Path(scratch))
        yield from http_rows(Path(scratch))
