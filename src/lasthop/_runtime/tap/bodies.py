"""A response's body, sync and async, passing through its exchange. Every decision is the exchange's."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from lasthop._runtime.tap.exchange import Exchange


class Body:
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
            yield from exchange.kept_ahead()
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
            for chunk in exchange.kept_ahead():
                yield chunk
            async for chunk in self._chunks or self._stream:
                if passed := exchange.feed(chunk):
                    yield passed
                exchange.raise_if_stopped()
            if passed := exchange.end_of_body():
                yield passed
            exchange.raise_if_stopped()
        except BaseException as error:
            exchange.raise_for(error)

    async def aclose(self) -> None:
        self._exchange.closed()
        await self._stream.aclose()
