"""One JSON object a line on standard error. Never a body, a query or a key."""

import asyncio
import logging
import re
import sys
import time
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from itertools import starmap
from typing import Any

import orjson

from decisor.api.call import Call

logger = logging.getLogger("decisor")
_STYLE = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z
_MAX_LOGGED_PATH = 200
# A row's id may be personal data, which has to be erasable.
_ROW_ID = re.compile(rb"^(/models/[^/]*/(?:examples|decisions)/).+", re.DOTALL)
_WAIT_SECONDS = 0.005  # before a request is logged
_ATOMIC_BYTES = 4096  # longer writes to a pipe may interleave with another worker's


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage().encode(errors="replace").decode(),
        }
        if request_id := getattr(record, "request_id", None):
            entry["request_id"] = request_id
        if record.exc_info and (error := record.exc_info[1]):
            # Not the exception's text: libraries put the offending data in it.
            entry["exception"] = type(error).__name__
            entry["traceback"] = [
                f"{frame.filename}:{frame.lineno} in {frame.name}"
                for frame in traceback.extract_tb(error.__traceback__)
            ]
        return orjson.dumps(entry, option=orjson.OPT_UTC_Z).decode()


def logging_config(level: str) -> dict[str, Any]:
    """For `logging.config.dictConfig`. Libraries only report what goes wrong."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JsonFormatter}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        "root": {"handlers": ["stderr"], "level": "ERROR" if level == "error" else "WARNING"},
        "loggers": {
            "decisor": {"level": level.upper()},
            "python_multipart": {"level": "CRITICAL"},  # it would log pieces of a bad upload
        },
    }


class RequestLog:
    """A line for each request. It bypasses `logging`, which costs more than classifying a row.

    The lines of a few milliseconds are made and written together, which is much cheaper.
    """

    def __init__(self) -> None:
        self._pending: list[tuple[Any, ...]] = []  # the arguments of `_line`

    def record(self, call: Call, status: int, code: str | None, seconds: float) -> None:
        if not self._pending:
            asyncio.get_running_loop().call_later(_WAIT_SECONDS, self.flush)
        scope, served = call.scope, call.served
        request = call.request_id, scope["client"], scope["method"], scope["raw_path"]
        model = served and (served.name, served.version, call.rows)
        self._pending.append((time.time(), request, call.caller.name, model, status, code, seconds))

    def flush(self) -> None:
        pending, self._pending, lines = self._pending, [], b""
        for line in starmap(_line, pending):
            if len(lines) + len(line) > _ATOMIC_BYTES:
                _write(lines)
                lines = b""
            lines += line
        if lines:
            _write(lines)


def _line(
    ended: float,
    request: tuple[bytes, tuple[str, int] | None, str, bytes],
    actor: str,
    model: tuple[str, int, int | None] | None,
    status: int,
    code: str | None,
    seconds: float,
) -> bytes:
    """Empty if the request's level is not logged."""
    if status >= 500:
        level, name = logging.WARNING, "warning"
    elif code is None and not actor:
        level, name = logging.DEBUG, "debug"
    else:
        level, name = logging.INFO, "info"
    if not logger.isEnabledFor(level):
        return b""
    request_id, client, method, path = request
    if method != "POST":  # which keeps the search off the path of classify
        path = _ROW_ID.sub(rb"\1{id}", path)
    entry = {
        "time": datetime.fromtimestamp(ended, UTC),
        "level": name,
        "message": "request",
        "request_id": request_id.decode(),
        "client": client and client[0],
        "method": method,
        "path": path[:_MAX_LOGGED_PATH].decode("ascii", "replace"),
        "status": status,
        "ms": int(seconds * 1e6) / 1000,
    }
    if actor:
        entry["actor"] = actor
    if model:
        entry["model"], entry["version"], entry["rows"] = model
    if code:
        entry["code"] = code
    return orjson.dumps(entry, option=_STYLE)


def _write(lines: bytes) -> None:
    with suppress(OSError):  # a full disk or a closed pipe must not fail requests
        sys.stderr.buffer.write(lines)
        sys.stderr.buffer.flush()
