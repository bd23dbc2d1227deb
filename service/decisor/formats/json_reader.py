"""JSON of any size, decoded in pieces so that memory stays low and other threads keep running."""

import re
from collections.abc import Iterator
from threading import Event
from typing import Any

import numpy as np

from decisor.errors import AbandonedError, MalformedError
from decisor.formats import charset, json_numbers
from decisor.formats.json_text import STRING, Path, loads, malformed, repeated, structure
from decisor.limits import NO_LIMITS, Limits

SMALL = 2048  # bytes of JSON that are quicker to decode whole
WINDOW = 2**18
_DEEPEST = 200  # even under a higher limit, since the code that uses the value is recursive
_OBJECT_CELLS = 8  # a Python object takes the memory of this many cells
_METADATA_CELLS = 128  # a value in `metadata` is copied several times as its model is stored
_SPACE = re.compile(rb"[ \t\r\n]*+")
_KEY = re.compile(rb"[ \t\r\n]*+(%b)[ \t\r\n]*+:[ \t\r\n]*+" % STRING, re.DOTALL)
_SCALAR = re.compile(STRING + rb"|[^,\]} \t\r\n]{1,2000}", re.DOTALL)
_SHORT_LIST = re.compile(rb'\[(?:[^\[\]{}"]{1,99}+|"[^"\\]{0,99}+"){0,20}+\]')
_ROWS = re.compile(rb"\[\s*+\[")
_OBJECTS = re.compile(rb"\[\s*+\{")


def read_json(body: bytes, limits: Limits = NO_LIMITS) -> Any:
    """A JSON value. Long matrices of numbers, and long flat `data`, may come as float64 arrays.

    Nothing under `metadata` is converted, since the user gets it back as it was sent.
    """
    return Reader(body, limits).read()


class Reader:
    """Walks the outer containers by hand, and hands runs of their items to the decoders."""

    def __init__(self, body: bytes, limits: Limits, stop: Event | None = None):
        self.body = charset.to_utf8(body) if body.startswith(charset.MARKS) else body
        self.limits, self._stop = limits, stop
        self.at = self._steps = self._cells = 0

    def read(self) -> Any:
        body = self.body
        if len(body) <= SMALL:
            if not body or body.isspace():
                raise MalformedError("The body is empty. Send JSON, or a file of samples.")
            if body.count(b"[") + body.count(b"{") > min(self.limits.nesting, _DEEPEST):
                self._check_depth(int(structure(body).depths.max(initial=0)))
            return loads(body, body)
        self._skip_space()
        value = self.value(())
        if self._skip_space():
            raise malformed(body, self.at, (), "there is more after the end of the value.")
        return value

    def value(self, path: Path) -> Any:
        """The value that starts here."""
        opener = self.body[self.at : self.at + 1]
        if opener == b"{":
            return self._object(path)
        scalar = (_SHORT_LIST if opener == b"[" else _SCALAR).match(self.body, self.at)
        if opener == b"[" and (scalar is None or len(path) >= self.limits.nesting):
            return self.array(path)
        if scalar is None:
            raise malformed(self.body, self.at, path, "a value is missing.")
        self.at = scalar.end()
        return loads(scalar[0], self.body, scalar.start(), path)

    def array(self, path: Path) -> Any:
        body, start = self.body, self.at
        is_member = bool(path) and isinstance(path[-1], str) and "metadata" not in path
        is_long = len(body) > json_numbers.PIECE
        if is_member and (path[-1] == "data" or (is_long and _ROWS.match(body, start))):
            found = json_numbers.read_array(body, start, self.limits)
            if found and found[1] - start > SMALL:
                matrix, self.at = found
                self._check_depth(len(path) + matrix.ndim)
                matrix.flags.writeable = False  # so a document need not copy it
                return matrix
        items: list[Any] = []
        has_long_objects = _OBJECTS.match(body, start) and body.find(b"}", start, start + SMALL) < 0
        for run in self.runs(path, singly=bool(has_long_objects)):
            items += run
        return items

    def _object(self, path: Path) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for run in self.runs(path, singly=True):
            if not members.keys().isdisjoint(run):
                raise repeated(next(key for key in run if key in members))
            members |= run
        return members

    def runs(self, path: Path, singly: bool, kept: bool = True) -> Iterator[Any]:
        """The container that starts here, as a series of smaller ones of its kind.

        `singly` reads the items one by one while that is cheap, to find arrays of numbers in them.
        `kept` says that the caller keeps the objects, so that they count against the limit.
        """
        self._check_depth(len(path) + 1)
        opener = self.body[self.at : self.at + 1]
        closer = b"]" if opener == b"[" else b"}"
        self.at += 1
        index = 0
        separator = b"" if self._skip_space() == closer else b","
        while separator == b",":
            if self._stop and self._stop.is_set():
                raise AbandonedError("The client left.")
            run = None
            self._steps += 1
            if not singly or self._steps > 500 + self.at // 512:
                run = self._run(opener, closer, path, index, kept)
            if run is None:
                run = [self.value((*path, index))] if opener == b"[" else self._member(path)
            yield run
            index += len(run)
            separator = self._skip_space()
            if separator == b",":
                self.at += 1
                self._skip_space()
            elif separator != closer:
                problem = f"a comma or {closer.decode()} is missing."
                raise malformed(self.body, self.at, path, problem)
        self.at += 1

    def _member(self, path: Path) -> dict[str, Any]:
        key = _KEY.match(self.body, self.at)
        if key is None:
            problem = "a key in double quotes and a colon belong here."
            raise malformed(self.body, self.at, path, problem)
        name = loads(key[1], self.body, key.start(1), path)
        self.at = key.end()
        return {name: self.value((*path, name))}

    def _run(self, opener: bytes, closer: bytes, path: Path, index: int, kept: bool) -> Any:
        """As many whole items as one window holds; None if the first is longer than that."""
        # Short lists are the most common, and should not each pay for a whole window.
        for size in (SMALL, WINDOW) if not index else (WINDOW,):
            text = self.body[self.at : self.at + size]
            found = structure(text)
            if len(closed := np.flatnonzero(found.depths < 0)):
                inside, end = int(closed[0]), int(found.brackets[closed[0]])
                break
        else:
            level = np.flatnonzero(found.depths == 0)
            inside = int(level[-1]) + 1 if len(level) else 0
            if inside:
                end = int(found.brackets[inside - 1]) + 1
            else:
                end = found.last_comma(int(found.brackets[0]) if len(found.brackets) else size)
        if not end:
            return None
        self._check_depth(len(path) + 1 + int(found.depths[:inside].max(initial=0)))
        if kept:
            values = inside // 2 + json_numbers.count(text, b",", 0, end)
            self._cells += values * (_METADATA_CELLS if "metadata" in path else _OBJECT_CELLS)
            if self._cells > WINDOW * _OBJECT_CELLS:
                self.limits.check("cells", self._cells, "cells' worth of JSON values")
        run = loads(opener + text[:end] + closer, self.body, self.at - 1, path, index)
        self.at += end
        return run

    def _skip_space(self) -> bytes:
        """Move past white space, and give the next byte."""
        space = _SPACE.match(self.body, self.at)
        self.at = space.end() if space else self.at
        return self.body[self.at : self.at + 1]

    def _check_depth(self, depth: int) -> None:
        self.limits.check("nesting", depth, "levels of nesting", "Send flatter JSON")
        if depth > _DEEPEST:
            raise MalformedError(f"The JSON is nested more than {_DEEPEST} deep. Flatten it.")
