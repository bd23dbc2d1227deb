"""How a text file is laid out, judged from its first rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from decisor.errors import InvalidError, MalformedError, UnsupportedError, excerpt
from decisor.formats.delimited import delimiter as delimiters
from decisor.formats.delimited import header as headers
from decisor.formats.delimited.rows import Row, extent, is_blank, offset_of
from decisor.limits import MIB, Limits
from decisor.table import numerals
from decisor.table.cells import tidy
from decisor.table.objects import check_size

_SEP_LINE = re.compile(rb'"?sep=([^\n"])"?[,;\t]*\n', re.IGNORECASE)
_NAME = rb"[A-Za-z_][- A-Za-z0-9_.()/%]{0,200}+"
_PLAIN_HEADER = re.compile(rb"%b(?:,%b){1,9999}+\n" % (_NAME, _NAME))
_NUMBERS = re.compile(rb"-?[0-9][0-9.eE+-]*+(?:[,\n]-?[0-9][0-9.eE+-]*+)*+")
_OBVIOUS_ROWS = 6
_OTHER_FORMATS = {
    "ARFF": re.compile(rb"(?:\s*+%[^\n]*+)*+\s*+@relation\s", re.IGNORECASE),
    # Cells such as 10:30 are times of day.
    "libsvm": re.compile(
        rb"(?:#[^\n]*+\n)*+(?![^\n:]*+(?::\d\d(?: \d\d?)?)++(?:\n|\Z))"
        rb"[-+]?\d[\d.,]*+(?:[ \t]+(?:\d+|qid):[-+.\deE]++)++[ \t]*+(?:[#\n]|\Z)"
    ),
}
_NO_HEADER = "The file has no header, so its columns are called x1, x2 and so on."
_MARKS = {".": ".", ",": ",", "point": ".", "comma": ","}


class Hints(NamedTuple):
    """What the caller knows of a file. Anything left out is worked out."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    first_line: int = 1  # the number of the first line, where a file is sent in parts
    footer: bool | None = None  # whether the last lines are totals or footnotes
    wanted: Sequence[str] = ()  # the names of the columns that the request will use
    keep_ragged: bool = False  # list rows of the wrong length, instead of refusing them


@dataclass
class Layout:
    delimiter: str
    decimal: str | None  # the mark that the caller gave
    names: list[str] | None
    width: int  # the cells that every row must have
    start: int  # the offset of the data
    line: int  # the number of the line at `start`
    sample: list[Row]  # the first rows of data
    notes: list[str]
    top: int = 0  # the offset of the header, or `start` if there is none
    numbered: bool = False  # rows start with a number that the header has no cell for

    def proven_mark(self, columns: Sequence[int]) -> str | None:
        """The decimal mark that was given, or the only one that these columns' first rows prove."""
        rows = (row.cells for row in self.sample if len(row.cells) >= self.width)
        marks = self.decimal or numerals.decimal_marks(row[at] for row in rows for at in columns)
        return marks[0] if len(marks) == 1 else None

    def plain_mark(self, columns: Sequence[int]) -> str | None:
        """The mark with which these columns' plain numbers can be read without further checks."""
        if self.delimiter == ",":
            return self.decimal or "."
        # Semicolons suggest decimal commas, so 1.234 between them is not sure to be a fraction.
        return self.proven_mark(columns) or (None if self.delimiter == ";" else ".")


def obvious_layout(text: bytes, hints: Hints) -> Layout | None:
    """The layout of a clean file of mostly numbers, or None. It is quicker than `find_layout`."""
    if hints.delimiter not in (None, ",") or hints.decimal not in (None, "."):
        return None
    header = _PLAIN_HEADER.match(text)
    start = header.end() if header else 0
    head = text[start : offset_of(text, _OBVIOUS_ROWS + bool(header))].removesuffix(b"\n")
    if hints.header not in (None, bool(header)) or not 0 < len(head) < MIB:
        return None
    if len(head.translate(None, b'";|\t')) < len(head):
        return None
    line = hints.first_line + bool(header)
    rows = [Row(at, at, row.split(",")) for at, row in enumerate(head.decode().split("\n"), line)]
    first, width = rows[0].cells, len(rows[0].cells)
    if width == 1 or any(len(row.cells) != width or is_blank(row.cells) for row in rows):
        return None
    names = list(map(str.strip, header[0].decode().split(","))) if header else None
    if names is None:
        is_wanted = hints.wanted and hints.wanted[0] in first
        if is_wanted or text.startswith(b"0,1,") or not _NUMBERS.fullmatch(head):
            return None
    else:
        # Two names over two numbers leave no doubt that the first line is the header.
        numeric = [at for at in {0, 1, width - 1} if numerals.is_number(first[at])]
        if len(names) != width or sum(not numerals.is_missing(names[at]) for at in numeric) < 2:
            return None
    notes = [_NO_HEADER] * (names is None and hints.header is None)
    return Layout(",", hints.decimal, names, width, start, line, rows, notes)


def given_mark(hints: Hints) -> str | None:
    if hints.decimal is not None and hints.decimal not in _MARKS:
        detail = f"decimal must be . or , and not {excerpt(hints.decimal)}."
        raise InvalidError(detail, code="invalid_option")
    return _MARKS.get(hints.decimal or "")


def find_layout(text: bytes, limits: Limits, hints: Hints) -> Layout:
    """`text` is UTF-8 with \\n for line ends."""
    decimal = given_mark(hints)
    for name, start_of_file in _OTHER_FORMATS.items():
        if not hints.delimiter and start_of_file.match(text):
            raise UnsupportedError(
                f"The file is in the {name} format, which is not read. Convert it to CSV, with a "
                "header that names the columns."
            )
    told = _SEP_LINE.match(text)
    delimiter = hints.delimiter or (told and told[1].decode())
    if delimiter:
        delimiter = delimiters.checked(delimiter)
        rows = delimiters.sample(text, delimiter, hints.first_line)
    else:
        delimiter, rows = delimiters.choose(text, hints.first_line, decimal)
    rows = [row for row in rows if not told or row.line > hints.first_line]
    if not rows:
        raise MalformedError("The file is empty. Send one with a row for each sample.")

    length = delimiters.usual_length(rows)
    check_size(0, length, limits)
    at, has_header = headers.locate(rows, length, hints.header, hints.wanted)
    first, data = rows[at], rows[at + has_header :]
    names, numbered, width = None, False, length
    if has_header:
        names = _names(first, data)
        numbered = len(names) > len(first.cells)
        width = len(names)
        check_size(0, width, limits)

    notes = [_NO_HEADER] * (not has_header and hints.header is None)
    if at:
        span = f"s {rows[0].line} to {rows[at - 1].line} were" if at > 1 else f" {rows[0].line} was"
        notes.insert(0, f"Line{span} passed over as a title.")
    # A part of a longer file may start with blank lines, which are then between its rows.
    top_line = first.line if at or told or has_header else hints.first_line
    line = first.last_line + 1 if has_header else top_line
    top, start = (offset_of(text, number - hints.first_line) for number in (top_line, line))
    return Layout(delimiter, decimal, names, width, start, line, data, notes, top, numbered)


def _names(header: Row, data: list[Row]) -> list[str]:
    names = [name.strip() if name.isascii() else tidy(name) for name in header.cells]
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes it
    if names[0] == "#" and data and all(len(row.cells) == len(names) - 1 for row in data):
        return names[1:]
    # R leaves the column of row numbers out of the header.
    if (
        len(names) > 1
        and len(data) > 3
        and all(
            extent(row.cells) == len(names) + 1 and row.cells[0] == str(number)
            for number, row in enumerate(data, 1)
        )
    ):
        return ["", *names]
    # Past the last name, a column is real only if most rows use it.
    extents = sorted(extent(row.cells) for row in data) or [0]
    return names[: max(extent(names), extents[len(extents) // 2])]
