"""A multipart upload: one file, and fields."""

import io
from typing import Any

from python_multipart import FormParser
from python_multipart.multipart import Field, File, parse_options_header

from decisor.errors import DecisorError, InvalidError, MalformedError, excerpt

_STEP = 2**18
_MAX_PARTS = 200
_HINT = "Send one file, as curl -F file=@data.csv does."


def read(body: bytes, content_type: str) -> tuple[bytes, str | None, dict[str, Any]]:
    """The file's bytes and its Content-Type, and the other fields as text."""
    files: list[tuple[bytes, str | None]] = []
    fields: dict[str, Any] = {}
    ended: list[bool] = []

    def on_part(part: Field | File) -> None:
        name = (part.field_name or b"").decode()
        if isinstance(part, File):
            assert isinstance(part.file_object, io.BytesIO)
            files.append((part.file_object.getvalue(), part.content_type))
        elif name in ("file", "samples"):
            files.append((part.value or b"", part.content_type))
        elif name in fields:
            raise InvalidError(
                f"The field {excerpt(name)} is given twice. For several values, send a JSON list.",
                code="invalid_option",
            )
        else:
            fields[name] = (part.value or b"").decode()
        if len(files) + len(fields) > _MAX_PARTS:
            raise MalformedError(f"The upload has more than {_MAX_PARTS} parts. {_HINT}")

    try:
        boundary = parse_options_header(content_type)[1][b"boundary"]
        callbacks = on_part, on_part, lambda: ended.append(True)
        in_memory = {"MAX_MEMORY_FILE_SIZE": len(body)}
        parser = FormParser("multipart/form-data", *callbacks, boundary, config=in_memory)
        for start in range(0, len(body), _STEP):
            parser.write(body[start : start + _STEP])
    except DecisorError:
        raise
    except (ValueError, LookupError):
        ended.clear()
    if not ended:
        raise MalformedError(f"The multipart body is cut short or malformed. {_HINT}")
    if len(files) != 1:
        raise InvalidError(f"The upload has {len(files)} files. {_HINT}", code="invalid_samples")
    return *files[0], fields
