"""Follows a request that is not a model turn to the end of its reply, whichever library sends it."""

import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import NamedTuple

from msgspec.structs import replace

from lasthop._facts.vocabulary import Blindness, Stage
from lasthop._rules.outside_requests import OutsideRequest
from lasthop._runtime.base.containment import contained, warn_once
from lasthop._runtime.base.steps import switched_on
from lasthop._runtime.state.history import SeenRefusal
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.tape.replay import ReplayEnds
from lasthop._runtime.traffic.blind_spots import Suspicion, is_harmless_host, is_outside_tools, running_write
from lasthop._wire.classify import classify
from lasthop._wire.harmless import is_harmless, is_telemetry
from lasthop._wire.provider_error import read_error_body
from lasthop._wire.request import polled_id
from lasthop._wire.unread_calls import looks_like_a_model_call

MAX_KEPT_REPLY = 64 * 1024
"""A longer reply is no refusal."""
_SWITCHING_PROTOCOLS = 101

is_read: ContextVar[bool] = ContextVar("lasthop_is_read", default=False)
"""A connection that is made now carries a request that an adapter has seen."""


def being_read() -> AbstractContextManager[None]:
    return switched_on(is_read)


class HttpRequest(NamedTuple):
    method: str
    scheme: str
    host: str
    path: str
    headers: Mapping[str, str]
    """Looked up by lower-case name."""
    body: bytes
    """Empty for a streamed upload, which cannot be read without using it up."""
    port: int | None = None


class Watch:
    """One request: evidence about the write that makes it, or else a possible blind spot of its run."""

    def __init__(self, run: LiveRun, request: HttpRequest, *, is_harmless: bool) -> None:
        has_key = any("idempotency" in name.lower() for name in request.headers)
        self._run, self._host = run, request.host
        self._seen = OutsideRequest(request.method, is_harmless, has_key)
        self._suspicion: Suspicion | None = None
        self._is_outside = is_outside_tools(run) and not is_harmless_host(run, request.host, request.port)
        if call := running_write():
            call.requests.append(self._seen)
        elif self._is_outside and not is_harmless:
            self._suspicion = Suspicion(run, Blindness.REQUEST, f"{request.method} {request.host}")

    def not_sent(self, error: BaseException) -> None:
        self._seen.unsent_by = error
        self._weigh()

    def responded(self, status: int) -> None:
        self._seen.status = status
        if status == _SWITCHING_PROTOCOLS and self._is_outside:
            Suspicion(self._run, Blindness.CONNECTION, self._host).confirm()
        self._weigh()

    def ended(self, body: bytes = b"") -> None:
        """The whole reply has come. `body` is decoded, or empty if it was not kept."""
        self._seen.reply = body if len(body) <= MAX_KEPT_REPLY else b""
        self._weigh()

    def _weigh(self) -> None:
        with contained:
            if self._suspicion is not None and self._seen.was_turned_down:
                self._suspicion.rule_out()
            elif self._suspicion is not None and self._seen.reply:
                self._suspicion.confirm()


class _UnreadCall(Watch):
    """Whatever its reply, the model may have asked for tools that nobody saw."""

    def __init__(self, run: LiveRun, request: HttpRequest) -> None:
        super().__init__(run, request, is_harmless=True)
        self._path = request.path
        Suspicion(run, Blindness.MODEL_CALL, request.host).confirm()
        warn_once(
            f"A request to {request.host} looks like a model call that Lasthop cannot read. "
            "Lasthop cannot diagnose it, count it in a budget or reuse its reply, nor say whether a retry is safe. "
            "See `lasthop doctor` after the run."
        )

    def responded(self, status: int) -> None:
        if status >= 400:
            failure = classify(read_error_body(status, {}, b"", time.time()), Stage.PROVIDER_DISPATCH)
            self._run.turns.refusals.append(SeenRefusal(self._path, status, "", replace(failure, inferred=True)))


def _is_an_unread_model_call(run: LiveRun, request: HttpRequest) -> bool:
    method, _, host, path, _, body, port = request
    is_known = polled_id(method, path) in run.turns.deferred
    return looks_like_a_model_call(method, path, body) and not (is_known or is_harmless_host(run, host, port))


def refuse_in_replay(run: LiveRun, request: HttpRequest) -> None:
    """For a request that no tape can answer."""
    if run.attempt.replay is None:
        return
    if is_telemetry(request.path, request.headers, request.body):  # a library's own, and no sign of another path
        raise ConnectionRefusedError("A replay uses no network.")
    detail = f"The code sent {request.method} to {request.host} outside any tool, and a replay uses no network."
    raise run.end_replay(
        ReplayEnds(f"{detail} If it fetches credentials, give the client made-up ones for the replay.")
    )


def watch(run: LiveRun, request: HttpRequest) -> Watch | None:
    """None for a request that cannot matter."""
    with contained:
        is_in_a_write = running_write() is not None
        if not is_in_a_write and is_outside_tools(run) and _is_an_unread_model_call(run, request):
            return _UnreadCall(run, request)
        if is_in_a_write or is_outside_tools(run):
            method, _, host, path, headers, body, port = request
            is_safe = is_harmless_host(run, host, port) or is_harmless(method, path, headers, body)
            if is_in_a_write or not is_safe or "upgrade" in headers:
                return Watch(run, request, is_harmless=is_safe)
    return None
