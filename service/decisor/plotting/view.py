"""What a caller may choose about a plot. Importing this loads no drawing library."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

FARTHEST = 1e300  # differences and multiples of anything up to this stay finite
NARROWEST = 1e-13  # of a range, relative to its ends: about 500 distinct numbers


def narrowest(low: float, high: float) -> float:
    return max(NARROWEST * max(abs(low), abs(high)), 1 / FARTHEST)


def _pair(value: Any) -> tuple[float, float]:
    try:
        low, high = map(float, value.split(",") if isinstance(value, str) else value)
    except (ValueError, TypeError, OverflowError):
        raise ValueError("Give two numbers, such as 0,10") from None
    return low, high


def _by_name(value: object) -> object:
    if not isinstance(value, dict | None):
        raise ValueError('Give a JSON object, such as {"age": 30}')
    return value


def _ordered(ends: tuple[float, float]) -> tuple[float, float]:
    low, high = ends
    if not -FARTHEST <= low < high <= FARTHEST:
        raise ValueError("Give the lower end first, and keep both within ±1e300")
    if high - low < narrowest(low, high):
        raise ValueError("The ends are too close together to draw. Widen the range")
    return ends


Range = Annotated[
    tuple[float, float],
    BeforeValidator(_pair, json_schema_input_type=str | tuple[float, float]),
    AfterValidator(_ordered),
]
Width = Annotated[
    int, Field(ge=320, le=2000, description="In points. A PNG has two pixels to the point.")
]


class View(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    x: str | None = Field(
        None, description="The feature across. By default, one that tells the classes apart well."
    )
    y: str | None = Field(None, description="The feature up the side.")
    x_range: Range | None = Field(None, description="`low,high` in the feature's own units.")
    y_range: Range | None = Field(None, description="Like `x_range`.")
    hold: Annotated[dict[str, Any] | None, BeforeValidator(_by_name)] = Field(
        None,
        description="Where to hold the other features, by name. By default, at typical values.",
    )
    width: Width = 760
    format: Literal["svg", "png", "json"] = Field(
        "svg", description="`json` gives the SVG with its axes and its frame, for placing clicks."
    )


class CurveView(BaseModel):
    model_config = View.model_config

    features: list[str] | None = Field(
        None, description="The curves to draw. By default all of them, the strongest first."
    )
    width: Width = 760
    format: Literal["svg", "png", "json"] = Field(
        "svg", description="`json` gives the SVG with the numbers of each curve."
    )
