"""Files named on the command line, where - is a standard stream."""

import io
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from typer import BadParameter

from decisor.cli.terminal import Meter, harmless

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

STANDARD = "-"


@contextmanager
def source(name: str) -> Iterator[IO[bytes]]:
    if name != STANDARD:
        with Path(name).open("rb") as file:
            yield file
    elif sys.stdin.isatty():
        raise BadParameter("name a file, or pipe one in.", param_hint="FILE")
    else:
        yield sys.stdin.buffer


@contextmanager
def target(name: str, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """A file that appears only when it is complete: a failure leaves what was there before."""
    if name == STANDARD:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    path = Path(name)
    if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    temporary = path.with_name(f".decisor-{secrets.token_hex(6)}.tmp")
    try:
        temporary.touch(mode, exist_ok=False)
        with temporary.open("wb") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.filename == str(temporary):
            error.filename = name
        raise
    finally:
        temporary.unlink(missing_ok=True)


def is_same(file: IO[bytes], name: str) -> bool:
    """Whether `name` is this open file."""
    return Path(name).is_file() and os.path.samestat(os.fstat(file.fileno()), Path(name).stat())


class MeteredFile(io.RawIOBase):
    """A file that reports how much of it has been read."""

    def __init__(self, file: IO[bytes], meter: Meter):
        self._file, self._meter = file, meter

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self._file.read(len(view))
        view[: len(data)] = data
        self._meter.advance(len(data))
        return len(data)


class TerminalOutput(io.BytesIO):
    """Standard output when it is a terminal."""

    def write(self, text: "ReadableBuffer") -> int:
        return sys.stdout.buffer.write(harmless(bytes(text)))
