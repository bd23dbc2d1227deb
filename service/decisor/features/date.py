"""Features of type `date`: a date, a time of day or both, as numbers and as codes."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from decisor.engine.scorer import Block
from decisor.errors import excerpt
from decisor.features.dataset import (
    Candidate,
    Learned,
    Preprocessing,
    TrainingColumns,
    fill_notes,
    unfit,
)
from decisor.features.date_spellings import (
    DAY,
    MONTHS,
    ORDERS,
    WEEKDAYS,
    Order,
    moments,
    parse_shape,
    read_dates,
)
from decisor.features.protocol import (
    Feature,
    GroupEncoder,
    Layout,
    State,
    States,
    each_column,
    frobenius,
)
from decisor.features.sentinels import MOST_SENTINELS, Sentinels, learn_sentinels
from decisor.features.spellings import read_cells, sample
from decisor.fields import Number, Path, check_distinct, refuse
from decisor.table import Cell, Floats, Indices, Table
from decisor.table.cells import MISSING, plain

Part: TypeAlias = Literal["elapsed", "day", "time", "weekday", "month", "hour"]

_CODES: dict[str, Sequence[object]] = {"weekday": WEEKDAYS, "month": MONTHS, "hour": range(24)}
_OF_THE_CLOCK = frozenset({"time", "hour"})
# A part is used if it has this many values. Fewer months would only repeat `elapsed`, and leave
# the rest of the year unknown.
_LEAST_VALUES: dict[Part, int] = {"day": 20, "time": 2, "weekday": 2, "month": 9, "hour": 2}
_COUNTS = {
    "a spreadsheet's serial dates": re.compile(r"[0-9]{5}([.,][0-9]+)?"),
    "Unix times": re.compile(r"1[0-9]{9}([0-9]{3})?(\.[0-9]+)?"),  # from 2001 to 2033
}
# A word such as `date` (order_date, OrderDate), or an ending as in created_at.
_DATE_NAME = re.compile(
    r"(?i:(?<![^\W_])(dates?|datetime|timestamp|when|dob|birthda(y|te)|fecha|дата)(?![^\W_]))"
    r"|(?i:datum\b|ed[ _](at|on)$|日期|日付)|[a-z]Date(?![a-z])|^[Dd]ate[A-Z]"
)
_USUAL_YEARS = (-170 * 365 * DAY, 230 * 365 * DAY)  # about 1800 to 2200


class DateFeature(Feature):
    """A date, a time of day or both. The parts that are numbers come before the others."""

    type: Literal["date"] = "date"
    parts: list[Part] = Field(
        default_factory=list,
        max_length=6,
        description="Numbers: `elapsed` (days since 1970), `day` (of the month, over 31) and "
        "`time` (the fraction of the day). 0/1 columns: `weekday` (7, from Monday), `month` (12) "
        "and `hour` (24).",
    )
    order: Order | None = Field(None, description="How to read a date such as 03/04/2025.")
    utc_offset: Annotated[int, Field(strict=True, gt=-1440, lt=1440)] | None = Field(
        None, description="In minutes. A time that states another offset is converted to this one."
    )
    center: Number | None = Field(None, description="`elapsed` becomes (x − center) / scale.")
    scale: Annotated[Number, Field(ge=1e-9)] | None = Field(None, description="See `center`.")
    missing_values: list[Annotated[str, Field(strict=True, max_length=100)]] | None = Field(
        None, max_length=MOST_SENTINELS, description="Dates that count as missing: 9999-12-31."
    )

    @property
    def numbers(self) -> list[Part]:
        return [part for part in self.parts if part not in _CODES]

    @property
    def coded(self) -> list[Part]:
        return [part for part in self.parts if part in _CODES]

    @property
    def needs_date(self) -> bool:
        return not _OF_THE_CLOCK.issuperset(self.parts)

    @property
    def layout(self) -> Layout:
        return Layout(len(self.numbers), tuple(len(_CODES[part]) for part in self.coded))

    def check(self, *path: Path) -> None:
        if not self.parts:
            refuse("This field is required.", *path, "parts")
        check_distinct(self.parts, "part", *path, "parts")
        if self.fill is not None and not math.isfinite(self.seconds_of(self.fill)):
            refuse("Fill a date feature with text such as 2025-03-31 14:30.", *path, "fill")
        for at, cell in enumerate(self.missing_values or ()):
            if not math.isfinite(self.seconds_of(cell)):
                refuse("Write a date such as 9999-12-31.", *path, "missing_values", at)
        if abs(self.center or 0) > 1e9:
            refuse("This is too far from any date, in days since 1970.", *path, "center")

    def seconds_of(self, cell: Cell) -> float:
        """Not finite unless the cell is a date that can be read in only one way."""
        (first, second, offset), spellings = read_cells([cell], parse_shape)
        if first[0] != second[0] or (self.needs_date and not all(s.has_date for s in spellings)):
            return math.nan
        return float(_in_zone(first, offset, self.utc_offset)[0])

    @classmethod
    def encoder(cls, features: Sequence[Self]) -> GroupEncoder:
        return DateEncoder(features)

    def column_names(self) -> list[str]:
        codes = (f"[{self.name}.{part}={value}]" for part in self.coded for value in _CODES[part])
        return [*(f"{self.name}.{part}" for part in self.numbers), *codes]

    @classmethod
    def input_type(cls, name: str, summary: Mapping[str, Any]) -> tuple[Any, tuple[int, ...]]:
        return str, ()

    def stand_in(self, typical: object) -> Any:
        cells = (cell for cell in (typical, self.fill) if isinstance(cell, str))
        center = float(np.clip(self.center or 0, -300_000, 2_000_000)) * DAY
        default = _as_text(center, self.needs_date)
        return next((cell for cell in cells if math.isfinite(self.seconds_of(cell))), default)


class DateEncoder(GroupEncoder):
    """It reads seconds since 1970 on the feature's clock."""

    def __init__(self, features: Sequence[DateFeature]):
        self._features = features
        self._numbers = [(at, part) for at, f in enumerate(features) for part in f.numbers]
        self._coded = [(at, part) for at, f in enumerate(features) for part in f.coded]
        scaled = [features[at] if part == "elapsed" else None for at, part in self._numbers]
        self.center = np.array([(f and f.center) or 0.0 for f in scaled])
        self.scale = np.array([(f and f.scale) or 1.0 for f in scaled])
        fills = [math.nan if f.fill is None else f.seconds_of(f.fill) for f in features]
        self._fills = np.array(fills)
        listed = [[f.seconds_of(cell) for cell in f.missing_values or ()] for f in features]
        self._sentinels = Sentinels(listed)
        self._if_missing = np.where(np.isnan(fills), State.MISSING, State.FILLED).astype(np.uint8)

    def read(self, table: Table, columns: Sequence[int], checked: bool) -> Floats:
        def read_one(at: int) -> Floats:
            feature, column = self._features[at], columns[at]
            found = read_dates(table, column, feature.needs_date)
            seconds = moments(table, column, found, feature.order, checked)
            return _in_zone(seconds, found.values[2], feature.utc_offset)

        return np.array(each_column(read_one, range(len(columns)))).T

    def encode(self, values: NDArray[Any]) -> tuple[Block, States | None]:
        values = self._sentinels.blanked(values)
        states = unusable = None
        if not np.isfinite(values).all():
            missing = np.isnan(values)
            states = missing * self._if_missing + np.isinf(values) * np.uint8(State.INVALID)
            values = np.where(missing, self._fills, values)
            unusable = ~np.isfinite(values)
            values[unusable] = 0
        seconds = values.T.astype(np.int64)
        x = np.empty((len(values), len(self._numbers)), order="F")
        codes = np.empty((len(self._coded), len(values)), np.intp)
        for targets, parts, blank in (x.T, self._numbers, np.nan), (codes, self._coded, MISSING):
            for target, (at, part) in zip(targets, parts, strict=True):
                target[:] = _part(seconds[at], part)
                if unusable is not None:
                    target[unusable[:, at]] = blank
        x = (x - self.center) / self.scale
        return Block(x, frobenius(x), codes if len(codes) else None), states

    def measure(self, values: NDArray[Any]) -> Floats:
        return super().measure(self._sentinels.blanked(values))


@dataclass(frozen=True)
class DateColumns(TrainingColumns):
    """The values are rows × features: seconds since 1970, with NaN for missing values."""

    feature = DateFeature

    settled: list[dict[str, Any]]  # the fields that reading each column found

    @classmethod
    def recognises(cls, table: Table, column: int) -> bool:
        if not table.rows or table.is_nested(column):
            return False
        if _has_dates_as_numbers(table, column):
            return True
        if is_plain := table.is_plain(
            column
        ):  # only whole numbers such as 20250331 or 20250331143000
            first = table.head(column, 1)[0]
            if table.names is None or first is None or len(str(plain(first))) not in (8, 14):
                return False
        elif table.dates(column) is not None:
            return True
        cells = table.raw(column).levels if is_plain else sample(table, column)
        trial = read_cells([plain(cell) for cell in cells[:: len(cells) // 40 + 1]], parse_shape)
        seconds = trial.values[:2].min(axis=0)
        is_date = (seconds > _USUAL_YEARS[0]) & (seconds < _USUAL_YEARS[1])
        if is_plain:
            return bool(is_date.all()) and not np.isinf(read_dates(table, column).values[0]).any()
        return bool(cells) and bool(is_date.mean() >= 0.75)

    @classmethod
    def read(
        cls, table: Table, candidates: Sequence[Candidate], rows: Indices | None
    ) -> tuple[Self, dict[int, str]]:
        found = each_column(lambda candidate: _settle(table, candidate), candidates)
        values = np.array([seconds for seconds, _ in found]).T
        values = values if rows is None else values[rows]
        incomplete = np.isnan(values).any(axis=0).tolist()
        return cls(list(candidates), values, incomplete, [fields for _, fields in found]), {}

    @property
    def width(self) -> int:
        parts = (part for fields in self.settled for part in fields["parts"])
        return sum(len(_CODES.get(part, [0])) for part in parts)

    def learn(self, wanted: Preprocessing, notes: list[str]) -> list[Learned]:
        learned = []
        for at, candidate in enumerate(self.candidates):
            fields: dict[str, Any] = {"type": "date"} | self.settled[at]
            cells = self.values[:, at]
            if "missing_values" not in candidate.given and "elapsed" in fields["parts"]:
                name, as_text = candidate.given["name"], partial(_as_text, has_date=True)
                if found := learn_sentinels(name, cells, wanted, notes, as_text):
                    fields["missing_values"] = found
            feature = DateFeature.model_construct(**fields | candidate.given)
            sentinels = [feature.seconds_of(cell) for cell in feature.missing_values or ()]
            known = cells[~np.isnan(cells) & ~np.isin(cells, sentinels)]
            middle = np.partition(known, len(known) // 2)[len(known) // 2] if len(known) else 0
            typical = _as_text(middle, not _OF_THE_CLOCK.issuperset(fields["parts"]))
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
    kinds = [kind for kind, pattern in _COUNTS.items() if all(map(pattern.fullmatch, cells))]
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
    return _in_zone(moments(table, column, found, order, True), found.values[2], 0)


def _settle(table: Table, candidate: Candidate) -> tuple[Floats, dict[str, Any]]:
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
    seconds = _in_zone(seconds, found.values[2], given.get("utc_offset"))
    known = seconds[~np.isnan(seconds)]
    if not len(known):
        raise unfit(f"Column {name} is empty. Leave it out.")
    parts = given.get("parts") or _useful_parts(known, has_date)
    return seconds, {"parts": parts} | fields


def _useful_parts(seconds: Floats, has_date: bool) -> list[Part]:
    """The parts that vary. They are judged on a fixed sample of the rows."""
    some = np.random.default_rng(0).choice(seconds, 20_000) if len(seconds) > 20_000 else seconds
    counts = {part: len(np.unique(_part(some.astype(np.int64), part))) for part in _LEAST_VALUES}
    if counts["day"] == 1:  # the weekday of each month's first day means nothing
        counts["weekday"] = 1
    parts = [part for part, least in _LEAST_VALUES.items() if counts[part] >= least]
    return ["elapsed", *parts] if has_date else parts or ["time"]


def _part(seconds: NDArray[np.int64], part: str) -> Any:
    if part == "elapsed":
        return seconds / DAY
    if part in _OF_THE_CLOCK:
        return seconds % DAY / DAY if part == "time" else seconds % DAY // 3600
    if part == "weekday":
        return (seconds // DAY + 3) % 7  # 1 January 1970 was a Thursday
    days = (seconds // DAY).view("M8[D]")
    months = days.astype("M8[M]")
    return (
        months.view(np.int64) % 12 if part == "month" else ((days - months).view(np.int64) + 1) / 31
    )


def _in_zone(seconds: Floats, offsets: Floats, utc_offset: int | None) -> Floats:
    """Times that state an offset are converted. The others are taken to be in the zone already."""
    if utc_offset is None:
        return seconds
    return seconds + np.where(np.isfinite(offsets), 60 * utc_offset - offsets, 0)


def _as_text(seconds: float, has_date: bool) -> str:
    text = str(np.datetime64(int(seconds), "s"))
    return text.removesuffix("T00:00:00") if has_date else text.partition("T")[2]
