"""`decisor fit` and `decisor evaluate`."""

from typing import Annotated, Any

from typer import Option

from decisor.cli import options as o
from decisor.cli.files import STANDARD, source
from decisor.cli.reports import say_evaluation, say_fit
from decisor.cli.terminal import progress, say, say_json

_METHODS = (
    "auto (the default: compare them), least_squares, perceptron, logistic, svm, centroid, "
    "prototypes, knn, lda, qda, naive_bayes, mixture or multinomial."
)


def _option(metavar: str, text: str, *flags: str) -> Any:
    return Option(*flags, metavar=metavar, help=text)


def fit(
    name: o.Name,
    file: o.Table = STANDARD,
    label: o.Label = None,
    method: Annotated[str | None, _option("NAME", _METHODS)] = None,
    features: Annotated[list[str] | None, _option("COLUMNS", "Use only these.")] = None,
    ignore: Annotated[list[str] | None, _option("COLUMNS", "Leave these out.")] = None,
    categorical: Annotated[list[str] | None, _option("COLUMNS", "Their numbers are codes.")] = None,
    scale: Annotated[
        bool | None, Option("--scale/--no-scale", help="Standardise numbers. Default: yes.")
    ] = None,
    folds: Annotated[int | None, _option("N", "For the report. Default: 5; 0 skips it.")] = None,
    seed: Annotated[int | None, _option("N", "For folds and solvers.")] = None,
    description: Annotated[str | None, _option("TEXT", "Stored with the model.")] = None,
    seconds: Annotated[float | None, _option("N", "auto: the time to spend.")] = None,
    rule: Annotated[
        str | None, _option("NAME", "Linear: two_class, one_vs_rest, pairwise or argmax.")
    ] = None,
    degree: Annotated[int | None, _option("N", "Linear: of a polynomial basis.")] = None,
    basis: Annotated[Any, o.json_option('{"type":"rbf"}', "Linear: any basis")] = None,
    penalty: Annotated[float | None, _option("N", "Linear: the L2 penalty.")] = None,
    k: Annotated[int | None, _option("N", "knn: neighbours that vote.", "--k", "-k")] = None,
    metric: Annotated[
        str | None, _option("NAME", "euclidean, manhattan, chebyshev or cosine.")
    ] = None,
    weighting: Annotated[str | None, _option("NAME", "knn: uniform or distance.")] = None,
    ties: Annotated[str | None, _option("NAME", "knn: nearest or first.")] = None,
    per_class: Annotated[int | None, _option("N", "prototypes: how many.")] = None,
    shrinkage: Annotated[float | None, _option("N", "Bayes: from 0 to 1.")] = None,
    components: Annotated[int | None, _option("N", "mixture: for each class.")] = None,
    loss: o.Loss = None,
    priors: o.Priors = None,
    reject: o.Reject = None,
    resolve: o.Resolve = None,
    header: o.Header = None,
    delimiter: o.Delimiter = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Learn a model from a labelled file, and serve it.

    If the name is in use, this makes a new version, and the old ones are kept.

    \b
    decisor fit penguins penguins.csv --label species
    decisor fit digits train.parquet --method knn -k 3
    """
    with source(file) as rows, o.connect(url) as client, progress(f"Fitting {name}"):
        fitted = client.fit(
            name,
            rows,
            label=label,
            method=method,
            features=o.names(features),
            ignore=o.names(ignore),
            categorical=o.names(categorical),
            scale=scale,
            folds=folds,
            seed=seed,
            description=description,
            seconds=seconds,
            rule=rule,
            degree=degree,
            basis=basis,
            penalty=penalty,
            k=k,
            metric=metric,
            weighting=weighting,
            ties=ties,
            per_class=per_class,
            shrinkage=shrinkage,
            components=components,
            **o.deciding(loss, priors, reject, resolve),
            **o.reading(header, delimiter, decimal, encoding, sheet),
        )
    (say_json if as_json else say_fit)(fitted)


def evaluate(
    name: o.Name,
    file: o.Table = STANDARD,
    label: o.Label = None,
    coverage: Annotated[
        bool, Option("--coverage", help="Show how rejecting doubtful rows raises accuracy.")
    ] = False,
    version: o.Version = None,
    loss: o.Loss = None,
    priors: o.Priors = None,
    reject: o.Reject = None,
    resolve: o.Resolve = None,
    header: o.Header = None,
    delimiter: o.Delimiter = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Score a model on a labelled file.

    Prints the accuracy, the confusion matrix, and each class's precision and recall.
    The label column defaults to the one that the model was fitted on.

    \b
    decisor evaluate penguins test.csv
    """
    with source(file) as rows, o.connect(url) as client, progress(f"Evaluating {name}"):
        figures = client.evaluate(
            name,
            rows,
            label=label,
            version=version,
            **o.deciding(loss, priors, reject, resolve),
            **o.reading(header, delimiter, decimal, encoding, sheet),
        )
    if as_json:
        say_json(figures)
    else:
        say(f"{name}, version {figures['version']}")
        say_evaluation(figures, figures["notes"], coverage)
