"""One call of a tool: where it stands among the others, and what comes before and after its body."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any

from lasthop._facts.effects import Effect
from lasthop._facts.vocabulary import EffectStatus, Outcome
from lasthop._runtime.base.containment import contain, contained
from lasthop._runtime.base.halts import BrokenTurn, guard_error
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.plain import call_digest, to_plain
from lasthop._runtime.catalog.judging import CallResult, judge_error, judge_result
from lasthop._runtime.catalog.results import ToolError, typed_failure
from lasthop._runtime.catalog.spec import Arguments, ToolSpec
from lasthop._runtime.state.live_run import LiveRun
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
    """One call of a declared tool inside a run, through all its tries."""

    log: CallLog

    def __init__(self, run: LiveRun, spec: ToolSpec, arguments: Arguments, outer: "ToolCall | None") -> None:
        self.id = new_id()
        self.run = run
        self.spec = spec
        self.arguments = arguments
        self.outer = outer
        self.plain = to_plain(arguments.named)
        self.is_running = self.had_unanswered_request = False
        self.proposal: Proposal | None = None
        self.effect: Effect | None = None
        """That of a write's latest try."""
        self.writes_inside: list[str] = []
        self._is_nested = outer is not None and outer.run.attempt is run.attempt

    def enclosing(self) -> list["ToolCall"]:
        """This call and those of its attempt that it runs inside, innermost first."""
        return [self, *self.outer.enclosing()] if self.outer is not None and self._is_nested else [self]

    def open(self) -> str:
        """Finds the proposal that this call carries out, and starts its log. Gives its digest, if one is needed."""
        run, spec, digest = self.run, self.spec, ""
        attempt = run.attempt
        if spec.is_write or attempt.gate.evidence.awaits(spec.name):
            digest = call_digest(spec.name, self.plain)
            self.proposal = attempt.gate.evidence.take_proposal(spec.name, digest, self.plain)
        if self.proposal is None and spec.name in run.turns.broken_calls:
            raise guard_error(
                BrokenTurn, run.turns.broken_calls[spec.name], f"{spec.name} does not run from a broken reply."
            )
        attempt.content.values.append(self.arguments.named)
        self.log = CallLog(run, spec, self.plain, self.proposal, self._is_nested)
        return digest

    def run_body(self, invoke: Callable[[], Any]) -> Any:
        """An async body has not run when it returns. It will, in whichever task awaits it."""
        before = self._enter()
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
        self.is_running, self.had_unanswered_request, before = True, False, _current.get()
        _current.set(self)
        return before

    def _leave(self, before: "ToolCall | None") -> None:
        # Not a token's reset: a coroutine may be closed in another context than it ran in.
        self.is_running = False
        _current.set(before)

    def judge(self, value: Any, error: BaseException | None) -> CallResult:
        try:
            if error is not None:
                return judge_error(self.spec, error)
            self.run.attempt.content.values.append(value)
            return judge_result(self.spec, value, self.plain, self.had_unanswered_request)
        except Exception as fault:
            contain(fault)
            return CallResult(Outcome.UNKNOWN, EffectStatus.IN_DOUBT)

    def conclude(self, value: Any, error: BaseException | None, judged: CallResult) -> tuple[Any, BaseException | None]:
        """Records the end of a try, and gives the value or the error as the caller gets it."""
        if judged.returned is not None and self.run.guards:
            is_write = self.spec.is_write
            is_in_doubt = is_write and judged.status is EffectStatus.IN_DOUBT
            value = typed = typed_failure(judged.returned, is_write=is_write, is_in_doubt=is_in_doubt)
            if self.spec.options.on_failure == "raise":
                applied = False if is_write and not is_in_doubt else None
                value, error = None, ToolError(typed.code, typed.get("reason") or typed["advice"], applied=applied)
        self.log.ended(value, error, judged, self.writes_inside)
        if self.writes_inside and error is None and judged.outcome in (Outcome.OK, Outcome.EMPTY):
            self.note_writes_behind(self.writes_inside, value)
        return value, error

    def note_writes_behind(self, writes_inside: Sequence[str], value: Any) -> None:
        """A history that shows this result of a read knows of the writes inside it."""
        if writes_inside and self.proposal is not None and not self.spec.is_write:
            with contained:
                if known := self.run.attempt.gate.evidence.call_returned(self.proposal, value, writes_inside):
                    self.run.put(known)

    def note_result(self, effect_id: str) -> None:
        """The attempt has had this write's result, inside the calls around this one."""
        self.run.attempt.gate.knowledge.got_result(effect_id)
        for call in self.enclosing()[1:]:
            call.writes_inside.append(effect_id)
