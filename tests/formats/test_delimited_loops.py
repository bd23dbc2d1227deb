"""The loops check no index, so here every buffer lies against memory that may not be touched."""

import csv
import ctypes
import io
import math
import mmap
import random
import sys
from functools import cache

import numpy as np
import pytest

from decisor.formats.delimited import loops
from decisor.table.cells import MISSING_WORDS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")

FRAGMENTS = [
    *',,,,\n\n"" -+.e0019',
    '""',
    "1.5",
    "-0.25",
    "NA",
    "é",
    "\0",
    "1e-7",
    "0" * 21,
    "9" * 19,
]


@cache
def guarded_page(_name):
    """A page between two that end the process if they are read or written."""
    pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), np.uint8).reshape(3, -1)
    for guard in pages[::2]:
        address = ctypes.c_void_p(guard.ctypes.data)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return pages[1]


def guarded(name, values, at_end):
    page, values = guarded_page(name), np.asarray(values)
    room = page[len(page) - values.nbytes :] if at_end else page[: values.nbytes]
    placed = room.view(values.dtype).reshape(values.shape)
    placed[...] = values
    return placed


def scanned(text, width, at_end):
    """The line, cells and numbers of each row, or None for a bad quote."""
    codes = guarded("text", np.frombuffer(text.encode(), np.uint8), at_end)
    lines = loops.count_lines(codes)
    arrays = {
        "slots": np.arange(width),
        "marks": np.full(width, ord(".")),
        "numbers": np.zeros((lines, width)),
        "offsets": np.zeros((lines, math.ceil(width / loops.STRIDE)), np.intp),
        "line_bits": np.zeros(lines, np.uint8),
        "column_bits": np.zeros(width, np.uint8),
    }
    arrays = {name: guarded(name, values, at_end) for name, values in arrays.items()}
    longest = loops.split_rows(codes, 0, len(codes), ord(","), *arrays.values())
    if longest == loops.BAD_QUOTE:
        return None
    rows, columns = np.flatnonzero(arrays["line_bits"]), []
    for column in range(width):
        offsets = arrays["offsets"][rows, column // loops.STRIDE]
        data = guarded("data", np.zeros(offsets[-1] - offsets[0] + longest, np.uint8), at_end)
        ends = guarded("ends", np.zeros(len(rows), np.int64), at_end)
        loops.copy_cells(codes, offsets, column % loops.STRIDE, ord(","), data, ends)
        columns.append([cell.tobytes().decode() for cell in np.split(data, ends)[:-1]])
    cells = map(list, zip(*columns, strict=True))
    return list(zip(rows.tolist(), cells, arrays["numbers"][rows].tolist(), strict=True))


def read_by_python(text, width):
    reader = csv.reader(io.StringIO(text), skipinitialspace=True, strict=True)
    rows, line = [], 0
    try:
        for cells in reader:
            rows.append((line, (cells + [""] * width)[:width]))
            line = reader.line_num
    except csv.Error:
        return None
    return rows


def test_any_text_is_split_as_python_splits_it_within_the_buffers():
    rng, numbers = random.Random(0), 0
    for turn in range(3_000):
        text = "".join(rng.choices(FRAGMENTS, k=rng.randrange(30))) + "\n"
        width = rng.choice([1, 2, 3, 9])
        found = scanned(text, width, at_end=turn % 4 > 0)
        assert (found and [row[:2] for row in found]) == read_by_python(text, width), repr(text)
        for _, cells, values in found or ():
            for cell, value in zip(cells, values, strict=True):
                assert math.isnan(value) == (cell in MISSING_WORDS), repr(text)
                if math.isfinite(value):
                    assert value.hex() == float(cell).hex(), repr(text)
                    numbers += 1
    assert numbers > 500
