"""Workbooks. A sheet becomes CSV, and is then read like any text file."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

import orjson

from decisor.errors import AbandonedError, InvalidError, LimitError, MalformedError, excerpt
from decisor.formats import delimited
from decisor.formats.delimited.layout import Hints, given_mark
from decisor.limits import MIB, Limits
from decisor.table import Table
from decisor.table.matching import listing

_SECONDS = 120
_UNSAVED = "this formula has no saved value. Open the workbook in a spreadsheet, and save it."
_DAMAGED = "The body is not a workbook that can be read. Save it again as xlsx, with no password."


def read(body: bytes, limits: Limits, hints: Hints, sheet: str | None, stop: Event | None) -> Table:
    """`sheet`, or else the sheet that has the most of the columns that `hints` wants."""
    order = {"sheet": sheet, "wanted": list(hints.wanted), "mark": given_mark(hints) or "."}
    text, about = _convert(body, limits, order, stop)
    sheets = listing(about["sheets"])
    if about["sheet"] is None:
        wanted = "with anything on it" if sheet is None else excerpt(sheet)
        detail = f"The workbook has no sheet {wanted}. It has {sheets}."
        raise InvalidError(detail, code="invalid_samples")
    hint = ""
    if len(about["sheets"]) > 1:
        hint = (
            f" Sheet {excerpt(about['sheet'])} was read, of {sheets}. Choose another with sheet=."
        )
    try:
        table = delimited.read(text, limits, hints._replace(delimiter=","), stop)
    except (InvalidError, MalformedError) as error:
        raise type(error)(error.detail + hint, code=error.code, errors=error.errors) from None
    table.hint = hint
    if about["unsaved"]:
        table.unusable = {about["unsaved"]: _UNSAVED}
    if sheet is None and hint:
        table.note(hint.strip())
    return table


def _convert(
    body: bytes, limits: Limits, order: dict[str, Any], stop: Event | None
) -> tuple[bytes, dict[str, Any]]:
    """A sheet as CSV, with its numeric cells written with the order's decimal `mark`.

    This runs in a subprocess. For two cells far apart, calamine allocates all the cells between
    them, and it ends the process if that fails.
    """
    most = min(limits.body_bytes, 2**40)
    order = order | {"bytes": most, "memory": 4 * most + 512 * MIB}
    command = [sys.executable, "-P", str(Path(__file__).with_name("xlsx_process.py"))]
    deadline, output = time.monotonic() + _SECONDS, None
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        # `communicate` cannot go on sending after a time-out, so the input is written first.
        stdin, process.stdin = process.stdin, None
        assert stdin is not None
        with suppress(BrokenPipeError), stdin:  # if it has ended, its exit status says why
            stdin.writelines([orjson.dumps(order), b"\n", body])
        while output is None and time.monotonic() < deadline and not (stop and stop.is_set()):
            with suppress(subprocess.TimeoutExpired):
                output = process.communicate(timeout=0.2)[0]
        process.kill()
    if stop and stop.is_set():
        raise AbandonedError("The client left.")
    if output is None or process.returncode not in (0, 1):
        raise LimitError(
            "The sheet is too large to read. Clear any stray cells far from the table, "
            "save it as CSV, or raise DECISOR_MAX_BODY_BYTES."
        )
    if process.returncode:
        raise MalformedError(_DAMAGED)
    about, _, text = output.partition(b"\n")
    return text, orjson.loads(about)
