"""One batch as several requests, all answered by the same version of the model."""

import re
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import IO, Any

import httpx

from decisor.client.body import Body
from decisor.client.samples import Samples, pieces
from decisor.errors import DecisorError, LimitError

_ROW_NUMBER = re.compile(r"""'[^']*'|"[^"]*"|(\b[Rr]ow |/samples/)(\d+)""")  # skips quoted input


async def in_pieces(
    samples: Samples,
    options: dict[str, Any],
    largest: int,
    send: Callable[[Body], Awaitable[httpx.Response]],
    take: Callable[[httpx.Response], None],
) -> None:
    """Pass each answer to `take`, in row order. A piece that is too large is split again."""
    with closing(pieces(samples, options, largest * 3 // 4)) as source:
        for first in source:
            waiting = [first]
            while waiting:
                piece = waiting.pop()
                if piece.size > largest and (smaller := piece.split()):
                    waiting += reversed(smaller)
                    continue
                try:
                    answer = await send(piece.body(options))
                except DecisorError as error:
                    if not (isinstance(error, LimitError) and (smaller := piece.split())):
                        raise _renumbered(error, piece.first_row) from error.__cause__
                    largest = piece.size * 3 // 4
                    waiting += reversed(smaller)
                    continue
                take(answer)
                options["version"] = int(answer.headers["decisor-version"])


def _renumbered(error: DecisorError, first_row: int) -> DecisorError:
    """Renumber rows from the start of the batch. The server counts from the start of the piece."""

    def shift(text: str) -> str:
        return _ROW_NUMBER.sub(lambda m: f"{m[1]}{int(m[2]) + first_row}" if m[1] else m[0], text)

    error.detail = shift(error.detail)
    error.args = (error.detail,)
    for fault in error.errors:
        fault["detail"] = shift(fault["detail"])
        if "pointer" in fault:
            fault["pointer"] = shift(fault["pointer"])
    return error


class CsvJoiner:
    """Writes CSV answers one after another, with the header once."""

    def __init__(self, out: IO[bytes]):
        self._out = out
        self._begun = False

    def take(self, answer: httpx.Response) -> None:
        text, start = answer.content, 0
        if self._begun:
            start = text.index(b"\n") + 1
            while text.count(b'"', 0, start) % 2:  # a line break inside a column's name
                start = text.index(b"\n", start) + 1
        self._out.write(text[start:])
        self._begun = True
