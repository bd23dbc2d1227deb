"""Documents on their way into and out of the store."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from decisor.classifier import Classifier
from decisor.engine.parallel import run_blocks
from decisor.errors import InvalidError, excerpt
from decisor.limits import Limits
from decisor.operations.provenance import Provenance
from decisor.store import Packed, Record, pack
from decisor.store.state import timestamp


class Draft(NamedTuple):
    """A document that has compiled, so it cannot fail once it is stored."""

    classifier: Classifier
    summary: dict[str, Any]
    packed: Packed
    report: Mapping[str, Any] | None = None  # of the fit that made it

    @classmethod
    def of(cls, data: Mapping[str, Any], limits: Limits) -> "Draft":
        classifier = Classifier(data, limits)
        document = classifier.document
        # Hashing a large model takes about as long as indexing it, and neither holds the GIL.
        jobs: list[Callable[[], Any]] = [classifier.prepare, lambda: pack(document.plain())]
        _, packed = run_blocks(lambda at: jobs[at.start](), len(jobs), 1)
        return cls(classifier, document.summary(), packed)


def stamp(record: Record) -> dict[str, Any]:
    name, version, _ = record.key
    return {"name": name, "version": version, "created_at": timestamp(record.created_at)}


def describe(record: Record) -> dict[str, Any]:
    return stamp(record) | record.summary | (record.provenance or Provenance().model_dump())


def created_at(data: Mapping[str, Any]) -> datetime:
    """The creation time in an exported document. A time without a zone is UTC."""
    if (given := data.get("created_at")) is None:
        return datetime.now(UTC)
    try:
        when = datetime.fromisoformat(given)
        return when.replace(tzinfo=when.tzinfo or UTC).astimezone(UTC)
    except (TypeError, ValueError, OverflowError):
        detail = f"{excerpt(given)} is not a time. Write it as 2030-01-31T12:00:00Z."
        raise InvalidError(
            detail, code="invalid_model", errors=[{"pointer": "/created_at", "detail": detail}]
        ) from None


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7396: objects merge, null removes, and anything else replaces."""
    if not isinstance(patch, Mapping):
        return patch
    merged = dict(target) if isinstance(target, Mapping) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged
