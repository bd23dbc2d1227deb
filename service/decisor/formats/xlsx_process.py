"""A program that reads a line of JSON and a workbook, and writes a line of JSON and CSV.

It exits with 1 for a damaged workbook and 2 for one too large, and imports nothing of Decisor.
"""

import csv
import io
import json
import re
import sys
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import Any
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

_TOO_LARGE = 2
_TOP_ROWS = 30  # searched for the wanted names
_LABELS = frozenset({"label", "class", "target"})
_UNSAVED = "#UNSAVED!"  # stands for a formula that has no saved value
# A cell with a formula and no value. An empty value is a result only in a cell of type "str".
_FORMULA_ALONE = re.compile(
    rb"""<(?:\w+:)?c\s(?=[^<>]*\br=["']([A-Z]{1,3})([0-9]{1,7})["'])([^<>]*+)>\s*+"""
    rb"<(?:\w+:)?f\b[^<>]*+>(?:[^<]*+</(?:\w+:)?f>)?\s*+"
    rb"(<(?:\w+:)?v\s*+(?:/>|></(?:\w+:)?v>))?\s*+</(?:\w+:)?c>"
)


def main() -> None:
    order = json.loads(sys.stdin.buffer.readline())
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (order["memory"], order["memory"]))
    body = sys.stdin.buffer.read()
    book = CalamineWorkbook.from_filelike(io.BytesIO(body))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    wanted = order["sheet"]
    if wanted is None:
        chosen = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        chosen = [name for name in names if name.casefold() == wanted.casefold()]
        chosen += [name for number, name in enumerate(names, 1) if str(number) == wanted]
    found = _choose(map(book.get_sheet_by_name, chosen), set(map(_fold, order["wanted"])))

    sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")  # type: ignore[union-attr]
    unsaved = _unsaved(body, found.name) if found else {}
    about = {"sheets": names, "sheet": found and found.name, "unsaved": unsaved and _UNSAVED}
    print(json.dumps(about))
    if not found or not found.start or not found.end:
        return
    # calamine gives every row from the top, but only the columns and rows that have values.
    used = [found.start[1], found.end[1], *chain(*unsaved.values())]
    first = min(used)
    left, right = [""] * (found.start[1] - first), [""] * (max(used) - found.end[1])
    blank: list[Any] = [""] * found.width
    below = repeat(blank, max(unsaved, default=0) - found.end[0] - 1)
    writer, size = csv.writer(sys.stdout), 0
    rows: Iterator[list[Any]] = found.iter_rows(preserve_errors=True)
    for line, row in enumerate(chain(rows, below), 1):
        cells = [*left, *(_text(cell, order["mark"]) for cell in row), *right]
        for column in unsaved.get(line, ()):
            cells[column - first] = _UNSAVED
        size += writer.writerow(cells)
        if size > order["bytes"]:
            sys.exit(_TOO_LARGE)


def _choose(sheets: Iterable[Any], wanted: set[str]) -> Any:
    """The first of the sheets that fit best. With no names to look for, a label column is sought.

    A cover that describes the columns has their names too, but one below the other.
    """
    best, most = None, (0, 0, False)
    for sheet in sheets:
        if not sheet.height:
            continue
        rows = (row for row in sheet.iter_rows() if any(cell != "" for cell in row))
        top = [{_fold(cell) for cell in row} - {""} for row in islice(rows, _TOP_ROWS)] or [set()]
        widest = max(map(len, top))
        header = next((row for row in top if 2 * len(row) > widest), set())
        found = [min(len(row & (wanted or _LABELS)), len(wanted) or 1) for row in (header, *top)]
        is_table = sheet.height > 1 and sheet.width > 1
        fit = found[0], max(found), is_table
        # One name may be on a cover by chance, so then a far longer sheet wins a tie.
        is_weak = max(found) == 1 or not wanted
        is_far_longer = is_weak and best is not None and sheet.height > 5 * best.height
        if best is None or fit > most or (fit == most and is_far_longer):
            best, most = sheet, fit
        if found[0] == (len(wanted) or 1) and (len(wanted) > 1 or sheet.height > _TOP_ROWS):
            break
    return best


def _fold(cell: Any) -> str:
    """A heading without its case, stray spaces and underscores, as columns are matched."""
    text = unicodedata.normalize("NFKC", _text(cell, ".")).replace("_", " ")
    return " ".join(text.casefold().split())


def _unsaved(body: bytes, name: str) -> dict[int, list[int]]:
    """For each row number, the columns of formulas with no value. calamine shows them as empty."""
    found: dict[int, list[int]] = {}
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(io.BytesIO(body)) as archive:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        ids = [v for s in sheets if s.get("name") == name for k, v in s.items() if k[-3:] == "}id"]
        for target in (link.attrib["Target"] for link in links if link.get("Id") in ids):
            xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
            for letters, row, attributes, value in _FORMULA_ALONE.findall(xml):
                if not (value and b"str" in attributes):
                    column = sum((c - 64) * 26**at for at, c in enumerate(reversed(letters))) - 1
                    found.setdefault(int(row), []).append(column)
    return found


def _text(cell: Any, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, CellError):
        return cell.value
    # A break inside a cell would put every line below it out of step with the sheet's rows.
    return " ".join(str(cell).splitlines())


if __name__ == "__main__":
    try:
        main()
    except MemoryError:
        sys.exit(_TOO_LARGE)
    except CalamineError as error:
        sys.exit(_TOO_LARGE if "limit exceeded" in str(error) else 1)
