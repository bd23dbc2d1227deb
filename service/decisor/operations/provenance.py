"""Who made a version, from what, and how it differs from that."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, Json, ValidationError

from decisor.fields import fault_list, invalid
from decisor.operations.names import MAX_VERSION
from decisor.store import Packed, Reader, VersionKey
from decisor.store.packing import fingerprints

# An event shows the values of these fields, which never hold users' text. It only names the others.
_SETTINGS = ("kind", "rule", "k", "metric", "weighting", "loss", "priors", "reject", "resolve")


class Provenance(BaseModel):
    """All are null for a version that release 0.1.0 made."""

    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    author: str | None = Field(None, max_length=200, description="The key that made the version.")
    origin: str | None = Field(
        None, max_length=32, description="The `action` of that event, such as `fit` or `patch`."
    )
    from_version: int | None = Field(
        None, ge=1, le=MAX_VERSION, description="What it was made from, or replaced."
    )
    changed: list[str] | None = Field(None, description="The fields that differ from that version.")
    accuracy: float | None = Field(None, description="From its fit's report.")


class Exported(Provenance):
    """What an export adds to a document, as `provenance`."""

    # As JSON text, since a document's matrices are read as floats and a report's hold counts.
    report: Json[dict[str, Any]] | None = None


def parse_exported(data: Any) -> Exported:
    try:
        return Exported.model_validate(data)
    except ValidationError as error:
        faults = fault_list(error)
        for fault in faults:
            fault["pointer"] = "/provenance" + fault.get("pointer", "")
        raise invalid(faults, "invalid_model") from None


def differences(reader: Reader, base: VersionKey | None, packed: Packed) -> dict[str, Any]:
    """An event's `from_version` and `changed`, with the settings `before` and `after`."""
    if base is None:
        return {"from_version": None, "changed": None}
    old, new = reader.fingerprints(base), fingerprints(packed.manifest, packed.chunk_digests)
    changed = [field for field in old | new if old.get(field) != new.get(field)]

    def settings(fields: Mapping[str, list[Any]]) -> dict[str, Any]:
        shown = {field: fields.get(field, [None]) for field in changed if field in _SETTINGS}
        return {field: value for field, (value, *chunks) in shown.items() if not chunks}

    values = {"before": settings(old), "after": settings(new)}
    return {"from_version": base.version, "changed": changed, **values}
