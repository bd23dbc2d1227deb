"""Arguments and options that several commands share."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

if TYPE_CHECKING:
    from decisor.client import Client
    from decisor.client.options import Deciding, Reading


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise BadParameter("it is not JSON. Put it in single quotes, as --help shows.") from None


def json_option(example: str, meaning: str) -> Any:
    return Option(metavar="JSON", parser=parse_json, help=f"{meaning}: '{example}'.")


Name = Annotated[str, Argument(metavar="NAME", help="The model's name.")]
Table = Annotated[
    str,
    Argument(
        metavar="FILE",
        help="CSV, TSV, xlsx, Parquet, Arrow, .npy or JSON; - for standard input.",
        show_default=False,
    ),
]
Url = Annotated[str | None, Option("--url", metavar="URL", help="Default: DECISOR_URL.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Version = Annotated[int | None, Option(metavar="N", help="Default: the live version.")]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The column of true classes.")]

Loss = Annotated[Any, json_option('{"bad":{"good":5}}', "The cost of each true and decided class")]
Priors = Annotated[Any, json_option('{"good":0.9,"bad":0.1}', "For Bayes models")]
Reject = Annotated[Any, json_option('{"min_probability":0.9}', "When to give no label")]
Resolve = Annotated[
    bool | None, Option("--resolve/--no-resolve", help="Give a best guess for an undecided row.")
]

Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
]
Delimiter = Annotated[str | None, Option(metavar="CHAR", help="What separates cells.")]
Decimal = Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: . or ,")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Such as cp1251.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The worksheet of an xlsx file.")]


def deciding(loss: Any, priors: Any, reject: Any, resolve: bool | None) -> "Deciding":
    return {"loss": loss, "priors": priors, "reject": reject, "resolve": resolve}


def reading(
    header: bool | None,
    delimiter: str | None,
    decimal: str | None,
    encoding: str | None,
    sheet: str | None,
) -> "Reading":
    return {
        "header": header,
        "delimiter": "\t" if delimiter == r"\t" else delimiter,
        "decimal": decimal,
        "encoding": encoding,
        "sheet": sheet,
    }


def names(values: list[str] | None) -> list[str] | None:
    """A list option may be repeated, or hold commas. As JSON, its names may hold commas."""
    if not values:
        return None
    lists = (parse_json(text) if text.startswith('["') else text.split(",") for text in values)
    return [name for each in lists for name in each]


def connect(url: str | None) -> "Client":
    from decisor.client import Client

    return Client(url)
