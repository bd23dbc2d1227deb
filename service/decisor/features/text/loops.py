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

# The hash starts from the digits of pi, and multiplies by 2⁶⁴ over the golden ratio.
_SEED, _MULTIPLIER = np.uint64(0x243F6A8885A308D3), np.uint64(0x9E3779B97F4A7C15)
# These are unsigned, because mixing signed and unsigned integers changes the type in numba.
_ZERO, _ONE = np.uint64(0), np.uint64(1)
_SPACE = np.uint64(ord(" "))
_BASE = np.uint64(9)  # of the polynomial that is a word's hash
_HALF = np.uint64(32)  # half the bits of a hash
_COLUMN = np.uint64(2**20 - 1)  # the bits of a slot that hold the column
_LOG_COUNTS = 1 + np.log(np.arange(256).clip(1))
_DISTINCTIVE = 4  # characters; a text is not recognised by shorter n-grams, as any text has them
_HANGUL = 0xAC00, 0xD7A3  # the first and the last syllable

_TEXTS = array(np.uint32), array(np.intp)
_RULE = array(np.intp), array(np.uint8), array(np.uint64)  # with character kinds and stop words


@inlined
def _mix(state: Any, symbol: Any) -> Any:
    state = (state ^ np.uint64(symbol)) * _MULTIPLIER
    return state ^ (state >> _HALF)


@inlined
def _extend_word(state: Any, point: Any) -> Any:
    """Add a character to a word's hash. The slow part, `_mix`, need not wait for `state`."""
    return state * _BASE + _mix(_SEED, point)


@inlined
def _scratch(offsets: Array, rule: Array) -> tuple[Array, Array]:
    """Room for the hashes and the (start, end) of the longest text's n-grams."""
    longest = 0
    for row in range(len(offsets) - 1):
        longest = max(longest, offsets[row + 1] - offsets[row])
    size = (2 * longest + 4) * (rule[HIGH] - rule[LOW] + 1)
    return np.empty(size, np.uint64), np.empty((size, 2), np.int32)


@inlined
def _words(text: Array, kinds: Array, hashes: Array, spans: Array) -> Any:
    """Write the hash and the span of each word, and return their number."""
    count, end, length = _ZERO, _ZERO, np.uint64(len(text))  # unsigned indices are quicker
    while end < length:
        start, kind, state = end, kinds[text[end]], _extend_word(_ZERO, text[end])
        end += _ONE
        if kind == SEPARATOR:
            continue
        while end < length:
            following = kinds[text[end]]
            if following != MARK and (following != kind or kind == ALONE):
                break
            state = _extend_word(state, text[end])
            end += _ONE
        hashes[count], spans[count, 0], spans[count, 1] = state, start, end
        count += _ONE
    return np.intp(count)


@inlined
def _word_ngrams(
    text: Array, rule: Array, kinds: Array, stops: Array, hashes: Array, spans: Array
) -> int:
    far_end = len(hashes) - len(text)  # words are kept there until they are made into n-grams
    words, places = hashes[far_end:], spans[far_end:]
    total = _words(text, kinds, words, places)
    if len(stops) or rule[SHORTEST_WORD] > 1:
        found, total = total, 0
        for at in range(found):
            place = np.searchsorted(stops, words[at])
            is_stop = place < len(stops) and stops[place] == words[at]
            if places[at, 1] - places[at, 0] >= rule[SHORTEST_WORD] and not is_stop:
                words[total], places[total] = words[at], places[at]
                total += 1
    count = 0
    for size in range(rule[LOW], min(rule[HIGH], total) + 1):
        runs = total - size + 1
        own, own_spans, lasts = hashes[count : count + runs], spans[count:], places[size - 1 :]
        own[:] = _SEED
        for step in range(size):
            following = words[step:]
            for at in range(runs):
                own[at] = _mix(own[at], following[at])
        for at in range(runs):
            own_spans[at, 0], own_spans[at, 1] = places[at, 0], lasts[at, 1]
        count += runs
    return count


@inlined
def _character_ngrams(text: Array, rule: Array, kinds: Array, hashes: Array, spans: Array) -> int:
    """An n-gram within a word may include a space on either side, as does its span."""
    low, high, pad = rule[LOW], rule[HIGH], 1 if rule[UNIT] == CHARACTER else 0
    count = end = 0
    while end < len(text):
        start = end
        while end < len(text) and (not pad or kinds[text[end]] != SEPARATOR):
            end += 1
        if start == end:
            end += 1
            continue
        for first in range(start - pad, end + pad):
            # A whole word that is shorter than the least size counts all the same.
            least = min(low, end - start + 2) if first < start else low
            state = _SEED
            for last in range(first, min(first + high, end + pad)):
                state = _mix(state, np.uint64(text[last]) if start <= last < end else _SPACE)
                if last - first + 1 >= least:
                    hashes[count], spans[count, 0], spans[count, 1] = state, first, last + 1
                    count += 1
    return count


@compiled(array(np.uint32), *_RULE, array(np.uint64, output=True), array(np.int32, 2, output=True))
def _ngrams(
    text: Array, rule: Array, kinds: Array, stops: Array, hashes: Array, spans: Array
) -> int:
    """Write the hash and the span of each of a text's n-grams, and return their number."""
    if rule[UNIT] == WORD:
        return _word_ngrams(text, rule, kinds, stops, hashes, spans)
    return _character_ngrams(text, rule, kinds, hashes, spans)


@compiled(array(np.uint32), array(np.uint32))
def translate(points: Array, table: Array) -> tuple[Array, bool]:
    """Look up each code point in `table`, and say whether all the results are nonzero.

    The table's last entry serves for code points past its end.
    """
    translated, last, least = np.empty(len(points), np.uint32), np.uint32(len(table) - 1), _ONE
    for at in range(len(points)):
        translated[at] = table[min(points[at], last)]
        least = min(least, translated[at])
    return translated, bool(least)


@compiled(*_TEXTS)
def word_hashes(points: Array, offsets: Array) -> Array:
    """The hash of each text as one word."""
    hashes = np.zeros(len(offsets) - 1, np.uint64)
    for word in range(len(hashes)):
        for at in range(offsets[word], offsets[word + 1]):
            hashes[word] = _extend_word(hashes[word], points[at])
    return hashes


@compiled(*_TEXTS, np.intp)
def term_hashes(points: Array, offsets: Array, unit: int) -> Array:
    """The hash of each term as it is written in a document, with a space between words."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for term in range(len(hashes)):
        state, word = _SEED, _ZERO
        for at in range(offsets[term], offsets[term + 1]):
            if unit != WORD:
                state = _mix(state, points[at])
            elif points[at] == _SPACE:
                state, word = _mix(state, word), _ZERO
            else:
                word = _extend_word(word, points[at])
        hashes[term] = _mix(state, word) if unit == WORD else state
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
    while min(table[slot], table[slot] ^ key) > _COLUMN:  # neither empty nor this key
        slot = (slot + _ONE) & mask
    return table[slot] & _COLUMN


@inlined
def _has_known_run(text: Array, hashes: Array, spans: Array, table: Array, least: int) -> bool:
    """Whether one of a text's n-grams is known, and has at least `least` characters.

    A Korean character is a whole syllable, and many stems have two, so there three will do.
    """
    for at in range(len(hashes)):
        length = spans[at, 1] - spans[at, 0]
        is_korean = length == 3 and _HANGUL[0] <= text[spans[at, 0] + 1] <= _HANGUL[1]
        if (length >= least or is_korean) and _find(table, hashes[at]):
            return True
    return False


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
    counts, used = np.zeros(len(idf) + 1, np.uint32), _ZERO
    least_length = 0 if rule[UNIT] == WORD else min(_DISTINCTIVE, rule[HIGH])
    for row in range(rows):
        text = points[offsets[row] : offsets[row + 1]]
        counts[0] = 1  # unknown n-grams are counted here, and never listed
        first, found = used, _ngrams(text, rule, kinds, stops, hashes, spans)
        for at in range(found):
            place = _find(table, hashes[at])
            columns[used] = np.int32(place) - 1
            used += np.uint64(counts[place] == 0)
            counts[place] += 1
        total = (counts[0] - 1) * (unknown_idf * unknown_idf if norm == L2 else unknown_idf)
        for at in range(first, used):
            column = np.uint32(columns[at])
            count, value = counts[column + _ONE], idf[column]
            counts[column + _ONE] = 0
            if counting == LOG:
                value *= _LOG_COUNTS[count] if count < len(_LOG_COUNTS) else 1 + np.log(count)
            elif counting == RAW:
                value *= count
            values[at] = value
            total += value * value if norm == L2 else value
        if norm != NO_NORM and total > 0:
            factor = 1 / (np.sqrt(total) if norm == L2 else total)
            for at in range(first, used):
                values[at] *= factor
        starts[row + 1], recognised[row] = used, used > first
        if least_length:
            recognised[row] = _has_known_run(text, hashes[:found], spans, table, least_length)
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
