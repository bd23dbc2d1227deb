"""Reads a column of dates or amounts by the shapes of its cells.

A cell's shape is its text with every digit replaced by 0, such as `$0,000.00`. A column has few
shapes, however many rows it has. So each shape is parsed once, into a `Spelling` that says which
digits mean what, and the digits of all its cells are then read together.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from decisor.engine.parallel import run_blocks
from decisor.errors import MAX_FAULTS, InvalidError
from decisor.table import Cell, Floats, Table
from decisor.table.cells import LARGEST_NUMBER, spelling, tidy
from decisor.table.numerals import is_missing

# Gives the number that some of the digits spell: an int for one cell, an array for many.
Digits: TypeAlias = Callable[[slice], Any]

READINGS = 3  # how many numbers `Spelling.read` gives
_SAMPLE = 200  # cells
MANY = 2_000  # cells, from which Arrow is worth importing
_BLOCK = 2**15  # rows whose working arrays fit the cache
_LONGEST = 100  # characters
_EXACT_DIGITS = 15  # a float64 holds every whole number with this many digits
_LEAST_TOGETHER = 16  # a shape with fewer cells than this has them read one by one
_ZEROED = bytes.maketrans(b"123456789", b"0" * 9)
_NOT_DIGIT = re.compile(r"[^0-9]+")
_MISSING, _BAD = (math.nan,) * READINGS, (math.inf,) * READINGS


class Spelling(Protocol):
    def read(self, digits: Digits) -> tuple[Any, Any, Any]:
        """The value under each of two conventions, and a time's offset from UTC (0 for amounts).

        The conventions are a decimal point and a decimal comma, or day first and month first. The
        value is inf under a convention by which the cell cannot be read.
        """


S = TypeVar("S", bound=Spelling)


class Readings(NamedTuple, Generic[S]):
    values: Any  # three arrays, as `Spelling.read` gives them; NaN if missing, inf if bad
    spellings: list[S]  # those that the column uses

    @property
    def ambiguous(self) -> Any:
        """The rows that have two different values."""
        first, second, _ = self.values
        return (first != second) & np.isfinite(first) & np.isfinite(second)

    def proven(self) -> int | None:
        """The convention (0 or 1) of most cells that fit only one. None if there are none."""
        first, second = map(np.isinf, self.values[:2])
        votes = np.count_nonzero(second & ~first), np.count_nonzero(first & ~second)
        return int(votes[1] > votes[0]) if any(votes) else None


def sample(table: Table, column: int) -> list[Cell]:
    """Some of a column's cells that are not missing, to recognise its type by."""
    cells = [c for c in table.head(column, _SAMPLE) if c is not None and not is_missing(str(c))]
    if len(cells) < 5 and table.rows > _SAMPLE:
        cells = [c for c in table.raw(column).levels[:_SAMPLE] if not is_missing(str(c))]
    return cells


def shape_of(text: str) -> str:
    """The text with every digit as 0, in lower case, with plain characters and single spaces."""
    return _normal(text).encode(errors="replace").translate(_ZEROED).decode()


def digits_in(match: re.Match[str], group: str) -> slice | None:
    """Which of a shape's digits a group of its pattern holds."""
    if not match.groupdict().get(group):
        return None
    before = match.string.count("0", 0, match.start(group))
    return slice(before, before + match[group].count("0"))


def read_column(
    table: Table, column: int, parse: Callable[[str], S | None], takes_numbers: bool = False
) -> Readings[S]:
    """`parse` gives a shape's spelling. With `takes_numbers`, a typed number is its own value."""
    if table.is_text and table.rows >= MANY:
        return _read_strings(table.strings(column), parse)
    levels, codes = table.raw(column)
    if len(levels) >= MANY and {str}.issuperset(map(type, levels)):
        import pyarrow as pa

        values, spellings = _read_strings(pa.chunked_array([levels], pa.string()), parse)
    else:
        values, spellings = read_cells(levels, parse, takes_numbers)
    return Readings(np.column_stack([values, _MISSING]).take(codes, axis=1), spellings)


def read_cells(
    cells: Sequence[Cell], parse: Callable[[str], S | None], takes_numbers: bool = False
) -> Readings[S]:
    values: list[tuple[Any, ...]] = []
    used = {}
    for cell in cells:
        if takes_numbers and type(cell) in (int, float) and abs(cell) < LARGEST_NUMBER:  # type: ignore[arg-type]
            values.append((cell, cell, 0))
            continue
        text = _normal(spelling(cell))
        shape = text.encode(errors="replace").translate(_ZEROED).decode()
        if found := parse(shape) if len(shape) <= _LONGEST else None:
            used[shape] = found
            values.append(found.read(_digits_of_one(_NOT_DIGIT.sub("", text))))
        else:
            values.append(_MISSING if is_missing(text) else _BAD)
    return Readings(np.array(values, float).reshape(-1, READINGS).T, list(used.values()))


def refuse_rows(
    table: Table, column: int, bad: Any, problem: Callable[[int, Cell], str]
) -> InvalidError:
    """The error for the first cells of the mask `bad`. `problem` takes a row and its cell."""
    levels, codes = table.raw(column)
    rows = np.flatnonzero(bad)[:MAX_FAULTS].tolist()
    return table.refuse_cells([(row, column, problem(row, levels[codes[row]])) for row in rows])


def _normal(text: str) -> str:
    text = text if text.isascii() else unicodedata.normalize("NFKC", tidy(text))
    return " ".join(text.lower().split())


def _digits_of_one(digits: str) -> Digits:
    return lambda span: int(digits[span] or 0)


def _digits_of_many(digits: Sequence[Any]) -> Digits:
    """`digits` has an array of bytes for each place."""

    def number(span: slice) -> Any:
        # Python's integers keep a long number exact until it is divided.
        count = len(digits[span])
        total: Any = np.zeros(
            1, np.int32 if count < 5 else int if count <= _EXACT_DIGITS else object
        )
        for place in digits[span]:
            total = total * 10 + place
        return total

    return number


def _read_strings(strings: Any, parse: Callable[[str], S | None]) -> Readings[S]:
    """For a chunked array of Arrow strings."""
    import pyarrow as pa

    values = np.empty((READINGS, len(strings)))

    def read(rows: slice) -> list[S]:
        block = strings[rows].cast(pa.large_string()).fill_null("").combine_chunks()
        return _read_block(block, parse, values[:, rows])

    used = {id(each): each for part in run_blocks(read, len(strings), _BLOCK) for each in part}
    return Readings(values, list(used.values()))


def _read_block(strings: Any, parse: Callable[[str], S | None], values: Floats) -> list[S]:
    """Fills `values`, and gives the spellings that were used."""
    import pyarrow as pa

    _, ends, text = strings.buffers()
    offsets = np.frombuffer(ends, np.int64)[strings.offset :][: len(strings) + 1]
    data = np.frombuffer(text or b"", np.uint8)[offsets[0] : offsets[-1]]
    starts = offsets - offsets[0]
    digits = data - ord("0")
    zeroed = data - digits * (digits < 10)
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(zeroed)]
    shapes = pa.Array.from_buffers(pa.large_binary(), len(strings), buffers).dictionary_encode()
    codes, used = shapes.indices.to_numpy(), []
    counts = np.bincount(codes)
    order = codes.astype(np.min_scalar_type(len(counts))).argsort(kind="stable")
    limits = np.append(0, counts.cumsum())
    is_left = counts < _LEAST_TOGETHER  # by shape, whether its cells are left for `read_cells`
    for code in np.flatnonzero(~is_left).tolist():
        raw = shapes.dictionary[code].as_py()
        rows = order[limits[code] : limits[code + 1]] if len(counts) > 1 else slice(None)
        shape = shape_of(raw.decode())
        found = parse(shape) if len(shape) <= _LONGEST else None
        if shape.count("0") != raw.count(b"0"):  # it has other digits, such as full-width ones
            is_left[code] = True
        elif found:
            used.append(found)
            firsts = starts[:-1][rows]
            places = [digits[at:].take(firsts) for at, byte in enumerate(raw) if byte == ord("0")]
            for target, reading in zip(values, found.read(_digits_of_many(places)), strict=True):
                target[rows] = reading
        else:
            values[:, rows] = math.nan if is_missing(shape) else math.inf
    if is_left.any():
        rows = np.flatnonzero(is_left[codes])
        distinct = strings.take(rows).dictionary_encode()
        rest = read_cells(distinct.dictionary.to_pylist(), parse)
        values[:, rows] = rest.values[:, distinct.indices.to_numpy()]
        used += rest.spellings
    return used
