"""The gateway's HTTP server, from its start until it has drained."""

import asyncio
import functools
import socket
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler

from lasthop._gateway import openapi
from lasthop._gateway.forwarding import new_client
from lasthop._gateway.protocol import Health, NotCarriedOut
from lasthop._gateway.proxy import Proxy
from lasthop._gateway.routes import Routes, as_json
from lasthop._gateway.runs import HeldRuns
from lasthop._gateway.upstreams import Upstream
from lasthop._runtime.journal.recorder import Recorder

_QUIET_S = 1.0


class GatewayOptions(NamedTuple):
    upstreams: Mapping[str, Upstream]
    client_token: str
    max_body_mb: float
    max_runs: int
    public_url: str | None = None


class Gateway:
    def __init__(self, recorder: Recorder, options: GatewayOptions) -> None:
        self.runs = HeldRuns(recorder, options.max_runs)
        self._options = options
        self._routes = Routes(self.runs, options.upstreams, options.client_token, options.public_url)
        self._requests = 0
        self._worked_at = 0.0

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        async with new_client() as client:
            app = self._app(Proxy(self.runs, self._options.upstreams, client))
            # No access log: a base URL holds a token, and a query may hold a provider's key.
            runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
            await runner.setup()
            sweeping = asyncio.create_task(self.runs.sweep())
            try:
                await web.SockSite(runner, listener, backlog=1024).start()
                yield
            finally:
                sweeping.cancel()
                await runner.cleanup()
                await self.runs.close()

    async def drain(self) -> None:
        """Opens no more runs, and returns once those that it holds have asked for nothing for a moment."""
        self._routes.is_draining = True
        while self._requests or (self.runs.are_any_held and time.monotonic() < self._worked_at + _QUIET_S):
            await asyncio.sleep(0.05)

    def _app(self, proxy: Proxy) -> web.Application:
        app = web.Application(client_max_size=int(self._options.max_body_mb * 2**20))
        for path in ("/runs/{token}/{name}", "/upstreams/{name}"):
            app.router.add_route("*", path + "{below:(/.*)?}", functools.partial(self._counted, proxy.serve))
        for route in self._routes.all:
            serve = functools.partial(self._routes.serve, route)
            is_work = route.is_of_a_run and not route.path.endswith("/heartbeat")
            pattern = route.path.replace("{session}", "{session:[^/]+}")
            app.router.add_post(pattern, functools.partial(self._counted, serve) if is_work else serve)
        app.router.add_get("/healthz", self._health)
        app.router.add_get("/openapi.json", self._described)
        app.router.add_route("*", "/{other:.*}", _no_such_route)
        return app

    async def _counted(self, handler: Handler, request: web.Request) -> web.StreamResponse:
        self._requests += 1
        try:
            return await handler(request)
        finally:
            self._requests -= 1
            self._worked_at = time.monotonic()

    async def _health(self, request: web.Request) -> web.Response:
        return as_json(Health(not self._routes.is_draining), 503 if self._routes.is_draining else 200)

    async def _described(self, request: web.Request) -> web.Response:
        return as_json(openapi.document(self._routes.all))


async def _no_such_route(request: web.Request) -> web.Response:
    message = "The gateway has no such route. /openapi.json lists them; a model request goes to a run's base URL."
    return as_json(NotCarriedOut("no_such_route", message), 404)
