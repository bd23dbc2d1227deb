"""NumPy's .npy: one array behind a header. Nothing is ever unpickled."""

import io
import math
import re
import sys
from typing import Any

import numpy as np
from numpy.lib import format as npy

from decisor.errors import MalformedError
from decisor.limits import Limits
from decisor.table import Table, as_table

MAGIC = npy.MAGIC_PREFIX
_SAVE = "Save a 2-D array of numbers with numpy.save."
_LONGEST_PLAIN = 256
_PLAIN = re.compile(
    rb"\x93NUMPY\x01\x00(..)\{'descr': '([<>|](?:[fiu][248]|[biu]1))', "
    rb"'fortran_order': (True|False), 'shape': \(([0-9]{1,18}), ([0-9]{1,18})\), \} *\n",
    re.DOTALL,
)


def read(body: bytes, limits: Limits) -> Table:
    shape, fortran, dtype, start = _header(body)
    if dtype.hasobject:
        raise MalformedError(f"The .npy file holds pickled objects, which are never read. {_SAVE}")
    kinds = {dtype[name].kind for name in dtype.names} if dtype.names else {dtype.kind}
    if not kinds <= set("biufU") or not dtype.itemsize:
        raise MalformedError(f"The .npy file holds neither real numbers nor text. {_SAVE}")
    size = math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or size != len(body) - start:
        raise MalformedError(
            f"The .npy header does not fit the {len(body) - start:,} bytes of data that follow it. "
            "Send the whole file, with one array in it."
        )
    try:
        array = np.ndarray(shape, dtype, body, start, order="F" if fortran else "C")
        for text in (array[name] for name in dtype.names) if dtype.names else (array,):
            if text.dtype.kind == "U":
                codes = np.ascontiguousarray(text).view(f"{text.dtype.byteorder}u4")
                if codes.max(initial=0) > sys.maxunicode:
                    raise ValueError("not Unicode")
    except (ValueError, TypeError, OverflowError):
        raise MalformedError(f"The .npy file is damaged. {_SAVE}") from None
    return as_table(array, limits)


def is_plain(body: bytes) -> bool:
    """Whether this is a matrix of numbers, which is read in no time whatever its size."""
    return _plain_header(body) is not None


def _plain_header(body: bytes) -> re.Match[bytes] | None:
    plain = _PLAIN.match(body, 0, _LONGEST_PLAIN)
    fits = plain and int.from_bytes(plain[1], "little") == plain.end() - plain.end(1)
    return plain if fits else None


def _header(body: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    # NumPy's own reader compiles the header as Python, which costs more than a small request.
    if plain := _plain_header(body):
        shape = int(plain[4]), int(plain[5])
        return shape, plain[3] == b"True", np.dtype(plain[2].decode()), plain.end()
    file = io.BytesIO(body)
    try:
        major, _ = npy.read_magic(file)
        read_header = {1: npy.read_array_header_1_0, 2: npy.read_array_header_2_0}[major]
        return *read_header(file), file.tell()
    except Exception:  # a damaged header fails in Python's parser, in any of its ways
        raise MalformedError(f"The body is not a .npy file that can be read. {_SAVE}") from None
