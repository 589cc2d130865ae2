"""The adapter for aiohttp."""

import asyncio
import inspect
from collections.abc import AsyncIterable, Callable
from types import SimpleNamespace
from typing import Any

import aiohttp
from multidict import CIMultiDict, CIMultiDictProxy

from lasthop._runtime.adapters.common import (
    AS_RECORDED,
    already_decoded,
    by_lower_name,
    decoder_for,
    kind_among,
    request_to,
    timeout_within,
)
from lasthop._runtime.traffic.watching import HttpRequest
from lasthop._runtime.turns.adapter import Decoder, ErrorKind, HttpResponse
from lasthop._runtime.turns.bodies import AsyncBody, ChunkSource, TapedBody

_TAPED_BUFFER = 2**22
ERROR_KINDS = {
    "aiohttp.ClientConnectorError": ErrorKind.NOT_CONNECTED,
    "aiohttp.ClientHttpProxyError": ErrorKind.NOT_CONNECTED,
    "aiohttp.ConnectionTimeoutError": ErrorKind.CONNECT_TIMEOUT,
    "aiohttp.ServerTimeoutError": ErrorKind.TIMEOUT,
    "builtins.TimeoutError": ErrorKind.TIMEOUT,
    "aiohttp.ClientError": ErrorKind.BROKEN,
}


def describe_request(request: Any) -> HttpRequest:
    in_memory = getattr(request.body, "_value", None)
    return request_to(request.method, str(request.url), request.headers.items(), in_memory)


class AiohttpAdapter:
    """See `Adapter`."""

    is_async, is_custom_transport = True, False

    def __init__(self, described: HttpRequest, request: Any, handler: Any, *, decodes: bool) -> None:
        self.request = described
        self.connection: Any = None
        """It has no transport once it is back in its pool."""
        self._request, self._handler, self._decodes = request, handler, decodes
        self._time_left: float | None = None

    def add_header(self, name: str, value: str) -> None:
        self._request.headers[name] = value

    def attach(self, exchange: Any, time_left: float | None) -> None:
        self._time_left = None if time_left is None else timeout_within(time_left)
        exchange.uses(lambda: self.connection.transport.get_extra_info("socket"))

    async def send(self) -> Any:
        async with asyncio.timeout(self._time_left):
            return await self._handler(self._request)

    def answer(self, status: int | None, headers: dict[str, str], body: bytes, error: str | None) -> Any:
        request, raised = self._request, self._recorded_error(error or "")
        if status is None:
            raise raised
        known = {
            "request_info": request.request_info,
            "traces": [],
            "loop": asyncio.get_running_loop(),
            "session": request._session,
            "stream_writer": SimpleNamespace(output_size=0),
        }
        # Its keyword arguments differ between versions.
        parameters = inspect.signature(aiohttp.ClientResponse).parameters.values()
        options = {each.name: known.get(each.name) for each in parameters if each.kind is each.KEYWORD_ONLY}
        response = request.response_class(request.method, request.original_url, **options)
        response.version, response.status, response.reason = aiohttp.HttpVersion11, status, ""
        response._headers, response._raw_headers = CIMultiDictProxy(CIMultiDict(headers)), ()
        response.content = _BodyReader(TapedBody(body, raised if error else None), lambda: None, _TAPED_BUFFER)
        return response

    def _recorded_error(self, name: str) -> Exception:
        if name.startswith("ClientConnector"):
            return aiohttp.ClientConnectorError(self._request.connection_key, OSError(AS_RECORDED))
        kind: Any = TimeoutError if name == "TimeoutError" else getattr(aiohttp, name, None)
        takes_a_message = name.endswith(("TimeoutError", "PayloadError", "DisconnectedError"))
        return (kind if kind and takes_a_message else aiohttp.ClientOSError)(AS_RECORDED)

    def describe(self, response: Any) -> HttpResponse:
        return HttpResponse(response.status, by_lower_name(response.headers.items()), None)

    def tap(self, response: Any, exchange: Any) -> Any:
        source = response.content
        body = AsyncBody(ChunkSource(source.iter_any(), response.close), exchange)
        response.content = _BodyReader(body, exchange.closed, source.get_read_buffer_limits()[0])
        return body

    def decoder(self, encoding: str) -> Decoder:
        return already_decoded if self._decodes else decoder_for(encoding)

    def kind_of(self, error: BaseException) -> ErrorKind | None:
        return kind_among(ERROR_KINDS, error)


class _NoFlowControl:
    """Nothing is buffered here until the caller asks for it."""

    connected = True

    def pause_reading(self) -> None: ...

    def resume_reading(self, **options: Any) -> None: ...


class _BodyReader(aiohttp.StreamReader):
    """Every way of reading waits in `_wait`, which takes the next chunk here instead."""

    def __init__(self, body: AsyncIterable[bytes], on_release: Callable[[], None], limit: int) -> None:
        super().__init__(_NoFlowControl(), limit)  # type: ignore[arg-type]
        self._chunks, self._on_release = aiter(body), on_release
        self._next: asyncio.Future[bytes | None] | None = None

    async def _wait(self, func_name: str) -> None:
        # The read outlives a caller that stops waiting for it, as one with a timeout of its own does.
        pending = self._next = self._next or asyncio.ensure_future(anext(self._chunks, None))
        await asyncio.wait([pending])
        self._next = None
        if error := self.exception() or pending.exception():
            self.set_exception(error)
            raise error
        chunk = pending.result()
        if chunk is None:
            self.feed_eof()
        else:
            self.feed_data(chunk)

    async def wait_eof(self) -> None:
        while not self.is_eof():
            await self._wait("wait_eof")

    def set_exception(self, *args: Any, **kwargs: Any) -> None:
        """Also how a response tells its content that it is released."""
        super().set_exception(*args, **kwargs)
        self._on_release()
        if self._next is not None and not self._next.cancel() and not self._next.cancelled():
            self._next.exception()  # or asyncio would log it as lost
