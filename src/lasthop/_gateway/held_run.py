"""A run that the gateway holds for its client: its lease, its calls and its end."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause
from lasthop._gateway.calls import ClientCall, reconcile
from lasthop._gateway.protocol import CallOutcome, ClientError, Instruction, NewCall, Pulse, Refused, Tool
from lasthop._gateway.tools import ClientTool, declare
from lasthop._runtime.base.halts import Halt, guard_error
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.tools.call import ToolCall

_MAX_ANSWERS_KEPT = 256
_NOT_HELD = (
    "This gateway does not hold the run. It has ended, its client went silent, or its gateway was restarted. "
    "Retry with a new run."
)


def not_held() -> Halt:
    return guard_error(Halt, Failure.of("unknown", Cause.PROCESS_LOST), _NOT_HELD)


class HeldRun:
    def __init__(self, live: LiveRun, parent: "HeldRun | None" = None, *, has_lease: bool = True) -> None:
        self.live = live
        self._parent = parent
        self.lease_s = live.header.lost_after if has_lease else math.inf
        self._requests = 0
        self._heard_at = 0.0
        self._calls: dict[str, ClientCall] = {}
        """By the client's id."""
        self._forgotten: set[str] = set()
        self._reconciled: set[str] = set()
        self._heard()

    @contextmanager
    def hearing(self) -> Iterator[None]:
        """An open request holds the lease, and its end renews it."""
        self._requests += 1
        self._heard()
        try:
            yield
        finally:
            self._requests -= 1
            self._heard()

    def _heard(self) -> None:
        self._heard_at = time.monotonic()
        # Long enough for one more heartbeat, from which the store counts the lease.
        until = self._heard_at + min(1.5, self.lease_s * 0.4)
        self.live.beats_until = math.inf if self._requests or self.lease_s == math.inf else until

    @property
    def has_lapsed(self) -> bool:
        return not self._requests and time.monotonic() - self._heard_at > self.lease_s

    def declare(self, tools: list[Tool]) -> None:
        declare(self.live.attempt.catalog, tools, reconcile)

    def pulse(self) -> Pulse:
        stop = self.live.stops.pending()
        return Pulse(False) if stop is None else Pulse.halt(stop.to_halt())

    async def ask(self, asked: NewCall) -> Instruction:
        name = asked.id or new_id()
        if name in self._forgotten:
            raise Refused(422, "id_reused", f"The call {name} is over. Give each call an id of its own.")
        call = self._calls.get(name) or self._reconciled_like(asked) or self._begin(asked)
        if not _is_same(call.asked, asked):
            raise Refused(422, "id_reused", f"The id {name} is that of another call. Give each call an id of its own.")
        self._calls[name] = call
        return await call.instruction()

    def _reconciled_like(self, asked: NewCall) -> ClientCall | None:
        """After `reconcile`, a client may ask again under a new id. The old one then names no call."""
        for name, call in self._calls.items():
            if call.has_found and _is_same(call.asked, asked):
                call.stand_for(asked)
                return self._calls.pop(name)
        return None

    def _begin(self, asked: NewCall) -> ClientCall:
        spec = self.live.attempt.catalog.find(asked.tool)
        if not isinstance(spec, ClientTool):
            raise Refused(422, "undeclared_tool", f"{asked.tool} is not among this run's tools. Declare it first.")
        if len(self._calls) >= 2 * _MAX_ANSWERS_KEPT:
            for name in [name for name, call in self._calls.items() if call.task.done()][:-_MAX_ANSWERS_KEPT]:
                self._forgotten.add(name)
                del self._calls[name]
        return ClientCall(self.live, spec.as_called(asked), asked, self.running(asked.inside))

    def running(self, call_id: str | None) -> ToolCall | None:
        """A subagent's run lies inside a call of its parent."""
        if call_id and (call := self._named(call_id)):
            return call.call if call.call.is_running else None
        return self._parent.running(call_id) if self._parent else None

    def _named(self, call_id: str) -> ClientCall | None:
        told = (call for call in reversed(self._calls.values()) if call_id in call.ids)
        return next(told, None) or self._calls.get(call_id)

    async def take(self, call_id: str, outcome: CallOutcome) -> Instruction | None:
        """None if no call of this run waits for it."""
        if asking := [call for call in self._calls.values() if call.is_reconciling(call_id)]:
            for each in asking:
                each.take_finding(outcome)
            self._reconciled.add(call_id)
            return Instruction("ask_again")
        if (call := self._named(call_id)) is None:
            if call_id in self._reconciled:
                return Instruction("ask_again")
            self._forgotten.add(call_id)  # a client may withdraw a call whose request is still on its way
            return None
        if call_id in call.ids[:-1] and call_id != call.ids[-1]:  # an earlier try's, sent twice
            return await call.instruction()
        if not call.ids:  # a client that has given up waiting for the gate
            await call.instruction()
        return await call.take(outcome)

    def raised_by_a_call(self, error: ClientError | None) -> BaseException | None:
        """An exception has no identity over HTTP, so a tool's is known again by its type, words and place."""
        for call in reversed(self._calls.values()):
            if error and call.raised and _marks_of(call.raised[0]) == _marks_of(error):
                return call.raised[1]
        return None

    async def let_go(self) -> None:
        """A write that is still open stays so in the ledger, where any gateway can store its result."""
        calls = [call for call in self._calls.values() if not call.task.done()]
        for call in calls:
            if call.is_settling:
                await call.instruction()
            call.abandon(Instruction.halt(not_held()))
        await asyncio.gather(*(call.task for call in calls), return_exceptions=True)


def _marks_of(error: ClientError) -> tuple[str, str, str | None]:
    return error.type, error.message, error.location


def _is_same(one: NewCall, other: NewCall) -> bool:
    return (one.tool, one.arguments, one.key) == (other.tool, other.arguments, other.key)
