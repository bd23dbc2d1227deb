"""The `decisor` command. Each command imports what it needs, so that --help is instant."""

import sys

import typer

from decisor.cli.serve import serve
from decisor.errors import DecisorError

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command()(serve)


@app.callback()
def _root() -> None:
    """Store classifiers, and classify with them."""


def main() -> None:
    try:
        app(prog_name="decisor")
    except DecisorError as error:
        sys.exit(f"Error: {error.detail}")
