"""An answer as a workbook. It has no formulas, and text stays text."""

import io
import math
import re
from collections.abc import Mapping
from typing import Any

import xlsxwriter

from decisor.errors import LimitError, excerpt
from decisor.limits import Limits
from decisor.table import Cell, Coded, Floats
from decisor.table.cells import MISSING, spelling

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 2**20 - 1, 2**14, 2**15 - 1
_CELL_BYTES = 250  # of memory, until the workbook is compressed
_EXACT = 10**15  # spreadsheets show 15 digits
_CLASSES = re.compile(r"label|top_[0-9]+")
_INSTEAD = "Ask for CSV or Arrow"


def write(columns: Mapping[str, Coded | Floats], limits: Limits) -> bytes:
    """An integer may be an id, so it is written as text unless it is a class."""
    first = next(iter(columns.values()))
    rows = len(first.codes if isinstance(first, Coded) else first)
    if rows > _MOST_ROWS or len(columns) > _MOST_COLUMNS:
        raise LimitError(
            f"A sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns, but the answer has "
            f"{rows:,} and {len(columns):,}. {_INSTEAD}."
        )
    limits.check("answer_bytes", _CELL_BYTES * rows * len(columns), "bytes of cells", _INSTEAD)
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet("answers")
        sheet.freeze_panes(1, 0)
        # With the format @, a cell that starts with = stays text even when it is edited.
        text = book.add_format({"num_format": "@"})
        heading = book.add_format({"num_format": "@", "bold": True})
        for column, (name, values) in enumerate(columns.items()):
            _write_text(sheet, 0, column, name, heading)
            if not isinstance(values, Coded):
                sheet.set_column(column, column, _width([name]))
                for row, number in enumerate(values.tolist(), 1):
                    if math.isfinite(number):
                        sheet.write_number(row, column, number)
                continue
            cells = [_typed(level, not _CLASSES.fullmatch(name)) for level in values.levels]
            sheet.set_column(column, column, _width([name, *cells[:1000]]))
            for row, code in enumerate(values.codes.tolist(), 1):
                if code == MISSING:
                    continue
                if isinstance(cell := cells[code], str):
                    _write_text(sheet, row, column, cell, text)
                else:
                    sheet.write(row, column, cell)
    return file.getvalue()


def _typed(cell: Cell, is_id: bool) -> Cell:
    return spelling(cell) if type(cell) is int and (is_id or abs(cell) >= _EXACT) else cell


def _width(cells: list[Any]) -> int:
    return min(50, 2 + max(10, *(len(str(cell)) for cell in cells)))


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    if len(text) > _LONGEST_TEXT:
        raise LimitError(
            f"A cell of a sheet holds {_LONGEST_TEXT:,} characters, but {excerpt(text)} has "
            f"{len(text):,}. {_INSTEAD}."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for its XML
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)
