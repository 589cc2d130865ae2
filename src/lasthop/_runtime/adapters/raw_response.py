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
    """From here on the response is chunked. `translate` turns an error of the socket into the library's own."""
    source = http.client.HTTPResponse.__new__(http.client.HTTPResponse)
    vars(source).update(vars(response))
    file = source.fp
    exchange.uses(lambda: file)
    body = SyncBody(ChunkSource(_chunks_of(source, translate), source.close), exchange)
    _read_from(response, _Chunked(body, body.close, lambda: source.length == 0 or source.isclosed()))
    return body


def taped(status: int, headers: dict[str, str], body: bytes, error: Exception | None) -> http.client.HTTPResponse:
    head = f"HTTP/1.1 {status} {http.client.responses.get(status, '')}\r\ntransfer-encoding: chunked\r\n\r\n"
    link: Any = SimpleNamespace(makefile=lambda mode: io.BytesIO(head.encode()))
    response = http.client.HTTPResponse(link, method="POST")
    response.begin()
    for name, value in headers.items():
        response.headers[name] = value
    _read_from(response, _Chunked(TapedBody(body, error), lambda: None, lambda: False))
    return response


def _read_from(response: Any, chunks: "_Chunked") -> None:
    response.fp, response.chunked, response.chunk_left, response.length = io.BufferedReader(chunks), True, None, None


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


class _Chunked(io.RawIOBase):
    """A body in HTTP's chunked form, as a file. Not a stand-in for the response, since urllib3 reads chunks past it."""

    def __init__(self, body: Iterable[bytes], release: Callable[[], None], has_all_come: Callable[[], bool]) -> None:
        self._pieces, self._release, self._has_all_come = self._framed(body), release, has_all_come
        self._unread = memoryview(b"")
        self._error: Exception | None = None

    def _framed(self, body: Iterable[bytes]) -> Iterator[bytes]:
        chunks = iter(body)
        for chunk in chunks:
            # A caller that knows the length stops there, and the reply must be judged before that.
            piece = chunk + b"".join(chunks) if self._has_all_come() else chunk
            yield b"%x\r\n%b\r\n" % (len(piece), piece)
        yield _LAST_CHUNK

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
