"""Printing. Names come from users' files, so nothing in them may act on the terminal."""

import json
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from decisor.cli.messages import for_command_line
from decisor.errors import Fault

if TYPE_CHECKING:
    from rich.progress import Progress

# Control characters, and the marks that reorder text.
_CONTROL = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_CONTROL_IN_LINE = re.compile(f"[\t\n{_CONTROL}\ud800-\udfff]")
_CONTROL_IN_TEXT = re.compile(f"(?!\r\n)[{_CONTROL}]")
_LAID_OUT_BYTES = 2**20


def _escape(found: re.Match[str]) -> str:
    return json.dumps(found[0])[1:-1].replace("\x7f", r"\u007f")


def shown(value: object) -> str:
    """A value on one line, with what cannot be seen spelled out as JSON would."""
    return _CONTROL_IN_LINE.sub(
        _escape, str(value).lower() if isinstance(value, bool) else str(value)
    )


def harmless(text: bytes) -> bytes:
    """UTF-8 text with its control characters escaped. JSON keeps its meaning."""
    return _CONTROL_IN_TEXT.sub(_escape, text.decode(errors="replace")).encode()


def say(text: str = "") -> None:
    encoding = sys.stdout.encoding
    print(shown(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def say_result(as_json: bool, value: object, text: str) -> None:
    if as_json:
        say_json(value)
    else:
        say(text)


def say_json(value: object) -> None:
    """Bytes are JSON already. Unless it is huge, it is laid out to be read and edited."""
    if isinstance(value, bytes) and len(value) > _LAID_OUT_BYTES:
        text = value
    else:
        text = _laid_out(json.loads(value) if isinstance(value, bytes) else value).encode()
    sys.stdout.buffer.write(harmless(text) + b"\n")
    sys.stdout.buffer.flush()


def _laid_out(value: object, indent: str = "\n") -> str:
    """Indented JSON. A container of scalars stays on one line, so a matrix has a line a row."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if not any(isinstance(item, dict | list) for item in items):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + "  "
    lines = [_laid_out(item, inner) for item in items]
    opener, closer = "[", "]"
    if isinstance(value, dict):
        lines = [f"{_laid_out(key)}: {line}" for key, line in zip(value, lines, strict=True)]
        opener, closer = "{", "}"
    return opener + inner + f",{inner}".join(lines) + indent + closer


def remark(text: str) -> None:
    """Print to standard error, so that the text stays out of a pipe."""
    print(shown(text), file=sys.stderr)


def complain(detail: str, code: str = "", faults: Sequence[Fault] = ()) -> None:
    remark(f"Error: {for_command_line(detail, code)}")
    for fault in faults:
        if fault["detail"] not in detail and len(faults) > 1:
            place = f"line {fault['line']}" if "line" in fault else fault.get("pointer")
            if "column" in fault:
                place = f"{place}, column {fault['column']!r}"
            problem = for_command_line(fault["detail"])
            remark(f"  {place}: {problem}" if place else f"  {problem}")


def say_table(header: Sequence[object], rows: Iterable[Sequence[object]], align: str) -> None:
    """`align` has < or > for each column. Nothing is cut short, so output can be searched."""
    from rich.cells import cell_len

    lines = [[shown(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        pads = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = zip(line, pads, align, strict=True)
        padded = (cell + pad if side == "<" else pad + cell for cell, pad, side in cells)
        say("  ".join(padded).rstrip())


@contextmanager
def progress(what: str, total: int | None = None, delay: float = 0) -> Iterator["Meter"]:
    """A bar on standard error, if that is a terminal. It leaves nothing behind.

    With a `delay`, it appears at the first advance after that many seconds.
    """
    if not sys.stderr.isatty():
        yield Meter(None)
        return
    from rich import progress as bars
    from rich.console import Console

    bar = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task(shown(what), total=total)
    with closing(Meter(bar, delay)) as meter:
        meter.advance(0)
        yield meter


class Meter:
    def __init__(self, bar: "Progress | None", delay: float = 0):
        self._bar, self._due = bar, time.monotonic() + delay

    def advance(self, amount: int = 1) -> None:
        if self._bar is not None:
            self._bar.advance(self._bar.task_ids[0], amount)
            if time.monotonic() >= self._due:
                self._bar.start()

    def describe(self, what: str) -> None:
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], description=shown(what))

    def close(self) -> None:
        if self._bar is not None and self._bar.live.is_started:
            self._bar.stop()


def percent(share: float | None) -> str:
    """Never rounds up to 100%, which would suggest that there was no mistake."""
    if share is None:
        return "-"
    return f"{min(share, 0.999) if share < 1 else share:.1%}"


def rounded(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"
