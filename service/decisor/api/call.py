"""One request as a route sees it. Small work runs on the event loop, large work in threads."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from types import MappingProxyType
from typing import Annotated, Any, ParamSpec, TypeVar

from fastapi import Depends, Request

from decisor.api.batching import is_large
from decisor.api.contract import Access, Contract
from decisor.api.query import (
    ReaderOptions,
    decode_options,
    merge_options,
    option_forms,
    query_models,
    validate,
)
from decisor.api.responses import JSON
from decisor.api.transfer import Transfer
from decisor.classifier import Options
from decisor.engine.result import Result
from decisor.errors import AbandonedError
from decisor.formats import READER_OPTIONS, Payload, inflate, npy, read_json, read_samples
from decisor.formats.reading import format_of
from decisor.limits import RequestContext
from decisor.operations import Preconditions, Served
from decisor.table import Table

P = ParamSpec("P")
T = TypeVar("T")

SCOPE_KEY = "decisor.call"
LOOP_BYTES = 256 * 1024  # a plain body of this size decodes in about a millisecond
_LOOP_CELLS = 20_000
_LOOP_CSV_BYTES = 32 * 1024


class Call(Transfer):
    contract = Contract()
    access = Access.PUBLIC  # the caller's; not looked at on a public route
    query: Mapping[str, Any] = MappingProxyType({})  # decoded as the contract says
    body_bytes = 0
    # For the log and the metrics.
    served: Served | None = None
    rows: int | None = None

    @property
    def preconditions(self) -> Preconditions:
        return Preconditions(self.header("if-match"), self.header("if-none-match"))

    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Compute in a thread. Work still queued when the client leaves is never started."""
        return await self._in(self.service.work, lambda: work(*args, **kwargs))

    async def run_if(
        self, large: bool, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """`run` if the work is large. Small work costs less than the hop to a thread."""
        return await self.run(work, *args, **kwargs) if large else work(*args, **kwargs)

    async def store(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Like `run`, for a call that waits on the database."""
        return await self._in(self.service.storage, lambda: work(*args, **kwargs))

    def _in(self, pool: Executor, work: Callable[[], T]) -> asyncio.Future[T]:
        stop = self.stop

        def unless_abandoned() -> T:
            if stop.is_set():
                raise AbandonedError("The client left.")
            return work()

        return asyncio.get_running_loop().run_in_executor(pool, unless_abandoned)

    async def body(self) -> bytes:
        """The whole body, decompressed. It can be taken once."""
        body = await self.receive_body()
        if b"content-encoding" in self.headers:
            async with self.service.decoding:
                coding = self.header("content-encoding")
                body = await self.run(inflate, body, coding, self.service.limits)
                self.hold(len(body))
        self.body_bytes = len(body)
        return body

    async def json(self) -> Any:
        """A JSON body, with its large matrices as arrays."""
        body = await self.body()
        return await self.run_if(len(body) > LOOP_BYTES, read_json, body, self.service.limits)

    async def payload(self) -> Payload:
        """The samples in a body of any type, and every option from the body, form and query."""
        body = await self.body()
        query, reader = dict(self.query), {}
        if query:
            reader = {name: query.pop(name) for name in query.keys() & READER_OPTIONS}
        if reader:
            validate(ReaderOptions, reader)
        media, limits = self.header("content-type"), self.service.limits
        if is_quick := _decodes_quickly(body, media):
            table, fields = read_samples(body, media, limits, **reader)
        else:
            async with self.service.decoding:
                table, fields = await self.run(read_samples, body, media, limits, **reader)
        if not is_quick or len(body) > LOOP_BYTES:
            self.hold(table.rows * table.width * 8)
        if fields and media and media.lower().startswith("multipart/"):
            fields = decode_options(fields.items(), option_forms(query_models(self.contract)))
        if query:
            merge_options(fields, query)
        return Payload(table, fields)

    async def model(self, name: str, version: int | None = None) -> Served:
        service = self.service
        served = service.catalog.peek(name, version) or await service.load(name, version)
        self.served = served
        return served

    async def classify(self, served: Served, table: Table, options: Options) -> Result:
        """The one path from samples to decisions, for every protocol."""
        classifier, batcher = served.classifier, self.service.batcher
        if not self.is_alone and batcher.takes(classifier, table.rows, options):
            result = await batcher.run(classifier, table, options)
        else:
            # An answer past its limit is never made, and should get that refusal instead.
            answer_bytes = classifier.answer_bytes(table.rows, options)
            self.hold(answer_bytes if answer_bytes <= self.service.limits.answer_bytes else 0)
            if is_large(classifier, table.rows, options, table.is_array):
                context = RequestContext(self.service.limits, self.stop)
                result = await self.run(classifier.run, table, options, context)
            else:
                result = classifier.run(table, options, RequestContext(self.service.limits))
        self.rows = table.rows
        self.service.metrics.count_rows(served.name, result)
        return result


def _decodes_quickly(body: bytes, media: str | None) -> bool:
    """Only formats that cannot be much larger inside than out are judged by their size."""
    if len(body) > LOOP_BYTES:
        return npy.is_plain(body)
    kind = "json" if media == JSON and body.startswith(b"{") else format_of(body, media)
    if kind == "csv":
        return len(body) <= _LOOP_CSV_BYTES and body.isascii()
    return kind in ("json", "npy")


def is_large_answer(result: Result) -> bool:
    """Whether writing this result would hold up the event loop."""
    cells = len(result.indices) + 10 * result.candidates.size
    for matrix in (result.scores, result.probabilities):
        cells += 0 if matrix is None else matrix.size
    return cells > _LOOP_CELLS or result.explanation is not None


async def _call(request: Request) -> Call:
    call: Call = request.scope[SCOPE_KEY]
    return call


ThisCall = Annotated[Call, Depends(_call)]
