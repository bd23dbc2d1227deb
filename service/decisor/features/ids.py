"""Tells ids, row numbers and codes from the columns that a model should learn from."""

import math
import re
from collections.abc import Sequence

import numpy as np

from decisor.features.amount_spellings import spelling_of
from decisor.features.dataset import FEW, Candidate
from decisor.table import Cell, Floats, Indices, Table
from decisor.table.matching import fold
from decisor.table.numerals import is_missing

_NUMBER_WORD = r"[\W_]*(id|no\.?|nr\.?|nbr|num|number|nummer|#|key|code|ref|reference)"
_SUBJECTS = "patient|participant|subject"
_ID = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*)|.*[a-z](Id|ID)"  # Id, user_id, id number, PassengerId
    rf"|(?i:{_SUBJECTS}|({_SUBJECTS}|account|client|cust|customer|employee|kunden|member|person"
    rf"|student|user){_NUMBER_WORD})"
)
# Under these names, numbers that repeat may be a feature, such as a customer's third order.
_RECORD = re.compile(
    r"(booking|case|claim|invoice|loan|order|policy|record|sample|serial|ticket|transaction|ref"
    rf"|reference){_NUMBER_WORD}|ref|serial"
)
_ROW_NUMBER = re.compile(
    r"|#|№|no\.?|nr\.?|s\.? ?no\.?|idx|index|obs|row[\W_]?(|names?|no|num|number|id)"
    r"|unnamed: \d+|__index_level_\d+__"
)
# Such as QX 962568, 12345-A or 2024/17.
_REFERENCE = re.compile(
    r"[A-Z][A-Za-z0-9./]*?[- ]?[0-9]{3,}|[0-9]{4,}(?:[-/ ]?[A-NP-Z][A-Z0-9]*|[-/][0-9]+)"
)
# Among numbers of one length, any letter makes a reference, except those that look like digits.
_LOOSE_REFERENCE = re.compile(r"(?=.*[A-Za-z])(?![0-9OoIl]+$|[0-9]+ ?[a-z]+$)[\w./# -]+")
_LETTERED = re.compile(r"[A-Z]{1,3}[0-9][0-9.]*")  # such as the diagnosis code E11.9
FEW_SUBJECTS = 10  # a column named as an id, with fewer values than this, is a kind of category
_COMMON_ROWS = 5  # a text in this many rows is a category, and neither an id nor a typo
_MOST_TYPOS = 0.15  # if this share of a column's cells are not numbers, they are not typos
_UNIX_TIMES_FROM = 10**9


class Identifier(str):
    """The reason for leaving out a column that identifies rows or their subjects."""

    __slots__ = ()


def has_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(name.strip()))


def numeric_id(table: Table, candidate: Candidate, values: Floats) -> Identifier | None:
    """Whole numbers are left out if they have an id's name, or if they number the rows."""
    name = table.name(candidate.column)
    is_id, is_row_number = has_id_name(name), _names_rows(name)
    if not (is_id or is_row_number):
        # The first few rows show that nearly any other column is no row number.
        head = [cell for cell in values[: FEW + 2].tolist() if not math.isnan(cell)]
        is_exempt = candidate.is_alone or fold(name) in ("year", "age")
        if is_exempt or not all(map(float.is_integer, head)) or len(set(head)) < FEW:
            return None
    known = values[~np.isnan(values)]
    if not np.array_equal(known, np.round(known)):
        return None
    if not (is_id or is_row_number):
        return _reason("it numbers the rows", "number") if _is_numbering(known) else None
    distinct = len(np.unique(known))
    if is_id and (distinct == len(known) or distinct >= FEW_SUBJECTS):
        return _reason("it is an id", "number")
    return _reason("it numbers the rows", "number") if distinct == len(known) else None


def _names_rows(name: str) -> bool:
    return bool(_ROW_NUMBER.fullmatch(fold(name)) or _RECORD.fullmatch(fold(name)))


def _is_numbering(numbers: Floats) -> bool:
    """Whether whole numbers repeat too seldom, or rise too steadily, to be measurements."""
    count, low, span = len(numbers), numbers.min(), np.ptp(numbers)
    if span < 1.5 * count:  # in so narrow a range, a quarter of random numbers would be repeats
        return len(np.unique(numbers)) >= 0.97 * count
    if not 1000 <= low < _UNIX_TIMES_FROM:
        return False
    if low >= 10_000 and span < low / 4 and (np.diff(numbers) > 0).all():
        return True  # a counter with gaps
    # Random numbers would have about count² / (2 × span) repeats. Here that is at least ten.
    return bool(span < count**2 / 20) and len(np.unique(numbers)) == count


def text_id(candidate: Candidate, levels: Sequence[Cell], counts: Indices) -> Identifier | None:
    """Texts are left out if they have an id's name, or if they differ in most rows.

    `counts` has the number of rows of each text in `levels`.
    """
    distinct, filled = len(counts), int(counts.sum())
    name = candidate.given["name"]
    is_topic = fold(name) == "subject" and not all(re.search("[0-9]", str(v)) for v in levels)
    if has_id_name(name) and distinct >= FEW_SUBJECTS and not (candidate.is_alone or is_topic):
        return _reason("it is an id", "category")
    if counts[counts >= _COMMON_ROWS].sum() >= filled / 4:
        return None  # common categories, with a long tail of rare ones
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
    lettered = [text for text in texts if _LETTERED.fullmatch(text) and not _is_price(text)]
    if len(units) > 1 and all(unit.isalpha() and len(unit) == 1 for unit in units):
        return True  # seats such as 12 A and 14 C
    if len(lettered) >= max(3, _MOST_TYPOS * len(texts)):
        return True  # E11.9 beside 250.01
    has_fractions = any(spelling_of(text) and re.search("[.,]", text) for text in texts)
    if has_fractions or not any(map(str.isdigit, texts)):
        return False
    return _has_codes_among_integers(table, column)


def _has_codes_among_integers(table: Table, column: int) -> bool:
    """Whether any cell, in a column with whole numbers, shows that they are codes."""
    levels, codes = table.raw(column)
    texts = [str(level).strip() for level in levels]
    lengths = [len(text) for text in texts if text.isdigit()]
    if any(text.isdigit() and text[0] == "0" and len(text) > 1 for text in texts):
        return True
    name = table.name(column)
    is_named = has_id_name(name) or (_names_rows(name) and len(levels) == table.rows)
    if is_named and not all(spelling_of(text) or is_missing(text) for text in texts):
        return True
    mixed = [  # the levels that have digits, but are not numbers
        at
        for at, text in enumerate(texts)
        if not text.isdigit() and re.search("[0-9]", text) and not spelling_of(text)
    ]
    if np.median(lengths or [0]) >= 4 and any(_REFERENCE.fullmatch(texts[at]) for at in mixed):
        return True
    has_one_length = len(lengths) >= max(FEW, table.rows / 2) and min(lengths) == max(lengths) >= 5
    if has_one_length and any(_LOOSE_REFERENCE.fullmatch(texts[at]) for at in mixed):
        return True
    # Typos are few, and differ from each other. A cell such as "3+" in many rows is a category.
    counts = np.bincount(codes + 1, minlength=len(levels) + 1)[1:][mixed]
    is_common = counts.max(initial=0) >= _COMMON_ROWS or counts.sum() >= _MOST_TYPOS * table.rows
    return table.rows >= FEW and bool(is_common)


def _is_price(text: str) -> bool:
    """Whether a text that looks like a code is an amount, such as USD12.50."""
    return len(text.partition(".")[2]) == 2 and bool(spelling_of(text))


def _reason(why: str, kind: str) -> Identifier:
    return Identifier(f"{why}. To use it, set it to {kind} in `types`")
