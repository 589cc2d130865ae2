"""Records one tool call: a pair of facts and a tape entry for each try."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lasthop._facts import facts as f
from lasthop._facts.tape import TapedCall
from lasthop._facts.vocabulary import Cause, EffectStatus, Outcome, Stage
from lasthop._runtime import frameworks
from lasthop._runtime.blame import blame, is_failure
from lasthop._runtime.containment import contained
from lasthop._runtime.frozen import NotStorable, freeze, freeze_error
from lasthop._runtime.scope import Scope
from lasthop._runtime.tape.taper import UNSTORABLE
from lasthop._runtime.tools.boundary import Finding
from lasthop._runtime.tools.spec import ToolSpec
from lasthop._runtime.witness import Proposal


class CallLog:
    def __init__(
        self, scope: Scope, spec: ToolSpec, arguments: Any, *, proposal: Proposal | None, is_nested: bool
    ) -> None:
        self._scope = scope
        self._spec = spec
        self._arguments = arguments
        self._place = {"proposed": proposal is not None, "nested": is_nested}
        self._origin = proposal.origin[1:] if proposal and proposal.origin[0] == scope.header.id else None
        self.digest = scope.history.digest(spec.name, arguments)
        self.finding: Finding | None = None
        """Of the latest try."""
        self._started = 0
        self._tape: Callable[[bool], None] | None = None

    def started(
        self, *, effect_id: str | None = None, served: bool = False, suppressed: bool = False, is_retry: bool = False
    ) -> None:
        self._tape_try(is_final=False)
        scope = self._scope
        self._started = scope.next_seq()
        how = (served, suppressed, is_retry, self.digest, self._spec.options.polls, self._origin)
        scope.put(f.ToolStarted(self._started, scope.now(), self._spec.name, effect_id, *how))

    def ended(
        self, value: Any, error: BaseException | None, finding: Finding, writes: list[str] | tuple[str, ...]
    ) -> None:
        """`value` and `error` are what the caller gets."""
        scope, self.finding = self._scope, finding
        fact = f.ToolEnded(scope.next_seq(), scope.now(), self._started, finding.outcome, code=finding.code)
        with contained:
            if error is not None and is_failure(error) and not frameworks.asks_for_other_arguments(error):
                fact.failure = blame(scope, error, fact.seq, Stage.TOOL_EXECUTION, Cause.TOOL_FAILED)
            elif error is None and finding.outcome is Outcome.FAILED and finding.code != "stale":
                reason = finding.returned.reason if finding.returned else ""
                fact.failure = scope.first_seen(f.Failure.of(Stage.TOOL_EXECUTION, Cause.TOOL_FAILED), fact.seq, reason)
        # Frozen now, since the caller may change the value later.
        frozen = UNSTORABLE
        with contained, suppress(NotStorable):
            frozen = freeze(value) if error is None else freeze_error(error)
            fact.digest = None if finding.outcome is Outcome.UNKNOWN else scope.history.digest("", frozen)
            if error is None and self._origin is not None:
                scope.history.expect(self._origin, frozen)
        scope.put(fact)
        if error is not None and frameworks.is_one_of(error, frameworks.PAUSE_SIGNALS):
            scope.put(f.Awaiting(scope.next_seq(), scope.now(), self._spec.name))
        if scope.keeps_content:
            with contained:
                self._prepare_entry(fact, frozen, error, finding, tuple(writes))

    def ended_as_taped(self, entry: TapedCall, value: Any, error: BaseException | None) -> None:
        outcome = (
            Outcome.FAILED
            if entry.failed
            else Outcome.UNKNOWN
            if entry.interrupted
            else Outcome.EMPTY
            if entry.empty
            else Outcome.OK
        )
        finding = Finding(outcome, EffectStatus(entry.effect_status or EffectStatus.DONE), code=entry.code)
        self.ended(value, error, finding, entry.writes)
        self.tape_last_try()

    def tape_last_try(self) -> None:
        self._tape_try(is_final=True)
        self._scope.save_if_short_lived()

    def _tape_try(self, *, is_final: bool) -> None:
        """Only the last try is what the caller saw, and so the only one that may be served."""
        tape, self._tape = self._tape, None
        if tape is not None:
            tape(is_final)

    def _prepare_entry(
        self, fact: f.ToolEnded, frozen: Any, error: BaseException | None, finding: Finding, writes: tuple[str, ...]
    ) -> None:
        scope, spec = self._scope, self._spec
        fields = {
            **self._place,
            "run_id": scope.header.id,
            "seq": fact.seq,
            "at": fact.at,
            "is_write": spec.is_write,
            "effect_status": finding.status.value if spec.is_write else None,
            "raised": isinstance(error, Exception),
            "failed": finding.outcome is Outcome.FAILED,
            "empty": finding.outcome is Outcome.EMPTY,
            "interrupted": finding.outcome is Outcome.UNKNOWN,
            "code": finding.code,
            "writes": writes,
        }
        taper = scope.attempt.taper
        self._tape = lambda is_final: scope.put(
            taper.draft_call(spec.name, self._arguments, frozen, is_final=is_final, **fields)
        )
