"""One call of a tool: where it stands among the others, and what comes before and after its body."""

import weakref
from collections.abc import Awaitable, Sequence
from contextvars import ContextVar
from types import CoroutineType
from typing import Any

from lasthop._facts.effects import Effect
from lasthop._facts.vocabulary import EffectStatus, Outcome
from lasthop._runtime.base.containment import contain, contained
from lasthop._runtime.base.halts import BrokenTurn, guard_error
from lasthop._runtime.base.plain import call_digest, to_plain
from lasthop._runtime.catalog.judging import Finding, judge_error, judge_result
from lasthop._runtime.catalog.results import ToolError, typed_failure
from lasthop._runtime.catalog.spec import Arguments, ToolSpec
from lasthop._runtime.state.live_run import Scope
from lasthop._runtime.state.write_evidence import Proposal
from lasthop._runtime.tools.call_log import CallLog

_current: ContextVar["ToolCall | None"] = ContextVar("lasthop_tool_call", default=None)


def current_call() -> "ToolCall | None":
    """The innermost tool call whose body is running. A task that the body left behind is no longer inside it."""
    call = _current.get()
    while call is not None and not call.is_running:
        call = call.outer
    return call


class ToolCall:
    log: CallLog

    def __init__(self, scope: Scope, spec: ToolSpec, arguments: Arguments, outer: "ToolCall | None") -> None:
        self.scope = scope
        self.spec = spec
        self.arguments = arguments
        self.outer = outer
        self.plain = to_plain(arguments.named)
        self.is_running = self.had_unanswered_request = False
        self.proposal: Proposal | None = None
        self.effect: Effect | None = None
        """That of a write's latest try."""
        self.writes_inside: list[str] = []
        self._is_nested = outer is not None and outer.scope.attempt is scope.attempt

    def enclosing(self) -> list["ToolCall"]:
        """This call and those of its attempt that it runs inside, innermost first."""
        return [self, *self.outer.enclosing()] if self.outer is not None and self._is_nested else [self]

    def begin(self, may_block: bool) -> bool:
        """Starts a read that nothing can hold up, serve or run again. Any other call is left to `call_steps`."""
        scope, spec = self.scope, self.spec
        attempt = scope.attempt
        if spec.is_write or scope.has_limits or spec.options.retries:
            return False
        scope.check()
        if may_block and attempt.needs_past:
            attempt.load_past()
        if attempt.needs_past or attempt.resume is not None or attempt.replay is not None:
            return False
        self.open()
        attempt.activity.add(self)
        self.log.started()
        self.enter()
        return True

    def end(self, value: Any, error: BaseException | None) -> Any:
        """After `begin` and the body. Returns or raises what the caller gets."""
        self.leave()
        if type(value) is CoroutineType:
            pending = self._end_after(value)
            # A task that is cancelled before it starts never runs it.
            weakref.finalize(pending, self.scope.attempt.activity.discard, self)
            return pending
        try:
            value, error = self.conclude(value, error, self.judge(value, error))
            self.log.tape_latest_try()
        finally:
            self.scope.attempt.activity.discard(self)
        if error is not None:
            raise error
        return value

    async def _end_after(self, pending: Awaitable[Any]) -> Any:
        """An async function behind a sync decorator has not run yet, and will in whichever task awaits this."""
        self.enter()
        try:
            value = await pending
        except BaseException as error:
            return self.end(None, error)
        return self.end(value, None)

    def open(self) -> str:
        """Finds the proposal that this call carries out, and starts its log. Gives its digest, if one is needed."""
        scope, spec, digest = self.scope, self.spec, ""
        attempt = scope.attempt
        if spec.is_write or attempt.witness.awaits(spec.name):
            digest = call_digest(spec.name, self.plain)
            self.proposal = attempt.witness.take_proposal(spec.name, digest, self.plain)
        if self.proposal is None and spec.name in scope.broken_calls:
            raise guard_error(
                BrokenTurn, scope.broken_calls[spec.name], f"{spec.name} does not run from a broken reply."
            )
        attempt.content.values.append(self.arguments.named)
        self.log = CallLog(scope, spec, self.plain, self.proposal, self._is_nested)
        return digest

    def enter(self) -> None:
        self.is_running, self.had_unanswered_request, self._before = True, False, _current.get()
        _current.set(self)

    def leave(self) -> None:
        self.is_running = False
        _current.set(self._before)

    def judge(self, value: Any, error: BaseException | None) -> Finding:
        try:
            if error is not None:
                return judge_error(self.spec, error)
            self.scope.attempt.content.values.append(value)
            return judge_result(self.spec, value, self.plain, self.had_unanswered_request)
        except Exception as fault:
            contain(fault)
            return Finding(Outcome.UNKNOWN, EffectStatus.IN_DOUBT)

    def conclude(self, value: Any, error: BaseException | None, finding: Finding) -> tuple[Any, BaseException | None]:
        """Records the end of a try, and gives the value or the error as the caller gets it."""
        if finding.returned is not None and self.scope.guards:
            is_write = self.spec.is_write
            is_in_doubt = is_write and finding.status is EffectStatus.IN_DOUBT
            value = typed = typed_failure(finding.returned, is_write=is_write, is_in_doubt=is_in_doubt)
            if self.spec.options.on_failure == "raise":
                applied = False if is_write and not is_in_doubt else None
                value, error = None, ToolError(typed.code, typed.get("reason") or typed["advice"], applied=applied)
        self.log.ended(value, error, finding, self.writes_inside)
        if self.writes_inside and error is None and finding.outcome in (Outcome.OK, Outcome.EMPTY):
            self.vouch_for(self.writes_inside, value)
        return value, error

    def vouch_for(self, writes_inside: Sequence[str], value: Any) -> None:
        """A history that shows this result of a read knows of the writes inside it."""
        if writes_inside and self.proposal is not None and not self.spec.is_write:
            with contained:
                if known := self.scope.attempt.witness.call_returned(self.proposal, value, writes_inside):
                    self.scope.put(known)

    def note_result(self, effect_id: str) -> None:
        """The attempt has had this write's result, inside the calls around this one."""
        self.scope.attempt.knowledge.got_result(effect_id)
        for call in self.enclosing()[1:]:
            call.writes_inside.append(effect_id)
