"""Reading, erasing and labelling a model's recorded decisions. Blocking and thread-safe."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from decisor.errors import NotFoundError, UnavailableError, excerpt
from decisor.limits import RequestContext
from decisor.operations import names
from decisor.operations.catalog import Catalog
from decisor.operations.records import blocks, index, rewriting
from decisor.operations.records.describing import Found, add_reasons, described
from decisor.operations.records.rewriting import ChangedMeanwhileError
from decisor.operations.records.selection import Selection
from decisor.operations.records.tidying import kept_times
from decisor.store import Author, Reader
from decisor.store.decisions import Block

_ATTEMPTS = 50  # to change blocks that others keep changing


def scope(reader: Reader, name: str, selection: Selection) -> tuple[range, int | None]:
    """The times that are asked for and have not expired, and the version's number."""
    kept, asked = kept_times(names.find_state(reader, name)), selection.times
    version = selection.version
    number = None if version is None else names.find(reader, name, version).key.version
    return range(max(kept.start, asked.start), asked.stop), number


def by_version(reader: Reader, name: str, parts: Sequence[tuple[int, pa.Table]]) -> list[Found]:
    tables = defaultdict(list)
    for version, rows in parts:
        tables[version].append(rows)
    return [
        Found(version, names.find(reader, name, version).summary, blocks.joined(rows))
        for version, rows in tables.items()
    ]


def selected(rows: pa.Table, times: range, outcome: bool | None) -> pa.Table:
    rows = blocks.within(rows, times)
    return rows if outcome is None else rows.filter(pc.equal(rows["outcome"].is_valid(), outcome))


class Ledger:
    def __init__(self, catalog: Catalog):
        self._catalog = catalog

    def page(
        self,
        name: str,
        selection: Selection,
        limit: int,
        cursor: str | None,
        decision: str | None = None,
        explaining: RequestContext | None = None,
    ) -> dict[str, Any]:
        """The newest decisions before `cursor`. `decision` is an id that they must have.

        With `explaining`, they get their reasons, which are worked out in that context.
        """
        if cursor and not re.fullmatch(r"[0-9]{1,19}", cursor):
            raise names.bad_cursor(cursor)
        with self._catalog.reading() as reader:
            times, version = scope(reader, name, selection)
            times = range(times.start, min(times.stop, int(cursor or times.stop)))
            if decision is None:
                chosen = reader.decisions.blocks(name, times, version, selection.outcome)
            else:
                chosen = index.candidates(reader.decisions, name, [decision])
            parts, newest = [], np.empty(0, np.int64)
            for block in sorted(chosen, key=lambda block: -block.last_time):
                if len(newest) > limit and block.last_time < newest[-1]:
                    break
                (stored,) = blocks.fetch(reader.decisions, [block])
                rows = selected(stored.rows(), times, selection.outcome)
                if decision is not None:
                    rows = rows.filter(pc.equal(rows["id"], decision))
                parts.append((block.version, rows))
                newest = np.sort(np.append(newest, rows["time"].to_numpy()))[::-1][: limit + 1]
            if decision is not None and not len(newest) and not cursor:
                raise _no_decision(name, decision)
            last = int(newest[:limit][-1]) if len(newest) else times.stop
            page = [(v, blocks.within(rows, range(last, times.stop))) for v, rows in parts]
            found = by_version(reader, name, [part for part in page if len(part[1])])
        size = sum(each.rows.nbytes for each in found)
        self._catalog.limits.check("answer_bytes", 3 * size, "bytes of decisions", "Lower `limit`")
        listed: list[tuple[int, dict[str, Any]]] = []
        for each in found:
            decisions = described(each)
            if explaining:
                classifier = self._catalog.load(name, each.version).classifier
                add_reasons(decisions, each, classifier, explaining)
            listed += zip(each.rows["time"].to_pylist(), decisions, strict=True)
        return {
            "model": name,
            "decisions": [each for _, each in sorted(listed, key=lambda pair: -pair[0])],
            "next": str(last) if len(newest) > limit else None,
        }

    def erase(self, name: str, decision: str, author: Author) -> None:
        erased = 0

        def without(rows: pa.Table) -> pa.Table:
            return rows.filter(pc.not_equal(rows["id"], decision))

        def visit(block: Block) -> None:
            nonlocal erased
            erased += rewriting.replace(self._catalog, name, [block], without)

        try:
            self._visit(name, [decision], visit)
        finally:  # also with nothing found: an earlier attempt may have been cut short here
            is_clean = self._catalog.store.erase_log(attempts=10)
        if erased:  # the event is kept for ever, so it does not hold the id
            with self._catalog.store.writing() as writer:
                writer.log(name, author, "erase_decisions", rows=erased)
        if not is_clean:
            raise UnavailableError(
                "The decisions are deleted, but a long read keeps a copy in the database's log. "
                "It goes when that read ends. Repeat this request until it answers 404."
            )
        if not erased:
            raise _no_decision(name, decision)

    def label(self, name: str, outcomes: dict[str, bytes]) -> tuple[int, set[str]]:
        """Give every decision with one of these ids its outcome, which is a label as JSON.

        Returns how many decisions that was, and the ids that were found.
        """
        found: set[str] = set()
        counted: set[int] = set()  # by time, since a merged block may bring rows a second time
        with self._catalog.reading() as reader:
            times, _ = scope(reader, name, Selection())

        def visit(block: Block) -> None:
            (stored,) = rewriting.read(self._catalog, [block], samples=False)
            rows = stored.rows()
            ids = rows["id"].to_pylist()
            new = pa.array(list(map(outcomes.get, ids)), pa.binary())
            is_new = new.is_valid().to_numpy(False) & (rows["time"].to_numpy() >= times.start)
            if is_new.any():
                column = pc.if_else(is_new, new, rows["outcome"])
                rows = rows.set_column(rows.column_names.index("outcome"), "outcome", column)
                data = blocks.packed_outcomes(rows)
                assert data is not None
                with rewriting.unless_changed(self._catalog, name, [stored]) as decisions:
                    decisions.set_outcomes(block.id, data)
            counted.update(rows["time"].to_numpy()[is_new].tolist())
            found.update(ids[at] for at in np.flatnonzero(is_new).tolist())

        self._visit(name, list(outcomes), visit)
        return len(counted), found

    def _visit(self, name: str, ids: Sequence[str], visit: Callable[[Block], None]) -> None:
        """Call `visit` for each block that may hold these ids, and for any that replaces one."""
        done = set()
        for _ in range(_ATTEMPTS):
            with self._catalog.reading() as reader:
                names.find_state(reader, name)
                chosen = index.candidates(reader.decisions, name, ids)
            is_whole = True
            for block in chosen:
                try:
                    if block.id not in done:
                        visit(block)
                        done.add(block.id)
                except ChangedMeanwhileError:
                    is_whole = False
            if is_whole:
                return
        raise UnavailableError("These decisions keep being changed. Send the request again.")


def _no_decision(name: str, decision: str) -> NotFoundError:
    return NotFoundError(
        f"Model {excerpt(name)} has no recorded decision with the id {excerpt(decision)}. "
        "It was not recorded, or it has expired or been erased.",
        code="decision_not_found",
    )
