"""Unicode for text features: folding texts, and which characters make up words."""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from decisor.table import Indices

Fold: TypeAlias = Literal["unicode", "lower", "none"]
Words: TypeAlias = Literal["unicode", "alphanumeric", "spaced"]

# The kinds of character. One that is ALONE is a word by itself, and a MARK continues any word.
SEPARATOR, LETTER, ALONE, MARK = range(4)

# Scripts that are written with nothing between their words.
UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai and Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le and New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x1B00, 0x1B7F),  # Balinese
    (0x3040, 0x30FF),  # kana
    (0x3400, 0xA48F),  # Han and Yi
    (0xA980, 0xA9DF),  # Javanese
    (0xF900, 0xFAFF),  # Han
    (0xFF66, 0xFF9F),  # half-width kana
    (0x20000, 0x3FFFF),  # Han
)
_PIECE = re.compile(r".{1,500}(?!\S)|.{1,500}", re.DOTALL)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
_BATCH = 2**18  # characters that are packed at a time
_SIMPLE_END = 0x2100  # alphabets, punctuation and currency signs come before this code point


class Packed(NamedTuple):
    points: NDArray[np.uint32]  # the code points of some texts, one after the other
    offsets: Indices  # where each text starts, and where the last ends


def pack(texts: Sequence[str]) -> Packed:
    offsets = np.fromiter((0, *map(len, texts)), np.intp, len(texts) + 1).cumsum()
    points = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    return Packed(points, offsets)


def batches(texts: Sequence[str]) -> Iterator[slice]:
    """Spans of texts that are short enough together to be packed at once."""
    if sum(map(len, texts)) <= _BATCH:
        yield slice(0, len(texts))
        return
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text)
        if size >= _BATCH or end == len(texts):
            yield slice(start, end)
            start, size = end, 0


def _normalised(form: Literal["NFKC", "NFKD"], text: str) -> str:
    """In pieces, because normalising takes quadratic time in a run of combining marks."""
    if len(text) <= 500:
        return unicodedata.normalize(form, text)
    return "".join([unicodedata.normalize(form, piece) for piece in _PIECE.findall(text)])


def _fold_unicode(text: str) -> str:
    """NFKC and case folding. One ligature can become 18 characters, so the length is capped."""
    if text.isascii():
        return text.lower()
    folded = _normalised("NFKC", _INVISIBLE.sub("", text)).casefold()
    return folded.replace("\u2019", "'")[: 3 * len(text) + 100]


@cache
def simple_folds() -> NDArray[np.uint32]:
    """A table of the code point that `unicode` folding turns each code point into.

    The entry is 0 if the result is not one character, or may depend on the characters around it.
    The last entry stands for all higher code points.
    """
    table = np.zeros(_SIMPLE_END + 1, np.uint32)
    for character in map(chr, range(_SIMPLE_END)):
        normal, folded = unicodedata.normalize("NFKC", character), _fold_unicode(character)
        is_jamo = "\u1100" <= character <= "\u11ff"  # these join into Hangul syllables
        may_combine = is_jamo or unicodedata.category(character)[0] == "M"
        if len(folded) == 1 and not may_combine and (normal == character or normal.isascii()):
            table[ord(character)] = ord(folded)
    return table


def folder(fold: Fold, strip_accents: bool) -> Callable[[str], str]:
    """The function that folds a text under these settings."""
    change: Callable[[str], str] = {"unicode": _fold_unicode, "lower": str.lower, "none": str}[fold]

    def without_accents(text: str) -> str:
        text = change(text)
        if text.isascii():
            return text
        decomposed = _normalised("NFKD", text)[: 4 * len(text) + 100]
        return "".join([char for char in decomposed if not unicodedata.combining(char)])

    return without_accents if strip_accents else change


@cache
def character_kinds(words: Words) -> NDArray[np.uint8]:
    """The kind of every code point. A word is a run of characters of one kind."""
    characters = np.arange(sys.maxunicode + 1, dtype=np.uint32).view("U1")
    if words == "spaced":
        return (~np.strings.isspace(characters)).view(np.uint8)
    kinds = np.strings.isalnum(characters).view(np.uint8)
    if words == "alphanumeric":
        kinds[ord("_")] = LETTER
        return kinds
    for first, last in UNSPACED:
        kinds[first : last + 1] *= ALONE
    for point in np.flatnonzero(kinds[:0x20000] == SEPARATOR).tolist():
        category = unicodedata.category(chr(point))
        if category[0] == "M" or category in ("Sc", "So"):  # symbols are currencies and emoji
            kinds[point] = MARK if category[0] == "M" else ALONE
    return kinds
