"""`decisor columns`."""

from typing import Annotated, Any

from decisor.cli import arguments as o
from decisor.cli.files import STANDARD, source
from decisor.cli.messages import for_command_line
from decisor.cli.terminal import say, say_json, say_table

_EXAMPLES_WIDTH = 48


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
