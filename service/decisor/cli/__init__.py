"""The `decisor` command. Each command imports what it needs, so that --help is instant."""

import sys
from typing import Annotated

from typer import Exit, Option, Typer

from decisor import __version__
from decisor.cli import decisions, keys, models, releases
from decisor.cli.classify import classify
from decisor.cli.learning import columns, evaluate, fit, report
from decisor.cli.plot import plot
from decisor.cli.serve import serve
from decisor.cli.terminal import complain
from decisor.errors import DecisorError, UnavailableError

FAILED, UNAVAILABLE = 1, 3  # 2 is a wrong command line

app = Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    serve,
    columns,
    fit,
    report,
    classify,
    evaluate,
    releases.compare,
    decisions.monitor,
    plot,
):
    app.command()(command)
app.add_typer(models.app, name="models")
app.add_typer(decisions.app, name="decisions")
app.add_typer(keys.app, name="keys")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"decisor {__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Fit, store and serve classifiers.

    \b
    decisor serve                                       (leave this running)
    decisor fit penguins penguins.csv --label species
    decisor classify penguins new.csv > answers.csv

    The other commands talk to the server at DECISOR_URL (default http://127.0.0.1:8000),
    with the key in DECISOR_API_KEY.

    Exit codes: 0 done, 1 refused or failed, 2 wrong command line, 3 server unavailable.
    """


def main() -> None:
    try:
        app(prog_name="decisor")
    except DecisorError as error:
        complain(error.detail, error.code, error.errors)
        sys.exit(UNAVAILABLE if isinstance(error, UnavailableError) else FAILED)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        sys.exit(FAILED)
