"""The compiled loops of `LinearWinners` and `RowShortcut`: each finds winners in one pass.

The rows of a batch are copied a tile at a time, as float32 and column by column, so that each lane
of a vector register holds one row. The vector operations are written in LLVM's own terms, which it
turns into AVX-512, AVX2 or NEON instructions. No index is checked.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numpy.typing import NDArray

from decisor.engine.jit import array, compiled, inlined, unchecked
from decisor.table.base import Floats, Indices

Singles = NDArray[np.float32]

# The sums of a tile fill most of the vector registers. numba's cache is keyed by the CPU.
_HAS_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
_LANES, TILE_ROWS = (16, 64) if _HAS_AVX512 else (8, 16)
GROUP = 5  # the functions that are summed together
_CACHE_LINE = 64  # bytes

_INT, _WORD, _SINGLE = ir.IntType(32), ir.IntType(64), ir.FloatType()
_COLUMN = ir.VectorType(_SINGLE, TILE_ROWS)  # of a tile


class _Code:
    """Writes the LLVM instructions of one intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any):
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def at(self, values: Any, *indices: Any) -> Any:
        """The address of an element of an array."""
        builder = self.builder
        address = builder.bitcast(values.data, cgutils.voidptr_t)
        for axis, index in enumerate(indices):
            stride = builder.extract_value(values.strides, axis)
            index = _WORD(index) if isinstance(index, int) else index
            address = builder.gep(address, [builder.mul(stride, index)])
        return builder.bitcast(address, values.data.type)

    def load(self, address: Any, count: int) -> Any:
        vector = ir.VectorType(address.type.pointee, count)
        return self.builder.load(self.builder.bitcast(address, vector.as_pointer()), align=1)

    def store(self, vector: Any, address: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(address, vector.type.as_pointer()), align=1)

    def shuffle(self, first: Any, second: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INT, len(lanes))(lanes))

    def repeat(self, address: Any, count: int = TILE_ROWS) -> Any:
        """A vector of copies of one number."""
        one = self.load(address, 1)
        return self.shuffle(one, one, [0] * count)

    def centered(self, numbers: Any, centers: Any) -> Any:
        """The differences are taken in the numbers' own precision, then rounded to float32."""
        differences = self.builder.fsub(numbers, self.builder.fpext(centers, numbers.type))
        return self.builder.fptrunc(differences, centers.type)

    def call(self, name: str, *columns: Any) -> Any:
        kind = ir.FunctionType(_COLUMN, [_COLUMN] * len(columns))
        name = f"llvm.{name}.v{TILE_ROWS}f32"
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, name), columns
        )

    def prefetch(self, address: Any, size: int) -> None:
        """Have some bytes brought into the cache. An address that is not valid does no harm."""
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        fetch = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.prefetch.p0")
        for line in range(0, size, _CACHE_LINE):
            start = self.builder.gep(address, [_WORD(line)])
            self.builder.call(fetch, [start, _INT(0), _INT(2), _INT(1)])  # to read, as data, in L2

    def add_product(self, total: Any, left: Any, right: Any) -> None:
        self.builder.store(self.call("fmuladd", left, right, self.builder.load(total)), total)


@intrinsic
def _copy_square(typing, x, row, column, center, tile, lane):  # type: ignore[no-untyped-def]
    """Transpose `_LANES` rows and columns of a matrix that is stored by row into the tile."""

    def generate(*given: Any) -> None:
        code = _Code(*given)
        builder, (x, row, column, center, tile, lane) = code.builder, code.arguments
        centers, half = code.load(code.at(center, column), _LANES), _LANES // 2
        starts = [code.at(x, builder.add(row, _WORD(r)), column) for r in range(_LANES)]
        vectors = [code.centered(code.load(start, _LANES), centers) for start in starts]
        # Interleaving the first half of the vectors with the second, log₂ n times, transposes.
        low = [at for pair in range(half) for at in (pair, pair + _LANES)]
        for _ in range(half.bit_length()):
            vectors = [
                code.shuffle(vectors[pair], vectors[pair + half], [at + offset for at in low])
                for pair in range(half)
                for offset in (0, half)
            ]
        for c, vector in enumerate(vectors):
            code.store(vector, code.at(tile, builder.add(column, _WORD(c)), lane))

    return types.void(x, types.intp, types.intp, center, tile, types.intp), generate


@intrinsic
def _copy_column(typing, x, row, column, center, tile):  # type: ignore[no-untyped-def]
    """Copy one column of the tile from a matrix that is stored by column."""

    def generate(*given: Any) -> None:
        code = _Code(*given)
        x, row, column, center, tile = code.arguments
        numbers = code.load(code.at(x, row, column), TILE_ROWS)
        centers = code.repeat(code.at(center, column))
        code.store(code.centered(numbers, centers), code.at(tile, column))

    return types.void(x, types.intp, types.intp, center, tile), generate


@intrinsic
def _rank(typing, tile, weights, biases, classes, rates, found, x, ahead):  # type: ignore[no-untyped-def]
    """Write each row's best class, its lead over the other classes, and Σ rate·|x| to `found`.

    `classes` gives each function's class, and functions of one class do not count as rivals.
    Meanwhile the processor fetches the next tile, which starts at the row `ahead` of `x`.
    """
    # Each of the first groups fetches a part of every column, so that few fetches are under way.
    column_bytes, part_bytes = _WORD(TILE_ROWS * x.dtype.bitwidth // 8), TILE_ROWS * 4

    def generate(*given: Any) -> None:
        code = _Code(*given)
        builder = code.builder
        tile, weights, biases, classes, rates, found, x, ahead = code.arguments
        stride = builder.extract_value(x.strides, 1)
        step = builder.select(builder.icmp_signed(">", stride, column_bytes), stride, column_bytes)
        upcoming = builder.bitcast(code.at(x, ahead), cgutils.voidptr_t)
        groups, width = (builder.extract_value(weights.shape, axis) for axis in (0, 1))
        error, winner, best, second = (
            cgutils.alloca_once_value(builder, _COLUMN([start] * TILE_ROWS))
            for start in (0.0, -1.0, -np.inf, -np.inf)
        )

        def choose(test: str, left: Any, right: Any, if_so: Any, if_not: Any) -> Any:
            return builder.select(builder.fcmp_ordered(test, left, right), if_so, if_not)

        with cgutils.for_range(builder, width) as column:
            sizes = code.call("fabs", code.load(code.at(tile, column.index), TILE_ROWS))
            code.add_product(error, sizes, code.repeat(code.at(rates, column.index)))
        with cgutils.for_range(builder, groups) as group:
            part = builder.mul(group.index, _WORD(part_bytes))
            sums = [
                cgutils.alloca_once_value(builder, code.repeat(code.at(biases, group.index, f)))
                for f in range(GROUP)
            ]
            with cgutils.for_range(builder, width) as column:
                numbers = code.load(code.at(tile, column.index), TILE_ROWS)
                with builder.if_then(builder.icmp_signed("<", part, column_bytes)):
                    offset = builder.add(builder.mul(step, column.index), part)
                    code.prefetch(builder.gep(upcoming, [offset]), part_bytes)
                for f, total in enumerate(sums):
                    weight = code.repeat(code.at(weights, group.index, column.index, f))
                    code.add_product(total, numbers, weight)
            # `best` is the highest value so far, and `second` the highest of any other class.
            for f, total in enumerate(sums):
                own = code.repeat(code.at(classes, group.index, f))
                value, leader, top, rival = map(builder.load, (total, winner, best, second))
                loser = choose("<", value, top, value, top)
                raised = choose(">", loser, rival, loser, rival)
                builder.store(choose("==", own, leader, rival, raised), second)
                builder.store(choose(">", value, top, own, leader), winner)
                builder.store(choose(">", value, top, value, top), best)
        lead = builder.fsub(builder.load(best), builder.load(second))
        for at, vector in enumerate((builder.load(winner), lead, builder.load(error))):
            code.store(vector, code.at(found, at))

    return types.void(tile, weights, biases, classes, rates, found, x, types.intp), generate


@inlined
def _copy_tile(x: NDArray[Any], first: int, center: Singles, tile: Singles) -> None:
    width = len(center)
    if x.strides[0] == x.itemsize:
        for column in range(width):
            _copy_column(x, first, column, center, tile)
    elif x.strides[1] == x.itemsize and width >= _LANES:
        for lane in range(0, TILE_ROWS, _LANES):
            for column in range(0, width, _LANES):  # the last square may overlap the one before
                _copy_square(x, first + lane, min(column, width - _LANES), center, tile, lane)
    else:
        for column in range(width):
            for lane in range(TILE_ROWS):
                tile[column, lane] = x[np.uintp(first + lane), column] - center[column]


def _find_winners(
    x: NDArray[Any],
    start: int,
    stop: int,
    winners: Indices,
    center: Singles,
    weights: Singles,
    biases: Singles,
    classes: Singles,
    rates: Singles,
    fixed_error: float,
    max_error: float,
) -> None:
    """Set `winners[start:stop]` to the class of each row's highest function of x − center.

    A row's error is `fixed_error` + Σ rate·|x − center|. Its winner is -1 unless that is below
    `max_error`, and the class leads by more than twice as much. `weights` is (groups × columns ×
    GROUP), and `biases` and `classes` are (groups × GROUP). `x` has at least `TILE_ROWS` rows.
    """
    # The tile starts on a cache line, so that no vector straddles two.
    memory = np.empty(len(center) * TILE_ROWS + 16, np.float32)
    skipped = -np.intp(memory.ctypes.data) % 64 // 4
    tile = memory[skipped : skipped + len(center) * TILE_ROWS].reshape(-1, TILE_ROWS)
    found = np.empty((3, TILE_ROWS), np.float32)
    for row in range(start, stop, TILE_ROWS):
        first = min(row, len(x) - TILE_ROWS)  # the last tile may overlap the one before
        _copy_tile(x, first, center, tile)
        _rank(tile, weights, biases, classes, rates, found, x, first + TILE_ROWS)
        for lane in range(TILE_ROWS):
            error = found[2, lane] + fixed_error
            is_clear = (found[1, lane] > error + error) & (error < max_error)
            winners[np.uintp(first + lane)] = np.int32(found[0, lane]) if is_clear else -1


_MODEL = [array(np.float32, dimensions) for dimensions in (1, 3, 2, 2, 1)] + [np.float32] * 2
FIND_WINNERS = {
    np.dtype(dtype): compiled(
        array(dtype, 2, strided=True), np.intp, np.intp, array(np.intp, output=True), *_MODEL
    )(_find_winners)
    for dtype in (np.float32, np.float64)
}


_ROW_MODEL = array(np.float64, 2, strided=True), array(np.float64, 2), array(np.float64, 2)


@inlined
def _rank_row(row: Floats, columns: Floats, functions: Floats) -> tuple[int, Floats, float]:
    """What `clear_function` gives, with the values of the functions and their error."""
    width = row.shape[1]
    x, squares = np.empty(width), 0.0
    for at in range(width):
        x[at] = (row[0, at] - columns[0, at]) / columns[1, at] - columns[2, at]
        squares += x[at] * x[at]
    slope, intercept, reach = columns[0, width], columns[1, width], columns[2, width]
    norm = np.sqrt(squares) + 1e-150
    values = functions[width].copy()
    for at in range(width):
        for function in range(len(values)):
            values[function] += x[at] * functions[at, function]
    leader = 0
    for function in range(len(values)):
        leader = function if values[function] > values[leader] else leader
    error, is_clear = slope * norm + intercept, norm < reach
    for function in range(len(values)):
        is_clear &= function == leader or values[function] < values[leader] - 2 * error
    return leader if is_clear else -1, values, error


@unchecked
@compiled(*_ROW_MODEL)
def clear_function(row: Floats, columns: Floats, functions: Floats) -> int:
    """The place of one row's highest function in a `LinearForm`, or -1 unless its lead is clear.

    `columns` holds the center, scale and origin of each column, and then the form's slope,
    intercept and reach. Each column of `functions` has one's weights, and then its bias.
    """
    return _rank_row(row, columns, functions)[0]


@unchecked
@compiled(*_ROW_MODEL, np.float64, np.float64, array(np.float64, 2, output=True))
def clear_softmax(
    row: Floats, columns: Floats, functions: Floats, factor: float, max_error: float, out: Floats
) -> int:
    """As `clear_function`, and sets `out[0]` to the softmax of `factor` times the values.

    It also gives -1 if the values' error is above `max_error`.
    """
    leader, values, error = _rank_row(row, columns, functions)
    total = 0.0
    for function in range(len(values)):
        out[0, function] = np.exp((values[function] - values[leader]) * factor)
        total += out[0, function]
    for function in range(len(values)):
        out[0, function] /= total
    return leader if error <= max_error else -1
