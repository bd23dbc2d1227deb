"""The keyword arguments of the client's methods. The server checks their values."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from decisor.fit_options import Array as Array
from decisor.fit_options import Tuning

Matrix: TypeAlias = Sequence[Sequence[float]] | Array
Vector: TypeAlias = Sequence[float] | Array
Labels: TypeAlias = Sequence[str | int | bool] | Array
Version: TypeAlias = int | str  # a number or an alias
OnError: TypeAlias = Literal["refuse", "undecided"]
Include: TypeAlias = Literal["scores", "probabilities", "explanation", "reasons"]


class Reading(TypedDict, total=False):
    """How to read a file, where the server's own guess will not do."""

    header: bool | None
    delimiter: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | None
    footer: bool | None


class Deciding(TypedDict, total=False):
    loss: Matrix | Mapping[Any, Mapping[Any, float]] | None
    priors: Vector | Mapping[Any, float] | None
    reject: Mapping[str, float] | None
    resolve: bool | None


class ClassifyOptions(Deciding, Reading, total=False):
    version: Version | None
    subject: str | int | None  # a canary sends each subject to one version
    ids: Sequence[str | int | None] | Array | None  # under which the rows are recorded
    record: bool | None  # False keeps made-up samples out of the record; it needs an admin key
    include: Sequence[Include]
    max_reasons: int | None
    top: int | None
    on_error: OnError | None


class Labelling(Reading, total=False):
    label: str | None


class ExampleOptions(Labelling, total=False):
    version: Version | None
    live: bool


class EvaluateOptions(Deciding, Labelling, total=False):
    version: Version | None
    group: str | None
    out_of_scope: str | int | bool | None
    on_error: OnError | None


class FitOptions(Tuning, Deciding, Labelling, total=False):
    live: bool


class CurveOptions(TypedDict, total=False):
    version: Version | None
    features: Sequence[str] | None
    width: int | None
    format: Literal["svg", "png"]


class PlotOptions(Deciding, total=False):
    version: Version | None
    x: str | None
    y: str | None
    x_range: tuple[float, float] | None
    y_range: tuple[float, float] | None
    hold: Mapping[str, Any] | None
    width: int | None
    format: Literal["svg", "png"]
