"""Tells ids, row numbers and codes from the columns that a model should learn from."""

import re
from collections.abc import Sequence

import numpy as np

from decisor.features.amounts import spelling_of
from decisor.features.dataset import FEW, Candidate
from decisor.table import Cell, Floats, Indices, Table
from decisor.table.matching import fold

_ID = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*)|.*[a-z](Id|ID)"  # Id, user_id, id number, PassengerId
)
_ROW_NUMBER = re.compile(
    r"|#|№|no\.?|nr\.?|s\.? ?no\.?|idx|index|obs|row[\W_]?(|names?|no|num|number|id)"
    r"|unnamed: \d+|__index_level_\d+__"
)
_REFERENCE = re.compile(
    r"[A-Z][A-Za-z0-9./]*?[- ]?[0-9]{3,}|[0-9]{4,}(?:[-/ ]?[A-NP-Z][A-Z0-9]*|[-/][0-9]+)"
)
_LETTERED = re.compile(r"[A-Z]{1,3}[0-9][0-9.]*")
FEW_SUBJECTS = 10  # a column named as an id, with fewer values than this, is a kind of category
_COMMON = 5  # rows
_SHARE = 0.15  # of the rows: more than typos would be


class Identifier(str):
    """The reason for leaving out a column that identifies rows or their subjects."""

    __slots__ = ()


def has_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(name.strip()))


def numeric_id(table: Table, candidate: Candidate, values: Floats) -> Identifier | None:
    """Whole numbers are left out if they have an id's name, or if they number the rows."""
    name = table.name(candidate.column)
    folded = fold(name)
    is_id, is_row_number = has_id_name(name), _ROW_NUMBER.fullmatch(folded)
    if not (is_id or is_row_number):
        head = values[:FEW].tolist()  # this settles nearly every column
        is_exempt = candidate.is_alone or folded in ("year", "age")
        if is_exempt or not all(map(float.is_integer, head)) or len(set(head)) < FEW:
            return None
    known = values[~np.isnan(values)]
    if not np.array_equal(known, np.round(known)):
        return None
    # Measurements this dense would repeat. Numbering may be shuffled, or have a few gaps.
    if not (is_id or is_row_number) and np.ptp(known) >= 1.5 * len(known):
        return None
    distinct = len(np.unique(known))
    if is_id and (distinct == len(known) or distinct >= FEW_SUBJECTS):
        return _reason("it is an id", "number")
    return _reason("it numbers the rows", "number") if distinct == len(known) else None


def text_id(candidate: Candidate, levels: Sequence[Cell], counts: Indices) -> Identifier | None:
    """`counts` has the rows of each text in `levels`. A long tail of rare categories is no id."""
    distinct, filled = len(counts), int(counts.sum())
    if has_id_name(candidate.given["name"]) and distinct >= FEW_SUBJECTS and not candidate.is_alone:
        return _reason("it is an id", "category")
    if counts[counts >= _COMMON].sum() >= filled / 4:
        return None
    if distinct > max(FEW, filled / 2) or (
        distinct > max(3, 0.9 * filled) and not candidate.is_alone
    ):
        why = f"with {distinct:,} different texts in {filled:,} cells, it is an id or a name"
        has_words = sum(" " in str(level) for level in levels[:FEW]) > min(FEW, distinct) / 2
        return _reason(why, "text" if has_words else "category")
    return None


def holds_codes(table: Table, column: int, sample: list[Cell]) -> bool:
    """Whether digits are codes, as among 00501 or QX 962568. A typo such as 3o is not a code."""
    texts = [str(cell).strip() for cell in sample]
    units = {each.unit for each in map(spelling_of, texts) if each and each.unit}
    lettered = [text for text in texts if _LETTERED.fullmatch(text)]
    if len(units) > 1 and all(unit.isalpha() and len(unit) == 1 for unit in units):
        return True  # seats such as 12 A and 14 C
    if len(lettered) >= max(3, _SHARE * len(texts)):
        return True  # E11.9 beside 250.01
    has_fractions = any(spelling_of(text) and re.search("[.,]", text) for text in texts)
    if has_fractions or not any(map(str.isdigit, texts)):
        return False
    levels, codes = table.raw(column)
    texts = [str(level).strip() for level in levels]
    lengths = [len(text) for text in texts if text.isdigit()]
    if any(text.isdigit() and text[0] == "0" and len(text) > 1 for text in texts):
        return True
    mixed = [
        at
        for at, text in enumerate(texts)
        if not text.isdigit() and re.search("[0-9]", text) and not spelling_of(text)
    ]
    if np.median(lengths or [0]) >= 4 and any(_REFERENCE.fullmatch(texts[at]) for at in mixed):
        return True
    # Typos are few, and they differ. 3+ in many rows is a category.
    counts = np.bincount(codes + 1, minlength=len(levels) + 1)[1:][mixed]
    is_common = counts.max(initial=0) >= _COMMON or counts.sum() >= _SHARE * table.rows
    return table.rows >= FEW and bool(is_common)


def _reason(why: str, kind: str) -> Identifier:
    return Identifier(f"{why}. To use it, set it to {kind} in `types`")
