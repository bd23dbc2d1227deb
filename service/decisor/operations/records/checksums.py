"""The CRC-32 of each id, by which ids are indexed and sampled."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from decisor.engine.jit import array, compiled

_ONES = 0xFFFFFFFF
_BY_BYTE = np.array([zlib.crc32(bytes([byte]), _ONES) ^ _ONES for byte in range(256)], np.uint32)


def checksums(ids: Sequence[str] | pa.ChunkedArray) -> NDArray[np.uint32]:
    """What `zlib.crc32` gives for each id in UTF-8, without a Python object for each."""
    column = ids if isinstance(ids, pa.ChunkedArray) else pa.chunked_array([ids], pa.string())
    texts = pa.concat_arrays(column.chunks)
    _, starts, data = texts.buffers()
    sums = np.empty(len(texts), "<u4")
    _crc32(np.frombuffer(data, np.uint8), np.frombuffer(starts, np.int32)[texts.offset :], sums)
    return sums


@compiled(array(np.uint8), array(np.int32), array(np.uint32, output=True))
def _crc32(data: Any, starts: Any, sums: Any) -> None:
    for row in range(len(sums)):
        crc = np.uint32(_ONES)
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            crc = np.uint32(_BY_BYTE[np.uint8(crc ^ data[at])] ^ (crc >> np.uint32(8)))
        sums[row] = ~crc
