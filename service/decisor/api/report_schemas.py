"""The figures that a fit, an evaluation and a stored report share, for the OpenAPI file."""

from typing import Any, Literal

from pydantic import Field

from decisor.api.schemas import Drift, Shape
from decisor.engine.result import Label
from decisor.learning.options import MethodName

WARNINGS = "Reasons not to trust the model. They are also the first of `notes`."


class ClassFigures(Shape):
    name: Label = Field(alias="class")
    rows: int
    correct: int
    undecided: int
    precision: float | None = Field(description="null if the class was never decided.")
    recall: float | None = Field(description="Of all its rows, the undecided too.")
    f1: float | None


class CoveragePoint(Shape):
    threshold: float
    coverage: float = Field(description="The share of rows that get a label.")
    accuracy: float | None = Field(description="Among those rows.")


class Baseline(Shape):
    """The constant answer with the least loss on the same rows."""

    name: Label = Field(alias="class")
    accuracy: float
    average_loss: float | None
    beaten: bool = Field(description="Whether the model does better by more than chance explains.")


class CalibrationBin(Shape):
    rows: int
    probability: float = Field(description="The mean probability that the model gave.")
    observed: float = Field(description="The share of rows in which that class was the true one.")


class Calibration(Shape):
    name: Label | None = Field(
        alias="class", description="Whose probability is binned; null for each row's likeliest."
    )
    error: float = Field(description="The mean gap between `probability` and `observed`, by rows.")
    bins: list[CalibrationBin]


class Threshold(Shape):
    threshold: float = Field(description="Flag a row if `positive_class` is likelier than this.")
    flagged: float = Field(description="The share of rows decided as `positive_class`.")
    precision: float | None
    recall: float | None
    average_loss: float | None = Field(description="Priced like the report's own `average_loss`.")
    loss: dict[str, dict[str, float]] = Field(description="Send this to classify to select it.")


class Figures(Shape):
    rows: int
    correct: int
    accuracy: float = Field(description="correct / rows.")
    accuracy_interval: tuple[float, float] = Field(description="95%, allowing for groups.")
    balanced_accuracy: float = Field(description="The mean of the classes' recalls.")
    undecided: int = Field(description="Rows that got no label.")
    reasons: dict[str, int] = Field(description="Those rows, by reason.")
    average_loss: float | None = Field(
        description="An undecided row costs its class's worst mistake, or `reject.cost`."
    )
    baseline: Baseline
    log_loss: float | None = Field(description="null if the model gives no probabilities.")
    auc: float | None = Field(
        description="For more than two classes, the mean of one against rest."
    )
    calibration: Calibration | None
    classes: list[Label]
    confusion: list[list[int]] = Field(description="`[true][decided]`, without undecided rows.")
    per_class: list[ClassFigures]
    coverage_by: Literal["min_probability", "max_distance"] | None = Field(
        description="The `reject` setting that the thresholds of `coverage` are values of."
    )
    coverage: list[CoveragePoint]
    positive_class: Label | None = Field(description="Of two classes, the rarer in these rows.")
    thresholds: list[Threshold] = Field(description="For two classes with probabilities.")


class OutOfScope(Shape):
    """The rows that belong to no class. The other figures leave them out."""

    label: Label
    rows: int
    caught: int = Field(description="Those that got no label.")
    share: float | None


class Evaluated(Figures):
    model: str
    version: int
    group: str | None = Field(description="The column whose groups the interval allows for.")
    out_of_scope: OutOfScope | None
    drift: list[Drift]
    warnings: list[str] = Field(description=WARNINGS)
    notes: list[str]


class Importance(Shape):
    feature: str
    importance: float = Field(
        description="Its share of what held-out rows lose when a feature's values are shuffled."
    )


class Report(Figures):
    folds: int
    group: str | None = Field(description="Rows with the same value here stayed in one fold.")
    time: str | None = Field(description="Each row was tested on a model of earlier rows.")
    importance: list[Importance] | None = Field(
        description="The highest first. null if there are too many features to measure it quickly."
    )


class Candidate(Shape):
    method: MethodName
    options: dict[str, Any]
    average_loss: float | None
    accuracy: float
    undecided: int
    log_loss: float | None
    rows: int = Field(description="The held-out rows that it was judged on.")
    dropped: bool = Field(description="Whether it fell clearly behind, and was not tested further.")


class FitResults(Shape):
    method: MethodName = Field(description="The one used; under `auto`, the one chosen.")
    rows: int = Field(description="How many labelled rows were used.")
    report: Report | None = Field(description="Cross-validated; null with `folds=0`.")
    leaderboard: list[Candidate] | None = Field(description="Under `auto`; the best is first.")
    warnings: list[str] = Field(description=WARNINGS)
    notes: list[str] = Field(
        description="Every column left out, missing value filled and guess made."
    )
    options: dict[str, Any] | None = Field(description="Those given, inherited or found.")
    data_digest: str | None = Field(
        description="Equal for fits with the same features, values and labels in the same order."
    )


class StoredReport(FitResults):
    """A classify key gets no `notes` but the warnings, and null for `options` and `data_digest`."""

    model: str
    version: int
    created_at: str
