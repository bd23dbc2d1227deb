"""Which of a file's first rows are titles, which is the header, and where the data starts."""

import re
from collections.abc import Sequence
from itertools import pairwise

from decisor.errors import InvalidError
from decisor.formats.delimited.delimiter import lower
from decisor.formats.delimited.rows import Row, bad_line, filled
from decisor.table import numerals
from decisor.table.matching import fold

_NAMES = frozenset({"label", "class", "target", "id"})
_NEAR_NUMBER = re.compile(r"\s*[-+]?[.,]?\d")


def locate(
    rows: list[Row], length: int, given: bool | None, wanted: Sequence[str]
) -> tuple[int, bool]:
    """The index of the table's first row, and whether it is a header.

    `length` is that of a usual row. A row that holds all the `wanted` names is a header.
    """
    padded = [[*row.cells[:length], *[""] * (length - len(row.cells))] for row in lower(rows)]
    columns = list(zip(*padded, strict=True))
    numeric = [column for column, cells in enumerate(columns) if _is_numeric(cells)]
    used = sum(2 * len(filled(list(cells))) > len(cells) for cells in columns)

    top = 0
    while top < len(rows) - 1 and _is_narrow(rows[top], used, length):
        top += 1
    if given is not False and numeric:
        header = _best_header(rows, numeric, used)
        if header is not None:
            return header, True
    if given is None and wanted and set(map(fold, rows[top].cells)).issuperset(map(fold, wanted)):
        return top, True
    if given or (given is None and _is_header(rows[top], rows[top + 1 :], numeric)):
        return top, True
    # With no header below it, a line is skipped only if it is clearly not a row.
    if given is None and top and not _stands_apart(rows[top - 1], rows[top]):
        if len(rows[0].cells) == 1 and not rows[0].cells[0].strip().isdigit():
            raise bad_line(
                rows[0].line,
                f"it has 1 cell, but the rows below have {length:,}. Send header=false if it is "
                "a title, or decimal=, if it names one column of decimal commas.",
            )
        return 0, False
    return next((at for at in range(top) if not _is_title(rows[at], length)), top), False


def _is_numeric(cells: Sequence[str]) -> bool:
    numbers = sum(map(numerals.is_number, cells))
    return (
        numbers == len(cells)
        or 0 < len(cells) - sum(map(numerals.is_missing, cells)) <= 2 * numbers
    )


def _is_narrow(row: Row, used: int, length: int) -> bool:
    """Whether a row has too little in it to be the header of `used` columns."""
    count = len(filled(row.cells))
    if len(row.cells) == 1 < length or (row.cells[0].startswith("# ") and count < used):
        return True
    return count == 1 < used or count == 2 < used / 2


def _is_title(row: Row, length: int) -> bool:
    """Whether a narrow row is plainly not a sample with missing values."""
    first = row.cells[0]
    if len(row.cells) != length:
        return not numerals.is_number(first)
    return first.startswith("#") or (" " in first.strip() and len(filled(row.cells)) == 1)


def _stands_apart(above: Row, below: Row) -> bool:
    return below.line > above.last_line + 1 or above.cells[0].startswith("#")


def _kinds(row: Row, numeric: Sequence[int]) -> tuple[int, list[str]]:
    """How many numbers a row has in the numeric columns, and its words there."""
    cells = [row.cells[column] for column in numeric if column < len(row.cells)]
    others = [cell for cell in cells if not numerals.is_number(cell)]
    return len(cells) - len(others), [cell for cell in others if not numerals.is_missing(cell)]


def _best_header(rows: list[Row], numeric: Sequence[int], used: int) -> int | None:
    """Of the rows of words above the first row of numbers, the one with the most names."""
    best, most = None, (0, 0)
    blocks = 0
    for at, row in enumerate(rows):
        blocks += at > 0 and _stands_apart(rows[at - 1], row)
        numbers, words = _kinds(row, numeric)
        names = filled(row.cells)
        # A number makes it data, unless it is a label and a value, as in "Rows, 150".
        if numbers and (len(names) >= min(used, 3) or numerals.is_number(names[0])):
            break
        if numbers or not words or 2 * len(names) < used or len(row.cells) == 1 < used:
            continue
        # A single word may be a typo in a row of data.
        if len(words) == 1 and (_NEAR_NUMBER.match(words[0]) or _recurring(row, rows[at + 1 :])):
            continue
        if (len(set(names)), blocks) > most:
            best, most = at, (len(set(names)), blocks)
    return best


def _recurring(row: Row, below: list[Row]) -> int:
    """How many of a row's words are found again lower in their columns."""
    others = [other.cells for other in below if other.cells != row.cells]
    return sum(
        any(cell.strip() == cells[column].strip() for cells in others if column < len(cells))
        for column, cell in enumerate(row.cells)
        if not numerals.is_missing(cell) and not numerals.is_number(cell)
    )


def _is_header(row: Row, below: list[Row], numeric: Sequence[int]) -> bool:
    """Decide for a first row that has numbers in it, or that has only words below it."""
    cells = [cell.strip() for cell in row.cells]
    recurring = _recurring(row, below)
    if not recurring and not _NAMES.isdisjoint(cell.lower() for cell in cells):
        return True
    if not numeric:
        if any(map(numerals.is_number, cells)) or 2 * recurring >= len(filled(cells)):
            return False
        if recurring or any(other.cells == row.cells for other in below):
            raise _unsure(row)
        return True
    numbers, words = _kinds(row, numeric)
    if recurring or (words and all(map(_NEAR_NUMBER.match, words))):
        return False
    has_name = numbers < len(filled(cells))
    if has_name and _are_headings(row, below, numeric):
        return True
    if words:
        if len(words) > numbers:
            return True
        raise _unsure(row)
    # Columns may be called 0, 1, 2 as in pandas, or by year or wavelength.
    series = [value for cell in cells if (value := numerals.parse(cell, ".")) is not None]
    if below and len(series) > 1 and series == list(range(len(series))):
        following = below[0].cells
        if not cells[0] and following[0].strip() == "0":
            return True
        stands_out = len(series) > 2 and any("." in cell for cell in following)
        is_long = len(series) > 7 and following[0].strip() != str(len(series))
        if (stands_out or is_long) and "." not in "".join(cells):
            raise _unsure(row)
    steps = {round(right - left, 6) for left, right in pairwise(series)}
    is_series = len(series) > 4 and len(steps) == 1 and steps != {0}
    if is_series and len(below) > 4 and len(series) < len(filled(cells)):
        raise _unsure(row)
    return False


def _are_headings(row: Row, below: list[Row], numeric: Sequence[int]) -> bool:
    """Whether a row's numbers are in order and mostly far from those below, as wavelengths are.

    Its words must stand above numbers or categories. Above names, one more name proves nothing.
    """
    rows = [other.cells for other in below if len(other.cells) >= len(row.cells)]
    series, far = [], 0
    for column, cell in enumerate(row.cells if len(rows) > 4 else ()):
        cells = [each[column] for each in rows]
        value = _value(cell)
        if value is None:
            is_word = not numerals.is_missing(cell)
            if is_word and column not in numeric and 2 * len(set(cells)) > len(cells):
                return False
        elif values := [each for each in map(_value, cells) if each is not None]:
            low, high = min(values), max(values)
            series.append(value)
            far += not 2 * low - high <= value <= 2 * high - low
    is_ordered = len({left < right for left, right in pairwise(series)}) == 1
    return is_ordered and len(set(series)) == len(series) and 2 * far > len(series)


def _value(cell: str) -> float | None:
    value = numerals.parse(cell, ".")
    return numerals.parse(cell, ",") if value is None else value


def _unsure(row: Row) -> InvalidError:
    return bad_line(
        row.line, "this may be the header or a row of data. Send header=true or header=false."
    )
