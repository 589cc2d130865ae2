"""Moves a model request's bytes, sync and async. Every decision is the exchange's."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from types import ModuleType
from typing import Any

from lasthop._runtime import context
from lasthop._runtime.blame import EXCHANGE_KEY
from lasthop._runtime.containment import contained
from lasthop._runtime.tap.exchange import Exchange
from lasthop._wire.request import may_be_model_request, read_request


class Tap:
    """One for each HTTP library, since a response's stream must be of that library's own class."""

    def __init__(self, httpx: ModuleType) -> None:
        self._body: type[_Body] = type("TappedStream", (_Body, httpx.SyncByteStream), {})
        self._async_body: type[_AsyncBody] = type("AsyncTappedStream", (_AsyncBody, httpx.AsyncByteStream), {})

    def send(self, send: Callable[[Any], Any], request: Any, *, is_outer: bool = False) -> Any:
        exchange = _begin(request, is_outer)
        if exchange is None:
            return send(request)
        try:
            response = send(request)
        except BaseException as error:
            if is_outer and exchange.is_taken:
                raise
            exchange.raise_for(error)
        if not (is_outer and exchange.is_taken) and exchange.responded(response):
            body = response.stream = self._body(response.stream, exchange)
            try:
                body.read_refusal()
            except BaseException:
                body.close()
                raise
        return response

    async def asend(self, send: Callable[[Any], Awaitable[Any]], request: Any, *, is_outer: bool = False) -> Any:
        exchange = _begin(request, is_outer)
        if exchange is None:
            return await send(request)
        try:
            response = await send(request)
        except BaseException as error:
            if is_outer and exchange.is_taken:
                raise
            exchange.raise_for(error)
        if not (is_outer and exchange.is_taken) and exchange.responded(response):
            body = response.stream = self._async_body(response.stream, exchange)
            try:
                await body.read_refusal()
            except BaseException:
                await body.aclose()
                raise
        return response


class CustomTransport:
    """Stands before a transport of the user's. If that calls the standard transport, the tap there takes over."""

    def __init__(self, tap: Tap, transport: Any) -> None:
        self._tap = tap
        self._transport = transport

    def handle_request(self, request: Any) -> Any:
        return self._tap.send(self._transport.handle_request, request, is_outer=True)

    async def handle_async_request(self, request: Any) -> Any:
        return await self._tap.asend(self._transport.handle_async_request, request, is_outer=True)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


def _begin(request: Any, is_outer: bool) -> Exchange | None:
    scope = context.scope_for_calls()
    if scope is None or not may_be_model_request(request.method, request.url.path):
        return None
    begun: Exchange | None = request.extensions.get(EXCHANGE_KEY)
    if begun is not None and not begun.is_taken and not begun.is_over:
        begun.is_taken = True
        return begun
    model_request = None
    # A streamed upload cannot be read without using it up.
    body = b"".join(request.stream) if type(request.stream).__name__ == "ByteStream" else b""
    with contained:
        model_request = read_request(request.url.path, body)
    if model_request is None:
        return None
    scope.check()
    with contained:
        return Exchange(scope, model_request, request, body, is_taken=not is_outer)
    return None


class _Body:
    def __init__(self, stream: Any, exchange: Exchange) -> None:
        self._stream = stream
        self._exchange = exchange
        self._chunks: Iterator[bytes] | None = None

    def read_refusal(self) -> None:
        """SDKs close a refusal unread before they retry, so it is read now."""
        exchange = self._exchange
        if exchange.is_refusal:
            self._chunks = iter(self._stream)
            try:
                while exchange.keep_refusal(next(self._chunks, None)):
                    pass
            except Exception as error:
                exchange.refusal_broke(error)

    def __iter__(self) -> Iterator[bytes]:
        exchange = self._exchange
        try:
            if exchange.is_refusal:
                yield from exchange.kept_refusal()
            for chunk in self._chunks or self._stream:
                if passed := exchange.feed(chunk):
                    yield passed
                exchange.raise_if_stopped()
            if passed := exchange.end_of_body():
                yield passed
            exchange.raise_if_stopped()
        except BaseException as error:
            exchange.raise_for(error)

    def close(self) -> None:
        self._exchange.closed()
        self._stream.close()


class _AsyncBody:
    def __init__(self, stream: Any, exchange: Exchange) -> None:
        self._stream = stream
        self._exchange = exchange
        self._chunks: AsyncIterator[bytes] | None = None

    async def read_refusal(self) -> None:
        exchange = self._exchange
        if exchange.is_refusal:
            self._chunks = aiter(self._stream)
            try:
                while exchange.keep_refusal(await anext(self._chunks, None)):
                    pass
            except Exception as error:
                exchange.refusal_broke(error)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        exchange = self._exchange
        chunks = self._chunks or aiter(self._stream)
        try:
            for chunk in exchange.kept_refusal():
                yield chunk
            async for chunk in chunks:
                if passed := exchange.feed(chunk):
                    yield passed
                exchange.raise_if_stopped()
            if passed := exchange.end_of_body():
                yield passed
            exchange.raise_if_stopped()
        except BaseException as error:
            exchange.raise_for(error)
        finally:
            if close := getattr(chunks, "aclose", None):
                await close()

    async def aclose(self) -> None:
        self._exchange.closed()
        await self._stream.aclose()
