"""Decompresses a copy of a body with the HTTP library's own decoder, so that the tap reads what the client will."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

# httpx expands all that it is given at once, and one byte of zstd can stand for 32,000.
_SLICE = 256

Decoder = Callable[[bytes], Iterable[bytes]]


def decoder_for(response: Any) -> Decoder | None:
    """None if the body is not compressed."""
    encoding = response.headers.get("content-encoding", "").strip().lower()
    if encoding in ("", "identity"):
        return None
    # httpx2's decoders bound their output, and genai-prices brings it along. httpx may know more encodings.
    import httpx2

    for kind in (httpx2.Response, type(response)):
        decoder: Any = kind(200, headers={"content-encoding": encoding}, stream=response.stream)._get_content_decoder()
        if type(decoder).__name__ != "IdentityDecoder":
            break

    def decode(chunk: bytes) -> Iterator[bytes]:
        for start in range(0, len(chunk), _SLICE):
            decoded = decoder.decode(chunk[start : start + _SLICE])
            yield from [decoded] if isinstance(decoded, bytes) else decoded

    return decode
