"""The routes of runs and their calls. Each docstring is in the OpenAPI document."""

import hmac
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
from aiohttp import web

from lasthop._diagnosis.verdicts.verdict import Verdict
from lasthop._facts.errors import NotFound, StoreError
from lasthop._gateway import late_results, protocol as p
from lasthop._gateway.held_run import HeldRun, not_held
from lasthop._gateway.protocol import Refused
from lasthop._gateway.reading import sent_in
from lasthop._gateway.runs import HeldRuns
from lasthop._gateway.upstreams import Upstream
from lasthop._gateway.verdicts import verdict_of
from lasthop._operations import viewer_tokens
from lasthop._runtime.base.arguments import checked_id


class Endpoint(NamedTuple):
    path: str
    answer: Callable[[web.Request, Any], Awaitable[Any]]
    takes: Any
    gives: Any

    @property
    def is_of_a_run(self) -> bool:
        return "{run}" in self.path


class Routes:
    def __init__(
        self, runs: HeldRuns, upstreams: Mapping[str, Upstream], client_token: str, public_url: str | None
    ) -> None:
        self.is_draining = False
        self._runs, self._upstreams = runs, upstreams
        self._client_token, self._public_url = client_token, public_url
        self.all = [
            Endpoint("/v1/runs", self.open_run, p.NewRun, p.OpenedRun),
            Endpoint("/v1/runs/{run}/tools", self.declare_tools, p.MoreTools, p.Pulse),
            Endpoint("/v1/runs/{run}/calls", self.ask_to_call, p.NewCall, p.Instruction),
            Endpoint("/v1/runs/{run}/calls/{id}", self.report_outcome, p.CallOutcome, p.Instruction),
            Endpoint("/v1/runs/{run}/heartbeat", self.heartbeat, dict[str, Any], p.Pulse),
            Endpoint("/v1/runs/{run}/end", self.end_run, p.RunEnd, Verdict),
            Endpoint("/v1/sessions/{session}/viewer-token", self.viewer_token, p.ViewerRequest, p.ViewerToken),
        ]

    async def serve(self, route: Endpoint, request: web.Request) -> web.Response:
        try:
            await self._check_token(route, request)
            answer = await route.answer(request, await sent_in(request, route.takes))
            return answer if isinstance(answer, web.Response) else as_json(answer)
        except Refused as error:
            return as_json(p.NotCarriedOut(error.code, str(error)), error.status)
        except NotFound:
            return as_json(p.NotCarriedOut("no_such_run", "The store has no record of this run."), 404)
        except StoreError as error:
            return as_json(p.NotCarriedOut("store_unavailable", str(error)), 503)

    async def _check_token(self, route: Endpoint, request: web.Request) -> None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        token = token.strip() if scheme.lower() == "bearer" and token.isascii() else ""
        if route.is_of_a_run and await self._runs.named_by(token) != request.match_info["run"]:
            raise Refused(401, "wrong_token", "This needs the run's own token, as Bearer.")
        if not route.is_of_a_run and not hmac.compare_digest(token, self._client_token):
            raise Refused(401, "wrong_token", "This needs the gateway's LASTHOP_CLIENT_TOKEN, as Bearer.")

    def _held(self, request: web.Request) -> HeldRun | None:
        return self._runs.held(request.match_info["run"])

    async def open_run(self, request: web.Request, asked: p.NewRun) -> p.OpenedRun:
        """Opens one attempt at a task."""
        if self.is_draining:
            raise Refused(503, "shutting_down", "This gateway is shutting down, and opens no run.")
        held = await self._runs.open(asked)
        run_id, url = held.live.header.id, self._public_url or f"{request.scheme}://{request.host}"
        token, upstreams = await self._runs.token_of(run_id), {name: each.url for name, each in self._upstreams.items()}
        return p.OpenedRun(run_id, token, held.lease_s, url, base_urls(url, token, upstreams), upstreams)

    async def declare_tools(self, request: web.Request, more: p.MoreTools) -> p.Pulse:
        """Adds tools to the run, or replaces those with their names. It answers as a heartbeat does."""
        if held := self._held(request):
            held.declare(more.tools)
        return await self.heartbeat(request, {})

    async def ask_to_call(self, request: web.Request, asked: p.NewCall) -> p.Instruction:
        """Asks whether a tool may run. It runs only after the client has read `run`."""
        if (held := self._held(request)) is None:
            return p.Instruction.halt(not_held())
        with held.hearing():
            return await held.ask(asked)

    async def report_outcome(self, request: web.Request, outcome: p.CallOutcome) -> p.Instruction:
        """Says how a call went, or what `reconcile` has found. Any gateway takes a write's, also after the end."""
        if (outcome.result is msgspec.UNSET) == (outcome.error is None):
            raise Refused(422, "invalid_request", "Give either result, which may be null, or error.")
        call_id = request.match_info["id"]
        if held := self._held(request):
            with held.hearing():
                if instruction := await held.take(call_id, outcome):
                    return instruction
        return await late_results.take(request.match_info["run"], call_id, outcome)

    async def heartbeat(self, request: web.Request, nothing: object) -> p.Pulse:
        """Renews the lease, and says whether the run must stop."""
        if (held := self._held(request)) is None:
            return p.Pulse.halt(not_held())
        with held.hearing():
            return held.pulse()

    async def end_run(self, request: web.Request, ending: p.RunEnd) -> Verdict | web.Response:
        """Ends the run, at any gateway. If the store is away, the answer is 202 with the state `unknown`."""
        run_id = request.match_info["run"]
        if ending.cancelled_by is not None:
            _checked("cancelled_by", ending.cancelled_by)
        await self._runs.end(run_id, ending)
        return await verdict_of(self._runs.recorder, run_id) or as_json({"run_id": run_id, "state": "unknown"}, 202)

    async def viewer_token(self, request: web.Request, asked: p.ViewerRequest) -> p.ViewerToken:
        """A token for `<lasthop-notice>`, which opens this session's notices and nothing else."""
        session = _checked("session", unquote(request.raw_path.partition("?")[0].split("/")[3]))
        user = None if asked.user is None else _checked("user", asked.user)
        options: dict[str, Any] = {"may_decide": asked.may_decide, "is_operator": asked.operator, "name": user}
        try:
            return p.ViewerToken(viewer_tokens.issue(await self._runs.store(), session, asked.expires_in, **options))
        except ValueError as error:
            raise Refused(422, "invalid_request", str(error)) from None


def base_urls(url: str, token: str, upstreams: Mapping[str, object]) -> dict[str, str]:
    return {name: f"{url}/runs/{token}/{name}" for name in upstreams}


def as_json(answer: object, status: int = 200) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(answer), content_type="application/json")


def _checked(name: str, value: str) -> str:
    try:
        return checked_id(name, value)
    except ValueError as error:
        raise Refused(422, "invalid_request", str(error)) from None
