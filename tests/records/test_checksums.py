import zlib

import pyarrow as pa
import pytest

from decisor.operations.records.checksums import checksums


@pytest.mark.parametrize("ids", [[], [""], ["123456789", "", "é😀", "x" * 256, "7"]])
def test_checksums_are_those_of_zlib(ids):
    expected = [zlib.crc32(each.encode()) for each in ids]
    assert checksums(ids).tolist() == expected
    column = pa.chunked_array([["cut off", *ids], ids], pa.string())
    assert checksums(column[1:]).tolist() == expected * 2
    assert checksums(column[1 : len(ids) + 1]).tolist() == expected
