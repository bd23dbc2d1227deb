"""A document as a small manifest and chunks of bytes, which versions share by their hash.

The manifest is JSON: `document`, with null in place of every large value, and `parts`, which says
for each such value its `path`, how many `chunks` hold it and, for an array, its `shape`. Arrays
are little-endian and in row order: float64, or integers if the part has a `dtype`. Other parts are
JSON. Nothing inside `document` is a marker, so users' metadata cannot be mistaken for one.

A version's number is tied to its digest permanently, so changing how documents are cut needs a
migration that packs the stored ones again.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import sha256, shake_128
from itertools import chain, islice, pairwise
from typing import Any, TypeAlias

import numpy as np
import orjson
from numpy.typing import NDArray

from decisor.engine.parallel import run_blocks

Chunk: TypeAlias = bytes | memoryview
Path: TypeAlias = tuple[str | int, ...]

_INLINE_BYTES = 1024
_MIN_CHUNK = 32 * 1024
_MAX_CHUNK = 256 * 1024
_CUT_SPACING = 64 * 1024  # on average, between rows that may start a chunk
_HASHED_TOGETHER = 64  # chunks; more are shared among the cores


class Packed:
    def __init__(self, manifest: bytes, chunks: Sequence[Chunk]):
        self.manifest = manifest
        self.chunks = chunks
        self.chunk_digests = _digests(chunks)
        self.digest = sha256(b"".join([manifest, *self.chunk_digests])).digest()


def _digests(chunks: Sequence[Chunk]) -> list[bytes]:
    def of(span: slice) -> list[bytes]:
        return [sha256(chunk).digest() for chunk in chunks[span]]

    if len(chunks) <= _HASHED_TOGETHER:
        return of(slice(None))
    return list(chain.from_iterable(run_blocks(of, len(chunks), _HASHED_TOGETHER)))


def pack(document: Mapping[str, Any]) -> Packed:
    arrays: dict[Path, NDArray[Any]] = {}
    skeleton = _without_arrays(dict(document), (), arrays)
    parts: list[dict[str, Any]] = []
    chunks: list[Chunk] = []
    for field, value in skeleton.items():
        text = orjson.dumps(value)
        if len(text) > _INLINE_BYTES:
            skeleton[field] = None
            pieces = [text[at : at + _MIN_CHUNK] for at in range(0, len(text), _MIN_CHUNK)]
            parts.append({"path": [field], "chunks": len(pieces)})
            chunks += pieces
    # Arrays come last, as their place may be inside one of the parts above.
    for path, array in arrays.items():
        blocks = list(_cut(array))
        parts.append({"path": path, "chunks": len(blocks), "shape": array.shape})
        if array.dtype.kind != "f":
            parts[-1]["dtype"] = array.dtype.str
        chunks += blocks
    return Packed(orjson.dumps({"document": skeleton, "parts": parts}), chunks)


def unpack(packed: Packed) -> dict[str, Any]:
    manifest = orjson.loads(packed.manifest)
    document: dict[str, Any] = manifest["document"]
    chunks = iter(packed.chunks)
    for part in manifest["parts"]:
        pieces = list(islice(chunks, part["chunks"]))
        *parents, last = part["path"]
        holder: Any = document
        for key in parents:
            holder = holder[key]
        if "shape" in part:
            dtype = part.get("dtype", "<f8")
            flat = np.concatenate([np.frombuffer(piece, dtype) for piece in pieces])
            flat.flags.writeable = False  # so that a model can keep it without a copy
            holder[last] = flat.reshape(part["shape"])
        else:
            holder[last] = orjson.loads(b"".join(pieces))
    return document


def unpack_field(manifest: bytes, field: str, read: Callable[[range], Sequence[bytes]]) -> Any:
    """One field, with None in place of large arrays. `read` gives chunks by their positions."""
    contents, start = orjson.loads(manifest), 0
    for part in contents["parts"]:
        if part["path"] == [field] and "shape" not in part:
            return orjson.loads(b"".join(read(range(start, start + part["chunks"]))))
        start += part["chunks"]
    return contents["document"].get(field)


def fingerprints(manifest: bytes, chunk_digests: Sequence[bytes]) -> dict[str, list[Any]]:
    """For each field of a document, a list that changes when the field does.

    It starts with the field's value, which is whole if nothing follows it.
    """
    contents = orjson.loads(manifest)
    found = {field: [value] for field, value in contents["document"].items()}
    digests = iter(chunk_digests)
    for part in contents["parts"]:
        found[part["path"][0]] += [part, *islice(digests, part["chunks"])]
    return found


def _without_arrays(value: Any, path: Path, found: dict[Path, NDArray[Any]]) -> Any:
    """`value` as plain JSON, with its large arrays moved to `found`."""
    if isinstance(value, np.ndarray):
        if value.nbytes <= _INLINE_BYTES:
            return value.tolist()
        dtype = value.dtype.newbyteorder("<") if value.dtype.kind in "iu" else "<f8"
        found[path] = np.ascontiguousarray(value, dtype)
        return None
    if isinstance(value, dict):
        return {key: _without_arrays(item, (*path, key), found) for key, item in value.items()}
    if isinstance(value, list) and not {dict, list, np.ndarray}.isdisjoint(map(type, value)):
        return [_without_arrays(item, (*path, at), found) for at, item in enumerate(value)]
    return value


def _cut(array: NDArray[Any]) -> Iterator[memoryview]:
    """Content-defined chunking: rows' hashes choose the cuts, so a new row moves few of them."""
    words = array.view(f"<u{array.itemsize}").reshape(len(array), -1)
    row_bytes = words[0].nbytes
    multipliers = np.frombuffer(shake_128().digest(8 * words.shape[1]), "<u8") | np.uint64(1)
    threshold = min(2**64 * row_bytes // _CUT_SPACING, 2**64 - 1)
    starts = np.flatnonzero(words @ multipliers <= np.uint64(threshold)) * row_bytes
    cuts = [0]
    while cuts[-1] < array.nbytes:
        following = np.searchsorted(starts, cuts[-1] + _MIN_CHUNK)
        start = int(starts[following]) if following < len(starts) else array.nbytes
        cuts.append(min(start, cuts[-1] + _MAX_CHUNK))
    data = array.data.cast("B")
    return (data[start:end] for start, end in pairwise(cuts))
