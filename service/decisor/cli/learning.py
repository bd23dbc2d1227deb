"""`decisor columns`, `decisor fit`, `decisor report` and `decisor evaluate`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from typer import BadParameter, Option

from decisor.cli import arguments as o
from decisor.cli.files import STANDARD, source
from decisor.cli.messages import for_command_line
from decisor.cli.releases import remark_if_staged
from decisor.cli.reports import say_drift, say_evaluation, say_fit, say_stored_report
from decisor.cli.terminal import progress, say, say_json, say_table
from decisor.fit_options import INHERITED, Declaration, declarations

_EXAMPLES_WIDTH = 48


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


_TUNING = o.Group(label=o.Label, **{declared.name: _flag(declared) for declared in declarations()})
_DETAILS = o.Group(
    **{
        name: Annotated[bool | None, Option(f"--{name}", help=text)]
        for name, text in (
            ("coverage", "Show how rejecting doubtful rows raises accuracy."),
            ("thresholds", "For two classes, show each threshold and the loss that selects it."),
            ("calibration", "Show how often each stated probability came true."),
        )
    }
)


@o.with_groups
def columns(
    *,
    name: o.Name,
    file: o.Table = STANDARD,
    label: o.Label = None,
    types: Annotated[Any, o.json_option('{"zip":"category"}', "As for fit")] = None,
    reading: o.Reading,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Show what a fit would make of each column, without fitting.

    \b
    decisor columns titanic train.csv --label Survived
    """
    with source(file) as rows, o.connect(url) as client:
        found = client.columns(name, rows, label=label, types=types, **reading)
    if as_json:
        say_json(found)
        return
    lines = [
        (
            column["name"],
            column["type"],
            " | ".join(map(str, column["examples"]))[:_EXAMPLES_WIDTH],
            for_command_line(column["problem"] or column["left_out"] or ""),
        )
        for column in found["columns"]
    ]
    say_table(("column", "type", "examples", "remark"), lines, "<<<<")
    for note in found["notes"]:
        say(for_command_line(note))


@o.with_groups
def fit(
    *,
    name: o.Name,
    file: o.Table = STANDARD,
    tuning: Annotated[dict[str, Any], _TUNING],
    deciding: o.Deciding,
    clear: Annotated[
        list[str] | None, Option(metavar="NAMES", help=f"Do not inherit: {', '.join(INHERITED)}.")
    ] = None,
    live: o.Live = True,
    reading: o.Reading,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Learn a model from a labelled file, and serve it.

    If the name is in use, this makes a new version, and the old ones are kept. The new
    version inherits the settings that --clear lists, unless you set or clear them.

    \b
    decisor fit penguins penguins.csv --label species
    decisor fit digits train.parquet --method knn -k 3
    """
    given = tuning | deciding | reading
    for declared in declarations():
        if declared.type is Sequence and declared.name in given:
            given[declared.name] = o.names(given[declared.name])
    for key in o.names(clear) or ():
        if key not in INHERITED or key in given:
            detail = f"name any of {', '.join(INHERITED)}, and none that you also set."
            raise BadParameter(detail, param_hint="--clear")
        given[key] = None
    with source(file) as rows, o.connect(url) as client, progress(f"Fitting {name}") as meter:
        fitted = client.fit(name, rows, live=live, progress=meter.describe, **given)
    (say_json if as_json else say_fit)(fitted)
    remark_if_staged(fitted)


@o.with_groups
def report(
    *,
    name: o.Name,
    details: Annotated[dict[str, bool], _DETAILS],
    version: o.Version = None,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Show the report, notes and options of the fit that made a version.

    \b
    decisor report fraud --thresholds
    """
    with o.connect(url) as client:
        stored = client.report(name, version=version)
    if as_json:
        say_json(stored)
    else:
        say_stored_report(stored, details)


@o.with_groups
def evaluate(
    *,
    name: o.Name,
    file: o.Table = STANDARD,
    label: o.Label = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Its rows are related. Default: a repeated id.")
    ] = None,
    out_of_scope: Annotated[
        str | None, Option(metavar="LABEL", help="Rows with this label belong to no class.")
    ] = None,
    details: Annotated[dict[str, bool], _DETAILS],
    version: o.Version = None,
    on_error: o.OnError = None,
    deciding: o.Deciding,
    reading: o.Reading,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Score a model on a labelled file.

    Prints the accuracy against the baseline, the confusion matrix, and each class's precision
    and recall. The label column defaults to the one that the model was fitted on.

    \b
    decisor evaluate penguins test.csv
    """
    given: dict[str, Any] = deciding | reading | {"on_error": on_error}
    with source(file) as rows, o.connect(url) as client, progress(f"Evaluating {name}"):
        figures = client.evaluate(
            name,
            rows,
            label=label,
            group=group,
            out_of_scope=out_of_scope,
            version=version,
            **given,
        )
    if as_json:
        say_json(figures)
    else:
        say(f"{name}, version {figures['version']}")
        if scope := figures["out_of_scope"]:
            say(f"Out of scope: {scope['caught']:,} of {scope['rows']:,} were caught.")
        say_evaluation(figures, figures["notes"], details)
        if any(each["drifted"] for each in figures["drift"]):
            say()
            say_drift(figures["drift"])
