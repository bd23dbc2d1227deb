"""What a cell means as a category or a label."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Cell: TypeAlias = str | int | float | bool

MISSING, UNKNOWN = -1, -2  # the codes of an empty cell, and of one that is in no known category
LARGEST_NUMBER = 1.79e308  # just under the largest float64; a Python integer may be larger
EXACT = 2**53  # from here on a float64 no longer holds every integer
MISSING_WORDS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "null", "NULL", "\\N"}
)
FEW_ROWS = 64  # up to here, looking up each cell is quicker than finding the distinct ones
_BLOCK = 2**16
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,18})[.,]0{1,2}")
_NUMERIC_LABEL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?|true|false")
# Among labels that are numbers or truth values, these mean that a row has no label.
_NO_LABEL = MISSING_WORDS | {"-", "--", "–", "—", ".", "None", "none", "na"}
# Curly quotes, dashes and the dotted I, as a plain keyboard types them.
_AS_TYPED = str.maketrans("\u2018’“”\u2010\u2011–İ", "''\"\"---I")
_ALPHABET = 10  # with more letters than this in both cases, the case is what tells them apart
_BRIEF = 200  # the most characters of a cell that an answer quotes


class Coded(NamedTuple):
    """A column as its distinct cells, and each row's index into them: -1 where it is empty."""

    levels: list[Cell]
    codes: Indices

    def recode(self, targets: Iterable[int]) -> Indices:
        """Each row's target, given one for each level. Empty rows stay -1."""
        return np.array([*targets, MISSING], dtype=np.intp)[self.codes]

    def merge(self, cells: Sequence[Cell | None]) -> "Coded":
        """With each level replaced by a cell or emptied by None. The new levels are sorted."""
        keys = [None if cell is None else typed(cell) for cell in cells]
        distinct = sorted({key for key in keys if key is not None})
        index = {key: position for position, key in enumerate(distinct)}
        codes = self.recode(MISSING if key is None else index[key] for key in keys)
        return Coded([cell for _, cell in distinct], codes)

    def first_row(self, levels: Sequence[int]) -> int:
        """The first row that holds one of these levels."""
        return int(np.isin(self.codes, levels).argmax())


def typed(cell: Cell) -> tuple[int, Cell]:
    """A key that sorts any cells and, unlike Python, keeps True apart from 1."""
    return (2 if isinstance(cell, str) else 0 if isinstance(cell, bool) else 1), cell


def plain(cell: Cell) -> Cell:
    """A whole float as an integer, since neither JSON nor a float array tells 1.0 from 1."""
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < EXACT else cell


def spelling(cell: Cell) -> str:
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def tidy(text: str) -> str:
    """Text in normal form, without spaces and invisible characters at its ends."""
    return unicodedata.normalize("NFC", text).strip().strip("\0\ufeff\u200b")


def brief(cell: Cell) -> Cell:
    """A cell as an answer quotes it: short, and within what JSON's numbers hold."""
    if isinstance(cell, str) or not abs(cell) < 2**63:
        text = str(cell)[: _BRIEF + 1].encode(errors="replace").decode()
        return text if len(text) <= _BRIEF else f"{text[:_BRIEF]}…"
    return cell


def category_key(text: str) -> str:
    """A key that ignores case, spaces, Unicode forms, and a final period or `.0`."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", tidy(text).translate(_AS_TYPED)).casefold()
    key = " ".join(text.lower().split())
    key = key.removesuffix(".").rstrip() or key
    whole = key.endswith("0") and _WHOLE.fullmatch(key)
    return whole[1] if whole else key


def merge_spellings(
    coded: Coded, cells: Sequence[Cell | None], is_text: bool
) -> tuple[Coded, tuple[Cell, Cell] | None]:
    """As `coded.merge(cells)`, but texts with one key become the most common of them.

    In a text file, a column of whole numbers becomes integers. Also gives two texts that were
    merged, if any were.
    """
    exact = coded.merge(cells)
    levels = exact.levels
    keys = [category_key(cell) if isinstance(cell, str) else cell for cell in levels]
    if is_text and (integers := integers_if_plain(keys)) is not keys:
        return exact.merge(integers), None
    letters = [key for key in keys if isinstance(key, str) and len(key) == 1]
    if len(set(keys)) == len(keys) or len(letters) - len(set(letters)) > _ALPHABET:
        return exact, None
    counts = np.bincount(exact.codes + 1, minlength=len(levels) + 1)[1:]
    usual = {keys[at]: levels[at] for at in np.argsort(-counts, kind="stable")[::-1].tolist()}
    pairs = ((usual[key], level) for key, level in zip(keys, levels, strict=True))
    return exact.merge([usual[key] for key in keys]), next(p for p in pairs if p[0] != p[1])


def without_missing_words(
    cells: Sequence[Cell | None], classes: Sequence[Cell]
) -> list[Cell | None]:
    """Among labels that are numbers or truth values, NA is missing. Among words it is a class."""
    is_word = [isinstance(c, str) and tidy(c) in _NO_LABEL and c not in classes for c in cells]
    others = [
        cell for cell, word in zip(cells, is_word, strict=True) if not word and cell is not None
    ]
    keys = {category_key(spelling(cell)) for cell in [*others, *classes]}
    if len(keys) < 2 or not all(map(_NUMERIC_LABEL.fullmatch, keys)):
        return list(cells)
    return [None if word else cell for cell, word in zip(cells, is_word, strict=True)]


def integers_if_plain(cells: Sequence[Cell | None]) -> Sequence[Cell | None]:
    if all(cell is None or _PLAIN_INTEGER.fullmatch(str(cell)) for cell in cells):
        return [None if cell is None else int(cell) for cell in cells]
    return cells


class Lookup:
    """Finds cells among known categories or classes: by value, by spelling, or by `category_key`.

    The three are tried in that order. If two known ones share a spelling or a key, that step
    matches neither, so a cell must match one of them more exactly.
    """

    def __init__(self, known: Sequence[Cell]):
        self._known = known
        self._exact = {typed(cell): index for index, cell in enumerate(known)}
        # The quick path, for texts and integers, which can never be equal as keys of a dict.
        self.plain: dict[object, int] = {None: MISSING}
        self.plain.update((c, index) for index, c in enumerate(known) if type(c) in (str, int))

    @cached_property
    def _spelled(self) -> dict[str, int]:
        return self._index(lambda text: _any_case_truth(tidy(text)))

    @cached_property
    def _keyed(self) -> dict[str, int]:
        return self._index(category_key)

    def _index(self, key_of: Callable[[str], str]) -> dict[str, int]:
        found: dict[str, int] = {}
        for index, key in enumerate(map(key_of, map(spelling, self._known))):
            found[key] = UNKNOWN if key in found else index
        return found

    def find(self, cell: Cell, from_file: bool) -> int:
        text = spelling(cell)
        text = tidy(text) if from_file else unicodedata.normalize("NFC", text)
        index = self._exact.get(typed(cell), self._exact.get(typed(text)))
        if index is None:
            index = self._spelled.get(_any_case_truth(text))
        if index is None and not (from_file and text in MISSING_WORDS):
            index = self._keyed.get(category_key(text))
        return UNKNOWN if index is None else index


def look_up(cells: Sequence[object], lookups: Sequence[Lookup]) -> Indices:
    """The codes of cells given column by column. KeyError unless each is exactly a category."""
    rows = len(cells) // max(len(lookups), 1)
    codes = [lookups[at // rows].plain[cell] for at, cell in enumerate(cells)]
    return np.array(codes, np.intp).reshape(len(lookups), rows)


def _any_case_truth(text: str) -> str:
    return text.lower() if text.lower() in ("true", "false") else text


def code_text(values: Sequence[Any], empty: object) -> Coded:
    """Values of one type, with their levels in the order that they first appear in."""
    index = {empty: MISSING}
    codes = np.empty(len(values), np.intp)
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        for value in dict.fromkeys(block):
            index.setdefault(value, len(index) - 1)
        codes[start : start + _BLOCK] = np.fromiter(map(index.get, block), np.intp, len(block))
    levels: list[Any] = list(index)
    return Coded(levels[1:], codes)


def code_numbers(values: NDArray[np.generic]) -> Coded:
    levels, codes = np.unique(values, return_inverse=True)
    if levels.dtype.kind == "f" and len(levels) and np.isnan(levels[-1]):
        levels = levels[:-1]
        codes[codes == len(levels)] = MISSING
    return Coded([plain(level) for level in levels.tolist()], codes)
