"""How a text file is laid out, judged from its first rows."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from decisor.errors import InvalidError, MalformedError, excerpt
from decisor.formats.delimited import delimiter as delimiters
from decisor.formats.delimited import header as headers
from decisor.formats.delimited import numerals
from decisor.formats.delimited.rows import Row, extent, offset_of
from decisor.limits import Limits
from decisor.table.cells import tidy
from decisor.table.objects import check_size

_SEP_LINE = re.compile(rb'"?sep=([^\n"])"?[,;\t]*\n', re.IGNORECASE)
_NAME = rb"[A-Za-z_][- A-Za-z0-9_.()/%]{0,200}+"
_OBVIOUS = re.compile(rb"(?:(%b(?:,%b){1,9999}+)\n)?+([^\n]{1,200000}+)" % (_NAME, _NAME))
_NUMBERS = re.compile(rb"-?[0-9][0-9.eE+-]*+(?:,-?[0-9][0-9.eE+-]*+)*+")
_NO_HEADER = "The file has no header, so its columns are called x1, x2 and so on."
_MARKS = {".": ".", ",": ",", "point": ".", "comma": ","}


class Hints(NamedTuple):
    """What the caller knows of a file. Anything left out is worked out."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    first_line: int = 1  # the number of the first line, where a file is sent in parts


@dataclass
class Layout:
    delimiter: str
    decimal: str | None  # None: nothing seen so far proves either mark
    decimal_given: bool
    names: list[str] | None
    numbered: bool  # rows start with a number that the header has no cell for
    width: int  # cells that every row must have
    length: int  # cells that rows do have: any past `width` are empty
    top: int  # the offset of the header, or with none of the data
    start: int  # the offset of the data
    line: int  # and its line
    sample: list[Row]  # its first rows
    notes: list[str]

    @property
    def reads_points(self) -> bool:
        """Whether 1.234 is sure to be a fraction. Semicolons suggest a land of decimal commas."""
        return self.decimal == "." or (self.decimal is None and self.delimiter != ";")


def obvious_layout(text: bytes, hints: Hints) -> Layout | None:
    """From its first two lines, a clean file's layout, provided that the rest is plain numbers."""
    found = _OBVIOUS.match(text)
    if found is None or found.end() - found.start(2) == 200_000:
        return None
    if hints.delimiter not in (None, ",") or hints.decimal not in (None, "."):
        return None
    header, row = found[1] and found[1].decode(), found[2].decode().split(",")
    if hints.header not in (None, bool(header)):
        return None
    names = [name.strip() for name in header.split(",")] if header else None
    if names is None:
        if text.startswith(b"0,1,") or not _NUMBERS.fullmatch(found[2]):
            return None
    else:
        # Two names over two numbers leave no doubt that the first line is the header.
        numeric = [
            at for at in {0, 1, len(row) - 1} if len(row) > 1 and numerals.is_number(row[at])
        ]
        if len(names) != len(row) or sum(not numerals.is_gap(names[at]) for at in numeric) < 2:
            return None
    line = hints.first_line + bool(header)
    notes = [_NO_HEADER] * (names is None and hints.header is None)
    start, sample = found.start(2), [Row(line, line, row)]
    given = bool(hints.decimal)
    return Layout(
        ",", hints.decimal, given, names, False, len(row), len(row), 0, start, line, sample, notes
    )


def find_layout(text: bytes, limits: Limits, hints: Hints) -> Layout:
    """`text` is UTF-8 with \\n for line ends."""
    if hints.decimal is not None and hints.decimal not in _MARKS:
        detail = f"decimal must be . or , and not {excerpt(hints.decimal)}."
        raise InvalidError(detail, code="invalid_option")
    decimal = _MARKS.get(hints.decimal or "")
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
    at, has_header = headers.locate(rows, length, hints.header)
    first, data = rows[at], rows[at + has_header :]
    names, numbered, width = None, False, length
    if has_header:
        names = _names(first, data)
        numbered = len(names) > len(first.cells)
        width = len(names)
        check_size(0, width, limits)
    decimal = decimal or numerals.decimal_mark(cell for row in data for cell in row.cells)

    notes = []
    if at:
        lines = (
            f"Line {rows[0].line} was"
            if at == 1
            else f"Lines {rows[0].line} to {rows[at - 1].line} were"
        )
        notes.append(f"{lines} passed over as a title.")
    if not has_header and hints.header is None:
        notes.append(_NO_HEADER)
    if decimal == "," and hints.decimal is None:
        notes.append("Numbers were read with a decimal comma.")
    line = first.last_line + 1 if has_header else first.line
    top, start = (offset_of(text, number - hints.first_line) for number in (first.line, line))
    given = hints.decimal is not None
    return Layout(
        delimiter,
        decimal,
        given,
        names,
        numbered,
        width,
        max(width, length),
        top,
        start,
        line,
        data,
        notes,
    )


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
