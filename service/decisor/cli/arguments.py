"""Arguments and options that several commands share."""

import json
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Context, Option

if TYPE_CHECKING:
    from decisor.client import Client


class Group:
    """Several flags, by name and annotation, that a command takes as one dict.

    The dict holds only the flags that were typed, so `--loss null` differs from no `--loss`.
    """

    def __init__(self, **flags: Any):
        self.flags = flags


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Give Typer the flags of each parameter that is annotated with a `Group`."""
    parameters = [Parameter("context", Parameter.KEYWORD_ONLY, annotation=Context)]
    groups: dict[str, Group] = {}
    for name, own in signature(command).parameters.items():
        own = own.replace(kind=Parameter.KEYWORD_ONLY)
        group = getattr(own.annotation, "__metadata__", [None])[0]
        if isinstance(group, Group):
            groups[name] = group
            for flag, annotation in group.flags.items():
                parameters.append(own.replace(name=flag, annotation=annotation, default=None))
        else:
            parameters.append(own)

    @wraps(command)
    def run(context: Any, **values: Any) -> None:
        typed = {key for key in values if context.get_parameter_source(key).name == "COMMANDLINE"}
        for name, group in groups.items():
            flags = {flag: values.pop(flag) for flag in group.flags}
            values[name] = {flag: value for flag, value in flags.items() if flag in typed}
        command(**values)

    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise BadParameter("it is not JSON. Put it in single quotes, as --help shows.") from None


def parse_version(text: str) -> int | str:
    return int(text) if text.isdecimal() and len(text) < 20 else text


def json_option(example: str, meaning: str) -> Any:
    return Option(metavar="JSON", parser=parse_json, help=f"{meaning}: '{example}'.")


def _delimiter(text: str) -> str:
    return "\t" if text == r"\t" else text


Name = Annotated[str, Argument(metavar="NAME", help="The model's name.")]
Table = Annotated[
    str,
    Argument(
        metavar="FILE",
        help="CSV, TSV, xlsx, Parquet, Arrow, .npy, JSON (Lines) or zip; - for standard input.",
        show_default=False,
    ),
]
Url = Annotated[str | None, Option("--url", metavar="URL", help="Default: DECISOR_URL.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Version = Annotated[
    Any, Option(metavar="N", parser=parse_version, help="Or an alias. Default: the live version.")
]
VersionArgument = Annotated[Any, Argument(parser=parse_version, help="A number or an alias.")]
Live = Annotated[
    bool, Option("--live/--no-live", help="--no-live stages the version, for later promotion.")
]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The column of true classes.")]
OnError = Annotated[
    str | None,
    Option(metavar="WHAT", help="undecided leaves a bad row without a label. Default: refuse."),
]

_DECIDING = Group(
    loss=Annotated[
        Any, json_option('{"bad":{"good":5}}', "The cost of each true and decided class")
    ],
    priors=Annotated[Any, json_option('{"good":0.9,"bad":0.1}', "For Bayes models")],
    reject=Annotated[Any, json_option('{"min_probability":0.9}', "When to give no label")],
    resolve=Annotated[
        bool | None,
        Option("--resolve/--no-resolve", help="Give a best guess for an undecided row."),
    ],
)
_READING = Group(
    header=Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ],
    delimiter=Annotated[
        str | None, Option(metavar="CHAR", parser=_delimiter, help="What separates cells.")
    ],
    decimal=Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: . or ,")],
    encoding=Annotated[str | None, Option(metavar="NAME", help="Such as cp1251.")],
    sheet=Annotated[str | None, Option(metavar="NAME", help="The worksheet of an xlsx file.")],
    footer=Annotated[
        bool | None,
        Option("--footer/--no-footer", help="Whether the last lines may be totals or footnotes."),
    ],
)
Deciding = Annotated[dict[str, Any], _DECIDING]
Reading = Annotated[dict[str, Any], _READING]


def names(values: list[str] | None) -> list[str] | None:
    """A list option may be repeated, or hold commas. As JSON, its names may hold commas."""
    if not values:
        return None
    lists = (parse_json(text) if text.startswith('["') else text.split(",") for text in values)
    return [name for each in lists for name in each]


def connect(url: str | None) -> "Client":
    from decisor.client import Client

    return Client(url)
