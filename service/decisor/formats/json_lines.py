"""JSON Lines: one record, or one row, on each line."""

import io
import re
from contextlib import suppress
from threading import Event

import numpy as np

from decisor.errors import Fault, InvalidError, MalformedError
from decisor.formats import json_samples, json_text
from decisor.formats.delimited import Hints
from decisor.limits import MIB, Limits
from decisor.table import Table

MEDIA_TYPE = "application/x-ndjson"
_NEXT = re.compile(rb"\s*+[{\[]")
_ROW = re.compile(r"^Row (\d+) \(/samples/\d+\)")


def is_lines(text: bytes) -> bool:
    """Whether JSON text is laid out as lines. One value never has } or ] just before { or [."""
    start = len(text[:100]) - len(text[:100].lstrip())
    end = text.find(b"\n", start, 4 * MIB)
    if end < 0 or not text[max(0, end - 100) : end].rstrip().endswith((b"}", b"]")):
        return False
    if _NEXT.match(text, end):
        return True
    is_alone = len(text) - end < 100 and text[end:].isspace()
    return is_alone and text[start : start + 1] == b"{" and b'"samples"' not in text


def read(text: bytes, limits: Limits, hints: Hints, stop: Event | None) -> Table:
    """`text` is UTF-8. With commas added, its lines are an array, which is read as any other."""
    count = text.count(b"\n")
    limits.check("rows", count - 1000, "lines", "Send them in several requests")  # some are blank
    lines = io.BytesIO(text).readlines()
    is_blank = np.fromiter(map(bytes.isspace, lines), np.bool_, len(lines))
    numbers = hints.first_line + np.flatnonzero(~is_blank)
    if not len(numbers):
        raise MalformedError("The file is empty. Send one with a line for each sample.")
    if len(numbers) < len(lines):
        lines = [line for line in lines if not line.isspace()]

    def as_array() -> Table:
        try:
            return json_samples.read(b"[%b]" % b",".join(lines), limits, stop, hints.keep_ragged)[0]
        except InvalidError as error:
            if not (row := _ROW.match(error.detail)):
                raise
            line, detail = int(numbers[min(int(row[1]), len(lines) - 1)]), error.errors[0]["detail"]
            faults = [Fault(detail=detail, line=line)]
            raise InvalidError(f"Line {line}: {detail}", code=error.code, errors=faults) from None

    table = None
    # A value that runs over two lines, or two on one line, would put the rows out of step.
    if all(line.rstrip()[-1:] in b"}]" for line in lines):
        with suppress(MalformedError):
            table = as_array()
    if table is None or table.rows != len(lines):
        broken = {}
        for row, line in enumerate(lines):
            try:
                json_text.loads(line, line)
            except MalformedError as error:
                problem = error.errors[0]["detail"] if error.errors else error.detail
                detail = f"it is not one whole record in JSON: {problem}"
                if not hints.keep_ragged:
                    fault = Fault(detail=detail, line=int(numbers[row]))
                    raise MalformedError(f"Line {numbers[row]}: {detail}", errors=[fault]) from None
                lines[row], broken[row] = b"null", detail
        table = as_array()
        table.ragged = {**table.ragged, **broken}
    table.lines = numbers
    blank = hints.first_line + np.flatnonzero(is_blank)
    table.skipped = blank[blank < numbers[-1]]
    return table
