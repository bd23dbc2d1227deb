"""Bytes to text."""

import codecs

from decisor.errors import InvalidError, MalformedError, excerpt

# What spreadsheets and Windows save. Rarer encodings only make the guess worse.
_LIKELY = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp932", "cp949", "gb18030", "big5"),
)
_FAMILIES = ("utf", "cp", "iso8859", "ascii", "mac", "koi8", "gb", "big5", "euc", "shift", "tis")


def is_ascii(body: bytes) -> bool:
    return body.isascii() and b"\0" not in body


def detect(body: bytes) -> str:
    import chardet

    encoding = chardet.detect(body, include_encodings=_LIKELY, max_bytes=len(body))["encoding"]
    if encoding is None:
        raise MalformedError(
            "The body is not text: it has NUL or other control bytes. Send JSON, CSV, xlsx, "
            "Parquet, Arrow or .npy, or name its text encoding with encoding=."
        )
    return encoding


def checked(encoding: str) -> str:
    """An encoding that the caller named, if it is one that files are saved in."""
    try:
        name = codecs.lookup(encoding).name
    except (LookupError, ValueError):
        name = ""
    if not name.startswith(_FAMILIES) or name == "utf-7":
        raise InvalidError(
            f"{excerpt(encoding)} is not a known text encoding. Try utf-8, utf-16 or cp1252.",
            code="invalid_option",
        )
    return name


def undecodable(encoding: str) -> MalformedError:
    return MalformedError(
        f"The text is not valid {encoding}. Save it as UTF-8, or name its encoding with encoding=."
    )


def to_utf8(body: bytes, encoding: str) -> bytes:
    try:
        return body.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except UnicodeError:
        raise undecodable(encoding) from None
