"""Watches aiohttp's requests, from the moment that each has a connection."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.patching import patch
from lasthop._runtime.state import context
from lasthop._runtime.traffic.watching import HttpRequest, Watch, watch

_WATCH = "_lasthop_watch"


def install(aiohttp: ModuleType) -> None:
    patch(aiohttp.ClientRequest, "send", _sending)
    patch(aiohttp.ClientResponse, "start", _receiving)
    patch(aiohttp.ClientResponse, "read", _reading)


def _sending(plain: Any) -> Callable[..., Any]:
    async def send(self: Any, *args: Any, **kwargs: Any) -> Any:
        run, watched = context.run_for_calls(), None
        if run is not None and self.method != "CONNECT":
            with contained:
                url, held = self.url, getattr(self.body, "_value", None)  # a payload that is in memory
                body = bytes(held) if isinstance(held, bytes | bytearray) else b""
                watched = watch(
                    run, HttpRequest(self.method, url.scheme, url.host, url.path, self.headers, body, url.port)
                )
        response = await plain(self, *args, **kwargs)
        if watched is not None:
            setattr(response, _WATCH, watched)
        return response

    return send


def _receiving(plain: Any) -> Callable[..., Any]:
    async def start(self: Any, *args: Any, **kwargs: Any) -> Any:
        started = await plain(self, *args, **kwargs)
        watched: Watch | None = getattr(self, _WATCH, None)
        if watched is not None:
            with contained:
                watched.responded(self.status)
                self.content.on_eof(lambda: None if self.content.exception() else watched.ended())
        return started

    return start


def _reading(plain: Any) -> Callable[..., Any]:
    async def read(self: Any) -> Any:
        body = await plain(self)
        if (watched := getattr(self, _WATCH, None)) is not None:
            watched.ended(body)
        return body

    return read
