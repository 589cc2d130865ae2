"""Sends aiohttp's model requests as turns, and watches its others from the moment that each has a connection."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime.adapters.aiohttp_turn import AiohttpAdapter, describe_request
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.patching import patch, warn_of_missing_hook
from lasthop._runtime.base.steps import run_async
from lasthop._runtime.state import context
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.traffic.watching import Watch, refuse_in_replay, watch
from lasthop._runtime.turns import sending

_ADAPTER, _RUN, _WATCH = "_lasthop_adapter", "_lasthop_run", "_lasthop_watch"


def install(aiohttp: ModuleType) -> None:
    if hasattr(aiohttp, "ClientMiddlewareType"):
        patch(aiohttp.ClientSession, "_request", _with_middleware)
    else:
        warn_of_missing_hook("aiohttp's client middlewares, which came with version 3.12")
    patch(aiohttp.ClientRequest, "send", _sending)
    patch(aiohttp.ClientResponse, "start", _receiving)
    patch(aiohttp.ClientResponse, "read", _reading)


def _with_middleware(plain: Any) -> Callable[..., Any]:
    async def request(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (run := context.run_for_calls()) is not None:
            own, decodes = kwargs.get("middlewares"), kwargs.get("auto_decompress")
            innermost = functools.partial(_middleware, run, self.auto_decompress if decodes is None else decodes)
            kwargs["middlewares"] = (*((self._middlewares or ()) if own is None else own), innermost)
        return await plain(self, *args, **kwargs)

    return request


async def _middleware(run: LiveRun, decodes: bool, request: Any, handler: Any) -> Any:
    described = describe_request(request)
    if turn := sending.recognise(run, described):
        adapter = AiohttpAdapter(described, request, handler, decodes=decodes)
        setattr(request, _ADAPTER, adapter)
        return await run_async(sending.send(run, adapter, turn))
    refuse_in_replay(run, described)
    return await handler(request)


def _sending(plain: Any) -> Callable[..., Any]:
    async def send(self: Any, conn: Any, *args: Any, **kwargs: Any) -> Any:
        run, watched = context.run_for_calls(), None
        if adapter := getattr(self, _ADAPTER, None):
            adapter.connection = conn
        elif run is not None and self.method != "CONNECT":
            with contained:
                watched = watch(run, describe_request(self))
        response = await plain(self, conn, *args, **kwargs)
        if run is not None and not adapter:
            setattr(response, _RUN, run)
            setattr(response, _WATCH, watched)
        return response

    return send


def _receiving(plain: Any) -> Callable[..., Any]:
    async def start(self: Any, *args: Any, **kwargs: Any) -> Any:
        started = await plain(self, *args, **kwargs)
        if (run := getattr(self, _RUN, None)) is not None:
            run.turns.other_request_got(self.status)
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
