"""How a fit recognises columns of dates, and learns how to read them and which parts to use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from decisor.errors import excerpt
from decisor.features.dataset import (
    Candidate,
    Learned,
    Preprocessing,
    TrainingColumns,
    fill_notes,
    unfit,
)
from decisor.features.date import (
    CLOCK_PARTS,
    CODED_PARTS,
    DateFeature,
    Part,
    in_zone,
    iso_text,
    part_of,
)
from decisor.features.date_spellings import DAY, ORDERS, Order, moments, parse_shape, read_dates
from decisor.features.protocol import each_column
from decisor.features.sentinels import learn_sentinels
from decisor.features.spellings import read_cells, sample
from decisor.table import Floats, Indices, Table
from decisor.table.cells import plain

# A part is used if it has this many values. Fewer months would only repeat `elapsed`, and leave
# the rest of the year unknown.
_LEAST_VALUES: dict[Part, int] = {"day": 20, "time": 2, "weekday": 2, "month": 9, "hour": 2}
_NUMERIC_DATES = {
    "a spreadsheet's serial dates": re.compile(r"[0-9]{5}([.,][0-9]+)?"),
    "Unix times": re.compile(r"1[0-9]{9}([0-9]{3})?(\.[0-9]+)?"),  # from 2001 to 2033
}
# A word such as `date` (order_date, OrderDate), or an ending as in created_at.
_DATE_NAME = re.compile(
    r"(?i:(?<![^\W_])(dates?|datetime|timestamp|when|dob|birthda(y|te)|fecha|дата)(?![^\W_]))"
    r"|(?i:datum\b|ed[ _](at|on)$|日期|日付)|[a-z]Date(?![a-z])|^[Dd]ate[A-Z]"
)
_USUAL_YEARS = (-170 * 365 * DAY, 230 * 365 * DAY)  # about 1800 to 2200, in seconds since 1970
_TRIED_CELLS = 40  # of a column, to see whether it holds dates
_LEAST_DATE_SHARE = 0.75  # of those cells
_SAMPLE_ROWS = 20_000  # from which a column's useful parts are found


@dataclass(frozen=True)
class DateColumns(TrainingColumns):
    """The values are rows × features: seconds since 1970, with NaN for missing values."""

    feature = DateFeature

    settled: list[dict[str, Any]]  # each column's `parts`, and any `order` and `utc_offset`

    @classmethod
    def recognises(cls, table: Table, column: int) -> bool:
        if not table.rows or table.is_nested(column):
            return False
        if _has_dates_as_numbers(table, column):
            return True
        is_plain = table.is_plain(column)
        if is_plain:  # of plain numbers, only those such as 20250331 or 20250331143000 are dates
            first = table.head(column, 1)[0]
            if table.names is None or first is None or len(str(plain(first))) not in (8, 14):
                return False
        elif table.dates(column) is not None:
            return True
        cells = table.raw(column).levels if is_plain else sample(table, column)
        tried = [plain(cell) for cell in cells[:: len(cells) // _TRIED_CELLS + 1]]
        seconds = read_cells(tried, parse_shape).values[:2].min(axis=0)
        is_date = (seconds > _USUAL_YEARS[0]) & (seconds < _USUAL_YEARS[1])
        if is_plain:
            return bool(is_date.all()) and not np.isinf(read_dates(table, column).values[0]).any()
        return bool(cells) and bool(is_date.mean() >= _LEAST_DATE_SHARE)

    @classmethod
    def read(
        cls, table: Table, candidates: Sequence[Candidate], rows: Indices | None
    ) -> tuple[Self, dict[int, str]]:
        found = each_column(lambda candidate: _read_for_fit(table, candidate), candidates)
        values = np.array([seconds for seconds, _ in found]).T
        values = values if rows is None else values[rows]
        incomplete = np.isnan(values).any(axis=0).tolist()
        return cls(list(candidates), values, incomplete, [fields for _, fields in found]), {}

    @property
    def width(self) -> int:
        parts = (part for fields in self.settled for part in fields["parts"])
        return sum(len(CODED_PARTS.get(part, [0])) for part in parts)

    def learn(self, wanted: Preprocessing, notes: list[str]) -> list[Learned]:
        learned = []
        for at, candidate in enumerate(self.candidates):
            fields: dict[str, Any] = {"type": "date"} | self.settled[at]
            cells = self.values[:, at]
            if "missing_values" not in candidate.given and "elapsed" in fields["parts"]:
                name, as_text = candidate.given["name"], partial(iso_text, has_date=True)
                if found := learn_sentinels(name, cells, wanted, notes, as_text):
                    fields["missing_values"] = found
            feature = DateFeature.model_construct(**fields | candidate.given)
            sentinels = [feature.seconds_of(cell) for cell in feature.missing_values or ()]
            known = cells[~np.isnan(cells) & ~np.isin(cells, sentinels)]
            middle = np.partition(known, len(known) // 2)[len(known) // 2] if len(known) else 0
            typical = iso_text(middle, not CLOCK_PARTS.issuperset(fields["parts"]))
            if "elapsed" in fields["parts"] and len(known):
                if wanted.standardise or wanted.center_distant:
                    fields["center"] = float(known.mean()) / DAY
                if wanted.standardise:
                    fields["scale"] = max(float(known.std()), 1) / DAY if np.ptp(known) else 1.0
            if self.needs_fill(at, wanted) or (sentinels and wanted.fill_incomplete):
                fields["fill"] = fill = candidate.given.get("fill", typical)
                notes += fill_notes(candidate, len(cells) - len(known), fill, "the median")
            learned.append(Learned(fields, {"typical": typical}))
        return learned


def _has_dates_as_numbers(table: Table, column: int) -> bool:
    """Counts of days or seconds look like any other numbers, so the column's name must tell."""
    if not _DATE_NAME.search(table.name(column)):
        return False
    cells = [str(cell).strip() for cell in sample(table, column)]
    kinds = [kind for kind, pattern in _NUMERIC_DATES.items() if all(map(pattern.fullmatch, cells))]
    if not cells or not kinds or np.isinf(read_dates(table, column).values[0]).any():
        return False
    table.note(
        f"Column {excerpt(table.name(column))} was read as {kinds[0]}. If it holds other "
        "numbers, set it to number in `types`."
    )
    return True


def instants(table: Table, column: int, order: Order | None = None) -> Floats:
    """A column of dates as seconds since 1970, for putting rows in order. NaN if missing."""
    found = read_dates(table, column, needs_date=False)
    proven = found.proven()
    order = order or (None if proven is None else ORDERS[proven])
    return in_zone(moments(table, column, found, order, True), found.values[2], 0)


def _read_for_fit(table: Table, candidate: Candidate) -> tuple[Floats, dict[str, Any]]:
    """A column's seconds, and the fields that say how it is read and which parts it has."""
    column, given, name = candidate.column, candidate.given, excerpt(candidate.given["name"])
    found = read_dates(table, column, needs_date=False)
    has_date = not found.spellings or any(each.has_date for each in found.spellings)
    if has_date and not all(each.has_date for each in found.spellings):
        found = read_dates(table, column)
    proven = found.proven()
    order = given.get("order") or (
        candidate.remembered.get("order") if proven is None else ORDERS[proven]
    )
    if not order and found.ambiguous.any():
        if not all(each.is_dotted for each in found.spellings if "either" in each.spans):
            levels, codes = table.raw(column)
            raise unfit(
                f"The dates in column {name}, such as "
                f"{excerpt(levels[codes[found.ambiguous.argmax()]])}, may be day first or month "
                "first. In `types`, set the column to date_day_first or date_month_first."
            )
        table.note(f"The dates in column {name} were read day first.")
    seconds = moments(table, column, found, order, True)
    fields: dict[str, Any] = {"order": order} if order else {}
    # With several offsets, as in summer and winter, each cell is read on its own local clock.
    offsets = found.values[2][np.isfinite(found.values[2])]
    if len(offsets) and offsets.min() == offsets.max() and abs(offsets[0]) < DAY:
        fields["utc_offset"] = int(offsets[0]) // 60
    seconds = in_zone(seconds, found.values[2], given.get("utc_offset"))
    known = seconds[~np.isnan(seconds)]
    if not len(known):
        raise unfit(f"Column {name} is empty. Leave it out.")
    parts = given.get("parts") or _useful_parts(known, has_date)
    return seconds, {"parts": parts} | fields


def _useful_parts(seconds: Floats, has_date: bool) -> list[Part]:
    """The parts that vary. They are judged on a fixed sample of the rows."""
    if len(seconds) > _SAMPLE_ROWS:
        seconds = np.random.default_rng(0).choice(seconds, _SAMPLE_ROWS)
    whole = seconds.astype(np.int64)
    counts = {part: len(np.unique(part_of(whole, part))) for part in _LEAST_VALUES}
    if counts["day"] == 1:  # the weekday of each month's first day means nothing
        counts["weekday"] = 1
    parts = [part for part, least in _LEAST_VALUES.items() if counts[part] >= least]
    return ["elapsed", *parts] if has_date else parts or ["time"]
