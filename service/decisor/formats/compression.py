"""The Content-Encoding of a request."""

import io
import zlib

from decisor.errors import MalformedError, UnsupportedError, excerpt
from decisor.limits import Limits

_STEP = 2**12  # deflate grows at most about a thousandfold
_MEMBERS = 100_000


def inflate(body: bytes, content_encoding: str | None, limits: Limits) -> bytes:
    """Decompress gzip or deflate data, stopping as soon as it is past the limit on a body."""
    coding = (content_encoding or "").strip().lower()
    if coding in ("", "identity"):
        return body
    if coding not in ("gzip", "x-gzip", "deflate"):
        raise UnsupportedError(f"Content-Encoding {excerpt(coding)} is not supported. Use gzip.")
    whole, view, at = io.BytesIO(), memoryview(body), 0
    try:
        for _ in range(_MEMBERS):  # gzip files may be joined end to end
            stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
            while not stream.eof and at < len(body):
                step = view[at : at + _STEP]
                whole.write(stream.decompress(step))
                at += len(step) - len(stream.unused_data)
                limits.check("body_bytes", whole.tell(), "bytes after decompression")
            if at == len(body):
                break
    except zlib.error:
        pass
    else:
        if stream.eof and at == len(body):
            return whole.getvalue()
    raise MalformedError(
        f"The body is not whole, valid {coding} data. Compress it again, or drop Content-Encoding."
    )
