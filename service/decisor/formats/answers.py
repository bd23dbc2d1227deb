"""A result as the bytes that the caller asked for: JSON, CSV or Arrow."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from sys import intern
from typing import Any

import numpy as np
import orjson

from decisor.engine.result import REASON_NAMES, Result
from decisor.errors import InvalidError
from decisor.formats.json_writer import BLOCK, joined, write_small
from decisor.limits import NO_LIMITS, Limits
from decisor.table import Cell, Coded, Floats, Table
from decisor.table.cells import code_text, spelling

JSON = "application/json"
CSV = "text/csv"
ARROW = "application/vnd.apache.arrow.stream"
ARROW_FILE = "application/vnd.apache.arrow.file"

_QUALITY = re.compile(r";\s*q=([01](?:\.[0-9]*)?)")
_FORMULA = re.compile(
    r"[\t\r]|\s*(?![-+][0-9.,]+(?:[eE][-+]?[0-9]+)?\s*\Z)[-+=@\uff0b\uff0d\uff1d\uff20]"
)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_answer(
    result: Result,
    model: str,
    version: int,
    accept: str | None = None,
    table: Table | None = None,
    keep: Sequence[str] = (),
    limits: Limits = NO_LIMITS,
    ids: Sequence[str | int | None] | None = None,
) -> tuple[bytes, str]:
    """The body and its media type. `keep` names the columns of `table` to copy through.

    `ids` are those under which the rows were recorded.
    """
    media = negotiate(accept)
    if result.fills is not None:
        limits.check("answer_bytes", result.filled_bytes, "bytes of filled values")
    if media == JSON:
        if keep:
            raise InvalidError(
                "keep copies columns into a table. Send Accept: text/csv, or leave it out.",
                code="invalid_option",
            )
        return _json(result, model, version, _skipped(table, limits), ids), JSON
    columns, matrices = _columns(result, table, keep, limits)
    last = {}
    if ids is not None:  # turning recording on must not rename or move a caller's columns
        name = "id"
        while name in columns:
            name = f"decision_{name}"
        last[name] = code_text(ids, None)
    if result.fills is not None:
        last["filled"] = _filled_column(result)
    if media == CSV:
        return _csv(columns, matrices, last), f"{CSV}; charset=utf-8"
    from decisor.formats import arrow

    named = {n: matrix[:, at] for names, matrix in matrices for at, n in enumerate(names)}
    about = {"model": model, "version": str(version), "score": result.score}
    if skipped := _skipped(table, limits):
        about["skipped"] = write_small(skipped).decode()
    return arrow.write(columns | named | last, about, as_file=media == ARROW_FILE), media


@lru_cache(64)
def negotiate(accept: str | None, offered: tuple[str, ...] = (JSON, CSV, ARROW, ARROW_FILE)) -> str:
    """The type that an Accept header prefers. If it allows none of ours, JSON."""
    ranges: dict[str, tuple[float, int]] = {}
    for at, entry in enumerate((accept or "").lower().split(",")):
        given = _QUALITY.search(entry)
        ranges.setdefault(entry.partition(";")[0].strip(), (float(given[1]) if given else 1.0, -at))

    def rank(media: str) -> tuple[float, bool, int]:
        """The most specific range counts. In a tie a named type wins, then the first."""
        general = ranges.get(media.partition("/")[0] + "/*") or ranges.get("*/*", (0.0, 0))
        quality, order = ranges.get(media, general)
        return quality, media in ranges, order

    best = max(offered, key=rank)
    return best if rank(best)[0] else JSON


def _skipped(table: Table | None, limits: Limits) -> orjson.Fragment | None:
    if table is None or not len(table.skipped):
        return None
    lines = np.asarray(table.skipped)
    limits.check("answer_bytes", 40 * len(lines), "bytes of skipped lines", "Remove blank lines")
    blocks = (lines[at : at + BLOCK].tolist() for at in range(0, len(lines), BLOCK))
    return joined([{"line": line, "reason": "blank"} for line in block] for block in blocks)


def _json(
    result: Result, model: str, version: int, skipped: orjson.Fragment | None, ids: object
) -> bytes:
    rows = len(result.indices)
    step = max(1, BLOCK // (len(result.classes) + 8) // (1 if result.explanation is None else 16))
    starts = range(0, rows, step)
    answer: dict[str, Any] = {"model": model, "version": version, "classes": result.classes}
    if rows <= step:
        answer["labels"], answer["undecided"] = result.labels, result.undecided
    else:
        labels = np.array([*result.classes, None], dtype=object)
        answer["labels"] = joined(labels[result.indices[at : at + step]].tolist() for at in starts)
        answer["undecided"] = joined(_entries(result, "undecided", starts))
    if ids is not None:
        answer["ids"] = ids
    if result.scores is not None:
        answer["score"] = result.score
    for name in ("scores", "probabilities", "explanation"):
        values = getattr(result, name)
        if values is not None:
            answer[name] = (
                values if rows <= step else joined(values[at : at + step] for at in starts)
            )
    if result.fills is not None:
        answer["filled"] = joined(_entries(result, "filled", starts))
    if skipped:
        answer["skipped"] = skipped
    return write_small(answer)


def _entries(result: Result, name: str, starts: range) -> Iterator[list[dict[str, Any]]]:
    """The list `undecided` or `filled`, for one block of rows at a time."""
    parts = result.split([starts.step] * len(starts))
    for start in starts:
        entries = getattr(parts.pop(0), name)
        for entry in entries:
            entry["row"] += start
        yield entries


def _filled_column(result: Result) -> Coded:
    """For each row, the values that were filled in, as the text of a JSON object."""
    assert result.fills is not None
    (rows, indices), entries = result.fills.cells, result.fills.entries
    members = [write_small({e["feature"]: e.get("value")})[1:-1].decode() for e in entries]
    texts: list[str | None] = [None] * len(result.indices)
    for row, cells in groupby(zip(rows, indices, strict=True), itemgetter(0)):
        texts[row] = intern("{" + ",".join(members[at] for _, at in cells) + "}")
    return code_text(texts, None)


def _columns(
    result: Result, table: Table | None, keep: Sequence[str], limits: Limits
) -> tuple[dict[str, Coded], list[tuple[list[str], Floats]]]:
    own = {
        "label": Coded(list(result.classes), result.indices),
        "reason": Coded(list(REASON_NAMES[1:]), result.reasons.astype(np.intp) - 1),
    }
    if result.explanation is not None:
        texts: list[Cell] = [write_small(row).decode() for row in result.explanation]
        own["explanation"] = Coded(texts, np.arange(len(texts)))
    matrices = [
        ([f"{prefix}_{spelling(label)}" for label in result.classes], matrix)
        for prefix, matrix in (("probability", result.probabilities), ("score", result.scores))
        if matrix is not None
    ]
    taken = {*own, *(name for names, _ in matrices for name in names)}
    taken |= {"filled"} if result.fills else set()
    kept, size = {}, 0
    for name in dict.fromkeys(keep if table else ()):
        assert table is not None
        cells = table.cells(table.find(name)) if table.width else own["label"]
        size += int(cells.recode(len(str(cell)) for cell in cells.levels).clip(0).sum())
        limits.check("answer_bytes", size, "bytes of kept columns", "Keep fewer")
        while name in taken or name in kept:
            name = f"input_{name}"
        kept[name] = cells
    return kept | own, matrices


def _csv(
    columns: dict[str, Coded], matrices: list[tuple[list[str], Floats]], last: dict[str, Coded]
) -> bytes:
    names = [*columns, *(name for names, _ in matrices for name in names), *last]
    texts = [
        (np.array([*map(_cell, coded.levels), b""], dtype=object), coded.codes)
        for coded in (columns | last).values()
    ]
    lines = [b",".join(map(_cell, names))]
    step = max(1, BLOCK // len(names))
    for start in range(0, len(columns["label"].codes), step):
        rows = slice(start, start + step)
        parts = [levels[codes[rows]].tolist() for levels, codes in texts]
        parts[len(columns) : len(columns)] = (
            write_small(matrix[rows])[2:-2].replace(b"null", b"").split(b"],[")
            for _, matrix in matrices
        )
        lines.append(b"\n".join(map(b",".join, zip(*parts, strict=True))))
    return b"\n".join([*lines, b""])


def escaped(text: str) -> str:
    """Text that a spreadsheet shows and never runs."""
    return "'" + text if _FORMULA.match(text) else text


def _cell(cell: Cell) -> bytes:
    text = escaped(spelling(cell))
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode()
