"""Text models with `encoder=minilm` on banking77, beside logistic regression on the embeddings."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import decisor
from benchmarks import models, servers
from benchmarks.environments import environment
from benchmarks.harness import DECISOR, Row
from benchmarks.load import dumps
from benchmarks.serving import throughput
from benchmarks.text import OwnModelCall, data
from decisor.features.text.embedding import load_encoder

PEER = "MiniLM + logistic"
_DRAWS = 5


def embedded(frame: pd.DataFrame) -> np.ndarray:
    return np.array([*map(load_encoder("minilm").embed, frame.text)])


def accuracy_row(case: str, trains: list[pd.DataFrame], target: float, folder: Path) -> Row:
    """Leaves the last of each side's models in `folder`."""
    test, errors = data("banking77", "test"), {DECISOR: 0.0, PEER: 0.0}
    for train in trains:
        document = decisor.fit(train, encoder="minilm")
        names = train.label.drop_duplicates()  # Decisor learns from them, so the peer gets them too
        named = pd.concat(
            [train, pd.DataFrame({"text": names.str.replace("_", " "), "label": names})]
        )
        head = LogisticRegression(C=30, max_iter=1000).fit(embedded(named), named.label)
        labels = decisor.Classifier(document).classify(test.text.tolist()).labels
        errors[DECISOR] += (test.label != labels).sum() / len(trains)
        errors[PEER] += (test.label != head.predict(embedded(test))).sum() / len(trains)
    joblib.dump(head, folder / "head.joblib")
    joblib.dump(document, folder / "document.joblib")
    shares = ", ".join(f"{1 - count / len(test):.2%}" for count in errors.values())
    notes = [f"accuracy {shares}", f"the target is {target}%"]
    return Row(f"{case}: of {len(test):,} test texts", "errors", errors, None, notes)


def rows() -> Iterator[Row]:
    train, test = data("banking77", "train"), data("banking77", "test")
    kept = load_encoder("minilm").keep([*train.text, *test.text])  # so each is embedded once
    draws = [train.sample(frac=1, random_state=s).groupby("label").head(5) for s in range(_DRAWS)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yield accuracy_row(f"Five examples a class, mean of {_DRAWS} draws", draws, 81, folder)
        yield accuracy_row("All of banking77", [train], 94, folder)
        del kept
        python = environment("sentence-transformers") / "python"
        with (
            servers.decisor(folder) as server,
            servers.fastapi(folder, "fastapi_embeddings", python) as fastapi,
        ):
            models.store(server, "intents", joblib.load(folder / "document.joblib"))
            typical = sorted(test.text, key=len)[len(test) // 2]
            document = " ".join(test.text[:100])
            for words, text in ("a message", typical), ("a long document", document):
                body = dumps({"samples": [text]})
                calls = {
                    DECISOR: OwnModelCall(server, "/models/intents/classify", body),
                    "FastAPI + sentence-transformers, batching": OwnModelCall(
                        fastapi, "/texts", body
                    ),
                }
                yield throughput(f"HTTP, 32 callers of {words}", calls, 2, callers=32, seconds=4)
