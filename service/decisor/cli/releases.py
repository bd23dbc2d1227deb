"""`decisor compare`, and the `decisor models` commands for aliases, trials and events."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from decisor.cli import arguments as o
from decisor.cli.files import STANDARD, source
from decisor.cli.messages import for_command_line
from decisor.cli.terminal import (
    percent,
    progress,
    remark,
    rounded,
    say,
    say_json,
    say_result,
    say_table,
)
from decisor.errors import counted

if TYPE_CHECKING:
    from decisor.client import Summary
    from decisor.client.routes.releases import Comparison, Traffic

_SHOWN_PAIRS = 20
_IN_OWN_COLUMN = ("time", "actor", "action", "version", "live")
_NOT_SHOWN = ("request_id", "before", "after", "changed")


def remark_if_staged(stored: "Summary") -> None:
    if not stored["live"]:
        command = f"decisor models promote {stored['name']} {stored['version']}"
        remark(f"It is staged. `{command}` makes it live.")


def promote(
    name: o.Name, version: o.VersionArgument, as_json: o.AsJson = False, url: o.Url = None
) -> None:
    """Make a version the live one. This ends its trial."""
    with o.connect(url) as client:
        stored = client.promote(name, version)
    say_result(as_json, stored, f"Version {stored['version']} of {name} is live.")


def alias(
    name: o.Name,
    alias: Annotated[str | None, Argument(help="Such as staging.")] = None,
    version: o.VersionArgument = None,
    delete: Annotated[bool, Option("--delete", help="Remove ALIAS.")] = False,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Point an alias at a version, or remove it. Then list the model's aliases."""
    if (version is not None) + delete != (alias is not None):
        raise BadParameter("give it with either a VERSION or --delete.", param_hint="ALIAS")
    with o.connect(url) as client:
        if alias is not None and delete:
            client.delete_alias(name, alias)
        elif alias is not None:
            client.set_alias(name, alias, version)
        aliases = client.aliases(name)
    if as_json:
        say_json({"model": name, "aliases": aliases})
    else:
        say_table(("alias", "version"), aliases.items(), "<>")


def traffic(
    name: o.Name,
    candidate: o.VersionArgument = None,
    share: Annotated[
        float | None, Option(metavar="X", help="The candidate answers this share, such as 0.05.")
    ] = None,
    shadow: Annotated[
        bool, Option("--shadow", help="The candidate scores requests after they are answered.")
    ] = False,
    end: Annotated[bool, Option("--end", help="Show the results, and end the trial.")] = False,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Try a candidate on real requests, or show how its trial is going.

    \b
    decisor models traffic credit 7 --shadow
    decisor models traffic credit
    """
    if (candidate is not None) != (shadow or share is not None) or (end and candidate is not None):
        raise BadParameter(
            "give it with --share or --shadow, and no --end.", param_hint="CANDIDATE"
        )
    with o.connect(url) as client:
        if candidate is None:
            results = client.traffic(name)
        else:
            results = client.set_traffic(name, candidate, share=share, shadow=shadow)
        if end:
            client.end_traffic(name)
    (say_json if as_json else _say_traffic)(results)
    if end:
        remark("The trial has ended.")


def _say_traffic(trial: "Traffic") -> None:
    roles = [f"answers {trial['share'] * 100:g}% of requests"] * (trial["share"] > 0)
    role = " and ".join(roles + ["is a shadow"] * trial["shadow"]) or "gets no requests"
    say(f"Version {trial['live']} is live. Version {trial['candidate']} {role}.")
    say(
        f"Compared {counted(trial['rows'], 'row')}, with agreement {percent(trial['agreement'])}. "
        f"Skipped under load: {trial['skipped']:,}. Failed: {trial['failed']:,}."
    )
    if pairs := trial["table"][:_SHOWN_PAIRS]:
        say()
        rows = [(_label(p["live"]), _label(p["candidate"]), f"{p['rows']:,}") for p in pairs]
        say_table(("live", "candidate", "rows"), rows, "<<>")


def events(name: o.Name, as_json: o.AsJson = False, url: o.Url = None) -> None:
    """List who changed a model, and how, newest first."""
    with o.connect(url) as client:
        say_events(client.events(name), as_json)


def say_events(events: Sequence[Mapping[str, Any]], as_json: bool) -> None:
    if as_json:
        say_json({"events": events})
        return
    rows = [
        (
            event["time"][:19].replace("T", " "),
            event["actor"],
            event["action"],
            event["version"] or "",
            "live" * event["live"],
            "; ".join(_details(event)),
        )
        for event in events
    ]
    say_table(("time (UTC)", "actor", "action", "version", "", "details"), rows, "<<<><<")


def _details(event: Mapping[str, Any]) -> list[str]:
    before, after = event.get("before") or {}, event.get("after") or {}
    changes = [
        f"{field} {json.dumps(before[field])} -> {json.dumps(after[field])}"
        if field in before and field in after
        else f"{field} changed"
        for field in event.get("changed") or ()
    ]
    shown = (key for key in event if key not in (*_IN_OWN_COLUMN, *_NOT_SHOWN))
    return [*(f"{key}={event[key]}" for key in shown if event[key] is not None), *changes]


@o.with_groups
def compare(
    *,
    name: o.Name,
    first: o.VersionArgument,
    second: o.VersionArgument,
    file: o.Table = STANDARD,
    label: o.Label = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Columns to show with each row.")
    ] = None,
    limit: Annotated[int, Option(metavar="N", min=0, help="The most rows to show.")] = 50,
    reading: o.Reading,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Show two versions on one file: their figures, and the rows on which they differ.

    The figures need a column of true classes. Nothing is recorded.

    \b
    decisor compare credit live 7 recent.csv --keep application
    """
    kept = o.names(keep) or ()
    with source(file) as rows, o.connect(url) as client, progress(f"Comparing {name}"):
        compared = client.compare(name, first, second, rows, label=label, keep=kept, **reading)
    if as_json:
        say_json(compared)
    else:
        _say_comparison(compared, limit)


def _say_comparison(compared: "Comparison", limit: int) -> None:
    versions = [f"version {number}" for number in compared["versions"]]
    for note in compared["notes"]:
        say(f"- {for_command_line(note)}")
    if figures := compared["figures"]:
        lines = [
            ("accuracy", *(percent(each["accuracy"]) for each in figures)),
            ("average loss", *(rounded(each["average_loss"]) for each in figures)),
            ("no label", *(f"{each['undecided']:,}" for each in figures)),
        ]
        recalls = [{c["class"]: c["recall"] for c in each["per_class"]} for each in figures]
        for name in list(recalls[0] | recalls[1])[:_SHOWN_PAIRS]:
            lines.append((f"recall of {name}", *(percent(each.get(name)) for each in recalls)))
        say_table(("", *versions), lines, "<>>")
        say()
    differences = compared["differences"]
    say(f"They differ on {len(differences):,} of {counted(compared['rows'], 'row')}.")
    if shown := differences[:limit]:
        header = ("row", *shown[0].get("kept", ()), *versions, *["true"] * ("truth" in shown[0]))
        rows = [
            (
                each["row"] + 1,
                *("" if cell is None else cell for cell in each.get("kept", {}).values()),
                *map(_label, each["labels"]),
                *([_label(each["truth"])] if "truth" in each else ()),
            )
            for each in shown
        ]
        say()
        say_table(header, rows, ">" + "<" * (len(header) - 1))
    if len(differences) > limit:
        say(f"{len(differences) - limit:,} more are not shown. Raise --limit, or use --json.")


def _label(label: object) -> object:
    return "(no label)" if label is None else label
