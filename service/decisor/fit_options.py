"""The options of a fit, declared once.

The server's validation, OpenAPI, the client's keyword arguments, the command line's flags and the
console's form all follow from `Tuning`. This module imports no library, so that the client and
`decisor --help` start quickly. `label`, `loss`, `priors`, `reject` and `resolve` are not here,
because other requests take them too.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Protocol, TypedDict, get_args, get_origin

# A refit takes these from the live version, unless the request replaces or clears them.
INHERITED_SETTINGS = ("loss", "reject", "priors", "resolve", "description", "outliers")
INHERITED_COLUMNS = ("types", "ignore", "categorical", "id", "group", "time", "encoder", "ngrams")
INHERITED = (*INHERITED_SETTINGS, *INHERITED_COLUMNS)


class Array(Protocol):
    """A numpy array, a series, a data frame or the like."""

    @property
    def shape(self) -> tuple[int, ...]: ...


class Option:
    """`title` labels a form's field. `constraints` are pydantic's, such as `ge` and `default`."""

    def __init__(self, title: str, text: str, choices: Sequence[str] = (), **constraints: float):
        self.title, self.text, self.choices, self.constraints = title, text, choices, constraints


class Tuning(TypedDict, total=False):
    """An option that some `Method` lists is refused for the other methods."""

    method: Annotated[
        str | None,
        Option("Method", "auto (the default) races logistic, trees, kernel and other methods."),
    ]
    features: Annotated[
        Sequence[str | Mapping[str, Any]] | Array | None,
        Option(
            "Features",
            "For a table, exactly the columns to use. For rows, a name for each column. An object "
            "in place of a name fixes its categories, fill, center or scale.",
        ),
    ]
    id: Annotated[
        str | None,
        Option("Id column", "It names each row, so that a knn model can show and delete examples."),
    ]
    ignore: Annotated[Sequence[str] | None, Option("Ignore", "Columns to leave out.")]
    categorical: Annotated[
        Sequence[str] | None, Option("Categorical", "Columns whose numbers are only codes.")
    ]
    types: Annotated[
        Mapping[str, str] | None,
        Option(
            "Types",
            'Settles any guess about a column, as in {"zip": "category", "note": "ignore"}. Each '
            "is number, category, date, vector, text, id or ignore; or date_day_first, "
            "date_month_first, number_decimal_point or number_decimal_comma.",
        ),
    ]
    encoder: Annotated[
        str | None,
        Option(
            "Sentence encoder",
            "Also use this encoder's embeddings of text columns: minilm, or another name in the "
            "server's DECISOR_ENCODERS.",
            max_length=100,
        ),
    ]
    ngrams: Annotated[
        bool | None,
        Option("N-grams", "With an encoder: use n-grams beside the embeddings. Default true."),
    ]
    missing: Annotated[
        str | None,
        Option(
            "Missing values",
            "fill replaces them in every column, even one that has none now. learn also lets the "
            "model use the fact that they were missing.",
            ("fill", "learn"),
        ),
    ]
    scale: Annotated[bool | None, Option("Scale", "Standardise numeric features. Default true.")]
    folds: Annotated[
        int | None,
        Option("Folds", "Folds for the report. Default 5; 0 skips it.", default=5, ge=0, le=1000),
    ]
    group: Annotated[
        str | None,
        Option(
            "Group column",
            "Rows with the same value in this column stay in one fold. Default: a repeated id, "
            "such as patient_id. Empty: none.",
        ),
    ]
    time: Annotated[
        str | None,
        Option(
            "Time column", "Test only on rows that are later, by this column, than those fitted."
        ),
    ]
    seed: Annotated[int | None, Option("Seed", "For folds and solvers.", default=0, ge=0, lt=2**32)]
    description: Annotated[
        str | None, Option("Description", "Free text, stored with the model.", max_length=10_000)
    ]
    outliers: Annotated[
        float | None,
        Option(
            "Share of outliers",
            "Give no label to strange rows: about this share of rows like yours, such as 0.03.",
            gt=0,
            le=0.5,
        ),
    ]
    seconds: Annotated[
        float | None, Option("Seconds to compare for", "auto: the time budget. Default 30.", gt=0)
    ]
    rule: Annotated[
        str | None,
        Option(
            "Rule",
            "Linear methods. Default two_class for two classes, else argmax.",
            ("two_class", "one_vs_rest", "pairwise", "argmax"),
        ),
    ]
    basis: Annotated[
        Mapping[str, Any] | None,
        Option(
            "Basis",
            'Linear methods: a basis as in a document, such as {"type":"rbf"}. For rbf, centers '
            "may be a count or left out, and gamma left out.",
        ),
    ]
    degree: Annotated[
        int | None, Option("Polynomial degree", "Short for a polynomial basis.", ge=1)
    ]
    penalty: Annotated[
        float | None,
        Option(
            "Penalty",
            "Linear methods: the weight of the L2 penalty, on standardised columns. Default 1 for "
            "logistic and svm, chosen by leave-one-out for kernel, else 0.",
            ge=0,
            le=1e12,
        ),
    ]
    centers: Annotated[
        int | None,
        Option("Centres", "kernel: about the most rows to keep. Default up to 16,000.", ge=2),
    ]
    learn_metric: Annotated[
        bool | None,
        Option("Learn the metric", "kernel: learn which directions matter. Default true."),
    ]
    metric: Annotated[
        str | None,
        Option(
            "Metric",
            "centroid, prototypes and knn. Default euclidean.",
            ("euclidean", "manhattan", "chebyshev", "cosine"),
        ),
    ]
    per_class: Annotated[
        int | None, Option("Prototypes per class", "prototypes: how many. Default 3.", ge=1)
    ]
    k: Annotated[int | None, Option("Neighbours (k)", "knn: default 5, fewer on tiny data.", ge=1)]
    weighting: Annotated[
        str | None, Option("Weighting", "knn: how votes are weighted.", ("uniform", "distance"))
    ]
    ties: Annotated[str | None, Option("Ties", "knn: who wins a tied vote.", ("nearest", "first"))]
    shrinkage: Annotated[
        float | None,
        Option("Shrinkage, 0 to 1", "Bayes: how far to move to a simpler estimate.", ge=0, le=1),
    ]
    components: Annotated[
        int | None, Option("Components per class", "mixture: for each class. Default 2.", ge=1)
    ]
    rounds: Annotated[
        int | None,
        Option("Rounds", "Trees: rounds of boosting. By default, until it stops helping.", ge=1),
    ]
    learning_rate: Annotated[
        float | None,
        Option("Learning rate", "Trees: default 0.08 for boosting, 0.2 for additive.", gt=0, le=1),
    ]
    depth: Annotated[
        int | None, Option("Depth", "boosting: the depth of a tree. Default 6.", ge=1, le=16)
    ]
    interactions: Annotated[
        bool | None,
        Option("Interactions", "additive: also grow trees on pairs of features. Default true."),
    ]


class Declaration(NamedTuple):
    name: str
    type: Any  # bool, int, float, str, Sequence (of column names) or Mapping
    option: Option


def declarations() -> Iterator[Declaration]:
    for name, annotation in Tuning.__annotations__.items():
        union, option = get_args(annotation)
        first = get_args(union)[0]
        yield Declaration(name, get_origin(first) or first, option)
