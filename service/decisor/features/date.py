"""Features of type `date`: a date, a time of day or both, as numbers and as codes.

`date_fitting.py` recognises such columns and learns their fields.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from decisor.engine.scorer import Block
from decisor.features.date_spellings import (
    DAY,
    MONTHS,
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
from decisor.features.sentinels import MOST_SENTINELS, Sentinels
from decisor.features.spellings import read_cells
from decisor.fields import Number, Path, check_distinct, refuse
from decisor.table import Cell, Floats, Table
from decisor.table.cells import MISSING

Part: TypeAlias = Literal["elapsed", "day", "time", "weekday", "month", "hour"]

# The parts that are categories, with their values.
CODED_PARTS: dict[str, Sequence[object]] = {"weekday": WEEKDAYS, "month": MONTHS, "hour": range(24)}
CLOCK_PARTS = frozenset({"time", "hour"})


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
        return [part for part in self.parts if part not in CODED_PARTS]

    @property
    def coded(self) -> list[Part]:
        return [part for part in self.parts if part in CODED_PARTS]

    @property
    def needs_date(self) -> bool:
        return not CLOCK_PARTS.issuperset(self.parts)

    @property
    def layout(self) -> Layout:
        return Layout(len(self.numbers), tuple(len(CODED_PARTS[part]) for part in self.coded))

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
        return float(in_zone(first, offset, self.utc_offset)[0])

    @classmethod
    def encoder(cls, features: Sequence[Self]) -> GroupEncoder:
        return DateEncoder(features)

    def column_names(self) -> list[str]:
        codes = (
            f"[{self.name}.{part}={value}]" for part in self.coded for value in CODED_PARTS[part]
        )
        return [*(f"{self.name}.{part}" for part in self.numbers), *codes]

    @classmethod
    def input_type(cls, name: str, summary: Mapping[str, Any]) -> tuple[Any, tuple[int, ...]]:
        return str, ()

    def stand_in(self, typical: object) -> Any:
        cells = (cell for cell in (typical, self.fill) if isinstance(cell, str))
        # These limits, in days, keep the year at four digits.
        center = float(np.clip(self.center or 0, -300_000, 2_000_000)) * DAY
        default = iso_text(center, self.needs_date)
        return next((cell for cell in cells if math.isfinite(self.seconds_of(cell))), default)


class DateEncoder(GroupEncoder):
    """`read` gives seconds since 1970 in the feature's time zone, and `encode` gives the parts."""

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
            return in_zone(seconds, found.values[2], feature.utc_offset)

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
                target[:] = part_of(seconds[at], part)
                if unusable is not None:
                    target[unusable[:, at]] = blank
        x = (x - self.center) / self.scale
        return Block(x, frobenius(x), codes if len(codes) else None), states

    def measure(self, values: NDArray[Any]) -> Floats:
        return super().measure(self._sentinels.blanked(values))


def part_of(seconds: NDArray[np.int64], part: str) -> Any:
    if part == "elapsed":
        return seconds / DAY
    if part in CLOCK_PARTS:
        return seconds % DAY / DAY if part == "time" else seconds % DAY // 3600
    if part == "weekday":
        return (seconds // DAY + 3) % 7  # 1 January 1970 was a Thursday
    days = (seconds // DAY).view("M8[D]")
    months = days.astype("M8[M]")
    if part == "month":
        return months.view(np.int64) % 12
    return ((days - months).view(np.int64) + 1) / 31


def in_zone(seconds: Floats, offsets: Floats, utc_offset: int | None) -> Floats:
    """Times that state an offset are converted. The others are taken to be in the zone already."""
    if utc_offset is None:
        return seconds
    return seconds + np.where(np.isfinite(offsets), 60 * utc_offset - offsets, 0)


def iso_text(seconds: float, has_date: bool) -> str:
    text = str(np.datetime64(int(seconds), "s"))
    return text.removesuffix("T00:00:00") if has_date else text.partition("T")[2]
