"""`decisor models add-examples` and `decisor models delete-example`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from decisor.cli import arguments as o
from decisor.cli.files import STANDARD, source
from decisor.cli.messages import for_command_line
from decisor.cli.releases import remark_if_staged
from decisor.cli.terminal import remark, say_result
from decisor.errors import counted

if TYPE_CHECKING:
    from decisor.client import Summary


@o.with_groups
def add_examples(
    *,
    name: o.Name,
    file: o.Table = STANDARD,
    label: o.Label = None,
    id_column: Annotated[
        str | None, Option("--id", metavar="COLUMN", help="The column that names each row.")
    ] = None,
    version: o.Version = None,
    live: o.Live = True,
    reading: o.Reading,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Add labelled rows to a knn or distance model, as a new version."""
    options: dict[str, Any] = {"label": label, "id": id_column, "version": version, "live": live}
    with source(file) as rows, o.connect(url) as client:
        grown = client.add_examples(name, rows, **options, **reading)
    text = f"Stored {name} version {grown['version']}, with {counted(grown['rows'], 'row')} added."
    say_result(as_json, grown, text)
    _remark_on(grown, grown["notes"])


def delete_example(
    name: o.Name,
    example_id: Annotated[str, Argument(metavar="ID", help="The training row's id.")],
    purge: Annotated[
        bool, Option("--purge", help="Also delete every version that holds it, for good.")
    ] = False,
    version: o.Version = None,
    live: o.Live = True,
    as_json: o.AsJson = False,
    url: o.Url = None,
) -> None:
    """Make a version without a training row."""
    with o.connect(url) as client:
        done = client.delete_example(name, example_id, purge=purge, version=version, live=live)
    text = f"Version {done['version']} of {name} does not hold the row."
    if done["purged"]:
        text += f" Deleted the versions that did: {', '.join(map(str, done['purged']))}."
    say_result(as_json, done, text)
    _remark_on(done, done["notes"])


def _remark_on(stored: "Summary", notes: Sequence[str]) -> None:
    for note in notes:
        remark(for_command_line(note))
    remark_if_staged(stored)
