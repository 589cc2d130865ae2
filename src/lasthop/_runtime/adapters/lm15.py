"""The adapter for lm15, the HTTP client that DSPy has of its own. It carries only a model's requests."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from lasthop._runtime.adapters.common import (
    AS_RECORDED,
    already_decoded,
    by_lower_name,
    kind_among,
    request_to,
    timeout_within,
)
from lasthop._runtime.base.patching import patch
from lasthop._runtime.base.steps import Invoke, Steps, run_async, run_sync
from lasthop._runtime.state import context
from lasthop._runtime.traffic.watching import refuse_in_replay
from lasthop._runtime.turns import sending
from lasthop._runtime.turns.adapter import Decoder, ErrorKind, HttpResponse
from lasthop._runtime.turns.bodies import AsyncBody, ChunkSource, SyncBody, TapedBody

_ERROR_KINDS = {
    "ConnectTimeout": ErrorKind.CONNECT_TIMEOUT,
    "ConnectError": ErrorKind.NOT_CONNECTED,
    "ReadTimeout": ErrorKind.TIMEOUT,
    "WriteTimeout": ErrorKind.TIMEOUT,
    "TransportError": ErrorKind.BROKEN,
}
_exchange: ContextVar[Any] = ContextVar("lasthop_lm15_exchange", default=None)


def install(transports: ModuleType) -> None:
    def wrap(plain: Any, *, is_async: bool) -> Callable[..., Any]:
        def stream(self: Any, request: Any) -> Any:
            adapter = Lm15Adapter(transports, functools.partial(plain, self, request), request, is_async=is_async)
            return (run_async if is_async else run_sync)(_steps(adapter))

        return stream

    patch(transports.StdlibTransport, "stream", functools.partial(wrap, is_async=False))
    patch(transports.StdlibAsyncTransport, "_do_stream", functools.partial(wrap, is_async=True))
    for transport in (transports.StdlibTransport, transports.StdlibAsyncTransport):
        patch(transport, "_send_request", _telling_the_socket)


def _steps(adapter: "Lm15Adapter") -> Steps[Any]:
    _exchange.set(None)
    if (run := context.run_for_calls()) is not None:
        if turn := sending.recognise(run, adapter.request):
            return (yield from sending.send(run, adapter, turn))
        refuse_in_replay(run, adapter.request)
    return (yield Invoke(adapter.send))


def _telling_the_socket(plain: Any) -> Callable[..., Any]:
    def send_request(self: Any, conn: Any, *args: Any, **kwargs: Any) -> Any:
        if (exchange := _exchange.get()) is not None:
            _exchange.set(None)
            exchange.uses(lambda: conn.sock if hasattr(conn, "sock") else conn.writer.get_extra_info("socket"))
        return plain(self, conn, *args, **kwargs)

    return send_request


class Lm15Adapter:
    """See `Adapter`."""

    is_custom_transport = False

    def __init__(self, transports: Any, send: Callable[[], Any], request: Any, *, is_async: bool) -> None:
        self.request = request_to(request.method, request.url, request.headers, request.body)
        self.is_async = is_async
        self._transports, self._send, self._request = transports, send, request

    def add_header(self, name: str, value: str) -> None:
        self._request.headers = [*self._request.headers, (name, value)]

    def attach(self, exchange: Any, time_left: float | None) -> None:
        _exchange.set(exchange)
        if time_left is not None:
            self._request.connect_timeout = timeout_within(time_left, self._request.connect_timeout)

    def send(self) -> Any:
        return self._send()

    def answer(self, status: int | None, headers: dict[str, str], body: bytes, error: str | None) -> Any:
        transports = self._transports
        raised = getattr(transports, error if error in _ERROR_KINDS else "ReadError")(AS_RECORDED)
        if status is None:
            raise raised
        return (transports.AsyncTransportResponse if self.is_async else transports.TransportResponse)(
            status=status,
            reason="",
            headers=list(headers.items()),
            http_version="HTTP/1.1",
            chunks=TapedBody(body, raised if error else None),
            release=_release_nothing if self.is_async else lambda is_whole: None,
        )

    def describe(self, response: Any) -> HttpResponse:
        return HttpResponse(response.status, by_lower_name(response.headers), None)

    def tap(self, response: Any, exchange: Any) -> Any:
        plain_release = response._release

        def release(is_whole: bool) -> Any:
            exchange.closed()
            return plain_release(is_whole)

        source = ChunkSource(response._chunks, response.aclose if self.is_async else response.close)
        response._chunks, response._release = (AsyncBody if self.is_async else SyncBody)(source, exchange), release
        return response._chunks

    def decoder(self, encoding: str) -> Decoder:
        return already_decoded

    def kind_of(self, error: BaseException) -> ErrorKind | None:
        package = self._transports.__name__.partition(".")[0]
        return kind_among({f"{package}.{name}": kind for name, kind in _ERROR_KINDS.items()}, error)


async def _release_nothing(is_whole: bool) -> None:
    pass
