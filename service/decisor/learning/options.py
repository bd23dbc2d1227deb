"""What a fit can be told, and which options each method takes."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NoReturn, TypeAlias

from pydantic import BeforeValidator, Field, ValidationError

from decisor.errors import Fault, pointer
from decisor.features.document import FeatureList
from decisor.fields import Count, Flag, Matrix, Number, Schema, fault_list, invalid, native
from decisor.models.document import LOSS, RESOLVE, Reject

Method: TypeAlias = Literal[
    "auto",
    "least_squares",
    "perceptron",
    "logistic",
    "svm",
    "centroid",
    "prototypes",
    "knn",
    "lda",
    "qda",
    "naive_bayes",
    "mixture",
    "multinomial",
]

_LINEAR = ("rule", "basis", "degree", "penalty")
_BAYES = ("priors", "shrinkage")
OWN_OPTIONS: dict[str, tuple[str, ...]] = {
    "auto": ("seconds",),
    "least_squares": _LINEAR,
    "perceptron": _LINEAR,
    "logistic": _LINEAR,
    "svm": _LINEAR,
    "centroid": ("metric",),
    "prototypes": ("metric", "per_class"),
    "knn": ("k", "metric", "weighting", "ties"),
    "lda": _BAYES,
    "qda": _BAYES,
    "naive_bayes": _BAYES,
    "mixture": (*_BAYES, "components"),
    "multinomial": _BAYES,
}
_WITH_PROBABILITIES = ("logistic", "knn", "lda", "qda", "naive_bayes", "mixture", "multinomial")
_WITH_DISTANCE = ("centroid", "prototypes", "knn", "lda", "qda", "naive_bayes", "mixture")


def _column(value: object) -> object:
    """A column with no header goes by its number, counted from 1."""
    return str(value) if type(native(value)) is int else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else native(value)


def _split(value: object) -> object:
    """In a query, names may be separated by commas. A data frame's columns are welcome too."""
    if isinstance(value, str):
        return value.split(",")
    return value.tolist() if hasattr(value, "tolist") else value


Column = Annotated[str, Field(strict=True), BeforeValidator(_column)]
Columns = Annotated[list[Column], BeforeValidator(_listed)]
Whole = Annotated[int, Field(strict=True, ge=0), BeforeValidator(native)]
Share = Annotated[Number, Field(ge=0, le=1)]


class Labelling(Schema):
    """Where the labels are, if they are not sent as `labels`."""

    label: Column | None = Field(
        None,
        description="The label column of a table. By default the one called label, class or "
        "target, or the last one of a file with no header.",
    )


class FitOptions(Labelling):
    method: Method = Field("auto", description="`auto` compares the others and keeps the best.")
    features: Annotated[FeatureList | None, BeforeValidator(_split)] = Field(
        None,
        description="For rows, a name for each column. For a table, the columns to use, none of "
        "which is then left out. An object in place of a name fixes `categories`, `fill`, "
        "`center` or `scale`.",
    )
    ignore: Columns = Field([], description="Columns to leave out.")
    categorical: Columns = Field([], description="Columns whose numbers are only codes.")
    scale: Flag | None = Field(None, description="Standardise numeric features. Default true.")
    folds: Annotated[Whole, Field(le=1000)] = Field(
        5, description="Cross-validation folds for the report. 0 skips it."
    )
    seed: Annotated[Whole, Field(lt=2**32)] = Field(0, description="For folds and solvers.")
    loss: Matrix | None = Field(None, description=f"{LOSS} The classes are in sorted order.")
    reject: Reject | None = None
    resolve: Flag | None = Field(None, description=RESOLVE)
    description: Annotated[str, Field(strict=True, max_length=10_000)] | None = Field(
        None, description="Free text for the model."
    )

    seconds: Annotated[Number, Field(gt=0)] | None = Field(
        None, description="auto: the time budget for comparing. Default 30."
    )
    rule: Literal["two_class", "one_vs_rest", "pairwise", "argmax"] | None = Field(
        None, description="Linear methods. Default two_class for two classes, else argmax."
    )
    basis: dict[str, Any] | None = Field(
        None,
        description="Linear methods: a basis as in a document. For `rbf`, `centers` may be a "
        "count or left out, and `gamma` left out.",
    )
    degree: Count | None = Field(None, description="Short for a polynomial `basis`.")
    penalty: Annotated[Number, Field(ge=0, le=1e12)] | None = Field(
        None,
        description="Linear methods: the weight of the L2 penalty, on standardised columns. "
        "Default 1 for logistic and svm, else 0.",
    )
    metric: Literal["euclidean", "manhattan", "chebyshev", "cosine"] | None = Field(
        None, description="centroid, prototypes and knn. Default euclidean."
    )
    per_class: Count | None = Field(None, description="prototypes: how many. Default 3.")
    k: Count | None = Field(None, description="knn. Default 5, or fewer on tiny data.")
    weighting: Literal["uniform", "distance"] | None = Field(None, description="knn.")
    ties: Literal["nearest", "first"] | None = Field(None, description="knn.")
    priors: Annotated[list[Share] | None, BeforeValidator(native)] = Field(
        None, description="Bayes methods, in sorted class order. Default: class frequencies."
    )
    shrinkage: Share | None = Field(
        None, description="Bayes methods: from 0 to 1, how far to move to a simpler estimate."
    )
    components: Count | None = Field(None, description="mixture: for each class. Default 2.")

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these options that are set, as a document holds them."""
        return {name: value for name, value in self.plain().items() if name in names}

    def unmet_need(self, method: str) -> tuple[str, tuple[str, ...]] | None:
        """A setting that this method's model could not honour, and the methods that can."""
        reject = self.reject or Reject()
        needs = [
            ("loss", self.loss, _WITH_PROBABILITIES),
            ("reject.min_probability", reject.min_probability, _WITH_PROBABILITIES),
            ("reject.cost", reject.cost, _WITH_PROBABILITIES),
            ("reject.max_distance", reject.max_distance, _WITH_DISTANCE),
        ]
        unmet = ((n, able) for n, value, able in needs if value is not None and method not in able)
        return next(unmet, None)


def refuse_option(name: str, detail: str) -> NoReturn:
    raise invalid([Fault(detail=detail, pointer=pointer(*name.split(".")))], "invalid_option")


def parse_fit_options(fields: Mapping[str, Any]) -> FitOptions:
    """Refuse whatever can be judged without the data. A null counts as left out."""
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        options = FitOptions.model_validate(given)
    except ValidationError as error:
        raise invalid(fault_list(error), "invalid_option") from None
    method = options.method
    for name in given:
        takers = [other for other, own in OWN_OPTIONS.items() if name in own]
        if takers and method not in takers:
            refuse_option(
                name, f"This does not apply to {method}. Remove it, or set method to {_or(takers)}."
            )
    if method != "auto" and (need := options.unmet_need(method)):
        refuse_option(
            need[0],
            f"A {method} model cannot use this. Remove it, or set method to {_or(need[1])}.",
        )
    if options.rule in ("one_vs_rest", "pairwise") and options.unmet_need("svm"):
        refuse_option("rule", "`loss` and `reject` need probabilities: use two_class or argmax.")
    if options.basis is not None and options.degree is not None:
        refuse_option("degree", "This is short for a polynomial basis: give only one of the two.")
    if options.folds == 1:
        refuse_option("folds", "Use at least 2, or 0 to skip the report.")
    if options.priors is not None and abs(sum(options.priors) - 1) > 2e-3:
        refuse_option("priors", "These must sum to 1: divide them by their sum.")
    return options


def _or(names: Any) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
