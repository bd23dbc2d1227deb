"""The keyword arguments of the client's methods. The server checks their values."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict


class Array(Protocol):
    """A numpy array, a series, a data frame or the like."""

    @property
    def shape(self) -> tuple[int, ...]: ...


Matrix: TypeAlias = Sequence[Sequence[float]] | Array
Vector: TypeAlias = Sequence[float] | Array
Labels: TypeAlias = Sequence[str | int | bool] | Array
Include: TypeAlias = Literal["scores", "probabilities", "explanation"]


class Reading(TypedDict, total=False):
    """How to read a file, where the server's own guess will not do."""

    header: bool | None
    delimiter: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | None


class Deciding(TypedDict, total=False):
    loss: Matrix | None
    priors: Vector | None
    reject: Mapping[str, float] | None
    resolve: bool | None


class ClassifyOptions(Deciding, Reading, total=False):
    version: int | None
    include: Sequence[Include]


class ExampleOptions(Reading, total=False):
    label: str | None


class EvaluateOptions(Deciding, ExampleOptions, total=False):
    version: int | None


class FitOptions(Deciding, ExampleOptions, total=False):
    method: str | None
    features: Sequence[str | Mapping[str, Any]] | Array | None
    ignore: Sequence[str] | None
    categorical: Sequence[str] | None
    scale: bool | None
    folds: int | None
    seed: int | None
    description: str | None
    seconds: float | None
    rule: str | None
    basis: Mapping[str, Any] | None
    degree: int | None
    penalty: float | None
    metric: str | None
    per_class: int | None
    k: int | None
    weighting: str | None
    ties: str | None
    shrinkage: float | None
    components: int | None


class PlotOptions(Deciding, total=False):
    version: int | None
    x: str | None
    y: str | None
    x_range: tuple[float, float] | None
    y_range: tuple[float, float] | None
    hold: Mapping[str, Any] | None
    width: int | None
    format: Literal["svg", "png"]
