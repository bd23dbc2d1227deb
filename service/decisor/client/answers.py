"""What the server answers."""

from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

import orjson

Label: TypeAlias = str | int | bool


class Undecided(TypedDict):
    row: int
    reason: str
    candidates: list[Label]
    feature: NotRequired[str]  # these two if one of the row's cells is the cause
    value: NotRequired[Label | float | None]


class Filled(TypedDict):
    row: int
    feature: str
    value: NotRequired[Label | float | list[float]]  # hidden from a key that may only classify


class Skipped(TypedDict):
    line: int
    reason: str


Ranked = TypedDict("Ranked", {"class": Label, "probability": float})


class FeatureEffect(TypedDict):
    feature: str
    value: Label | float | list[float | None] | None  # for a text, one of its words
    effect: float
    spans: NotRequired[list[list[int]]]  # where the word starts and ends


@dataclass
class Classification:
    """One version's decisions for a whole batch. Per-class lists follow the order of `classes`."""

    model: str
    version: int
    classes: list[Label]
    labels: list[Label | None]
    undecided: list[Undecided]
    score: Literal["decision", "distance", "votes", "risk"] | None = None
    scores: list[list[float | None]] | None = None
    probabilities: list[list[float | None]] | None = None
    explanation: list[dict[str, Any] | None] | None = None
    filled: list[Filled] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    kept: dict[str, list[Label | float | None]] | None = None
    top: list[list[Ranked]] | None = None
    ids: list[str | int | None] | None = None  # if the model's decisions are recorded
    reasons: list[list[FeatureEffect]] | None = None
    similar: list[list[dict[str, Any]]] | None = None  # the nearest training rows

    @classmethod
    def of(cls, answer: dict[str, Any]) -> "Classification":
        return cls(**{name: answer[name] for name in answer.keys() & cls.__annotations__})

    def to_json(self) -> bytes:
        """As the API would have answered the whole batch."""
        empty = [name for name in ("filled", "skipped") if not getattr(self, name)]
        given = {k: v for k, v in vars(self).items() if v is not None and k not in empty}
        return orjson.dumps(given)


class Document(dict[str, Any]):
    """A model's document. Pass `etag` as `if_match`, so as not to undo somebody else's change."""

    etag: str


class Summary(TypedDict):
    name: str
    version: int
    created_at: str
    kind: str
    classes: list[Label]
    features: list[str]
    has_probabilities: bool
    categories: NotRequired[dict[str, list[Label]]]
    description: NotRequired[str | None]
    author: str | None  # these five are None for a version that release 0.1.0 made
    origin: str | None
    from_version: int | None
    changed: list[str] | None
    accuracy: float | None
    live: NotRequired[bool]  # in lists, and in the answer to a write
    aliases: NotRequired[list[str]]  # in `versions`
    rollback_target: NotRequired[bool]  # in `versions`, on the one that undoes the last change


class Written(Summary):
    etag: str


class Boundary(TypedDict):
    between: list[Label | None]
    terms: list[str]
    weights: list[float | None]
    equation: str


ClassFigures = TypedDict(
    "ClassFigures",
    {
        "class": Label,
        "rows": int,
        "correct": int,
        "undecided": int,
        "precision": float | None,
        "recall": float | None,
        "f1": float | None,
    },
)


class CoveragePoint(TypedDict):
    threshold: float
    coverage: float
    accuracy: float | None


Baseline = TypedDict(
    "Baseline", {"class": Label, "accuracy": float, "average_loss": float | None, "beaten": bool}
)


class CalibrationBin(TypedDict):
    rows: int
    probability: float
    observed: float


Calibration = TypedDict(
    "Calibration", {"class": Label | None, "error": float, "bins": list[CalibrationBin]}
)


class Threshold(TypedDict):
    threshold: float
    flagged: float
    precision: float | None
    recall: float | None
    average_loss: float | None
    loss: dict[str, dict[str, float]]  # pass it to `classify` to select this threshold


class Importance(TypedDict):
    feature: str
    importance: float


class Report(TypedDict):
    rows: int
    correct: int
    accuracy: float
    undecided: int
    reasons: dict[str, int]
    average_loss: float | None
    classes: list[Label]
    confusion: list[list[int]]  # [true][decided]
    per_class: list[ClassFigures]
    coverage_by: Literal["min_probability", "max_distance"] | None
    coverage: list[CoveragePoint]
    accuracy_interval: list[float]
    balanced_accuracy: float
    baseline: Baseline
    log_loss: float | None
    auc: float | None
    calibration: Calibration | None
    positive_class: Label | None
    thresholds: list[Threshold]
    group: str | None
    time: NotRequired[str | None]  # these three are only in a fit's report
    folds: NotRequired[int]
    importance: NotRequired[list[Importance] | None]


class OutOfScope(TypedDict):
    label: Label
    rows: int
    caught: int
    share: float | None


class Drift(TypedDict):
    feature: str
    psi: float | None
    missing: float
    outside: float | None
    drifted: bool | None


class Evaluation(Report):
    out_of_scope: OutOfScope | None
    model: str
    version: int
    drift: list[Drift]
    warnings: list[str]
    notes: list[str]


class Candidate(TypedDict):
    method: str
    options: dict[str, Any]
    average_loss: float | None
    accuracy: float
    undecided: int
    log_loss: float | None
    rows: int
    dropped: bool


class Grown(Written):
    rows: int
    notes: list[str]


class FitResults(TypedDict):
    method: str
    rows: int
    report: Report | None
    leaderboard: list[Candidate] | None
    warnings: list[str]  # these are also the first notes
    notes: list[str]
    options: dict[str, Any] | None  # this and the digest are hidden from a classify key
    data_digest: str | None


class StoredReport(FitResults):
    model: str
    version: int
    created_at: str


class Column(TypedDict):
    name: str
    type: str  # a feature type, or label, id or ignore
    examples: list[str | float | bool]
    left_out: str | None
    problem: NotRequired[str | None]  # what would stop the fit


class Columns(TypedDict):
    rows: int
    label: str | None
    classes: list[str | int | bool] | None
    columns: list[Column]
    notes: list[str]


class Fitted(Written, FitResults):
    columns: list[Column]
