"""The shapes of requests and answers, for the OpenAPI file. Tests hold real answers to them."""

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema, WrapValidator

from decisor.api.query import invalid_option
from decisor.engine.result import REASON_NAMES, Label, ScoreName
from decisor.models import KINDS
from decisor.operations.names import ALIAS_PATTERN, MAX_VERSION
from decisor.operations.provenance import Provenance


def _one_message(value: object, validate: Callable[[object], object]) -> object:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("Give a version's number, from 1, or an alias such as `live`") from None


Version = Annotated[int, Field(ge=1, le=MAX_VERSION)]
Alias = Annotated[str, Field(pattern=f"^{ALIAS_PATTERN}$")]
VersionOrAlias = Annotated[Version | Alias, WrapValidator(_one_message)]
VersionOption = Annotated[
    VersionOrAlias | None, Field(description="A number or an alias. Default: the live version.")
]
Live = Annotated[bool, Field(description="false stores the version without making it live.")]
Limit = Annotated[int, Field(ge=1, le=1000, description="The most entries on a page.")]
Cursor = Annotated[str | None, Field(description="`next`, from the page before.")]
NextCursor = Annotated[
    str | None, Field(description="The `cursor` of the next page, or null after the last.")
]
if TYPE_CHECKING:
    Kind = str
else:
    Kind = Literal[*KINDS]
Value = float | str | bool | list[float | None] | None
Samples = list[list[Value]] | list[dict[str, Value]]
PerClass = list[list[float | None]]
Reason = Annotated[str, WithJsonSchema({"type": "string", "enum": list(REASON_NAMES[1:])})]


def check_subject(subject: object) -> str | int | None:
    """`subject` is checked apart from the other options, since it differs in every request."""
    if subject is None or (isinstance(subject, str | int) and not isinstance(subject, bool)):
        return subject
    raise invalid_option("subject", "subject: Give a text or a whole number, such as a user's id.")


class Shape(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Request(Shape):
    model_config = ConfigDict(extra="forbid", strict=True)


class Undecided(Shape):
    row: int = Field(description="Its place in the batch, from 0.")
    reason: Reason
    candidates: list[Label] = Field(description="The classes that claim it, or are tied.")
    feature: str | None = Field(None, description="If one of its cells is the cause, that feature.")
    value: Value = Field(None, description="That cell, cut to 200 characters; null if missing.")


class Filled(Shape):
    row: int
    feature: str
    value: Value = Field(None, description="The fill that was used. A classify key is not told.")


class Drift(Shape):
    """A null figure needs the profile that a fit stores, and a key that may see training data."""

    feature: str
    psi: float | None = Field(description="The population stability index, against the fit's rows.")
    missing: float = Field(description="The share of the rows that lack a value.")
    outside: float | None = Field(description="The share outside the fitted range or categories.")
    drifted: bool | None = Field(description="`psi` is 0.1 or more, and too large to be chance.")


class ColumnEntry(Shape):
    name: str
    type: str = Field(description="A feature type, or `label`, `id` or `ignore`.")
    examples: list[Label | float] = Field(description="Up to three of its first cells.")
    left_out: str | None = Field(description="Why it is no feature, unless it is the label.")


class Skipped(Shape):
    line: int = Field(description="In the file, from 1.")
    reason: Literal["blank", "footer"] = Field(description="A footer is a total or a footnote.")


class Ranked(Shape):
    label: Label = Field(alias="class")
    probability: float


class FeatureEffect(Shape):
    feature: str
    value: Value = Field(description="As it was sent. For a text, one of its words.")
    effect: float = Field(
        description="How much the label's lead over its rival falls if this value is made typical, "
        "or this word is masked."
    )
    spans: list[list[int]] = Field([], description="Where a word starts and ends, in code points.")


class SimilarRow(Shape):
    index: int
    label: Label
    distance: float
    id: str | None = Field(None, description="If the model was fitted with `id`.")
    words: list[str] = Field([], description="Its weightiest words, if the model has text.")


class Classified(Shape):
    model: str
    version: int
    classes: list[Label] = Field(description="The order of every per-class array.")
    labels: list[Label | None] = Field(description="Each row's class, or null.")
    undecided: list[Undecided]
    ids: list[str | int | None] | None = Field(
        None, description="If the model's decisions are recorded. null: `sample` left the row out."
    )
    filled: list[Filled] = Field([], description="Missing or unseen values that were replaced.")
    skipped: list[Skipped] = Field([], description="Lines of a file that are no rows, if any.")
    kept: dict[str, list[Label | float | None]] | None = Field(
        None, description="The input columns that `keep` names."
    )
    top: list[list[Ranked]] | None = Field(None, description="For each row, the best first.")
    score: ScoreName | None = Field(None, description="What `scores` hold.")
    scores: PerClass | None = None
    probabilities: PerClass | None = None
    explanation: list[dict[str, Any] | None] | None = None
    reasons: list[list[FeatureEffect]] | None = Field(
        None, description="For each row, the strongest first."
    )
    similar: list[list[SimilarRow]] | None = Field(
        None, description="With `reasons`, the nearest training rows. Not for a classify key."
    )


class Summary(Provenance):
    """A version without its arrays. Small settings, such as `rule`, `k` and `metric`, follow."""

    model_config = ConfigDict(extra="allow", strict=False)

    name: str
    version: int
    created_at: datetime
    kind: Kind
    classes: list[Label]
    features: list[str]
    types: dict[str, str] = Field(description="Each feature's type, such as `number`.")
    categories: dict[str, list[Label | float]] = Field({}, description="Empty for a classify key.")
    lengths: dict[str, int] = Field({}, description="The length of each vector feature, if any.")
    description: str | None = None
    has_probabilities: bool


class Stored(Summary):
    live: bool = Field(description="Whether this is the live version.")


class ModelPage(Shape):
    models: list[Stored] = Field(description="Each one's live version, or else its newest.")
    next: NextCursor


class ListedVersion(Stored):
    aliases: list[str]
    rollback_target: bool = Field(False, description="Making it live undoes the last change.")


class VersionPage(Shape):
    versions: list[ListedVersion] = Field(description="Newest first.")
    next: NextCursor


class Rollback(Request):
    version: VersionOrAlias
    live: Live = True


class Boundary(Shape):
    between: tuple[Label, Label | None] = Field(description='null stands for "the rest".')
    terms: list[str]
    weights: list[float | None] = Field(description="Free term last; positive on the first's side.")
    equation: str


class Boundaries(Shape):
    model: str
    version: int
    boundaries: list[Boundary]


class Status(Shape):
    status: Literal["ok", "degraded"]
    version: str


class Fault(Shape):
    detail: str
    pointer: str | None = Field(None, description="A JSON pointer into the request.")
    line: int | None = Field(None, description="In a file, from 1.")
    column: str | None = None


class Problem(Shape):
    """RFC 9457 problem details."""

    type: str
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="What to change.")
    errors: list[Fault] = Field(max_length=20)


class InferenceError(Shape):
    error: str
    code: str
