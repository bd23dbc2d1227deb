"""Which character separates the cells of a file."""

from collections import Counter
from itertools import islice

from decisor.errors import InvalidError, excerpt
from decisor.formats.delimited.rows import SPACES, Row, bad_line, extent, filled, is_blank, walk
from decisor.table import numerals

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
        # If runs of tabs align the columns, rows differ in length but not in their count of values.
        squeezed = [row._replace(cells=filled(row.cells)) for row in rows]
        is_even = len({len(row.cells) for row in lower(squeezed)}) == 1
        if is_even and _even_rows(squeezed) > _even_rows(rows):
            return squeezed
    return rows


def lower(rows: list[Row]) -> list[Row]:
    """The lower half of a sample, which is the most likely to be data."""
    return rows[len(rows) // 2 :]


def usual_length(rows: list[Row]) -> int:
    """The commonest length of a row of data. In a tie, the one that is seen first."""
    below = Counter(len(row.cells) for row in lower(rows))
    overall = Counter(len(row.cells) for row in rows)
    return max(overall, key=lambda length: (below[length] + overall[length], length > 1))


def choose(text: bytes, first_line: int, decimal: str | None) -> tuple[str, list[Row]]:
    """The delimiter that gives the most rows one length, and of those the most numbers."""
    head = text[: 2**16]
    present = [mark for mark in _USUAL + SPACES if mark != decimal and mark.encode() in head]
    tried = {mark: rows for mark in present if (rows := sample(text, mark, first_line))}
    # The samples differ in length, so they are cut to the same lines before they are compared.
    last = min(
        (rows[-1].line for rows in tried.values() if len(rows) >= _SAMPLE_ROWS.start), default=None
    )
    found = {
        mark: [row for row in rows if last is None or row.line <= last] or rows
        for mark, rows in tried.items()
        if _splits(rows)
    }
    spaced = found.pop(SPACES, None)
    best = next(iter(found), _NONE)
    if len(found) > 1:
        best = max(found, key=lambda mark: (_even_rows(found[mark]), _numbers(found[mark])))
    if spaced and _spaces_win(spaced, found.get(best), best):
        best = SPACES
    elif not found and decimal == "," and b'"' in head:  # commas between cells and in quotes too
        best = ","
    elif not found:  # one column, unless the header has several and the rows are short
        best = next((m for m, rows in tried.items() if m != SPACES and _are_names(rows[0])), best)
    return best, tried.get(best) or sample(text, best, first_line)


def _spaces_win(spaced: list[Row], rival: list[Row] | None, mark: str) -> bool:
    """Spaces are common inside cells, so they win only if that gives more numbers."""
    if _are_sentences(spaced):
        return False
    if rival is None:
        grouped = all(numerals.is_number(" ".join(row.cells)) for row in lower(spaced))  # 1 200
        return _numbers(spaced) > 0 and (not grouped or _even_rows(spaced) == len(spaced))
    if _even_rows(spaced) < _even_rows(rival):
        return False
    if mark != ",":
        return _numbers(spaced) > 2 * _numbers(rival)
    if not _numbers(spaced) or any(cell.endswith(",") for cell in spaced[-1].cells):
        return False
    # In "1,5 2,5" both find two numbers, but commas also give a cell that is not one.
    own, other = (
        (_numbers(rows), _even_rows(rows), -usual_length(rows)) for rows in (spaced, rival)
    )
    if own == other:
        detail = "its cells may be separated by commas or by spaces. Send delimiter=comma or space."
        raise bad_line(spaced[-1].line, detail)
    return own > other


def _are_sentences(spaced: list[Row]) -> bool:
    """Whether the rows differ in length and are mostly words, though some may hold a number."""
    words = sum(len(row.cells) for row in lower(spaced))
    return 4 * _numbers(spaced) < words and 4 * _even_rows(spaced) < 3 * len(spaced)


def _are_names(row: Row) -> bool:
    return len(filled(row.cells)) > 1 and not any(map(numerals.is_number, row.cells))


def _splits(rows: list[Row]) -> bool:
    return usual_length(rows) > 1


def _even_rows(rows: list[Row]) -> int:
    """How many rows have the usual length, give or take a separator at the end of the data."""
    length = usual_length(rows)
    least = length - all(extent(row.cells) < length for row in lower(rows))
    return sum(least <= len(row.cells) and extent(row.cells) <= length for row in rows)


def _numbers(rows: list[Row]) -> int:
    return sum(sum(map(numerals.is_number, row.cells)) for row in lower(rows))
