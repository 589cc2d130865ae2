"""One call of a tool: where it stands among the others, and what comes before and after its body."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any

from lasthop._facts.effects import Effect
from lasthop._facts.vocabulary import SUCCESSES, EffectStatus, Outcome
from lasthop._rules.outside_requests import OutsideRequest, changing
from lasthop._runtime.base.containment import contain, contained
from lasthop._runtime.base.halts import BrokenTurn, guard_error
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.plain import call_digest, to_plain
from lasthop._runtime.catalog.judging import CallResult, judge_error, judge_result
from lasthop._runtime.catalog.recorded_results import Ran
from lasthop._runtime.catalog.results import ToolError, typed_failure
from lasthop._runtime.catalog.spec import Arguments, ToolSpec
from lasthop._runtime.state.context import running_call
from lasthop._runtime.state.conversations import OpenConversation
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.state.write_evidence import Proposal
from lasthop._runtime.tools.call_log import CallLog

is_only_looking: ContextVar[bool] = ContextVar("lasthop_only_looking", default=False)
"""A `reconcile` function is running. Like a read, it is taken at its word that it changes nothing."""


def current_call() -> "ToolCall | None":
    """The innermost tool call whose body is running. A task that the body left behind is no longer inside it."""
    call: ToolCall | None = running_call.get()
    while call is not None and not call.is_running:
        call = call.outer
    return call


class ToolCall:
    """One call of a declared tool inside a run, through all its tries."""

    log: CallLog

    def __init__(self, run: LiveRun, spec: ToolSpec, arguments: Arguments, outer: "ToolCall | None") -> None:
        self.id = new_id()
        self.run = run
        self.spec = spec
        self.arguments = arguments
        self.outer = outer
        self.plain = to_plain(arguments.named)
        self.is_running = False
        self.requests: list[OutsideRequest] = []
        """Those that the latest try of a write has made."""
        self.has_unread_work = False
        """A try of a write has started a program, or opened a connection that is not HTTP."""
        self.is_waiting = False
        """Its body has asked its framework for a person's answer, and will be called again with that."""
        self.proposal: Proposal | None = None
        self.effect: Effect | None = None
        """That of a write's latest try."""
        self.first_effect_id: str | None = None
        """For a caller that must be able to name the effect without having heard of it."""
        self.reconciles: Effect | None = None
        """The doubt about which it has last asked."""
        self.writes_inside: list[str] = []
        self._is_nested = outer is not None and outer.run.attempt is run.attempt

    def enclosing(self) -> list["ToolCall"]:
        """This call and those of its attempt that it runs inside, innermost first."""
        return [self, *self.outer.enclosing()] if self.outer is not None and self._is_nested else [self]

    def open(self) -> str:
        """Finds the proposal that this call carries out, and starts its log. Gives its digest, if one is needed."""
        run, spec, digest = self.run, self.spec, ""
        attempt = run.attempt
        attempt.met_tools.add(spec.name)
        if spec.is_write or attempt.gate.evidence.awaits(spec.name):
            digest = call_digest(spec.name, self.plain)
            self.proposal = attempt.gate.evidence.take_proposal(
                spec.name, digest, self.plain, self.arguments.model_call_id
            )
        if self.proposal is None and spec.name in run.turns.broken_calls:
            detail = f"{spec.name} was not run: the reply that asked for it was cut or unusable. Ask the model again."
            raise guard_error(BrokenTurn, run.turns.broken_calls[spec.name], detail)
        attempt.content.values.append(self.arguments.named)
        self.log = CallLog(run, spec, self.plain, self.proposal, self._is_nested)
        return digest

    def run_body(self, invoke: Callable[[], Any]) -> Any:
        """An async body has not run when it returns. It will, in whichever task awaits it."""
        self.requests, before = [], self._enter()
        try:
            value = invoke()
        finally:
            self._leave(before)
        return self._await_body(value) if inspect.iscoroutine(value) else value

    async def _await_body(self, body: Awaitable[Any]) -> Any:
        before = self._enter()
        try:
            return await body
        finally:
            self._leave(before)

    def _enter(self) -> "ToolCall | None":
        before: ToolCall | None = running_call.get()
        self.is_running = True
        running_call.set(self)
        return before

    def _leave(self, before: "ToolCall | None") -> None:
        # Not a token's reset: a coroutine may be closed in another context than it ran in.
        self.is_running = False
        running_call.set(before)

    def judge(self, value: Any, error: BaseException | None) -> CallResult:
        try:
            if error is not None:
                return judge_error(self.spec, error, self.requests)
            if self.is_waiting and not changing(self.requests):
                return CallResult(Outcome.UNKNOWN, EffectStatus.FAILED)
            self.run.attempt.content.values.append(value)
            return judge_result(self.spec, value, self.plain, self.requests, has_unread_work=self.has_unread_work)
        except Exception as fault:
            contain(fault)
            return CallResult(Outcome.UNKNOWN, EffectStatus.IN_DOUBT)

    def as_given(self, ran: Ran, judged: CallResult) -> Ran:
        """What the caller gets: a returned failure is replaced by a typed one."""
        if judged.returned is None or not self.run.guards:
            return ran
        is_write = self.spec.is_write
        is_in_doubt = is_write and judged.status is EffectStatus.IN_DOUBT
        may_have_written = is_write and (judged.is_unproven or bool(self.writes_inside))
        typed = typed_failure(
            judged.returned, is_write=is_write, is_in_doubt=is_in_doubt, may_have_written=may_have_written
        )
        if self.spec.options.on_failure != "raise":
            return Ran(typed)
        applied = False if is_write and not (is_in_doubt or judged.is_unproven) else None
        return Ran(error=ToolError(typed.code, typed.get("reason") or typed["advice"], applied=applied))

    def conclude(self, given: Ran, judged: CallResult) -> None:
        """Records the end of a try."""
        self.log.ended(*given, judged, self.writes_inside)
        for conversation in self.conversations() if given.error is not None else ():
            conversation.has_failed = True
        if self.writes_inside and given.error is None and judged.outcome in SUCCESSES:
            self.note_writes_behind(self.writes_inside, given.value)

    def note_writes_behind(self, writes_inside: Sequence[str], value: Any) -> None:
        """A history that shows this result of a read knows of the writes inside it."""
        if writes_inside and self.proposal is not None and not self.spec.is_write:
            with contained:
                if known := self.run.attempt.gate.evidence.call_returned(self.proposal, value, writes_inside):
                    self.run.put(known)

    def note_result(self, effect_id: str) -> None:
        """The attempt has had this write's result, inside the calls around this one."""
        self.run.attempt.gate.knowledge.got_result(effect_id)
        for conversation in self.conversations():
            conversation.writes.add(effect_id)
        for call in self.enclosing()[1:]:
            call.writes_inside.append(effect_id)

    def conversations(self) -> list[OpenConversation]:
        """Those that led to this call. A model may also ask in plain text, as in a ReAct loop."""
        proposed_in = [call.proposal.turn.conversation for call in self.enclosing() if call.proposal]
        latest = self.run.turns.conversation
        return list(filter(None, proposed_in or [latest if latest and latest.is_answered else None]))
