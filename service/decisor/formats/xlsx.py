"""Workbooks. A sheet becomes CSV, and is then read like any text file."""

import io
import subprocess
import sys
import zipfile
from pathlib import Path
from threading import Event
from typing import Any

import orjson

from decisor.errors import InvalidError, LimitError, MalformedError, excerpt
from decisor.formats import delimited
from decisor.formats.delimited.layout import Hints, given_mark
from decisor.limits import MIB, Limits
from decisor.table import Table
from decisor.table.matching import listing

_SECONDS = 120
_UNSAVED = "this formula has no saved value. Open the workbook in a spreadsheet, and save it."
_DAMAGED = "The body is not a workbook that can be read. Save it again as xlsx, with no password."


def read(body: bytes, limits: Limits, hints: Hints, sheet: str | None, stop: Event | None) -> Table:
    if body.startswith(b"PK"):
        try:
            with zipfile.ZipFile(io.BytesIO(body)) as archive:
                size = sum(member.file_size for member in archive.infolist())
        except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError):
            raise MalformedError(_DAMAGED) from None
        limits.check("body_bytes", size, "bytes inside the workbook", "Save it as CSV")
    text, about = _convert(body, limits, sheet, given_mark(hints) or ".")
    if about["sheet"] is None:
        wanted = "with anything on it" if sheet is None else excerpt(sheet)
        detail = f"The workbook has no sheet {wanted}. It has {listing(about['sheets'])}."
        raise InvalidError(detail, code="invalid_samples")
    table = delimited.read(text, limits, hints._replace(delimiter=","), stop)
    if about["unsaved"]:
        table.unusable = {about["unsaved"]: _UNSAVED}
    if sheet is None and len(about["sheets"]) > 1:
        table.note(f"Sheet {excerpt(about['sheet'])} was read. Choose another with sheet=.")
    return table


def _convert(
    body: bytes, limits: Limits, sheet: str | None, mark: str
) -> tuple[bytes, dict[str, Any]]:
    """A sheet as CSV, with its numeric cells written with the decimal `mark`.

    This runs in a subprocess. For two cells far apart, calamine allocates all the cells between
    them, and it ends the process if that fails.
    """
    most = min(limits.body_bytes, 2**40)
    memory = 4 * most + 512 * MIB
    order = orjson.dumps({"sheet": sheet, "mark": mark, "bytes": most, "memory": memory})
    command = [sys.executable, "-P", str(Path(__file__).with_name("xlsx_process.py"))]
    try:
        done = subprocess.run(
            command, input=order + b"\n" + body, capture_output=True, timeout=_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        done = None
    if done is None or done.returncode not in (0, 1):
        raise LimitError(
            "The sheet is too large to read. Clear any stray cells far from the table, "
            "save it as CSV, or raise DECISOR_MAX_BODY_BYTES."
        )
    if done.returncode:
        raise MalformedError(_DAMAGED)
    about, _, text = done.stdout.partition(b"\n")
    return text, orjson.loads(about)
