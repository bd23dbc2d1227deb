"""`decisor models ...`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Exit, Option, Typer, confirm

from decisor.cli import arguments as o
from decisor.cli import examples, releases
from decisor.cli.files import STANDARD, source, target
from decisor.cli.terminal import complain, percent, remark, say_json, say_result, say_table
from decisor.errors import ConflictError, InvalidError, counted, excerpt

if TYPE_CHECKING:
    from decisor.client import Summary

app = Typer(no_args_is_help=True, help="List, read, store, release, export and import models.")

_MODEL_FILE = "JSON, or what LightGBM's or XGBoost's save_model wrote; - for standard input."

for command in (
    releases.promote,
    releases.alias,
    releases.traffic,
    releases.events,
    examples.add_examples,
    examples.delete_example,
):
    app.command()(command)

Archive = Annotated[str, Argument(metavar="FILE", help="A zip file; - for the standard stream.")]


@app.command("list")
def list_models(
    kind: Annotated[
        str | None, Option("--kind", metavar="KIND", help="linear, distance, knn, bayes or trees.")
    ] = None,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """List the models."""
    with o.connect(url) as client:
        models = client.models(kind=kind)
    if as_json:
        say_json({"models": models})
    elif models:
        _say_summaries(models)
    else:
        remark(f"There are no {kind + ' ' if kind else ''}models. `decisor fit` makes one.")


@app.command()
def versions(name: o.Name, as_json: o.AsJson = False, url: o.Url = None) -> None:
    """List a model's versions, the newest first."""
    with o.connect(url) as client:
        history = client.versions(name)
    if as_json:
        say_json({"versions": history})
    else:
        _say_summaries(history)


def _say_summaries(summaries: Sequence["Summary"]) -> None:
    header = (
        "name",
        "version",
        "kind",
        "features",
        "classes",
        "created (UTC)",
        "author",
        "origin",
        "accuracy",
        "aliases",
    )
    rows = [
        (
            each["name"],
            each["version"],
            each["kind"],
            len(each["features"]),
            len(each["classes"]),
            each["created_at"][:16].replace("T", " "),
            each["author"] or "-",
            each["origin"] or "-",
            percent(each["accuracy"]),
            ", ".join(each.get("aliases", ["live"] * each.get("live", 0))),
        )
        for each in summaries
    ]
    say_table(header, rows, "<><>><<<><")


@app.command()
def get(
    name: o.Name,
    version: o.Version = None,
    as_json: Annotated[bool, Option("--json", hidden=True)] = False,  # it is JSON anyway
    url: o.Url = None,
) -> None:
    """Print a model's JSON document. Edit it, then `put` it back."""
    with o.connect(url) as client:
        say_json(client.get_json(name, version=version))


@app.command()
def put(
    name: o.Name,
    file: Annotated[str, Argument(metavar="FILE", help=_MODEL_FILE)] = STANDARD,
    classes: Annotated[
        str | None, Option(metavar="A,B", help="For a model file: its classes' names, in order.")
    ] = None,
    features: Annotated[
        str | None, Option(metavar="A,B", help="For a model file: its features' names, in order.")
    ] = None,
    live: o.Live = True,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Store a JSON document, or a LightGBM or XGBoost file, as a model's newest version."""
    with source(file) as document, o.connect(url) as client:
        stored = client.put(name, document.read(), classes=classes, features=features, live=live)
    say_result(as_json, stored, f"Stored {name} version {stored['version']}.")
    releases.remark_if_staged(stored)


@app.command()
def rollback(
    name: o.Name,
    version: o.VersionArgument = None,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Make an earlier version live again. With no VERSION, each use goes further back."""
    with o.connect(url) as client:
        if version is None:
            targets = [each for each in client.versions(name) if each.get("rollback_target")]
            if not targets:
                raise InvalidError(
                    f"Model {excerpt(name)} has no earlier version, apart from any that were "
                    "rolled back. To restore one of those, give its number."
                )
            version = targets[0]["version"]
        stored = client.promote(name, version)
    say_result(as_json, stored, f"Version {stored['version']} of {name} is live again.")


@app.command()
def delete(
    name: o.Name,
    version: Annotated[int | None, Option(metavar="N", help="Only this old version.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    purge: Annotated[bool, Option("--purge", help="Erase its recorded decisions too.")] = False,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Delete a model with all its versions. This cannot be undone."""
    what = name if version is None else f"version {version} of {name}"
    with o.connect(url) as client:
        if not yes:
            stored = (
                client.versions(name)
                if version is None
                else [client.summary(name, version=version)]
            )
            if not sys.stdin.isatty():
                raise BadParameter("with no terminal to ask on, it is needed.", param_hint="--yes")
            history = f" ({counted(len(stored), 'version')})" * (version is None)
            confirm(f"Delete {what}{history} for good?", abort=True, err=True)
        if version is None:
            client.delete(name, purge=purge)
        else:
            client.delete_version(name, version)
    say_result(as_json, {"deleted": name, "version": version}, f"Deleted {what}.")


@app.command()
def export(
    file: Archive = STANDARD,
    model: Annotated[list[str] | None, Option(metavar="NAMES", help="Only these models.")] = None,
    force: Annotated[bool, Option("--force", help="Replace FILE if it exists.")] = False,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Save every model's versions, aliases, reports, events and recording setting in a zip file.

    \b
    decisor models export models.zip
    """
    from decisor.cli.archive import write_archive

    if file == STANDARD and sys.stdout.isatty():
        raise BadParameter("name a file, such as models.zip.", param_hint="FILE")
    if file != STANDARD and Path(file).is_file() and not force:
        raise ConflictError(f"{file} exists. Name a new file, or add --force to replace it.")
    with o.connect(url) as client, target(file, mode=0o600) as out:
        saved = write_archive(client, o.names(model), out)
    if as_json and file != STANDARD:
        say_json({"file": file, "exported": saved})
    else:
        remark(f"Exported {_amount(saved)}.")


@app.command("import")
def import_models(file: Archive = STANDARD, as_json: o.AsJson = False, url: o.Url = None) -> None:
    """Restore an export, with its version numbers, aliases, events and recording settings.

    Nothing is replaced. A model whose name has a different history on this server is left out,
    and the exit code is 1. Importing twice is harmless.
    """
    from decisor.cli.archive import read_archive

    with source(file) as archive, o.connect(url) as client:
        outcome = read_archive(client, archive)
    present = f" Already there: {_amount(outcome.present)}." if outcome.present else ""
    say_result(as_json, outcome._asdict(), f"Imported {_amount(outcome.imported)}.{present}")
    for name, why in outcome.failed.items():
        complain(f"{name} was not imported in full. {why}")
    if outcome.failed:
        raise Exit(1)


def _amount(versions: dict[str, list[int]]) -> str:
    total = sum(map(len, versions.values()))
    return f"{counted(total, 'version')} of {counted(len(versions), 'model')}"
