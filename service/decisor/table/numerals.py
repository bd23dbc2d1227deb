"""Numbers as people type them."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from decisor.table.cells import MISSING_WORDS


def _numeral(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}([{group} '’\xa0\u202f\u2009])\d{{3}}(?:\1\d{{3}})*+|\d++)"
    return re.compile(rf"[-+−–]?(?:{whole}(?:[{mark}]\d*+)?|[{mark}]\d++)(?:[eE][-+]?\d++)?")


_NUMERALS = {".": _numeral(".", ","), ",": _numeral(",", ".")}
# For each decimal mark, a translation that drops thousands marks and gives what `float` reads.
_TO_PYTHON = {
    mark: str.maketrans(
        {**dict.fromkeys(f"{group} '’\xa0\u202f\u2009"), mark: ".", "−": "-", "–": "-"}
    )
    for mark, group in (".,", ",.")
}
PLAIN = re.compile(r" *+[-+]?(?:[0-9]{1,200}+(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]{1,2})? *+")
_EITHER = re.compile(
    r"[-+−–]?[1-9]\d{0,2}[.,]\d{3}"
)  # such as 1,234, which fits either decimal mark
# Amounts such as $5, (40) and 3 kg, infinities, and a spreadsheet's errors such as #DIV/0!.
_WITH_UNIT = re.compile(
    r"[-(]?[$€£¥₹₽]\s?-?\d[\d.,\s]*+\)?|\(\d[\d.,]*+\)"
    r"|[-+]?\d[\d.,\s]*+(?:[%$€£¥₹₽-]|(?<=\s)[^\W\d]{1,3}|°[CF]?)"
    r"|[-+]?inf(?:inity)?|#[A-Z/0]+[!?]",
    re.IGNORECASE,
)
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_VOTES = 100  # the most cells that are counted to find a column's decimal mark
_MISSING = frozenset({word.lower() for word in MISSING_WORDS} | {"none"})


def _bare(cell: str) -> str:
    """A cell without spaces at its ends, and with full-width digits and signs as ASCII."""
    return (cell if cell.isascii() else cell.translate(_FULL_WIDTH)).strip()


def is_missing(cell: str) -> bool:
    """Whether a cell stands for a missing number."""
    return cell.strip().lower() in _MISSING


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    if PLAIN.fullmatch(cell):
        return True
    cell = _bare(cell)
    return bool(_NUMERALS["."].fullmatch(cell) or _NUMERALS[","].fullmatch(cell))


def is_meant_as_number(cell: str) -> bool:
    """As `is_number`, but also for 12%, $5 or 3 kg, which are not meant as categories."""
    return is_number(cell) or bool(_WITH_UNIT.fullmatch(cell.strip()))


def reads_both_ways(cell: str) -> bool:
    """Whether a cell may be a fraction or more than a thousand, as 1,234 and 1.234 may."""
    return bool(_EITHER.fullmatch(_bare(cell)))


def decimal_marks(cells: Iterable[str]) -> list[str]:
    """The decimal marks that the cells prove, the commonest first. 1,234 proves neither."""
    marked = (cell for cell in map(_bare, cells) if "." in cell or "," in cell)
    proofs = (
        mark
        for cell in marked
        if not _EITHER.fullmatch(cell)
        for mark, numeral in _NUMERALS.items()
        if numeral.fullmatch(cell)
    )
    votes = Counter(islice(proofs, _VOTES))
    return sorted(filter(votes.get, ".,"), key=lambda mark: -votes[mark])


def parse(cell: str, mark: str) -> float | None:
    cell = _bare(cell)
    return float(cell.translate(_TO_PYTHON[mark])) if _NUMERALS[mark].fullmatch(cell) else None
