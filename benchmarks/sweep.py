"""Every kind × option × interface, on shapes that nothing was tuned to. It looks for cliffs."""

import logging
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import decisor
from benchmarks import models, report, servers
from benchmarks.harness import blobs
from benchmarks.load import Call, dumps
from decisor.engine import linear_winners

FEATURES, CLASSES, TRAINING, BATCH = 23, 7, 6_000, 3_000
KINDS: dict[str, dict[str, Any]] = {
    "linear": {"method": "logistic"},
    "polynomial": {"method": "least_squares", "degree": 2},
    "prototypes": {"method": "prototypes", "per_class": 3},
    "kNN": {"method": "knn", "k": 7},
    "naive Bayes": {"method": "naive_bayes"},
    "QDA": {"method": "qda"},
    "mixture": {"method": "mixture", "components": 2},
    "kernel": {"method": "kernel"},
    "trees": {"method": "boosting", "rounds": 50},
}
TEXT_KINDS = {"linear": "svm", "prototypes": "centroid", "kNN": "knn", "naive Bayes": "multinomial"}
LONG = 250  # ms. A longer call is not tried with ten times the rows.
HEADER = ["Model", "Library, 1 row", "Library", "Library, 10 × the rows", "REST, 1 row", "REST"]
HEADER += ["/v2", "Client", "Command"]


@dataclass
class Case:
    name: str
    document: dict[str, Any]
    samples: pd.DataFrame
    include: list[str] = field(default_factory=list)
    is_recorded: bool = False


def data(rows: int, seed: int, classes: int = CLASSES) -> tuple[pd.DataFrame, Any]:
    samples, labels = blobs(rows, FEATURES, classes, seed)
    return models.frame(samples), labels


def with_categories(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(**{name: frame[name].round().map("c{}".format) for name in ("x1", "x2")})


def with_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.05)


def with_dates(frame: pd.DataFrame) -> pd.DataFrame:
    """A day as people write it, and an ISO time."""
    days, times = (pd.to_datetime(1.7e9 + 1e7 * frame[name], unit="s") for name in ("x1", "x2"))
    return frame.assign(x1=days.dt.strftime("%d/%m/%Y"), x2=times.dt.strftime("%Y-%m-%dT%H:%M:%S"))


def texts(rows: int, seed: int, words: int = 12) -> tuple[pd.DataFrame, Any]:
    """Made-up words with Zipf's frequencies. In a fifth of them, each class has its own."""
    letters = np.random.default_rng(0).choice(list("etaoinshrdlucm"), (5000, 8))
    vocabulary = np.array(["".join(word[: 3 + at % 6]) for at, word in enumerate(letters)])
    random = np.random.default_rng(seed)
    labels, shape = random.integers(CLASSES, size=rows), (rows, words)
    ranks = random.zipf(1.2, shape) + 700 * labels[:, None] * (random.random(shape) < 0.2)
    return pd.DataFrame({"body": list(map(" ".join, vocabulary[ranks % 5000]))}), labels


def text_cases(kind: str) -> Iterator[Case]:
    document = decisor.fit(*texts(TRAINING, 0), method=TEXT_KINDS[kind])
    samples, _ = texts(BATCH, 1)
    yield Case("… text", document, samples)
    yield Case("… text, reasons, 300 rows", document, samples[:300], ["reasons"])
    if kind == "linear":
        yield Case("… text, recording", document, samples, is_recorded=True)
        yield Case("… 30 texts of 1,200 words", document, texts(30, 1, 1200)[0])


def cases(kind: str) -> Iterator[Case]:
    fit = partial(decisor.fit, **KINDS[kind], scale=False)
    (training, labels), (samples, _) = data(TRAINING, 0), data(BATCH, 1)
    plain = fit(training, labels)
    yield Case(kind, plain, samples)
    if kind == "kernel":  # it has a term for every training row
        yield Case("… explanations, 30 rows", plain, samples[:30], ["explanation"])
    else:
        yield Case("… explanations", plain, samples, ["explanation"])
    yield Case("… reasons, 300 rows", plain, samples[:300], ["reasons"])
    if decisor.Classifier(plain).has_probabilities:
        loss = np.arange(1, CLASSES + 1)[:, None] * (1 - np.eye(CLASSES))
        yield Case("… loss", plain | {"loss": loss.tolist()}, samples)
        yield Case("… reject", plain | {"reject": {"min_probability": 0.5}}, samples)
    elif plain["kind"] == "distance":
        yield Case("… reject", plain | {"reject": {"max_distance": 5}}, samples)
    coded = fit(with_categories(training), labels), with_categories(samples)
    yield Case("… categories", *coded)
    if kind in ("linear", "trees"):  # reading dates and recording are the same for every kind
        dated = fit(with_dates(training), labels, scale=True), with_dates(samples)
        yield Case("… dates", *dated)
        yield Case("… dates, reasons, 300 rows", dated[0], dated[1][:300], ["reasons"])
        yield Case("… recording", plain, samples, is_recorded=True)
        yield Case("… categories, recording", *coded, is_recorded=True)
        yield Case("… dates, recording", *dated, is_recorded=True)
    if kind in TEXT_KINDS:
        yield from text_cases(kind)
    yield Case("… missing values", fit(with_gaps(training), labels), with_gaps(samples))
    many = data(TRAINING // 3 if kind == "trees" else TRAINING, 0, classes=100)  # a slow fit
    yield Case("… 100 classes", fit(*many), samples)
    yield Case("… offset of 10⁹", fit(training + 1e9, labels, scale=True), samples + 1e9)
    if plain["kind"] == "knn":
        copies = pd.concat([training[:20]] * (TRAINING // 20), ignore_index=True)
        yield Case("… 20 distinct examples", fit(copies, labels), samples)
        yield Case("… all examples tied", plain | {"samples": np.zeros(training.shape)}, samples)
        wild = np.array(training, order="C")
        wild[0] = 1e12
        yield Case("… one wild example", plain | {"samples": wild}, samples)
    elif kind == "linear":
        level = {"weights": np.ones_like(plain["weights"])}
        yield Case("… all rows tied", plain | level, samples)


def best(call: Callable[[], object], seconds: float = 0.03) -> float:
    """Milliseconds. It takes two calls at least, since a garbage collection may fall in one."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times) * 1000


def as_sent(frame: pd.DataFrame) -> Any:
    """A matrix if it is all numbers, as a caller would hold it."""
    numeric = all(dtype.kind == "f" for dtype in frame.dtypes)
    return np.ascontiguousarray(frame) if numeric else frame


def json_call(server: servers.Server, name: str, frame: pd.DataFrame, include: list[str]) -> Call:
    body = dumps({"samples": frame.to_numpy().tolist(), "include": include})
    return Call(server, f"/models/{name}/classify", body)


def tensors(frame: pd.DataFrame, outputs: list[str]) -> bytes:
    if isinstance(matrix := as_sent(frame), np.ndarray):
        return models.tensor(matrix, *outputs)
    inputs = [
        {"name": name, "shape": [len(frame)], "data": column.tolist()}
        | {"datatype": "FP64" if column.dtype.kind == "f" else "BYTES"}
        for name, column in frame.items()
    ]
    return dumps({"inputs": inputs, "outputs": [{"name": name} for name in outputs]})


def measure(case: Case, server: servers.Server, client: decisor.Client, file: Path) -> list[str]:
    name = "recorded" if case.is_recorded else "swept"
    models.store(server, name, case.document)
    if case.is_recorded:
        server.http.put(f"/models/{name}/recording", json={}).raise_for_status()
    classify = partial(decisor.Classifier(case.document).classify, include=case.include)
    samples, tenfold = as_sent(case.samples), as_sent(pd.concat([case.samples] * 10))
    case.samples.to_csv(file, index=False)
    command = [servers.COMMAND, "classify", name, file, "--url", server.url]
    command += ["--json", "--include", *case.include] if case.include else []
    run = partial(subprocess.run, check=True, capture_output=True)
    infer = Call(
        server, f"/v2/models/{name}/infer", tensors(case.samples, ["label", *case.include])
    )
    in_library = ["", "", ""]  # the library records nothing
    if not case.is_recorded:
        one, batch = best(partial(classify, samples[:1])), best(partial(classify, samples))
        more = report.number(best(partial(classify, tenfold))) if batch < LONG else ""
        in_library = [report.number(one), report.number(batch), more]
    calls = [
        json_call(server, name, case.samples[:1], case.include).send,
        json_call(server, name, case.samples, case.include).send,
        None if "explanation" in case.include else infer.send,  # the protocol has none
        partial(client.classify, name, samples, include=case.include),
        partial(run, command, env=os.environ | {"DECISOR_API_KEY": servers.KEY}),
    ]
    calls[0]()  # the first request loads the model
    return [case.name, *in_library, *(report.number(best(call)) if call else "" for call in calls)]


def many_models(server: servers.Server, count: int = 500) -> list[str]:
    document = decisor.fit(*data(TRAINING, 0), **KINDS["linear"])
    row = data(1, 1)[0]
    for index in range(count):
        models.store(server, f"m{index}", document)
    calls = cycle([json_call(server, f"m{index}", row, []) for index in range(count)])
    each = best(lambda: [next(calls).send() for _ in range(count)]) / count
    return [f"{count} linear models in turn (mean)", "", "", "", report.number(each), *[""] * 4]


def tables() -> str:
    logging.getLogger("decisor").setLevel(logging.ERROR)  # each fit notes every gap it fills
    linear_winners.loader.load()  # or else one of the timed calls would wait for it
    lines = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        servers.decisor(Path(scratch), servers.ALL_CORES) as server,
        decisor.Client(server.url, api_key=servers.KEY) as client,
    ):
        for kind in KINDS:
            for case in cases(kind):
                lines.append(measure(case, server, client, Path(scratch) / "samples.csv"))
                print(" | ".join(lines[-1]), flush=True)
        lines.append(many_models(server))
    return report.table(HEADER, lines)
