"""A multipart upload: one file, and fields."""

import io
from typing import Any

from python_multipart import MultipartParser
from python_multipart.multipart import parse_options_header

from decisor.errors import DecisorError, InvalidError, MalformedError, excerpt

_STEP = 2**18
_MAX_PARTS = 200
_FILE_FIELDS = ("file", "samples")
_CURE = "Send one file, as curl -F file=@data.csv does."


class _Parts:
    def __init__(self) -> None:
        self.headers: list[list[bytes]] = []
        self.contents: list[io.BytesIO] = []
        self.ended = False

    def on_part_begin(self) -> None:
        if len(self.contents) == _MAX_PARTS:
            raise MalformedError(f"The upload has more than {_MAX_PARTS} parts. {_CURE}")
        self.headers.append([b""])
        self.contents.append(io.BytesIO())

    def on_header_field(self, data: bytes, start: int, end: int) -> None:
        self.headers[-1][-1] += data[start:end].lower()

    def on_header_value(self, data: bytes, start: int, end: int) -> None:
        self.headers[-1][-1] += data[start:end]

    def on_header_end(self) -> None:
        self.headers[-1].append(b"")

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        self.contents[-1].write(data[start:end])

    def on_end(self) -> None:
        self.ended = True


def read(body: bytes, content_type: str) -> tuple[bytes, dict[str, Any]]:
    """The file's bytes, and the other fields as text."""
    parts = _Parts()
    callbacks: Any = {name: getattr(parts, name) for name in vars(_Parts) if name.startswith("on_")}
    files, fields = [], {}
    try:
        parser = MultipartParser(parse_options_header(content_type)[1][b"boundary"], callbacks)
        for start in range(0, len(body), _STEP):
            parser.write(body[start : start + _STEP])
        named = [_disposition(headers) for headers in parts.headers]
        for options, content in zip(named, parts.contents, strict=True):
            name = options[b"name"].decode()
            if b"filename" in options or name in _FILE_FIELDS:
                files.append(content.getvalue())
            elif name in fields:
                raise _twice(name)
            else:
                fields[name] = content.getvalue().decode()
    except DecisorError:
        raise
    except (ValueError, LookupError):
        parts.ended = False
    if not parts.ended:
        raise MalformedError(f"The multipart body is cut short or malformed. {_CURE}")
    if len(files) != 1:
        raise InvalidError(f"The upload has {len(files)} files. {_CURE}", code="invalid_samples")
    return files[0], fields


def _disposition(headers: list[bytes]) -> dict[bytes, bytes]:
    name = b"content-disposition"
    values = [header.removeprefix(name) for header in headers if header.startswith(name)]
    return parse_options_header(values[0])[1]


def _twice(name: str) -> InvalidError:
    return InvalidError(
        f"The field {excerpt(name)} is given twice. For several values, send a JSON list.",
        code="invalid_option",
    )
