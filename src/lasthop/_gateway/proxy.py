"""The route under which an SDK reaches its provider."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import closing, suppress

import aiohttp
from aiohttp import web
from yarl import URL

from lasthop._facts.errors import StoreError
from lasthop._gateway.forwarding import Forwarding, UpstreamError, UpstreamResponse
from lasthop._gateway.held_run import HeldRun, not_held
from lasthop._gateway.protocol import Refused
from lasthop._gateway.reading import body_of
from lasthop._gateway.runs import HeldRuns
from lasthop._gateway.upstreams import Upstream
from lasthop._runtime.adapters.common import request_to
from lasthop._runtime.base.halts import GuardError, Halt
from lasthop._runtime.base.steps import run_async
from lasthop._runtime.state.context import running_call
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.traffic.watching import watch
from lasthop._runtime.turns import sending
from lasthop._wire import refusals
from lasthop._wire.request import Api

_SIGN_OF_LIFE_S = 10.0
_BROKEN = (aiohttp.ClientError, TimeoutError, UpstreamError)


class Proxy:
    def __init__(self, runs: HeldRuns, upstreams: Mapping[str, Upstream], client: aiohttp.ClientSession) -> None:
        self._runs, self._upstreams, self._client = runs, upstreams, client

    async def serve(self, request: web.Request) -> web.StreamResponse:
        try:
            held = await self._run_of(request)
            with held.hearing():
                running_call.set(held.running(request.headers.get("lasthop-call")))
                return await _forward(request, held.live, await self._forwarding(request))
        except Refused as error:
            return _refusal(error.status, error.code, str(error))
        except GuardError as error:
            response = _refusal(400, _code_of(error), str(error))
            response.headers.update({"lasthop-halt": error.cause} if isinstance(error, Halt) else {})
            return response
        except StoreError as error:
            return _refusal(503, "store_unavailable", str(error))
        except _BROKEN as error:  # the provider's failure and no refusal, so an SDK may well try again
            return _refusal(502, "upstream_failed", _text_of(error))

    async def _run_of(self, request: web.Request) -> HeldRun:
        token = request.headers.get("lasthop-run") or request.match_info.get("token", "")
        if (run_id := await self._runs.named_by(token)) is None:
            raise Refused(403, "no_run", "A model request needs a run: use its base URL, or the header lasthop-run.")
        if (held := self._runs.held(run_id)) is None:
            raise not_held()
        return held

    async def _forwarding(self, request: web.Request) -> Forwarding:
        if (upstream := self._upstreams.get(request.match_info["name"])) is None:
            raise Refused(400, "no_such_upstream", f"This gateway's upstreams are: {', '.join(self._upstreams)}.")
        if request.headers.get("authorization", "").startswith("AWS4-"):
            raise Refused(400, "signed_request", "A signed request (SigV4) cannot pass a proxy. Use an API key.")
        if request.headers.get("upgrade", "").lower() == "websocket":
            raise Refused(400, "websocket", "The gateway does not carry WebSockets.")
        path, mark, query = request.raw_path.partition("?")
        below = "".join(f"/{part}" for part in path.split("/")[4 if "token" in request.match_info else 3 :])
        url = upstream.below(below)
        described = request_to(request.method, url, request.headers.items(), await body_of(request))
        target = URL(url + mark + query, encoded=True)
        return Forwarding(self._client, upstream, target, described, request.headers)


async def _forward(request: web.Request, run: LiveRun, forwarding: Forwarding) -> web.StreamResponse:
    turn = sending.recognise(run, forwarding.request)
    run.stops.waiters.add(forwarding)
    try:
        response = await (run_async(sending.send(run, forwarding, turn)) if turn else _send_other(run, forwarding))
        with closing(response):
            if 300 <= response.status < 400 and response.status != 304:
                message = f"The upstream redirects (HTTP {response.status}). Give the gateway its final URL."
                raise Refused(422, "upstream_redirects", message)
            if turn is not None and not turn.model_request.streamed:
                body = b"".join([chunk async for chunk in response.body])
                return web.Response(status=response.status, headers=response.headers, body=body)
            return await _Relay(request, response, turn.model_request.api if turn else None).pass_on()
    finally:
        run.stops.waiters.discard(forwarding)


async def _send_other(run: LiveRun, forwarding: Forwarding) -> UpstreamResponse:
    """Such as an upload, which may change something at the provider."""
    run.stops.check()
    watched = watch(run, forwarding.request)
    response = await forwarding.send()
    if watched is not None:
        watched.responded(response.status)
    return response


class _Relay:
    """Passes a stream on. Its headers wait for its first event, since until then a failure can still be a status."""

    def __init__(self, request: web.Request, response: UpstreamResponse, api: Api | None) -> None:
        self._request, self._api = request, api
        self._chunks: AsyncIterator[bytes] = aiter(response.body)
        self._outgoing = web.StreamResponse(status=response.status, headers=response.headers)
        self._has_events = response.status == 200 and "event-stream" in self._outgoing.content_type
        self._events = 0
        self._is_quiet = True
        self._signs: asyncio.Task[None] | None = None

    async def pass_on(self) -> web.StreamResponse:
        timer = asyncio.get_running_loop().call_later(_SIGN_OF_LIFE_S, self._begin_signs_of_life)
        try:
            while (chunk := await self._next_chunk()) is not None:
                self._events += chunk.count(b"\n\n")
                self._is_quiet = False
                await self._write(chunk)
        except ConnectionResetError:  # the client has gone
            pass
        finally:
            timer.cancel()
            if self._signs is not None:
                self._signs.cancel()
        return self._outgoing

    async def _next_chunk(self) -> bytes | None:
        try:
            return await anext(self._chunks, None)
        except (GuardError, *_BROKEN) as error:
            if not self._outgoing.prepared:
                raise
            code = _code_of(error) if isinstance(error, GuardError) else "upstream_failed"
            event = refusals.as_event(self._api, code, _text_of(error), self._events) if self._api else None
            if event is None and self._request.transport is not None:
                self._request.transport.abort()  # a clean end would pass for the whole body
            return event

    async def _write(self, chunk: bytes) -> None:
        if not self._outgoing.prepared:
            await self._outgoing.prepare(self._request)
        await self._outgoing.write(chunk)

    def _begin_signs_of_life(self) -> None:
        if self._has_events and self._api in refusals.WITH_COMMENTS:
            self._signs = asyncio.create_task(self._give_signs_of_life())

    async def _give_signs_of_life(self) -> None:
        """A long tool call is held back whole, and meanwhile a client or a proxy would time out."""
        with suppress(ConnectionResetError):
            while True:
                if self._is_quiet:
                    await self._write(b":\n\n")
                self._is_quiet = True
                await asyncio.sleep(_SIGN_OF_LIFE_S)


def _code_of(error: GuardError) -> str:
    return error.cause if isinstance(error, Halt) else "broken_turn"


def _text_of(error: BaseException) -> str:
    return (
        str(error) if isinstance(error, GuardError | UpstreamError) else f"The reply broke off: {type(error).__name__}"
    )


def _refusal(status: int, code: str, message: str) -> web.Response:
    return web.Response(status=status, body=refusals.as_body(status, code, message), content_type="application/json")
