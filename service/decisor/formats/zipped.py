"""A zip file, which is a workbook or else must hold one table."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

from decisor.errors import DecisorError, InvalidError, MalformedError, UnsupportedError, excerpt
from decisor.limits import Limits
from decisor.table.matching import listing

_WORKBOOK_PARTS = frozenset({"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"})
_CLUTTER = re.compile(r"(^|[/\\])(__MACOSX[/\\]|\.[^./\\]|~\$|thumbs\.db$|desktop\.ini$)", re.I)
_ABOUT = re.compile(r"read[-_ ]?me|licen[cs]e|citation|changelog", re.I)
_TABLES = re.compile(r"\.([ct]sv|tab|data?|xlsx|parquet|arrow|feather|npy|jsonl|ndjson|gz)", re.I)
_MAYBE_TABLES = re.compile(r"\.(txt|json|arff|xls|ods)", re.I)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OSError)


@contextmanager
def readable() -> Iterator[None]:
    try:
        yield
    except DecisorError:
        raise
    except _DAMAGE:
        detail = "The zip file or workbook is cut short or damaged. Save it again."
        raise MalformedError(detail) from None


def unpack(body: bytes, limits: Limits) -> bytes | None:
    """The one table in a zip file, or None if the file is a workbook."""
    with readable(), zipfile.ZipFile(io.BytesIO(body)) as archive:
        member = table_in(archive)
        if member is None:
            size = sum(part.file_size for part in archive.infolist())
            limits.check("body_bytes", size, "bytes inside the workbook", "Save it as CSV")
            return None
        limits.check("body_bytes", member.file_size, "bytes inside the zip file")
        with archive.open(member) as file:
            return file.read(member.file_size + 1)  # never more, whatever the data unpacks to


def table_in(archive: zipfile.ZipFile) -> zipfile.ZipInfo | None:
    """The member that is a table, or None if the archive is a workbook."""
    if not _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
        return None
    files = [m for m in archive.infolist() if not m.is_dir() and not _CLUTTER.search(m.filename)]

    def named(suffixes: re.Pattern[str]) -> list[zipfile.ZipInfo]:
        paths = ((member, PurePosixPath(member.filename)) for member in files)
        return [m for m, p in paths if suffixes.fullmatch(p.suffix) and not _ABOUT.match(p.name)]

    tables = named(_TABLES) or named(_MAYBE_TABLES) or files
    if len(tables) != 1:
        held = listing([member.filename for member in tables]) or "nothing"
        detail = f"The zip file must hold one table, but it holds {held}. Send that one alone."
        raise InvalidError(detail, code="invalid_samples")
    (table,) = tables
    # Python cannot bound what the other methods unpack to.
    if table.flag_bits & 1 or table.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnsupportedError(
            f"{excerpt(table.filename)} in the zip file has a password, or is not compressed by "
            "deflate. Unpack it, and send it as it is."
        )
    return table
