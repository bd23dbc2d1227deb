"""A program: an order in JSON and a workbook in, a line of JSON and one sheet as CSV out.

It exits with 1 for a damaged workbook and 2 for one too large, and imports nothing of Decisor.
"""

import csv
import io
import json
import sys
from contextlib import suppress
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

_TOO_LARGE = 2


def main() -> None:
    order = json.loads(sys.stdin.buffer.readline())
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (order["memory"], order["memory"]))
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    wanted = order["sheet"]
    if wanted is None:
        chosen = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        chosen = [name for name in names if name.casefold() == wanted.casefold()]
        chosen += [name for number, name in enumerate(names, 1) if str(number) == wanted]
    found = None
    for sheet in map(book.get_sheet_by_name, chosen):
        if sheet.height > 1 and sheet.width > 1:  # a table, and not a cover with a few lines on it
            found = sheet
            break
        found = found or (sheet if sheet.height else None)

    sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")  # type: ignore[union-attr]
    print(json.dumps({"sheets": names, "sheet": found and found.name}))
    writer, size = csv.writer(sys.stdout), 0
    for row in found.iter_rows(preserve_errors=True) if found else ():
        size += writer.writerow(map(_text, row))
        if size > order["bytes"]:
            sys.exit(_TOO_LARGE)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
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
