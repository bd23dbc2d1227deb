"""NumPy's .npy: one array behind a header. Nothing is ever unpickled."""

import io
import re
import sys
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from decisor.errors import MalformedError
from decisor.limits import Limits
from decisor.table import Table, as_table

MAGIC = npy.MAGIC_PREFIX
_SAVE = "Save a 2-D array of numbers with numpy.save."
_MISFIT = "The .npy header does not fit the data. Send the whole file, with one array in it."
_LONGEST_PLAIN = 256
_PLAIN = re.compile(
    rb"\x93NUMPY\x01\x00(..)\{'descr': '([<>|](?:[fiu][248]|[biu]1))', "
    rb"'fortran_order': (True|False), 'shape': \(([0-9]{1,9}), ([0-9]{1,9})\), \} *\n",
    re.DOTALL,
)


def read(body: bytes, limits: Limits) -> Table:
    # NumPy's own reader compiles the header as Python, which costs more than a small request.
    if not (plain := _plain_header(body)):
        return as_table(_load(body), limits)
    rows, width, dtype = int(plain[4]), int(plain[5]), np.dtype(plain[2].decode())
    if rows * width * dtype.itemsize != len(body) - plain.end():
        raise MalformedError(_MISFIT)
    order: Any = "F" if plain[3] == b"True" else "C"
    return as_table(np.ndarray((rows, width), dtype, body, plain.end(), order=order), limits)


def is_plain(body: bytes) -> bool:
    """Whether this is a matrix of numbers, which is read without a copy."""
    return _plain_header(body) is not None


def _plain_header(body: bytes) -> re.Match[bytes] | None:
    plain = _PLAIN.match(body, 0, _LONGEST_PLAIN)
    fits = plain and int.from_bytes(plain[1], "little") == plain.end() - plain.end(1)
    return plain if fits else None


def _load(body: bytes) -> NDArray[Any]:
    file = io.BytesIO(body)
    try:
        array: NDArray[Any] = npy.read_array(file, allow_pickle=False)
    except Exception:  # a damaged header fails in Python's parser, in any of its ways
        detail = "The body is not a .npy file, or is cut short, or holds pickled objects."
        raise MalformedError(f"{detail} {_SAVE}") from None
    if file.tell() != len(body):
        raise MalformedError(_MISFIT)
    for values in [array[name] for name in array.dtype.names] if array.dtype.names else [array]:
        if values.dtype.kind not in "biufUM" or not values.itemsize:
            raise MalformedError(
                f"The .npy file holds neither real numbers, dates nor text. {_SAVE}"
            )
        if values.dtype.kind == "U":
            codes = np.frombuffer(values.tobytes(), f"{values.dtype.byteorder}u4")
            if codes.max(initial=0) > sys.maxunicode:
                raise MalformedError(f"The text in the .npy file is not Unicode. {_SAVE}")
    return array
