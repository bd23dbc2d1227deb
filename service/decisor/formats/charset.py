"""Bytes to text. The encoding is the one named, or that of a byte-order mark, or else UTF-8."""

import codecs

from decisor.errors import Fault, InvalidError, MalformedError, excerpt

# The mark of UTF-32 comes first, since it starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
MARKS = tuple(_MARKS)
_FAMILIES = ("utf", "cp", "iso8859", "ascii", "mac", "koi8", "gb", "big5", "euc", "shift", "tis")


def encoding_of(head: bytes, named: str | None) -> str:
    """The codec for text that starts with `head`."""
    try:
        name = codecs.lookup(named or "utf-8").name
    except (LookupError, ValueError):
        name = ""
    if not name.startswith(_FAMILIES) or name == "utf-7":
        raise InvalidError(
            f"{excerpt(named)} is not a known text encoding. Try utf-8, utf-16 or cp1252.",
            code="invalid_option",
        )
    return next((marked for mark, marked in _MARKS.items() if head.startswith(mark)), name)


def to_utf8(body: bytes, named: str | None = None) -> bytes:
    if named is None and body.isascii():
        return body
    encoding = encoding_of(body, named)
    try:
        return body.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        before = body[: getattr(error, "start", 0)]
        raise undecodable(encoding, 1 + (before.count(b"\n") or before.count(b"\r"))) from None


def undecodable(encoding: str, line: int) -> MalformedError:
    detail = (
        f"the text is not valid {encoding}. Save the file as UTF-8, or name its encoding, such as "
        "encoding=cp1252 (Western Windows), encoding=cp1251 (Cyrillic) or encoding=utf-16-le."
    )
    return MalformedError(f"Line {line}: {detail}", errors=[Fault(detail=detail, line=line)])
