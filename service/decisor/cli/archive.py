"""Export and import. An archive is a zip file with one document, NAME/VERSION.json, per version;
each model's aliases, events and recording setting in NAME/release.json; and a marker that names
its format. Only one document is in memory at a time.
"""

import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, TypeAlias
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from decisor import __version__
from decisor.cli.terminal import progress
from decisor.client import Client
from decisor.errors import (
    ConflictError,
    InvalidError,
    LimitError,
    MalformedError,
    NotFoundError,
    excerpt,
)

Versions: TypeAlias = dict[str, list[int]]
FORMAT = 2  # format 1, written by release 0.1.0, has no marker and no release.json
_MARKER = "decisor-export.json"
_ENTRY = re.compile(r"([^/]+)/(?:([1-9][0-9]{0,15})|release)\.json")


class Outcome(NamedTuple):
    imported: Versions
    present: Versions
    failed: dict[str, str]


def write_archive(client: Client, names: Sequence[str] | None, out: IO[bytes]) -> Versions:
    names = names or [model["name"] for model in client.models()]
    histories = {name: client.versions(name) for name in names}
    saved = {name: [each["version"] for each in histories[name]] for name in names}
    archive = ZipFile(out, "w", ZIP_DEFLATED, compresslevel=1)
    try:
        archive.writestr(_MARKER, json.dumps({"format": FORMAT, "decisor": __version__}))
        with progress("Exporting", sum(map(len, saved.values()))) as meter:
            for name, numbers in saved.items():
                for number in numbers:
                    document = client.get_json(name, version=number, provenance=True)
                    archive.writestr(f"{name}/{number}.json", document)
                    meter.advance()
                aliases = {
                    alias: each["version"] for each in histories[name] for alias in each["aliases"]
                }
                release = {
                    "aliases": aliases,
                    "events": client.events(name),
                    "recording": client.recording(name),
                }
                archive.writestr(f"{name}/release.json", json.dumps(release))
        archive.close()
    finally:
        archive.fp = None  # an unfinished archive gets no index, so it cannot be imported
    return saved


def read_archive(client: Client, file: IO[bytes]) -> Outcome:
    outcome = Outcome({}, {}, {})
    with _checked(file) as archive:
        _check_format(archive)
        contents = _contents(archive)
        with progress("Importing", len(contents)) as meter:
            for name, numbers in contents.items():
                try:
                    _restore(client, archive, name, numbers, outcome)
                except (ConflictError, InvalidError, LimitError, MalformedError) as error:
                    outcome.failed[name] = error.detail
                meter.advance()
    return outcome


def _restore(
    client: Client, archive: ZipFile, name: str, numbers: list[int], outcome: Outcome
) -> None:
    release = _release(archive, name)
    try:
        on_server = [summary["version"] for summary in client.versions(name)]
    except NotFoundError:
        on_server = []
    shared = set(on_server).intersection(numbers)
    # The archive may carry on from the live version, or fill in a history that it shares.
    if on_server and not (on_server[0] in shared or (shared and on_server[0] > max(numbers))):
        raise ConflictError(
            f"The server has a different model of that name, at version {on_server[0]}. "
            "Import into a new database."
        )
    # Shared versions go first, since the server refuses one that differs before anything has
    # changed. None goes live yet, so an import that is cut short can simply be repeated.
    newest = max(numbers)
    for number in sorted(numbers, key=lambda number: (number not in shared, number)):
        client.restore(name, number, archive.read(f"{name}/{number}.json"), live=False)
        done = outcome.present if number in shared else outcome.imported
        done.setdefault(name, []).insert(0, number)
    client.restore_events(name, release.get("events", [])[::-1])
    if release.get("recording", {}).get("enabled") and _has_no_recording(client, name):
        settings = release["recording"]  # before the aliases, so that no answer goes unrecorded
        client.set_recording(name, **{key: settings.get(key) for key in ("id", "days", "sample")})
    # The server's own aliases stay, unless the archive carries on from where the server is.
    kept = {} if on_server and newest > on_server[0] else client.aliases(name)
    for alias, number in release.get("aliases", {"live": newest}).items():
        if alias not in kept:
            client.set_alias(name, alias, number)


def _has_no_recording(client: Client, name: str) -> bool:
    """A server's own setting stays, since an imported `days` could erase its decisions."""
    return not (client.recording(name)["enabled"] or client.list_decisions(name, limit=1))


def _release(archive: ZipFile, name: str) -> dict[str, Any]:
    path = f"{name}/release.json"
    try:
        release = json.loads(archive.read(path))
        aliases, events = {**release["aliases"]}, [*release["events"]]
        return {"aliases": aliases, "events": events, "recording": {**release.get("recording", {})}}
    except (ValueError, TypeError, KeyError, RecursionError):
        if path in archive.NameToInfo:  # release 0.1.0 wrote none
            raise MalformedError(f"{excerpt(path)} does not hold aliases and events.") from None
        return {}


@contextmanager
def _checked(file: IO[bytes]) -> Iterator[ZipFile]:
    """The archive, once all of it is known to be readable."""
    with tempfile.TemporaryFile() as copy:
        if not file.seekable():
            shutil.copyfileobj(file, copy)
            file = copy
        try:
            archive = ZipFile(file)
            intact = archive.testzip() is None
        except (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
            intact = False
        if not intact:
            raise MalformedError(
                "This is not a whole zip file from `decisor models export`. Nothing was imported. "
                "To store one JSON document, use `decisor models put`."
            )
        with archive:
            yield archive


def _check_format(archive: ZipFile) -> None:
    if _MARKER not in archive.namelist():
        return
    try:
        found = json.loads(archive.read(_MARKER))["format"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise MalformedError(f"{_MARKER} names no format. Nothing was imported.") from None
    if found not in range(1, FORMAT + 1):
        raise MalformedError(
            f"The export has format {excerpt(found)}, from a newer release of Decisor; this "
            f"release reads up to {FORMAT}. Upgrade Decisor. Nothing was imported."
        )


def _contents(archive: ZipFile) -> Versions:
    contents: Versions = {}
    for path in dict.fromkeys(archive.namelist()):
        if entry := _ENTRY.fullmatch(path):
            if entry[2]:
                contents.setdefault(entry[1], []).append(int(entry[2]))
        elif path != _MARKER and not path.endswith("/"):
            raise MalformedError(
                f"The zip file holds {excerpt(path)}, which is not NAME/VERSION.json. "
                "Nothing was imported."
            )
    return contents
