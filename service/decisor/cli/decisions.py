"""`decisor decisions ...` and `decisor monitor`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option, Typer

from decisor.cli import arguments as o
from decisor.cli.files import STANDARD, TerminalOutput, source, target
from decisor.cli.reports import say_drift, say_evaluation
from decisor.cli.terminal import percent, remark, say, say_json, say_result, say_table, shown
from decisor.errors import counted

if TYPE_CHECKING:
    from decisor.client.routes.records import Recording, Shares

app = Typer(no_args_is_help=True, help="Record, look up, export and erase a model's decisions.")

Id = Annotated[str, Argument(metavar="ID", help="The decision's id.")]
Outcome = Annotated[
    bool | None, Option("--outcome/--no-outcome", help="Only those with, or without, an outcome.")
]
_PERIOD = o.Group(
    since=Annotated[
        str | None, Option(metavar="TIME", help="A date or a time, in UTC by default.")
    ],
    until=Annotated[str | None, Option(metavar="TIME", help="Like --since. It is not included.")],
    version=Annotated[str | None, Option(metavar="N", help="Default: every version.")],
)
Period = Annotated[dict[str, Any], _PERIOD]
_SHOWN_UNKNOWN, _SHOWN_SHARES = 10, 4


@app.command()
def record(
    name: o.Name,
    id: Annotated[
        str | None, Option("--id", metavar="COLUMN", help="Names each row. Default: made-up ids.")
    ] = None,
    days: Annotated[
        float | None, Option(metavar="N", help="Erase decisions at this age, old ones too.")
    ] = None,
    sample: Annotated[float, Option(metavar="SHARE", help="The share of rows to record.")] = 1.0,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Record each row before it is answered, from now on.

    \b
    decisor decisions record credit --id application --days 400
    """
    with o.connect(url) as client:
        _say_recording(client.set_recording(name, id=id, days=days, sample=sample), as_json)


@app.command()
def status(name: o.Name, as_json: o.AsJson = False, url: o.Url = None) -> None:
    """Show whether and how decisions are recorded."""
    with o.connect(url) as client:
        _say_recording(client.recording(name), as_json)


@app.command()
def stop(name: o.Name, as_json: o.AsJson = False, url: o.Url = None) -> None:
    """Stop recording. What was recorded is kept until it expires."""
    with o.connect(url) as client:
        client.stop_recording(name)
        _say_recording(client.recording(name), as_json)


def _say_recording(settings: "Recording", as_json: bool) -> None:
    kept = f"for {settings['days']:g} days" if settings["days"] else "until they are erased"
    text = f"The decisions of {settings['model']} are not being recorded."
    if settings["enabled"]:
        share = (
            "every decision" if settings["sample"] == 1 else f"{settings['sample']:g} of the rows"
        )
        ids = f"ids from the column {settings['id']}" if settings["id"] else "given or made-up ids"
        text = f"Recording {share} of {settings['model']}, with {ids}."
    say_result(as_json, settings, f"{text} Recorded ones are kept {kept}.")


@app.command()
def show(
    name: o.Name,
    id: Id,
    reasons: Annotated[bool, Option("--reasons", help="Work out the reasons again.")] = False,
    url: o.Url = None,
) -> None:
    """Print the decisions with an id as JSON, newest first."""
    with o.connect(url) as client:
        say_json({"decisions": client.decisions(name, id, include=["reasons"] if reasons else [])})


@app.command("list")
@o.with_groups
def list_decisions(
    *,
    name: o.Name,
    period: Period,
    outcome: Outcome = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="How many to list.")] = 20,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """List the newest decisions."""
    with o.connect(url) as client:
        found: list[Any] = client.list_decisions(name, outcome=outcome, limit=limit, **period)
    if as_json:
        say_json({"decisions": found})
        return
    header = ("time", "id", "actor", "version", "label", "reason", "outcome")
    rows = [["" if each[key] is None else each[key] for key in header] for each in found]
    say_table(header, rows, "<<<><<<")


@app.command()
@o.with_groups
def export(
    *,
    name: o.Name,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="CSV, or Parquet if it is so named.")
    ] = STANDARD,
    period: Period,
    outcome: Outcome = None,
    escape: Annotated[
        bool | None,
        Option("--escape/--no-escape", help="Keep a spreadsheet from running CSV cells."),
    ] = None,
    url: o.Url = None,
) -> None:
    """Write decisions to a file. With --outcome it is ready to fit from.

    \b
    decisor decisions export credit --outcome -o labelled.parquet
    """
    kind: Any = "parquet" if output.lower().endswith(".parquet") else "csv"
    with o.connect(url) as client, target(output, 0o600) as out:
        file = client.export_decisions(name, format=kind, outcome=outcome, escape=escape, **period)
        (TerminalOutput() if out.isatty() else out).write(file)


@app.command()
@o.with_groups
def outcomes(
    *,
    name: o.Name,
    file: o.Table = STANDARD,
    id: Annotated[str | None, Option("--id", metavar="COLUMN", help="The column of ids.")] = None,
    label: o.Label = None,
    reading: o.Reading,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Join a file of ids and true labels to past decisions."""
    with source(file) as rows, o.connect(url) as client:
        joined = client.add_outcomes(name, rows, id=id, label=label, **reading)
    found = f"{counted(joined['matched'], 'id')} to {counted(joined['decisions'], 'decision')}"
    say_result(as_json, joined, f"Joined the outcomes of {found}.")
    if (unknown := joined["unknown"]) and not as_json:
        some = ", ".join(map(str, unknown[:_SHOWN_UNKNOWN]))
        more = " --json lists them all." * (len(unknown) > _SHOWN_UNKNOWN)
        remark(f"No decision was found for {counted(len(unknown), 'id')}: {some}.{more}")


@app.command()
def erase(
    name: o.Name,
    ids: Annotated[list[str], Argument(metavar="ID...", help="The decisions' ids.")],
    url: o.Url = None,
) -> None:
    """Erase every decision with these ids. It cannot be undone."""
    if not all(ids):
        raise BadParameter("an id cannot be empty.", param_hint="ID")
    with o.connect(url) as client:
        for each in ids:
            client.erase_decisions(name, each)
            say(f"Erased the decisions of {name} with the id {each}.")


@o.with_groups
def monitor(*, name: o.Name, period: Period, as_json: o.AsJson = False, url: o.Url = None) -> None:
    """Show what a model has answered by day, how well, and whether its inputs have drifted.

    It needs recorded decisions: see `decisor decisions record`.

    \b
    decisor monitor credit --since 2027-01-01
    """
    with o.connect(url) as client:
        found = client.monitor(name, **period)
    if as_json:
        say_json(found)
        return
    if not found["rows"]:
        say(f"{name} has no recorded decisions in this period.")
        return
    say(f"{name}: {counted(found['rows'], 'decision')}. {_shares(found)}.")
    say()
    rows = [
        (
            day["day"],
            f"{day['rows']:,}",
            _shares(day),
            f"{day['outcomes']:,}",
            percent(day["accuracy"]),
            ", ".join(day["drifted"]),
        )
        for day in found["days"]
    ]
    say_table(("day (UTC)", "rows", "answers", "outcomes", "accuracy", "drifted"), rows, "<><>><")
    say()
    say_drift(found["drift"], found["notes"])
    if found["performance"]:
        say()
        say("On the decisions that have outcomes:")
        say_evaluation(found["performance"])


def _shares(figures: "Shares") -> str:
    shares = [*figures["labels"].items(), *((f"({k})", v) for k, v in figures["reasons"].items())]
    largest = sorted(shares, key=lambda pair: -pair[1])[:_SHOWN_SHARES]
    return ", ".join(f"{shown(name)} {percent(share)}" for name, share in largest if share)
