"""Turning a model's record of decisions on and off. The record itself is in `records/`."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from decisor.errors import ForbiddenError
from decisor.operations.keys import Caller
from decisor.operations.loader import Served
from decisor.operations.names import find_state
from decisor.operations.write_options import WriteOptions
from decisor.store import Reader, Writer


class RecordingSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    id: Annotated[str, Field(min_length=1, max_length=1000)] | None = Field(
        None, description="The column that names each row. Without one, ids are made up."
    )
    days: Annotated[float, Field(gt=0, le=36_525)] | None = Field(
        None, description="Decisions are erased at this age, old ones too. Default: never."
    )
    sample: float = Field(1.0, gt=0, le=1, description="The share of the rows to record.")


_OFF = {"enabled": False, "id": None, "days": None, "sample": 1.0}


def settings_of(reader: Reader, name: str) -> dict[str, Any]:
    return {"model": name, **(find_state(reader, name).recording or _OFF)}


def configure(
    writer: Writer, name: str, settings: RecordingSettings | None, options: WriteOptions
) -> dict[str, Any]:
    """None stops recording. What was recorded still expires after `days`."""
    options.check(state := find_state(writer, name))
    before = state.recording or _OFF
    after = before | {"enabled": False} if settings is None else {"enabled": True, **vars(settings)}
    if after != before:
        writer.set_state(name, state._replace(recording=after))
        writer.log(name, options.author, "recording", **after)
    return {"model": name, **after}


def unrecorded(served: Served, caller: Caller) -> Served:
    """The same model, for a request whose decisions are not to be recorded."""
    if not caller.is_admin:
        raise ForbiddenError("Only an admin key may keep decisions out of the record.")
    return replace(served, state=served.state._replace(recording=None))
