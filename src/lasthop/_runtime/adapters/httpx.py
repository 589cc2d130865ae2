"""The adapter for httpx and httpx2. Outside a run, its patches only pass a request on."""

import functools
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any

from lasthop._runtime.adapters.common import AS_RECORDED, decoder_for, default_port, timeout_within
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.frameworks import EXCHANGE_KEY
from lasthop._runtime.base.patching import patch
from lasthop._runtime.base.steps import Invoke, Steps, run_async, run_sync
from lasthop._runtime.state import context
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.traffic.watching import MAX_KEPT_REPLY, HttpRequest, Watch, being_read, refuse_in_replay, watch
from lasthop._runtime.turns import sending
from lasthop._runtime.turns.adapter import Decoder, ErrorKind, HttpResponse
from lasthop._runtime.turns.bodies import AsyncBody, SyncBody, TapedBody
from lasthop._runtime.turns.failures import may_have_arrived

_Send = Callable[[Any], Any]
_ERROR_KINDS = {
    "UnsupportedProtocol": ErrorKind.UNSENDABLE,
    "LocalProtocolError": ErrorKind.UNSENDABLE,
    "ConnectError": ErrorKind.NOT_CONNECTED,
    "ProxyError": ErrorKind.NOT_CONNECTED,
    "ConnectTimeout": ErrorKind.CONNECT_TIMEOUT,
    "PoolTimeout": ErrorKind.POOL_TIMEOUT,
    "TimeoutException": ErrorKind.TIMEOUT,
    "TransportError": ErrorKind.BROKEN,
    "DecodingError": ErrorKind.UNDECODABLE,
}


def install(httpx: ModuleType) -> None:
    def wrap_send(plain: Any) -> Callable[..., Any]:
        return lambda self, request: _send(httpx, functools.partial(plain, self), request)

    def wrap_async_send(plain: Any) -> Callable[..., Any]:
        async def send(self: Any, request: Any) -> Any:
            return await _asend(httpx, functools.partial(plain, self), request)

        return send

    def wrap_choice(plain: Any) -> Callable[..., Any]:
        def choose(self: Any, url: Any) -> Any:
            transport = plain(self, url)
            is_tapped = type(transport) in (httpx.HTTPTransport, httpx.AsyncHTTPTransport)
            return transport if is_tapped or context.bound() is None else _CustomTransport(httpx, transport)

        return choose

    patch(httpx.HTTPTransport, "handle_request", wrap_send)
    patch(httpx.AsyncHTTPTransport, "handle_async_request", wrap_async_send)
    # Only this private method also sees transports of the user's own. Without it they go unrecorded.
    patch(httpx.Client, "_transport_for_url", wrap_choice)
    patch(httpx.AsyncClient, "_transport_for_url", wrap_choice)


def _send(httpx: ModuleType, send: _Send, request: Any, *, is_custom: bool = False) -> Any:
    if (run := context.run_for_calls()) is None:
        return send(request)
    return run_sync(_steps(run, HttpxAdapter(httpx, send, request, is_custom, is_async=False)))


async def _asend(httpx: ModuleType, send: _Send, request: Any, *, is_custom: bool = False) -> Any:
    if (run := context.run_for_calls()) is None:
        return await send(request)
    return await run_async(_steps(run, HttpxAdapter(httpx, send, request, is_custom, is_async=True)))


def _steps(run: LiveRun, adapter: "HttpxAdapter") -> Steps[Any]:
    if turn := sending.recognise(run, adapter.request):
        return (yield from sending.send(run, adapter, turn))
    if not adapter.is_custom_transport:  # which may need no network
        refuse_in_replay(run, adapter.request)
    watched = watch(run, adapter.request)
    try:
        with being_read():
            response = yield Invoke(adapter.send)
    except BaseException as error:
        if watched is not None and not may_have_arrived(adapter.kind_of(error)):
            watched.not_sent(error)
        raise
    with contained:
        run.turns.other_request_got(response.status_code)
        if watched is not None:
            watched.responded(response.status_code)
            adapter.follow(response, watched)
    return response


class HttpxAdapter:
    """See `Adapter`."""

    def __init__(self, httpx: ModuleType, send: _Send, request: Any, is_custom: bool, *, is_async: bool) -> None:
        url, body = request.url, b"".join(request.stream) if type(request.stream).__name__ == "ByteStream" else b""
        port = url.port or default_port(url.scheme)
        self.request = HttpRequest(request.method, url.scheme, url.host, url.path, request.headers, body, port)
        self.is_async, self.is_custom_transport = is_async, is_custom
        self._httpx, self._send, self._request = httpx, send, request

    def add_header(self, name: str, value: str) -> None:
        self._request.headers[name] = value

    def attach(self, exchange: Any, time_left: float | None) -> None:
        extensions = self._request.extensions
        extensions[EXCHANGE_KEY] = exchange
        if time_left is not None:
            given, steps = extensions.get("timeout", {}), ("connect", "read", "write", "pool")
            extensions["timeout"] = {step: timeout_within(time_left, given.get(step)) for step in steps}

    def send(self) -> Any:
        return self._send(self._request)

    def answer(self, status: int | None, headers: dict[str, str], body: bytes, error: str | None) -> Any:
        httpx = self._httpx
        kind: Any = getattr(httpx, error or "", None)
        if not (isinstance(kind, type) and issubclass(kind, httpx.TransportError)):
            kind = httpx.ReadError
        raised = kind(AS_RECORDED, request=self._request) if error else None
        if status is None:
            raise raised or httpx.ReadError("The recorded request got no response.", request=self._request)
        stream = _as_stream(TapedBody, httpx.SyncByteStream, httpx.AsyncByteStream)(body, raised)
        return httpx.Response(status, headers=headers, stream=stream)

    def describe(self, response: Any) -> HttpResponse:
        return HttpResponse(response.status_code, response.headers, getattr(response, "_content", None))

    def tap(self, response: Any, exchange: Any) -> Any:
        bases = (AsyncBody, self._httpx.AsyncByteStream) if self.is_async else (SyncBody, self._httpx.SyncByteStream)
        response.stream = _as_stream(*bases)(response.stream, exchange)
        return response.stream

    def follow(self, response: Any, watched: Watch) -> None:
        """Has `watched.ended` called once the response's reader has had the whole body."""
        if (content := getattr(response, "_content", None)) is not None:
            return watched.ended(content)
        encoding = response.headers.get("content-encoding", "")
        base = self._httpx.AsyncByteStream if self.is_async else self._httpx.SyncByteStream
        response.stream = _as_stream(_WatchedBody, base)(
            response.stream, lambda raw: watched.ended(self._decoded(raw, encoding))
        )
        return None

    def _decoded(self, raw: bytes, encoding: str) -> bytes:
        decoded = bytearray()
        with suppress(Exception):  # its reader meets that too
            for piece in self.decoder(encoding)(raw) if encoding else [raw]:
                decoded += piece
                if len(decoded) > MAX_KEPT_REPLY:
                    break
        return bytes(decoded)

    def decoder(self, encoding: str) -> Decoder:
        return decoder_for(encoding, self._httpx)

    def kind_of(self, error: BaseException) -> ErrorKind | None:
        names = (base.__name__ for base in type(error).__mro__ if str(base.__module__).startswith("httpx"))
        return next((_ERROR_KINDS[name] for name in names if name in _ERROR_KINDS), None)


@functools.cache
def _as_stream(*bases: type) -> Any:
    """A response's stream must be of its library's own classes."""
    return type(f"{bases[0].__name__}Stream", bases, {})


class _CustomTransport:
    """Stands before a transport of the user's. If that calls the standard transport, the patch there takes over."""

    def __init__(self, httpx: ModuleType, transport: Any) -> None:
        self._httpx = httpx
        self._transport = transport

    def handle_request(self, request: Any) -> Any:
        return _send(self._httpx, self._transport.handle_request, request, is_custom=True)

    async def handle_async_request(self, request: Any) -> Any:
        return await _asend(self._httpx, self._transport.handle_async_request, request, is_custom=True)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class _WatchedBody:
    """Passes a body on as it is, and gives `on_end` its beginning if it comes to its end."""

    def __init__(self, stream: Any, on_end: Callable[[bytes], None]) -> None:
        self._stream, self._on_end, self._kept = stream, on_end, bytearray()

    def __iter__(self) -> Iterator[bytes]:
        yield from map(self._keep, self._stream)
        self._end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            yield self._keep(chunk)
        self._end()

    def close(self) -> None:
        self._stream.close()

    async def aclose(self) -> None:
        await self._stream.aclose()

    def _keep(self, chunk: bytes) -> bytes:
        self._kept += chunk[: MAX_KEPT_REPLY + 1 - len(self._kept)]
        return chunk

    def _end(self) -> None:
        with contained:
            self._on_end(bytes(self._kept))
