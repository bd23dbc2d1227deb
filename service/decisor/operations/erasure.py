"""Deleting a training row from a model, and from its older versions too."""

from contextlib import suppress
from typing import Any, NamedTuple

from decisor.errors import ConflictError
from decisor.learning.forgetting import KERNEL_BASES, holds_example, is_kernel, without_example
from decisor.models import Document
from decisor.operations.catalog import Catalog, Written, retire_unused
from decisor.operations.drafts import Draft, describe
from decisor.operations.loader import VersionGoneError
from decisor.operations.names import Which, find, find_state
from decisor.operations.write_options import WriteOptions, etag
from decisor.store import Reader, VersionKey, Writer
from decisor.table.matching import listing

_ACTION = "delete_example"


class Removal(NamedTuple):
    written: Written
    rows: int  # taken out of the version that the request starts from
    purged: list[int]
    notes: list[str]


def delete_example(
    catalog: Catalog, name: str, example_id: str, version: Which, options: WriteOptions
) -> Removal:
    counts = []

    def change(base: Document) -> dict[str, Any]:
        document, rows = without_example(base, example_id)
        counts.append(rows)
        return document

    written = catalog.update(name, change, options, version, _ACTION)
    note = "Older versions still hold the row. Repeat this with purge=true to delete them."
    return Removal(written, counts[-1], [], [note])


def purge_example(
    catalog: Catalog, name: str, example_id: str, version: Which, options: WriteOptions
) -> Removal:
    """Also delete every version that holds the row. If one cannot be deleted, nothing changes."""
    holds: dict[VersionKey, bool | None] = {}
    drafts: dict[VersionKey, tuple[Draft | None, int]] = {}
    removals = []

    def prepare(reader: Reader) -> tuple[VersionKey, dict[VersionKey, bool | None]]:
        """It runs before the write lock is taken, and again under it for whatever is new."""
        base = find(reader, name, version).key
        options.check(reader.state(name))
        stored = [record.key for record in reader.history(name, None, None)]
        holds.update({key: _holds(reader, key, example_id) for key in stored if key not in holds})
        if base not in drafts:
            model, drafts[base] = catalog.compiled(base).document, (None, 0)
            is_only_in_others = not holds_example(model, example_id) and any(map(holds.get, stored))
            if is_kernel(model) or not is_only_in_others:
                document, rows = without_example(model, example_id)
                drafts[base] = Draft.of(document, catalog.limits), rows
        return base, {key: holds[key] for key in stored}

    def remove(writer: Writer) -> None:
        base, stored = prepare(writer)
        draft, rows = drafts[base]
        if draft:
            written = catalog.add(writer, name, draft, options, _ACTION, base)
        else:
            summary = describe(find(writer, name, base.version))
            written = Written(summary, etag(base), False, find_state(writer, name).live == base)
        purged = [key for key, held in stored.items() if held]
        try:
            for key in purged:
                retire_unused(writer, key, options.author)
        except ConflictError as error:
            detail = (
                f"A version that holds the row cannot be deleted, so nothing was. {error.detail}"
            )
            raise ConflictError(detail, code=error.code) from None
        notes = []
        if unknown := [key.version for key, held in stored.items() if held is None]:
            notes.append(
                f"Versions with training rows that have no ids were kept: {listing(unknown)}. "
                "Delete any that was fitted with this row."
            )
        removals.append(Removal(written, rows, [key.version for key in purged], notes))

    with suppress(VersionGoneError), catalog.reading() as reader:
        prepare(reader)
    if not catalog.erase(remove, at_once=True):
        removals[-1].notes.append(
            "The database's files may still hold a copy, because the models are too large to "
            "rewrite now or another program is reading them. Run VACUUM when nothing else runs."
        )
    return removals[-1]


def _holds(reader: Reader, key: VersionKey, example_id: str) -> bool | None:
    """Whether a version holds the row, or None if it has training rows that have no id."""
    ids, kind, basis = reader.fields(key, "ids", "kind", "basis")
    if ids is None:
        has_rows_without_ids = kind == "knn" or (basis or {}).get("type") in KERNEL_BASES
    elif example_id in ids:
        return True
    else:
        has_rows_without_ids = kind == "knn" and None in ids
    return None if has_rows_without_ids else False
