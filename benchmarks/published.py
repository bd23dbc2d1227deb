"""Reproduce published error rates through HTTP: `python -m benchmarks.published [DATA_FOLDER]`."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import httpx

from benchmarks import servers
from benchmarks.harness import PUBLIC_DATA

# Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, Table 4.1.
VOWEL_WRONG = {"least_squares": 308, "lda": 257, "qda": 244, "logistic": 237}
# The UCI description of optdigits, for k = 1 to 11.
OPTDIGITS_RIGHT = [1761, 1750, 1758, 1754, 1759, 1757, 1755, 1755, 1756, 1753, 1759]
# StatLog.
LETTER_WRONG = {"lda": 1512, "qda": 564}
GERMAN_LOSS = 0.535
# James, Witten, Hastie and Tibshirani, An Introduction to Statistical Learning, Tables 4.4 and 4.5.
DEFAULT_CONFUSION = {
    "[[0,1],[1,0]]": [[9644, 23], [252, 81]],
    "[[0,1],[4,0]]": [[9432, 235], [138, 195]],
}


class Figure(NamedTuple):
    case: str
    published: object
    measured: object


def figures(http: httpx.Client, tables: Path) -> Iterator[Figure]:
    def post(route: str, table: bytes, **options: Any) -> Any:
        answer = http.post(
            f"/models/published/{route}",
            content=table,
            params=options,
            headers={"content-type": "text/csv"},
        )
        if not answer.is_success:
            raise RuntimeError(f"{route} failed: {answer.text}")
        return answer.json()

    def score(train: bytes, test: bytes, method: str, **options: Any) -> Any:
        if method in ("least_squares", "logistic"):
            options["penalty"] = 0
        post("fit", train, method=method, scale=False, folds=0, **options)
        return post("evaluate", test)

    def split(name: str) -> tuple[bytes, bytes]:
        train, test = ((tables / f"{name}_{part}.csv").read_bytes() for part in ("train", "test"))
        return train, test

    for name, expected in (("vowel", VOWEL_WRONG), ("letter_statlog", LETTER_WRONG)):
        for method, wrong in expected.items():
            report = score(*split(name), method)
            yield Figure(f"{name}, {method}: wrong", wrong, report["rows"] - report["correct"])

    for k, right in enumerate(OPTDIGITS_RIGHT, 1):
        report = score(*split("optdigits"), "knn", k=k, ties="first")
        yield Figure(f"optdigits, knn, k={k}: right", right, report["correct"])

    default = (tables / "default.csv").read_bytes()
    for loss, confusion in DEFAULT_CONFUSION.items():
        report = score(default, default, "lda", loss=loss)
        yield Figure(f"default, lda, loss {loss}", confusion, report["confusion"])

    # StatLog does not give its folds. Ten consecutive blocks of 100 rows are our inference.
    header, *rows = (tables / "german_numeric.csv").read_bytes().splitlines()
    total = 0.0
    for start in range(0, len(rows), 100):
        train = b"\n".join([header, *rows[:start], *rows[start + 100 :]])
        test = b"\n".join([header, *rows[start : start + 100]])
        report = score(train, test, "lda", loss="[[0,1],[5,0]]")
        total += report["average_loss"] * report["rows"]
    yield Figure("German credit, lda: average loss", GERMAN_LOSS, round(total / len(rows), 6))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", nargs="?", type=Path, default=PUBLIC_DATA, help="holds tables/ (or set PUBLIC_DATA)"
    )
    tables = parser.parse_args().data / "tables"
    if not tables.is_dir():
        parser.error(f"{tables} is not a folder. docs/reliability.md lists its files.")
    differences = 0
    print(f"{'':36}{'published':>28}{'Decisor':>28}")
    with (
        tempfile.TemporaryDirectory() as scratch,
        servers.decisor(Path(scratch), servers.ALL_CORES) as server,
    ):
        for case, published, measured in figures(server.http, tables):
            differences += published != measured
            verdict = "same" if published == measured else "DIFFERENT"
            print(f"{case:36}{published!s:>28}{measured!s:>28}  {verdict}", flush=True)
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
