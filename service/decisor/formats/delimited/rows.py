"""A text file, row by row."""

import csv
import io
from collections.abc import Iterator
from typing import NamedTuple

from decisor.errors import Fault, InvalidError, LimitError

SPACES = " "  # as a delimiter: any run of spaces and tabs
LONGEST_LINE = 2**22


class Row(NamedTuple):
    line: int  # where it starts, counted from 1
    last_line: int
    cells: list[str]


def walk(
    text: bytes, delimiter: str, first_line: int = 1, strict: bool = True, start: int = 0
) -> Iterator[Row]:
    """Every row of UTF-8 text with \\n for line ends, blank ones too, from the offset `start`."""
    lines = _lines(text, start, first_line)
    if delimiter == SPACES:
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for cells in reader:
            last_line = first_line + reader.line_num - 1
            yield Row(line, last_line, cells)
            line = last_line + 1
    except csv.Error:
        if strict:
            raise bad_line(
                line,
                "a quote is not closed where its cell ends, or the cell is too long. "
                'Close it, and write a quote inside a cell as "".',
            ) from None


def _lines(text: bytes, start: int, first_line: int) -> Iterator[str]:
    file = io.BytesIO(text)
    file.seek(start)
    for number, line in enumerate(file, first_line):
        if len(line) > LONGEST_LINE:
            raise LimitError(
                f"Line {number} is longer than the limit of {LONGEST_LINE:,} bytes. "
                "Put each sample on a line of its own."
            )
        yield line.decode()


def is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def filled(cells: list[str]) -> list[str]:
    return list(filter(str.strip, cells))


def extent(cells: list[str]) -> int:
    """A row's length without the empty cells at its end."""
    length = len(cells)
    while length and not cells[length - 1].strip():
        length -= 1
    return length


def offset_of(text: bytes, lines: int) -> int:
    """The offset just after this many lines."""
    at = 0
    for _ in range(lines):
        at = text.find(b"\n", at) + 1 or len(text)
    return at


def bad_line(line: int, detail: str) -> InvalidError:
    fault = Fault(detail=detail, line=line)
    return InvalidError(f"Line {line}: {detail}", code="invalid_samples", errors=[fault])
