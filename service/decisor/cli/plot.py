"""`decisor plot`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from decisor.cli import arguments as o
from decisor.cli.files import STANDARD, target
from decisor.cli.terminal import progress, remark, say_json


class Format(StrEnum):
    SVG = "svg"
    PNG = "png"


def _range(text: str) -> Any:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise BadParameter("give two numbers, such as 0,10.") from None
    return low, high


Range = Annotated[Any, Option(metavar="LOW,HIGH", parser=_range, help="In the feature's units.")]
_VIEW = o.Group(
    x=Annotated[str | None, Option("--x", "-x", metavar="FEATURE", help="Across.")],
    y=Annotated[str | None, Option("--y", "-y", metavar="FEATURE", help="Up the side.")],
    x_range=Range,
    y_range=Range,
    hold=Annotated[Any, o.json_option('{"sex":"male"}', "Where the other features are")],
    width=Annotated[int | None, Option(metavar="N", help="From 320 to 2000.")],
    version=o.Version,
)


@o.with_groups
def plot(
    *,
    name: o.Name,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="An .svg or .png file.")
    ] = None,
    view: Annotated[dict[str, Any], _VIEW],
    curves: Annotated[
        bool, Option("--curves", help="Draw an additive model's curves, or those of -x and -y.")
    ] = False,
    format: Annotated[Format | None, Option(help="Default: from --output, else svg.")] = None,
    deciding: o.Deciding,
    as_json: Annotated[bool, Option("--json", help="Print the file's name as JSON.")] = False,
    url: o.Url = None,
) -> None:
    """Draw a model's decision regions, or its curves.

    Without --output, the picture goes to a pipe if there is one, else to a new file NAME.svg.
    Without -x and -y, two features that tell the classes apart are chosen.

    \b
    decisor plot penguins -x bill_length_mm -y flipper_length_mm -o penguins.png
    """
    suffix = Path(output or "").suffix.lower().lstrip(".")
    if format is None and suffix and suffix not in list(Format):
        raise BadParameter("name an .svg or a .png file.", param_hint="--output")
    format = format or Format(suffix or "svg")
    if output is None:
        output = _new_file(name, format) if as_json or sys.stdout.isatty() else STANDARD
    if output == STANDARD and (as_json or sys.stdout.isatty()):
        raise BadParameter("name a file for the picture.", param_hint="--output")
    with o.connect(url) as client, progress(f"Drawing {name}"):
        if curves:
            picture = client.curves(name, format=format.value, **_for_curves(view | deciding))
        else:
            picture = client.plot(name, format=format.value, **view, **deciding)
    with target(output) as out:
        out.write(picture)
    if as_json:
        say_json({"model": name, "file": output, "format": format})
    elif output != STANDARD:
        remark(f"Wrote {output}.")


def _for_curves(options: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    features = [given.pop(side) for side in ("x", "y") if side in given]
    if others := given.keys() - {"width", "version"}:
        flag = "--" + min(others).replace("_", "-")
        raise BadParameter("this applies to regions, not to --curves.", param_hint=flag)
    return given | {"features": features or None}


def _new_file(name: str, format: Format) -> str:
    file, number = f"{name}.{format}", 1
    while Path(file).exists():
        number += 1
        file = f"{name}-{number}.{format}"
    return file
