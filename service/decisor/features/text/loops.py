"""The compiled loops that find n-grams in texts.

Texts come as one array of code points, with the offset at which each starts. An n-gram is known by
its hash. A vocabulary is an open-addressing table: the hash's low bits choose a slot, which holds
its 44 high bits and the term's column plus one.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.engine.jit import array, compiled, inlined
from decisor.features.text.characters import ALONE, MARK, SEPARATOR

Array: TypeAlias = NDArray[Any]

# The entries of a `rule`, which says what the n-grams of a text are.
UNIT, LOW, HIGH, SHORTEST_WORD = range(4)
WORD, CHARACTER, CHARACTER_ACROSS = range(3)  # units
RAW, LOG, BINARY = range(3)  # ways to count
NO_NORM, L1, L2 = range(3)

_SEED, _MULTIPLIER = np.uint64(0x243F6A8885A308D3), np.uint64(0x9E3779B97F4A7C15)
_SPACE, _ONE, _HALF = np.uint64(32), np.uint64(1), np.uint64(32)
_COLUMN = np.uint64(2**20 - 1)
_TELLING = 4  # shorter character n-grams occur in any text, so they do not make one recognised

_TEXTS = array(np.uint32), array(np.intp)
_RULE = array(np.intp), array(np.uint8), array(np.uint64)  # with character kinds and stop words


@inlined
def _mix(state: Any, symbol: Any) -> Any:
    state = (state ^ np.uint64(symbol)) * _MULTIPLIER
    return state ^ (state >> _HALF)


@inlined
def _scratch(offsets: Array, rule: Array) -> tuple[Array, Array]:
    """Room for the hashes and the (start, end) of the longest text's n-grams."""
    longest = 0
    for row in range(len(offsets) - 1):
        longest = max(longest, offsets[row + 1] - offsets[row])
    size = (2 * longest + 4) * (rule[HIGH] - rule[LOW] + 1)
    return np.empty(size, np.uint64), np.empty((size, 2), np.int32)


@compiled(array(np.uint32), *_RULE, array(np.uint64, output=True), array(np.int32, 2, output=True))
def _ngrams(
    text: Array, rule: Array, kinds: Array, stops: Array, hashes: Array, spans: Array
) -> int:
    """Write the hash and the span of each of a text's n-grams, and return their number.

    A character n-gram within a word may include a space on either side, as does its span.
    """
    unit, low, high, length = rule[UNIT], rule[LOW], rule[HIGH], len(text)
    count = at = 0
    words = base = len(hashes) - length  # words wait at the far end until they are combined
    while at < length:
        start, end = 0, length
        if unit != CHARACTER_ACROSS:
            kind = kinds[text[at]]
            if kind == SEPARATOR:
                at += 1
                continue
            start, end, state = at, at + 1, _mix(_SEED, text[at])
            while end < length:
                following = kinds[text[end]]
                if following != MARK and (following != kind or kind == ALONE):
                    break
                state = _mix(state, text[end])
                end += 1
        at = end
        if unit == WORD:
            place = np.searchsorted(stops, state) if len(stops) else 0
            is_stop = place < len(stops) and stops[place] == state
            if end - start >= rule[SHORTEST_WORD] and not is_stop:
                hashes[words], spans[words, 0], spans[words, 1] = state, start, end
                words += 1
            continue
        pad = 1 if unit == CHARACTER else 0
        for first in range(start - pad, end + pad):
            # A whole word that is shorter than the least size counts all the same.
            least = min(low, end - start + 2) if first < start else low
            state = _SEED
            for last in range(first, min(first + high, end + pad)):
                state = _mix(state, np.uint64(text[last]) if start <= last < end else _SPACE)
                if last - first + 1 >= least:
                    hashes[count], spans[count, 0], spans[count, 1] = state, first, last + 1
                    count += 1
    for first in range(base, words):
        state = _SEED
        for last in range(first, min(first + high, words)):
            state = _mix(state, hashes[last])
            if last - first + 1 >= low:
                hashes[count], spans[count, 0] = state, spans[first, 0]
                spans[count, 1] = spans[last, 1]
                count += 1
    return count


@compiled(*_TEXTS, np.intp)
def term_hashes(points: Array, offsets: Array, unit: int) -> Array:
    """The hash of each term as it is written in a document, with a space between words."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for term in range(len(hashes)):
        whole = state = _SEED
        for at in range(offsets[term], offsets[term + 1]):
            if unit == WORD and points[at] == 32:
                whole, state = _mix(whole, state), _SEED
            else:
                state = _mix(state, points[at])
        hashes[term] = _mix(whole, state) if unit == WORD else state
    return hashes


@compiled(array(np.uint64))
def build_table(hashes: Array) -> Array:
    size = 4
    while size < 3 * len(hashes):
        size *= 2
    table, mask = np.zeros(size, np.uint64), np.uint64(size - 1)
    for column in range(len(hashes)):
        slot = hashes[column] & mask
        while table[slot]:
            slot = (slot + _ONE) & mask
        table[slot] = (hashes[column] & ~_COLUMN) | np.uint64(column + 1)
    return table


@inlined
def _find(table: Array, key: Any) -> Any:
    """The term's column plus one, or 0."""
    mask = np.uint64(len(table) - 1)
    slot = key & mask
    while table[slot] and (table[slot] ^ key) > _COLUMN:
        slot = (slot + _ONE) & mask
    return table[slot] & _COLUMN


@compiled(*_TEXTS, *_RULE, array(np.uint64), array(np.float64), np.intp, np.intp, np.float64)
def encode(
    points: Array,
    offsets: Array,
    rule: Array,
    kinds: Array,
    stops: Array,
    table: Array,
    idf: Array,
    counting: int,
    norm: int,
    unknown_idf: float,
) -> tuple[Array, Array, Array, Array]:
    """The texts as compressed sparse rows, and whether each has something that is recognised."""
    rows, sizes = len(offsets) - 1, rule[HIGH] - rule[LOW] + 1
    hashes, spans = _scratch(offsets, rule)
    room = min(rows * len(idf), (2 * len(points) + 4 * rows) * sizes) + 1
    starts, recognised = np.zeros(rows + 1, np.intp), np.zeros(rows, np.bool_)
    columns, values = np.empty(room, np.int32), np.empty(room)
    counts, used = np.zeros(len(idf) + 1, np.int32), 0
    telling = 0 if rule[UNIT] == WORD else min(_TELLING, rule[HIGH])
    for row in range(rows):
        text = points[offsets[row] : offsets[row + 1]]
        counts[0], is_recognised = 1, False  # unknown n-grams are counted here, and never listed
        for at in range(_ngrams(text, rule, kinds, stops, hashes, spans)):
            place = _find(table, hashes[at])
            columns[used] = np.int32(place) - 1
            used += counts[place] == 0
            counts[place] += 1
            is_recognised |= (place != 0) & (spans[at, 1] - spans[at, 0] >= telling)
        total = (counts[0] - 1) * (unknown_idf * unknown_idf if norm == L2 else unknown_idf)
        for at in range(starts[row], used):
            column = np.uint32(columns[at])
            count, value = counts[column + _ONE], idf[column]
            counts[column + _ONE] = 0
            if count > 1 and counting != BINARY:
                value *= 1 + np.log(count) if counting == LOG else count
            values[at] = value
            total += value * value if norm == L2 else value
        if norm != NO_NORM and total > 0:
            factor = 1 / (np.sqrt(total) if norm == L2 else total)
            for at in range(starts[row], used):
                values[at] *= factor
        starts[row + 1], recognised[row] = used, is_recognised
    return starts, columns[:used], values[:used], recognised


@compiled(*_TEXTS, *_RULE, array(np.uint64))
def locate(
    points: Array, offsets: Array, rule: Array, kinds: Array, stops: Array, table: Array
) -> tuple[Array, Array]:
    """The column (-1 if it is unknown) and the span of every n-gram of one text."""
    hashes, spans = _scratch(offsets, rule)
    count = _ngrams(points, rule, kinds, stops, hashes, spans)
    columns = np.empty(count, np.intp)
    for at in range(count):
        columns[at] = np.intp(_find(table, hashes[at])) - 1
    return columns, spans[:count]


@compiled(*_TEXTS, *_RULE, np.intp, array(np.uint64, output=True), array(np.int32, 2, output=True))
def tally(
    points: Array,
    offsets: Array,
    rule: Array,
    kinds: Array,
    stops: Array,
    first_row: int,
    keys: Array,
    found: Array,
) -> None:
    """Count the texts that hold each n-gram, in a table that stops growing when it is half full.

    The table's size is a power of two, plus one last slot that holds the number of its entries.
    Each row of `found` is the count, and the row, start and end of the latest occurrence.
    """
    hashes, spans = _scratch(offsets, rule)
    mask = np.uint64(len(keys) - 2)
    for row in range(len(offsets) - 1):
        text = points[offsets[row] : offsets[row + 1]]
        for at in range(_ngrams(text, rule, kinds, stops, hashes, spans)):
            slot = hashes[at] & mask
            while found[slot, 0] and keys[slot] != hashes[at]:
                slot = (slot + _ONE) & mask
            if not found[slot, 0]:
                if keys[-1] > mask >> _ONE:
                    continue
                keys[-1] += _ONE
            elif found[slot, 1] == first_row + row:
                continue
            keys[slot] = hashes[at]
            found[slot, 0] += 1
            found[slot, 1], found[slot, 2] = first_row + row, spans[at, 0]
            found[slot, 3] = spans[at, 1]
