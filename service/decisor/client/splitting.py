"""One batch as several requests, all answered by the same version of the model."""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from typing import IO, Any

import httpx
import orjson

from decisor.client.answers import Classification
from decisor.client.body import Body, dumps
from decisor.client.failures import decoded
from decisor.client.samples import Samples, is_file, pieces, whole
from decisor.errors import DecisorError, InvalidError, LimitError

_ROW_NUMBER = re.compile(r"""'[^']*'|"[^"]*"|(\b[Rr]ow |/samples/)(\d+)""")  # skips quoted input
_CSV_ROW = re.compile(rb'((?:"[^"]*+"|[^"\n]++)*+)\n')
_FILLED_CELL = b',"{""'  # how a cell of the column `filled` starts


async def in_pieces(
    samples: Samples,
    options: dict[str, Any],
    largest: int,
    send: Callable[[Body], Awaitable[httpx.Response]],
    take: Callable[[httpx.Response], None],
    features: Sequence[str] = (),
) -> None:
    """Pass each answer to `take` in row order.

    A piece that is too large is split again.
    """
    if "ids" in options and is_file(samples):  # only the server can count a file's rows
        take(await send(whole(samples, options)))
        return
    if "ids" in options:
        options["ids"] = orjson.loads(dumps(options["ids"]))  # an array or a range becomes a list
    marks, ids = "", options.get("ids")
    with closing(pieces(samples, options, largest * 3 // 4, features)) as source:
        for first in source:
            waiting = [first]
            while waiting:
                piece = waiting.pop()
                if piece.size > largest and (smaller := piece.split()):
                    waiting += reversed(smaller)
                    continue
                if isinstance(ids, list):
                    end = waiting[-1].first_row if waiting else None
                    options["ids"] = ids[piece.first_row : end]
                try:
                    answer = await send(piece.body(options))
                except DecisorError as error:
                    if not (isinstance(error, LimitError) and (smaller := piece.split())):
                        raise _renumbered(error, piece.first_row) from error.__cause__
                    largest = piece.size * 3 // 4
                    waiting += reversed(smaller)
                    continue
                marks = _same_marks(marks, answer.headers.get("decisor-decimal", ""))
                take(answer)
                options["version"] = int(answer.headers["decisor-version"])
                if "decisor-trial" in answer.headers:  # naming a version would leave the trial
                    options["in_trial"] = True


def _same_marks(earlier: str, now: str) -> str:
    """Each part of a text file settles its decimal mark alone, so the parts must agree."""
    if earlier and now and earlier != now:
        raise InvalidError(
            f"One part of the file reads with a decimal {earlier} and a later one with a decimal "
            f"{now}, so a number such as 1.300 is in doubt. Send decimal=point or decimal=comma.",
            code="invalid_samples",
        )
    return earlier or now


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


def join_json(joined: dict[str, Any], answer: httpx.Response) -> None:
    """Add an answer to those before it. Every list but `classes` grows with the rows."""
    part, first = decoded(answer), len(joined.get("labels", ()))
    for name, value in part.items():
        if name in ("undecided", "filled"):  # these list only some rows, by number
            value = [each | {"row": first + each["row"]} for each in value]
        elif name == "kept":
            for column, cells in value.items():
                joined.setdefault(name, {}).setdefault(column, []).extend(cells)
            continue
        elif name == "classes" or not isinstance(value, list):
            joined[name] = value
            continue
        joined.setdefault(name, []).extend(value)


class JsonJoiner:
    """Joins JSON answers. A batch that needed one request is not decoded at all."""

    def __init__(self) -> None:
        self._answers: list[httpx.Response] = []

    def take(self, answer: httpx.Response) -> None:
        self._answers.append(answer)

    def whole(self) -> bytes:
        if len(self._answers) == 1:
            return self._answers[0].content
        joined: dict[str, Any] = {}
        while self._answers:
            join_json(joined, self._answers.pop(0))
        return Classification.of(joined).to_json()


class CsvJoiner:
    """Writes CSV answers one after another, under the header of the first.

    Only an answer in which values were filled in has `filled` as its last column.
    """

    def __init__(self, out: IO[bytes]):
        self._out = out
        self._lists_filled: bool | None = None
        self._unlisted = self._skipped = 0

    def take(self, answer: httpx.Response) -> None:
        self._skipped += int(answer.headers.get("decisor-skipped", 0))
        header = next(_CSV_ROW.finditer(answer.content))
        text, has_filled = answer.content[header.end() :], header[1].endswith(b",filled")
        if self._lists_filled is None:
            self._lists_filled = has_filled
            self._out.write(header[0])
        if has_filled != self._lists_filled:
            rows = _CSV_ROW.findall(text)
            if has_filled:
                self._unlisted += sum(not row.endswith(b",") for row in rows)
                rows = [r[:-1] if r.endswith(b",") else r.rpartition(_FILLED_CELL)[0] for r in rows]
            end = b"\n" if has_filled else b",\n"
            text = b"".join(row + end for row in rows)
        self._out.write(text)

    def notes(self) -> list[str]:
        """What the CSV does not show."""
        return answer_notes(self._skipped, self._unlisted)


def answer_notes(skipped: int, unlisted: int = 0) -> list[str]:
    counts = {
        "Lines skipped as blank, or as totals or footnotes": skipped,
        "Rows with filled values that the CSV does not list": unlisted,
    }
    return [f"{what}: {n:,}. A JSON answer lists them." for what, n in counts.items() if n]
