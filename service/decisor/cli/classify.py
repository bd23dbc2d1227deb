"""`decisor classify`."""

import io
import math
import os
import sys
from typing import Annotated, Any

from typer import BadParameter, Option

from decisor.cli import arguments as o
from decisor.cli.files import STANDARD, MeteredFile, TerminalOutput, is_same, source, target
from decisor.cli.terminal import progress, remark


@o.with_groups
def classify(
    *,
    name: o.Name,
    file: o.Table = STANDARD,
    output: Annotated[
        str,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="CSV, or a workbook if it ends in .xlsx. Written only if all goes well.",
        ),
    ] = STANDARD,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Copy these input columns, such as an id.")
    ] = None,
    include: Annotated[
        list[str] | None,
        Option(metavar="WHAT", help="probabilities, scores, reasons, or explanation."),
    ] = None,
    max_reasons: Annotated[
        int | None, Option(metavar="N", help="The most reasons for each row; by default 4.")
    ] = None,
    top: Annotated[
        int | None, Option(metavar="N", help="Add the N most probable classes of each row.")
    ] = None,
    escape: Annotated[
        bool, Option(help="In CSV, put ' before text that a spreadsheet would run as a formula.")
    ] = True,
    version: o.Version = None,
    subject: Annotated[
        str | None, Option(metavar="TEXT", help="A canary sends each subject to one version.")
    ] = None,
    record: Annotated[
        bool, Option(help="--no-record keeps test rows out of the record. It needs an admin key.")
    ] = True,
    on_error: o.OnError = None,
    deciding: o.Deciding,
    reading: o.Reading,
    as_json: Annotated[
        bool, Option("--json", help="Print one JSON object, as the API answers. Not streamed.")
    ] = False,
    url: o.Url = None,
) -> None:
    """Classify the rows of a file, and print CSV.

    CSV, JSON Lines, Parquet and Arrow of any size are streamed, in row order,
    through one version of the model.
    An undecided row has an empty label and a reason, and is not a failure.

    \b
    decisor classify penguins new.csv --keep id --include probabilities > answers.csv
    """
    as_xlsx = output.lower().endswith(".xlsx")
    if as_json and as_xlsx:
        raise BadParameter("JSON cannot be written to a workbook.", param_hint="--json")
    options: dict[str, Any] = {
        "version": version,
        "subject": subject,
        "record": None if record else False,
        "include": o.names(include),
        "max_reasons": max_reasons,
        "keep": o.names(keep) or (),
        "top": top,
        "on_error": on_error,
        **deciding,
        **reading,
    }
    on_screen = output == STANDARD and sys.stdout.isatty()
    with source(file) as rows, o.connect(url) as client:
        if is_same(rows, output):
            raise BadParameter("the answers would replace the input.", param_hint="--output")
        size = os.fstat(rows.fileno()).st_size or None
        delay = 0 if as_json or output != STANDARD else _delay()
        with target(output) as out, progress(f"Classifying with {name}", size, delay) as meter:
            samples = io.BufferedReader(MeteredFile(rows, meter))
            out = TerminalOutput() if on_screen else out
            if as_json:
                client.classify_to_json(name, samples, answer := io.BytesIO(), **options)
                meter.close()
                out.write(answer.getvalue())
                out.write(b"\n")
                return
            if as_xlsx:
                notes = client.classify_to_xlsx(name, samples, out, **options)
            else:
                notes = client.classify_to_csv(name, samples, out, escape=escape, **options)
            meter.close()
            for note in notes:
                remark(note)


def _delay() -> float:
    """The bar must not mix with answers on the screen, whether direct or through `head`."""
    return math.inf if sys.stdout.isatty() else 0 if sys.stdout.seekable() else 3
