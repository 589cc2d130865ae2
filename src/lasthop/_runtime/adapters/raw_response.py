"""Puts a turn's body into an `http.client` response, on which urllib and urllib3 both build."""

import http.client
import io
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from lasthop._runtime.turns.bodies import ChunkSource, SyncBody, TapedBody

_READ_SIZE = 64 * 1024
_LAST_CHUNK = b"0\r\n\r\n"


def tap(response: Any, exchange: Any, translate: Callable[[Exception], Exception] | None = None) -> SyncBody:
    """`translate` turns an error of the socket into the library's own."""
    source = http.client.HTTPResponse.__new__(http.client.HTTPResponse)
    vars(source).update(vars(response))
    file = source.fp
    exchange.uses(lambda: file)
    body = SyncBody(ChunkSource(_chunks_of(source, translate), source.close), exchange)
    chunks = _judged_before_the_last(body, source)
    response.fp = io.BufferedReader(_File(_framed(chunks) if response.chunked else chunks, body.close))
    return body


def taped(status: int, headers: dict[str, str], body: bytes, error: Exception | None) -> http.client.HTTPResponse:
    head = f"HTTP/1.1 {status} {http.client.responses.get(status, '')}\r\ntransfer-encoding: chunked\r\n\r\n"
    link: Any = SimpleNamespace(makefile=lambda mode: io.BytesIO(head.encode()))
    response = http.client.HTTPResponse(link, method="POST")
    response.begin()
    for name, value in headers.items():
        response.headers[name] = value
    response.fp = io.BufferedReader(_File(_framed(TapedBody(body, error)), lambda: None))
    return response


def known_body(response: Any) -> bytes | None:
    """An empty body is never read."""
    return b"" if getattr(response, "length", None) == 0 else None


def _judged_before_the_last(body: SyncBody, source: Any) -> Iterator[bytes]:
    """A caller that knows the length reads no further, so the body must come to its end first."""
    chunks = iter(body)
    for chunk in chunks:
        yield chunk + b"".join(chunks) if source.length == 0 else chunk


def _framed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    yield from (b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)
    yield _LAST_CHUNK


def _chunks_of(source: Any, translate: Callable[[Exception], Exception] | None) -> Iterator[bytes]:
    try:
        while source.length != 0 and (chunk := source.read1(_READ_SIZE)):
            yield chunk
        if source.length:
            raise http.client.IncompleteRead(b"", source.length)
    except (OSError, http.client.HTTPException) as error:
        if translate is None:
            raise
        raise translate(error) from error
    finally:
        source.close()


class _File(io.RawIOBase):
    """Stands for the socket's file. Not for the response itself, since urllib3 reads chunks past that."""

    def __init__(self, pieces: Iterator[bytes], release: Callable[[], None]) -> None:
        self._pieces, self._release = pieces, release
        self._unread = memoryview(b"")
        self._error: Exception | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._error is not None:  # `http.client` drops an error that it meets when it peeks
            raise self._error
        try:
            self._unread = self._unread or memoryview(next(self._pieces, b""))
        except Exception as error:
            self._error = error
            raise
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        return count

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._release()
