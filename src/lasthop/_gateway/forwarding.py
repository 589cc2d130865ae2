"""Sends one request to its upstream. It is the `Adapter` through which the runtime reads a proxied turn."""

import asyncio
from collections.abc import AsyncIterable, Callable, Mapping
from contextlib import suppress
from typing import Any

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from lasthop._gateway.upstreams import Upstream
from lasthop._runtime.adapters.aiohttp_turn import ERROR_KINDS
from lasthop._runtime.adapters.common import AS_RECORDED, already_decoded, kind_among
from lasthop._runtime.traffic.watching import HttpRequest
from lasthop._runtime.turns.adapter import Decoder, ErrorKind, HttpResponse
from lasthop._runtime.turns.bodies import AsyncBody, ChunkSource, TapedBody

_OF_ONE_HOP = frozenset(
    {
        *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te"),
        *("trailer", "transfer-encoding", "upgrade", "content-length", "content-encoding"),
    }
)
_NOT_SENT = _OF_ONE_HOP | {"host", "expect", "accept-encoding", "lasthop-run", "lasthop-call"}
# A client that followed a location would leave the gateway, and take its key along.
_NOT_RETURNED = _OF_ONE_HOP | {"location", "alt-svc", "strict-transport-security"}
_PATIENCE = aiohttp.ClientTimeout(sock_connect=10, sock_read=600)


def new_client() -> aiohttp.ClientSession:
    """It keeps no cookie, since it serves many callers."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=_PATIENCE,
        skip_auto_headers=("user-agent", "accept", "content-type"),
    )


class UpstreamError(Exception):
    """aiohttp's own may quote the URL, whose query can hold a key."""

    def __init__(self, kind: ErrorKind | None, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class UpstreamResponse:
    def __init__(
        self, status: int, headers: Mapping[str, str], body: AsyncIterable[bytes], close: Callable[[], Any]
    ) -> None:
        self.status, self.body, self.close = status, body, close
        self.headers = CIMultiDict((name.lower(), value) for name, value in headers.items())
        for name in _NOT_RETURNED:
            self.headers.popall(name, None)


class Forwarding:
    is_async, is_custom_transport = True, False

    def __init__(
        self,
        client: aiohttp.ClientSession,
        upstream: Upstream,
        url: URL,
        request: HttpRequest,
        headers: Mapping[str, str],
    ) -> None:
        self.request = request
        self._client, self._upstream, self._url = client, upstream, url
        self._headers = [(name, value) for name, value in headers.items() if name.lower() not in _NOT_SENT]
        self._loop = asyncio.get_running_loop()
        self._waiting: asyncio.Timeout | None = None
        self._response: aiohttp.ClientResponse | None = None

    def add_header(self, name: str, value: str) -> None:
        self._headers.append((name, value))

    def attach(self, exchange: Any, time_left: float | None) -> None:
        exchange.is_proxied = True

    def interrupt(self) -> None:
        """From any thread, at a Stop or a deadline. The exchange turns what this breaks into the halt."""
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._cut)

    def _cut(self) -> None:
        if self._waiting is not None and not self._waiting.expired():
            self._waiting.reschedule(0)
        elif self._response is not None:
            self._response.close()

    async def send(self) -> UpstreamResponse:
        try:
            async with asyncio.timeout(None) as self._waiting:
                response = self._response = await self._client.request(
                    self.request.method,
                    self._url,
                    data=self.request.body or None,
                    headers=[*self._headers, ("accept-encoding", "identity")],
                    proxy=self._upstream.proxy,
                    allow_redirects=False,
                )
        except (aiohttp.ClientError, TimeoutError) as error:
            reason = f" ({error.strerror})" if isinstance(error, OSError) and error.strerror else ""
            message = f"No response from {self._upstream.url}: {type(error).__name__}{reason}"
            raise UpstreamError(kind_among(ERROR_KINDS, error), message) from None
        finally:
            self._waiting = None
        return UpstreamResponse(response.status, response.headers, response.content.iter_any(), response.release)

    def answer(self, status: int | None, headers: dict[str, str], body: bytes, error: str | None) -> UpstreamResponse:
        raised = UpstreamError(ErrorKind.BROKEN, AS_RECORDED)
        if status is None:
            raise raised
        return UpstreamResponse(status, headers, TapedBody(body, raised if error else None), lambda: None)

    def describe(self, response: UpstreamResponse) -> HttpResponse:
        return HttpResponse(response.status, response.headers, None)

    def tap(self, response: UpstreamResponse, exchange: Any) -> AsyncBody:
        close = response.close
        body = response.body = AsyncBody(ChunkSource(response.body, close), exchange)
        response.close = lambda: (exchange.closed(), close())
        return body

    def decoder(self, encoding: str) -> Decoder:
        return already_decoded

    def kind_of(self, error: BaseException) -> ErrorKind | None:
        return error.kind if isinstance(error, UpstreamError) else kind_among(ERROR_KINDS, error)
