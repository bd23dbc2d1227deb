"""Which character separates the cells of a file."""

from collections import Counter
from itertools import islice

from decisor.errors import InvalidError, excerpt
from decisor.formats.delimited import numerals
from decisor.formats.delimited.rows import SPACES, Row, extent, filled, is_blank, walk

_USUAL = "\t;|,"  # in order of preference: a comma is the likeliest to be part of a cell
_NAMED = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";", "pipe": "|"}
_NONE = "\x1f"  # splits nothing, for a file of one column
_SAMPLE_CELLS = 600
_SAMPLE_ROWS = range(12, 200)


def checked(delimiter: str) -> str:
    found = _NAMED.get(delimiter.lower(), delimiter)
    if len(found) != 1 or not found.isascii() or found.isalnum() or found in '"\r\n\0.+-[]':
        raise InvalidError(
            f"delimiter cannot be {excerpt(delimiter)}. Give one character, or tab or space.",
            code="invalid_option",
        )
    return found


def sample(text: bytes, delimiter: str, first_line: int) -> list[Row]:
    """The first rows that are not blank."""
    rows: list[Row] = []
    cells = 0
    found = (row for row in walk(text, delimiter, first_line, False) if not is_blank(row.cells))
    for row in islice(found, _SAMPLE_ROWS.stop):
        rows.append(row)
        cells += len(row.cells)
        if cells > _SAMPLE_CELLS * (1 if len(rows) >= _SAMPLE_ROWS.start else 100):
            break
    if delimiter == "\t" and len(rows) > 1:
        # Tabs that line columns up leave rows of many lengths, all with as many values.
        squeezed = [row._replace(cells=filled(row.cells)) for row in rows]
        is_even = len({len(row.cells) for row in lower(squeezed)}) == 1
        if is_even and _steady(squeezed) > _steady(rows):
            return squeezed
    return rows


def lower(rows: list[Row]) -> list[Row]:
    """The half of a sample that is surest to be data."""
    return rows[len(rows) // 2 :]


def usual_length(rows: list[Row]) -> int:
    """The commonest length of a row of data; of equals, the first."""
    below = Counter(len(row.cells) for row in lower(rows))
    overall = Counter(len(row.cells) for row in rows)
    return max(overall, key=lambda length: (below[length] + overall[length], length > 1))


def choose(text: bytes, first_line: int, decimal: str | None) -> tuple[str, list[Row]]:
    """The delimiter that gives the most rows one length, and of those the most numbers."""
    head = text[: 2**16]
    present = [mark for mark in _USUAL if mark != decimal and mark.encode() in head]
    tried = {mark: sample(text, mark, first_line) for mark in present}
    found = {mark: rows for mark, rows in tried.items() if rows and _splits(rows)}
    if not found and decimal == "," and b'"' in head:  # commas between cells, and in quotes too
        return ",", sample(text, ",", first_line)
    best = next(iter(found), _NONE)
    if len(found) > 1:
        best = max(found, key=lambda mark: (_steady(found[mark]), _numbers(found[mark])))
    if b" " in head:
        rows = sample(text, SPACES, first_line)
        if rows and _splits(rows) and _beats(rows, found.get(best), best):
            return SPACES, rows
    return best, found.get(best) or sample(text, best, first_line)


def _beats(spaced: list[Row], rival: list[Row] | None, mark: str) -> bool:
    """Spaces are common inside cells, so they separate only where that brings numbers out."""
    if rival is None:
        return _numbers(spaced) > 0 and not all(
            numerals.is_number(" ".join(r.cells)) for r in lower(spaced)
        )
    if _steady(spaced) < _steady(rival):
        return False
    return _numbers(spaced) > _numbers(rival) * (1 if mark == "," else 2)


def _splits(rows: list[Row]) -> bool:
    return usual_length(rows) > 1


def _steady(rows: list[Row]) -> int:
    """How many rows have the usual length, give or take a separator at the end of the data."""
    length = usual_length(rows)
    least = length - all(extent(row.cells) < length for row in lower(rows))
    return sum(least <= len(row.cells) and extent(row.cells) <= length for row in rows)


def _numbers(rows: list[Row]) -> int:
    return sum(sum(map(numerals.is_number, row.cells)) for row in lower(rows))
