"""`decisor keys ...`."""

from typing import Annotated, Literal

from typer import Argument, Option, Typer

from decisor.cli import arguments as o
from decisor.cli.releases import say_events
from decisor.cli.terminal import remark, say_json, say_result, say_table

app = Typer(no_args_is_help=True, help="Make, list and revoke named keys.")

KeyName = Annotated[str, Argument(metavar="NAME", help="The key's name.")]


@app.command()
def create(
    name: KeyName,
    level: Annotated[Literal["admin", "classify"], Option(help="What it may do.")] = "classify",
    models: Annotated[
        list[str] | None, Option(metavar="PATTERNS", help="Only these, such as 'risk.*'.")
    ] = None,
    overrides: Annotated[
        bool, Option(help="Whether a request may bring its own loss, priors, reject and resolve.")
    ] = True,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Make a key, and print it. It cannot be shown again."""
    # An empty --models, as from an unset variable, must be refused and not mean every model.
    patterns = None if models is None else o.names(models)
    with o.connect(url) as client:
        made = client.create_key(name, level, models=patterns, overrides=overrides)
    say_result(as_json, made, made["key"])


@app.command("list")
def list_keys(as_json: o.AsJson = False, url: o.Url = None) -> None:
    """List the named keys."""
    with o.connect(url) as client:
        keys = client.keys()
    if as_json:
        say_json({"keys": keys})
    elif keys:
        rows = [
            (
                key["name"],
                key["level"],
                ", ".join(key["models"] or ["all"]),
                key["overrides"],
                key["created_at"][:16].replace("T", " "),
                key["created_by"],
            )
            for key in keys
        ]
        say_table(("name", "level", "models", "overrides", "created (UTC)", "by"), rows, "<" * 6)
    else:
        remark("There are no named keys. `decisor keys create` makes one.")


@app.command()
def revoke(name: KeyName, as_json: o.AsJson = False, url: o.Url = None) -> None:
    """Revoke a key at once, on every replica."""
    with o.connect(url) as client:
        client.revoke_key(name)
    say_result(as_json, {"revoked": name}, f"Revoked the key {name}.")


@app.command()
def events(as_json: o.AsJson = False, url: o.Url = None) -> None:
    """List who made and revoked keys."""
    with o.connect(url) as client:
        say_events(client.key_events(), as_json)
