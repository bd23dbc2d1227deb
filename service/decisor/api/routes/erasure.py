"""DELETE /models/{name}/examples/{id}."""

from typing import Annotated

from pydantic import Field

from decisor.api.call import Call
from decisor.api.responses import Response, written_response
from decisor.api.routing import Route
from decisor.api.schemas import Live, Stored, VersionOption
from decisor.operations import erasure

Purge = Annotated[
    bool, Field(description="Also delete the versions that hold the row, from the files too.")
]


class ExampleDeleted(Stored):
    rows: int = Field(description="How many rows had the id.")
    purged: list[int] = Field(description="The versions that were deleted.")
    notes: list[str]


@Route(
    "DELETE /models/{name}/examples/{id:path}",
    "Make a version without a training row",
    tag="Learn",
    answer=ExampleDeleted,
    conditional=True,
    parameter_examples={"name": "mine", "id": "row-1"},
)
async def delete_example(
    call: Call,
    name: str,
    id: str,
    purge: Purge = False,
    version: VersionOption = None,
    live: Live = True,
) -> Response:
    """For knn and distance models whose rows have ids.

    A purge changes nothing if an alias, a trial or a recorded decision names one of the versions
    that hold the row (409).
    """
    work = erasure.purge_example if purge else erasure.delete_example
    options = call.write_options(live)
    done = await call.write(name, work, call.service.catalog, name, id, version, options)
    return written_response(done.written, rows=done.rows, purged=done.purged, notes=done.notes)
