"""`decisor serve`. A flag that is left out stays None, so that its DECISOR_* variable applies."""

from typing import Annotated

from typer import Option


def serve(
    host: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Any but loopback needs a key.  [default: 127.0.0.1]"),
    ] = None,
    port: Annotated[int | None, Option(metavar="N", help="[default: 8000]")] = None,
    workers: Annotated[int | None, Option(metavar="N", help="Processes.  [default: 1]")] = None,
    database: Annotated[
        str | None,
        Option(metavar="URL", help="sqlite:/// or postgresql://  [default: sqlite:///decisor.db]"),
    ] = None,
    demo: Annotated[
        bool | None, Option("--demo", help="Add example models. Yours are never replaced.")
    ] = None,
) -> None:
    """Run the service.

    Every setting is also a DECISOR_* environment variable, such as DECISOR_PORT.
    """
    from decisor.api.serve import serve as run

    run(host=host, port=port, workers=workers, database=database, demo=demo)
