"""A block of decisions in memory, which is an Arrow table, and the bytes that it is stored as.

| Column          | Holds                                                                  |
|-----------------|------------------------------------------------------------------------|
| `time`          | nanoseconds since 1970; each row has its own, so it is also the cursor |
| `id`            | text                                                                   |
| `request`       | `{actor, options}` as JSON                                             |
| `label`         | an index into the version's classes, or -1                             |
| `reason`        | a `Reason`                                                             |
| `probabilities` | a list, if the version has them                                        |
| `outcome`       | the true label as JSON, or null                                        |
| `numbers`       | a list: see `inputs.py`                                                |
| `cells`         | the same                                                               |
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray

from decisor.limits import MIB
from decisor.operations.records import decimals
from decisor.operations.records.checksums import checksums
from decisor.operations.records.inputs import Inputs, matrix
from decisor.store.decisions import Block, Decisions, NewBlock

FULL_BYTES, FULL_ROWS = MIB, 4096  # a block that reaches either is not merged with others
_FEWEST_COMPACTED = 64  # rows
_SAMPLES = ("numbers", "cells")
_NOT_WITH_OUTCOMES = ("id", "request", *_SAMPLES)


class Entry(NamedTuple):
    """Rows of one request that are to be recorded."""

    time: int  # of the first row; each of the others is a nanosecond later
    request: bytes
    ids: Sequence[str]
    labels: NDArray[np.intp]
    reasons: NDArray[np.uint8]
    probabilities: NDArray[np.float64] | None
    inputs: Inputs

    def nbytes(self) -> int:
        """Roughly, the size of these rows in a block."""
        numbers, cells = self.inputs
        present: Iterable[Any] = filter(None, cells.flat)
        texts = sum(map(len, present)) + cells.nbytes + sum(map(len, self.ids))
        probabilities = 0 if self.probabilities is None else self.probabilities.nbytes
        return texts + numbers.nbytes + probabilities + 25 * len(self.ids)

    def take(self, rows: NDArray[np.intp]) -> "Entry":
        """`rows` are in order. Consecutive ones are not copied."""
        first, end = int(rows[0]), int(rows[-1]) + 1
        is_run = end - first == len(rows)
        chosen = slice(first, end) if is_run else rows
        return Entry(
            self.time + first,
            self.request,
            self.ids[first:end] if is_run else [self.ids[at] for at in rows.tolist()],
            self.labels[chosen],
            self.reasons[chosen],
            None if self.probabilities is None else self.probabilities[chosen],
            Inputs(self.inputs.numbers[chosen], self.inputs.cells[chosen]),
        )


class Stored(NamedTuple):
    """The parts of a block that were read from the database."""

    block: Block
    answers: bytes
    samples: bytes | None
    outcomes: bytes | None

    def rows(self) -> pa.Table:
        rows = from_bytes(self.answers)
        outcomes = pa.nulls(len(rows), pa.binary())
        if self.outcomes is not None:
            known = from_bytes(self.outcomes)
            places = np.full(len(rows), -1)
            places[known["row"].to_numpy()] = np.arange(len(known))
            outcomes = known["outcome"].take(pa.array(places, mask=places < 0))
        rows = rows.append_column("outcome", outcomes)
        if self.samples is not None:
            samples = _expanded(from_bytes(self.samples))
            for name in samples.column_names:
                rows = rows.append_column(name, samples[name])
        return rows


def fetch(decisions: Decisions, blocks: Sequence[Block], samples: bool = True) -> list[Stored]:
    ids = [block.id for block in blocks]
    answers, outcomes = decisions.read(ids, "answers"), decisions.read(ids, "outcomes")
    inputs = decisions.read(ids, "samples") if samples else {}
    return [Stored(b, answers[b.id], inputs.get(b.id), outcomes.get(b.id)) for b in blocks]


def joined(parts: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables(parts).unify_dictionaries().combine_chunks()


def table_of(entries: Sequence[Entry]) -> pa.Table:
    """The rows of requests that one version answered."""
    times, requests, ids, labels, reasons, probabilities, inputs = zip(*entries, strict=True)
    sizes, distinct = list(map(len, ids)), {r: at for at, r in enumerate(dict.fromkeys(requests))}
    starts = np.cumsum([0, *sizes])
    codes = np.array([distinct[request] for request in requests], np.int32).repeat(sizes)
    columns = {
        "time": (times - starts[:-1]).repeat(sizes) + np.arange(starts[-1]),
        "id": pa.array(list(chain.from_iterable(ids)), pa.string()),
        "request": pa.DictionaryArray.from_arrays(codes, pa.array(list(distinct), pa.binary())),
        "label": np.concatenate(labels, dtype=np.int32),
        "reason": np.concatenate(reasons),
    }
    if probabilities[0] is not None:
        columns["probabilities"] = _lists(probabilities, pa.float64())
    columns["outcome"] = pa.nulls(starts[-1], pa.binary())
    kinds = pa.float64(), pa.large_binary()
    for name, parts, kind in zip(_SAMPLES, zip(*inputs, strict=True), kinds, strict=True):
        if parts[0].shape[1]:
            columns[name] = _lists(parts, kind)
    return pa.table(columns)


def _lists(parts: Sequence[NDArray[Any]], kind: pa.DataType) -> pa.Array:
    whole = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return pa.FixedSizeListArray.from_arrays(pa.array(whole.ravel(), kind), whole.shape[1])


def packed(name: str, version: int, rows: pa.Table, summary: dict[str, Any] | None) -> NewBlock:
    times = rows["time"].to_numpy()
    samples = [column for column in _SAMPLES if column in rows.column_names]
    return NewBlock(
        name,
        version,
        int(times.min()),
        int(times.max()),
        len(rows),
        rows.get_total_buffer_size(),
        None if summary is None else orjson.dumps(summary, option=orjson.OPT_SERIALIZE_NUMPY),
        checksums(rows["id"]).tobytes(),
        _to_bytes(rows.drop_columns([*samples, "outcome"])),
        _to_bytes(_compacted(rows.select(samples))),
        packed_outcomes(rows),
    )


def _compacted(samples: pa.Table) -> pa.Table:
    """With `numbers` packed into words where that loses nothing. The metadata then says how."""
    is_worthwhile = len(samples) >= _FEWEST_COMPACTED and "numbers" in samples.column_names
    found = decimals.pack(matrix(samples["numbers"])) if is_worthwhile else None
    if found is None:
        return samples
    compact = samples.set_column(0, "numbers", _lists([found[0]], pa.uint64()))
    return compact.replace_schema_metadata({"packing": orjson.dumps(found[1]._asdict())})


def _expanded(samples: pa.Table) -> pa.Table:
    if not samples.schema.metadata:
        return samples
    packing = decimals.Packing(**orjson.loads(samples.schema.metadata[b"packing"]))
    numbers = decimals.unpack(matrix(samples["numbers"]), packing)
    return samples.set_column(0, "numbers", _lists([numbers], pa.float64()))


def packed_outcomes(rows: pa.Table) -> bytes | None:
    """The rows that have an outcome, with what the monitor needs of their answers."""
    if rows["outcome"].null_count == len(rows):
        return None
    kept = rows.select([name for name in rows.column_names if name not in _NOT_WITH_OUTCOMES])
    numbered = kept.append_column("row", pa.array(np.arange(len(rows), dtype=np.int32)))
    return _to_bytes(numbered.filter(rows["outcome"].is_valid()))


def within(rows: pa.Table, times: range) -> pa.Table:
    moments = rows["time"].to_numpy()
    inside = (moments >= times.start) & (moments < times.stop)
    return rows if inside.all() else rows.filter(inside)


def _to_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    data: bytes = sink.getvalue().to_pybytes()
    return data


def from_bytes(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
