"""A result as the bytes that the caller asked for: JSON, CSV, Arrow or xlsx."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from decisor.engine.ranking import Top, top_classes
from decisor.engine.result import Result
from decisor.formats import answer_columns
from decisor.formats.answer_columns import Matrix, Part
from decisor.formats.json_writer import BLOCK, joined, write_members, write_small
from decisor.limits import NO_LIMITS, Limits
from decisor.table import Cell, Coded, Table
from decisor.table.cells import spelling

JSON = "application/json"
CSV = "text/csv"
ARROW = "application/vnd.apache.arrow.stream"
ARROW_FILE = "application/vnd.apache.arrow.file"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

_BLOCK_BYTES = 2**19  # of JSON, which stay in the cache until they are copied
_QUALITY = re.compile(r";\s*q=([01]?\.[0-9]+|[01])")  # Java writes 0.2 as .2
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
    top: int | None = None,
    only_top: bool = False,
    escape: bool = True,
) -> tuple[bytes, str]:
    """The body and its media type. `keep` names the columns of `table` to copy through.

    `ids` are those under which the rows were recorded.
    `top` lists so many of each row's most probable classes. With `only_top`, the result's other
    probabilities are left out. `escape` guards the text of a CSV answer against spreadsheets.
    """
    media = negotiate(accept)
    if result.fills is not None:
        limits.check("answer_bytes", result.filled_bytes, "bytes of filled values")
    kept = answer_columns.kept_columns(table, keep, limits) if table and keep else {}
    best = None
    if top:
        best = top_classes(result, top, limits)
        result = replace(result, probabilities=None) if only_top else result
    if media == JSON:
        return _json(result, model, version, _skipped(table, limits), ids, kept, best), JSON
    columns = answer_columns.parts(result, kept, best, ids)
    if media == CSV:
        return _csv(columns, len(result.indices), escape), f"{CSV}; charset=utf-8"
    named = answer_columns.by_name(columns)
    if media == XLSX:
        from decisor.formats import xlsx_writer

        return xlsx_writer.write(named, limits), XLSX
    from decisor.formats import arrow

    about = {"model": model, "version": str(version), "score": result.score}
    if skipped := _skipped(table, limits):
        about["skipped"] = write_small(skipped).decode()
    return arrow.write(named, about, as_file=media == ARROW_FILE), media


@lru_cache(64)
def negotiate(
    accept: str | None, offered: tuple[str, ...] = (JSON, CSV, ARROW, ARROW_FILE, XLSX)
) -> str:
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
    footer = set(table.footer)
    return joined(
        [{"line": line, "reason": "footer" if line in footer else "blank"} for line in block]
        for block in blocks
    )


def _json(
    result: Result,
    model: str,
    version: int,
    skipped: orjson.Fragment | None,
    ids: object,
    kept: dict[str, Coded],
    top: Top | None,
) -> bytes:
    rows = len(result.indices)
    details: dict[str, Any] = result.details
    step = max(1, BLOCK // (len(result.classes) + 8) // (16 if details else 1))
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
    if kept:
        answer["kept"] = {name: _json_cells(cells) for name, cells in kept.items()}
    if top:
        answer["top"] = joined(top.listed(result.classes, slice(at, at + step)) for at in starts)
    if result.probabilities is not None:
        details = {"probabilities": result.probabilities, **details}
    if result.scores is not None:
        answer["score"], details = result.score, {"scores": result.scores, **details}
    for name, values in details.items():
        answer[name] = values if rows <= step else _in_blocks(values, step)
    if result.fills is not None:
        answer["filled"] = joined(_entries(result, "filled", starts))
    if skipped:
        answer["skipped"] = skipped
    return write_small(answer) if rows <= step else write_members(answer)


def _in_blocks(values: Any, most_rows: int) -> Iterator[Any]:
    """One explanation may hold thousands of numbers, so a block's rows go by their size too."""
    size = len(write_small(next((row for row in values if row is not None), None)))
    step = max(1, min(most_rows, _BLOCK_BYTES // size))
    return (values[at : at + step] for at in range(0, len(values), step))


def _entries(result: Result, name: str, starts: range) -> Iterator[list[dict[str, Any]]]:
    """The list `undecided` or `filled`, for one block of rows at a time."""
    parts = result.split([starts.step] * len(starts))
    for start in starts:
        entries = getattr(parts.pop(0), name)
        for entry in entries:
            entry["row"] += start
        yield entries


def _json_cells(cells: Coded) -> orjson.Fragment:
    # orjson cannot write an integer past 64 bits, so its digits are put in as they are.
    levels = [orjson.Fragment(str(c)) if type(c) is int else c for c in cells.levels]
    values, codes = np.array([*levels, None], dtype=object), cells.codes
    return joined(values[codes[at : at + BLOCK]].tolist() for at in range(0, len(codes), BLOCK))


def _csv(columns: list[Part], rows: int, escape: bool) -> bytes:
    names = answer_columns.names(columns)
    texts = {
        at: np.array([*(_cell(level, escape) for level in part[1].levels), b""], dtype=object)
        for at, part in enumerate(columns)
        if not isinstance(part, Matrix)
    }
    lines = [b",".join(_cell(name, escape) for name in names)]
    step = max(1, BLOCK // len(names))
    for start in range(0, rows, step):
        span = slice(start, start + step)
        cells = [
            write_small(part.values[span])[2:-2].replace(b"null", b"").split(b"],[")
            if isinstance(part, Matrix)
            else texts[at][part[1].codes[span]].tolist()
            for at, part in enumerate(columns)
        ]
        lines.append(b"\n".join(map(b",".join, zip(*cells, strict=True))))
    return b"\n".join([*lines, b""])


def escaped(text: str) -> str:
    """Text that a spreadsheet shows and never runs."""
    return "'" + text if _FORMULA.match(text) else text


def _cell(cell: Cell, escape: bool) -> bytes:
    text = escaped(spelling(cell)) if escape else spelling(cell)
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode()
