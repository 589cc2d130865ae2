"""A response's body, sync and async, passing through its exchange. Every decision is the exchange's."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, cast

from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.turns.exchange import Exchange


class TapedBody:
    """A recorded body, which ends as it did then."""

    def __init__(self, content: bytes, error: Exception | None) -> None:
        self._content = content
        self._error = error

    def __iter__(self) -> Iterator[bytes]:
        if self._content:
            yield self._content
        if self._error is not None:
            raise self._error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


class ChunkSource:
    """A library's chunks and its way to close them, as the stream that a body reads."""

    def __init__(self, chunks: Any, release: Callable[[], Any]) -> None:
        self._chunks, self._release = chunks, release

    def __iter__(self) -> Iterator[bytes]:
        return cast(Iterator[bytes], iter(self._chunks))

    def __aiter__(self) -> AsyncIterator[bytes]:
        return cast(AsyncIterator[bytes], aiter(self._chunks))

    def close(self) -> None:
        self._release()

    async def aclose(self) -> None:
        if inspect.isawaitable(released := self._release()):
            await released


class SyncBody:
    def __init__(self, stream: Any, exchange: Exchange) -> None:
        self._stream = stream
        self._exchange = exchange
        self._chunks: Iterator[bytes] | None = None

    def read_ahead(self) -> None:
        exchange = self._exchange
        self._chunks = iter(self._stream)
        try:
            while exchange.keep_ahead(next(self._chunks, None)):
                pass
        except BaseException as error:
            exchange.broke_ahead(error)

    def __iter__(self) -> Iterator[bytes]:
        exchange = self._exchange
        try:
            chunks = self._chunks or iter(self._stream)
            passed, is_last = exchange.take_ahead(), False
            while True:
                if exchange.must_be_charged:
                    passed += exchange.charge()
                if passed:
                    yield passed
                exchange.raise_if_stopped()
                if is_last:
                    return
                passed, is_last = exchange.take(next(chunks, None))
        except BaseException as error:
            exchange.raise_for(error)

    def close(self) -> None:
        self._exchange.closed()
        self._stream.close()


class AsyncBody:
    def __init__(self, stream: Any, exchange: Exchange) -> None:
        self._stream = stream
        self._exchange = exchange
        self._chunks: AsyncIterator[bytes] | None = None

    async def read_ahead(self) -> None:
        exchange = self._exchange
        self._chunks = aiter(self._stream)
        try:
            while exchange.keep_ahead(await anext(self._chunks, None)):
                pass
        except BaseException as error:
            exchange.broke_ahead(error)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        exchange = self._exchange
        try:
            chunks = self._chunks or aiter(self._stream)
            passed, is_last = exchange.take_ahead(), False
            while True:
                if exchange.must_be_charged:
                    passed += await in_thread(exchange.charge)
                if passed:
                    yield passed
                exchange.raise_if_stopped()
                if is_last:
                    return
                passed, is_last = exchange.take(await anext(chunks, None))
        except BaseException as error:
            exchange.raise_for(error)

    async def aclose(self) -> None:
        self._exchange.closed()
        await self._stream.aclose()
