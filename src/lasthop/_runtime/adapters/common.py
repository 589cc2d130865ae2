"""What several adapters share."""

from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

from lasthop._runtime.base.frameworks import name_of
from lasthop._runtime.traffic.watching import HttpRequest
from lasthop._runtime.turns.adapter import Decoder, ErrorKind

AS_RECORDED = "As in the recording."
# httpx expands all that it is given at once, and one byte of zstd can stand for 32,000.
_SLICE = 256


def request_to(method: str, url: str, headers: Iterable[tuple[Any, Any]], body: object) -> HttpRequest:
    """`body` is left out unless it is in memory."""
    parts = urlsplit(url)
    content = body.encode() if isinstance(body, str) else bytes(body) if isinstance(body, bytes | bytearray) else b""
    port = parts.port or default_port(parts.scheme)
    path = unquote(parts.path)
    return HttpRequest(method.upper(), parts.scheme, parts.hostname or "", path, by_lower_name(headers), content, port)


def default_port(scheme: str) -> int:
    return 443 if scheme == "https" else 80


def timeout_within(time_left: float, given: float | None = None) -> float:
    """It ends just after the run's deadline at the latest, so that the deadline is seen to have passed."""
    return min(given or 1e9, max(time_left, 0) + 0.01)


def by_lower_name(headers: Iterable[tuple[Any, Any]]) -> dict[str, str]:
    return {_as_text(name).lower(): _as_text(value) for name, value in headers}


def _as_text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def kind_among(kinds: Mapping[str, ErrorKind], error: BaseException) -> ErrorKind | None:
    """`kinds` are by `package.Class`. The error's nearest base class decides."""
    known = {**kinds, "httpx2.DecodingError": ErrorKind.UNDECODABLE}  # from `decoder_for`
    return next((known[name] for name in map(name_of, type(error).__mro__) if name in known), None)


def decoder_for(encoding: str, *other_libraries: ModuleType) -> Decoder:
    """httpx2's decoders bound their output. An older httpx may know more encodings."""
    import httpx2

    for library in (httpx2, *other_libraries):
        response = library.Response(200, headers={"content-encoding": encoding}, stream=library.ByteStream(b""))
        if type(decoder := response._get_content_decoder()).__name__ != "IdentityDecoder":
            break

    def decode(chunk: bytes) -> Iterator[bytes]:
        for start in range(0, len(chunk), _SLICE):
            decoded = decoder.decode(chunk[start : start + _SLICE])
            yield from [decoded] if isinstance(decoded, bytes) else decoded

    return decode


def already_decoded(chunk: bytes) -> list[bytes]:
    return [chunk]
