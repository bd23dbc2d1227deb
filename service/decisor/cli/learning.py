"""`decisor fit` and `decisor evaluate`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

from typer import BadParameter, Context, Option

from decisor.cli import arguments as o
from decisor.cli.files import STANDARD, source
from decisor.cli.reports import say_evaluation, say_fit
from decisor.cli.terminal import progress, say, say_json
from decisor.fit_options import INHERITED, Declaration, declarations


def _flag(declared: Declaration) -> Any:
    """The annotation from which Typer makes a declared option's flag."""
    name, text = declared.name.replace("_", "-"), declared.option.text
    if declared.type is bool:
        return Annotated[bool | None, Option(f"--{name}/--no-{name}", help=text)]
    if declared.type is Sequence:
        return Annotated[list[str] | None, Option(metavar="COLUMNS", help=text)]
    if declared.type is Mapping:
        return Annotated[Any, Option(metavar="JSON", parser=o.parse_json, help=text)]
    if choices := declared.option.choices:
        text = f"{text} One of {', '.join(choices)}."
    flags = [f"--{name}", f"-{name}"] if len(name) == 1 else []
    metavar = "TEXT" if declared.type is str else "N"
    return Annotated[declared.type | None, Option(*flags, metavar=metavar, help=text)]


def _with_fit_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace `**tuning` in the command's signature with a flag for each declared option."""
    flags = {declared.name: _flag(declared) for declared in declarations()}
    *own, _ = inspect.signature(command).parameters.values()
    leading, shared = own[:4], own[4:]  # --help lists the label, the fit's flags, then the rest
    added = [shared[0].replace(name=name, annotation=flag) for name, flag in flags.items()]
    command.__signature__ = inspect.Signature([*leading, *added, *shared])  # type: ignore[attr-defined]
    command.__annotations__ |= flags
    return command


@_with_fit_flags
def fit(
    context: Context,
    name: o.Name,
    file: o.Table = STANDARD,
    label: o.Label = None,
    loss: o.Loss = None,
    priors: o.Priors = None,
    reject: o.Reject = None,
    resolve: o.Resolve = None,
    clear: Annotated[
        list[str] | None, Option(metavar="NAMES", help=f"Do not inherit: {', '.join(INHERITED)}.")
    ] = None,
    header: o.Header = None,
    delimiter: o.Delimiter = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    as_json: o.AsJson = False,
    url: o.Url = None,
    **tuning: Any,
) -> None:
    """Learn a model from a labelled file, and serve it.

    If the name is in use, this makes a new version, and the old ones are kept. The new
    version inherits loss, reject, priors, resolve and description, unless you set or clear them.

    \b
    decisor fit penguins penguins.csv --label species
    decisor fit digits train.parquet --method knn -k 3
    """
    for declared in declarations():
        if declared.type is Sequence:
            tuning[declared.name] = o.names(tuning[declared.name])
    options = {"label": label, **tuning, **o.deciding(loss, priors, reject, resolve)}
    typed = {key for key in options if context.get_parameter_source(key).name == "COMMANDLINE"}  # type: ignore[union-attr]
    given = {key: options[key] for key in typed}  # so `--loss null` is sent, and clears the loss
    for key in o.names(clear) or ():
        if key not in INHERITED or key in given:
            detail = f"name any of {', '.join(INHERITED)}, and none that you also set."
            raise BadParameter(detail, param_hint="--clear")
        given[key] = None
    given |= o.reading(header, delimiter, decimal, encoding, sheet)
    with source(file) as rows, o.connect(url) as client, progress(f"Fitting {name}"):
        fitted = client.fit(name, rows, **given)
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
