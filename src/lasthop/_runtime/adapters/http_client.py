"""Watches the requests that are no turns in `http.client`, which carries urllib, urllib3, requests and botocore."""

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from types import ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.patching import patch
from lasthop._runtime.state import context
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.traffic.watching import MAX_KEPT_REPLY, HttpRequest, Watch, refuse_in_replay, watch

_OUTGOING = "_lasthop_outgoing"
_LAST_CHUNK = b"\r\n0\r\n\r\n"
_is_a_turn: ContextVar[bool] = ContextVar("lasthop_is_a_turn", default=False)
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def install(client: ModuleType) -> None:
    patch(client.HTTPConnection, "putrequest", _beginning)
    patch(client.HTTPConnection, "send", _sending)
    patch(client.HTTPConnection, "getresponse", _receiving)


def send_unwatched(send: Callable[[], Any]) -> Any:
    """For a request that an adapter reads as a turn."""
    token = _is_a_turn.set(True)
    try:
        return send()
    finally:
        _is_a_turn.reset(token)


def _beginning(plain: Any) -> Callable[..., Any]:
    def putrequest(self: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        run = None if _is_a_turn.get() else context.run_for_calls()
        if run is not None and run.attempt.replay is not None:
            refuse_in_replay(run, HttpRequest(method, "", self.host, urlsplit(url).path, {}, b""))
        setattr(self, _OUTGOING, None if run is None else _Outgoing(run, self, method, url))
        return plain(self, method, url, *args, **kwargs)

    return putrequest


def _sending(plain: Any) -> Callable[..., Any]:
    def send(self: Any, data: Any) -> Any:
        outgoing: _Outgoing | None = getattr(self, _OUTGOING, None)
        if outgoing is not None and not outgoing.is_connecting:
            outgoing.connect()
            with contained:
                outgoing.take(data)
        return plain(self, data)

    return send


def _receiving(plain: Any) -> Callable[..., Any]:
    def getresponse(self: Any, *args: Any, **kwargs: Any) -> Any:
        outgoing: _Outgoing | None = vars(self).get(_OUTGOING)
        watched = outgoing.watched() if outgoing else None
        response = plain(self, *args, **kwargs)
        vars(self).pop(_OUTGOING, None)  # only now: urllib3 1 first calls with an argument that is refused
        if outgoing is not None:
            outgoing.run.turns.other_request_got(response.status)
        if watched is not None:
            with contained:
                watched.responded(response.status)
                if response.length == 0:
                    watched.ended()
                elif response.fp is not None:
                    response.fp = _WatchedFile(response, watched)
        return response

    return getresponse


class _Outgoing:
    """A request while it is written. It is judged once its headers and the start of its body are known."""

    def __init__(self, run: LiveRun, connection: Any, method: str, url: str) -> None:
        self.is_connecting = self._is_judged = False
        self.run, self._connection, self._method, self._url = run, connection, method, url
        self._headers: dict[str, str] | None = None
        self._watch: Watch | None = None

    def connect(self) -> None:
        """As `send` would. Done apart, since only an error from here proves that nothing was sent."""
        if self._connection.sock is None and self._connection.auto_open:
            self.is_connecting = True  # a proxy's tunnel is opened with `send` too
            try:
                self._connection.connect()
            except Exception as error:
                if watched := self.watched():
                    watched.not_sent(error)
                raise
            finally:
                self.is_connecting = False

    def take(self, data: Any) -> None:
        if self._is_judged:
            return
        body = data if isinstance(data, bytes) else b""
        if self._headers is None:
            head, _, body = body.partition(b"\r\n\r\n")
            lines = (line.partition(":") for line in head.decode("latin-1").split("\r\n")[1:])
            self._headers = {name.lower(): value.strip() for name, _, value in lines}
            if not body and self._headers.get("content-length", "0") != "0":
                return
        self.watched(body)

    def watched(self, body: bytes = b"") -> Watch | None:
        if not self._is_judged:
            self._is_judged, connection, headers = True, self._connection, self._headers or {}
            # Behind a proxy, only the header names the server.
            host, port = connection.host, connection.port
            with suppress(KeyError, ValueError):
                server = urlsplit(f"//{headers['host']}")
                host, port = server.hostname or host, server.port or connection.default_port
            request = HttpRequest(
                self._method.upper(), "", host, unquote(urlsplit(self._url).path), headers, body, port
            )
            self._watch = watch(self.run, request)
        return self._watch


class _WatchedFile:
    """Stands for a response's socket file. Not for the response itself, since urllib3 reads chunks past it."""

    def __init__(self, response: Any, watched: Watch) -> None:
        self._file, self._length, self._is_chunked = response.fp, response.length, response.chunked
        self._encoding = (response.getheader("content-encoding") or "identity").lower()
        self._watch: Watch | None = watched
        self._kept, self._count, self._tail = bytearray(), 0, b"\r\n"

    def read(self, size: int | None = -1) -> Any:
        data = self._file.read(size)
        self._took(data, is_at_end=size is None or size < 0 or len(data) < size)
        return data

    def read1(self, size: int = -1) -> Any:
        data = self._file.read1(size)
        self._took(data, is_at_end=not data and size != 0)
        return data

    def readline(self, size: int = -1) -> Any:
        data = self._file.readline(size)
        self._took(data, is_at_end=not data and size != 0)
        return data

    def readinto(self, buffer: Any) -> Any:
        count = self._file.readinto(buffer)
        self._took(bytes(memoryview(buffer)[:count]), is_at_end=not count and len(buffer) > 0)
        return count

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.readline, b"")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def _took(self, data: bytes, *, is_at_end: bool) -> None:
        self._count += len(data)
        self._kept += data[: MAX_KEPT_REPLY + 1 - len(self._kept)]
        self._tail = (self._tail + data[-len(_LAST_CHUNK) :])[-len(_LAST_CHUNK) :]
        if self._is_chunked:
            is_whole = self._tail == _LAST_CHUNK
        else:
            is_whole = is_at_end if self._length is None else self._count >= self._length
        if is_whole and self._watch is not None:
            watched, self._watch = self._watch, None
            watched.ended(self._body())

    def _body(self) -> bytes:
        """Empty if it is too long, or in an encoding that the standard library lacks."""
        with suppress(ValueError, zlib.error):
            body = _without_chunking(self._kept) if self._is_chunked else bytes(self._kept)
            if self._encoding == "identity":
                return body
            return zlib.decompressobj(_GZIP_OR_ZLIB).decompress(body, MAX_KEPT_REPLY + 1)
        return b""


def _without_chunking(raw: bytearray) -> bytes:
    source, body = io.BytesIO(raw), bytearray()
    while size := int(source.readline().partition(b";")[0], 16):
        body += source.read(min(size, MAX_KEPT_REPLY))
        source.readline()
    return bytes(body)
