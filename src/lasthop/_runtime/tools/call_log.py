"""Records one tool call: a pair of facts and a tape entry for each try.

On the path of every read, `Scope.now` and `Scope.put` are written out, since each call shows in its cost.
"""

import time
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from lasthop._facts import facts as f
from lasthop._facts.tape import TapedCall
from lasthop._facts.vocabulary import Cause, EffectStatus, Outcome, Stage
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.containment import contain, contained
from lasthop._runtime.base.frozen import NotStorable, freeze, freeze_error
from lasthop._runtime.catalog.judging import Finding
from lasthop._runtime.catalog.spec import ToolSpec
from lasthop._runtime.guards.blame import blame, is_failure
from lasthop._runtime.journal.outbox import Undigested
from lasthop._runtime.state.live_run import Scope
from lasthop._runtime.state.write_evidence import Proposal
from lasthop._runtime.tape.writer import UNSTORABLE, Sealed

_FAILED, _UNKNOWN = Outcome.FAILED, Outcome.UNKNOWN


class _Try(Struct):
    log: "CallLog"
    fact: f.ToolEnded
    frozen: Any
    has_raised: bool
    finding: Finding
    writes_inside: tuple[str, ...]
    is_final: bool = True
    """Only the last try is what the caller saw, and so the only one that may be served."""

    def __call__(self) -> Sealed:
        return self.log.sealed(self)


class CallLog(Struct, eq=False):
    _scope: Scope
    _spec: ToolSpec
    _arguments: Any
    _proposal: Proposal | None
    _is_nested: bool
    finding: Finding | None = None
    """Of the latest try."""
    _started: int = 0
    _origin: tuple[int, int] | None = None
    _untaped: _Try | None = None

    @property
    def digest(self) -> str:
        return self._scope.history.digest(self._spec.name, self._arguments)

    def started(
        self, effect_id: str | None = None, served: bool = False, suppressed: bool = False, is_retry: bool = False
    ) -> None:
        if self._untaped is not None:
            self._untaped.is_final = False
            self.tape_latest_try()
        scope, spec, proposal = self._scope, self._spec, self._proposal
        if proposal is not None and proposal.origin[0] == scope.header.id:
            self._origin = proposal.origin[1:]
        self._started = seq = scope.next_seq()
        at = time.monotonic() + scope.epoch
        fact = f.ToolStarted(
            seq, at, spec.name, effect_id, served, suppressed, is_retry, None, spec.options.polls, self._origin
        )
        scope.recorder.outbox.put(scope.lineage, Undigested(fact, scope.history, spec.name, self._arguments))

    def ended(self, value: Any, error: BaseException | None, finding: Finding, writes: Sequence[str]) -> None:
        """`value` and `error` are what the caller gets."""
        scope, outcome, self.finding = self._scope, finding.outcome, finding
        fact = f.ToolEnded(scope.next_seq(), time.monotonic() + scope.epoch, self._started, outcome, None, finding.code)
        if error is not None or outcome is _FAILED:
            with contained:
                fact.failure = self._failure(fact.seq, error, finding)
        # Frozen now, since the caller may change the value later.
        frozen = UNSTORABLE
        try:
            frozen = freeze(value) if error is None else freeze_error(error)
            if error is None and self._origin is not None:
                scope.history.expect(self._origin, frozen)
        except NotStorable:
            pass
        except Exception as fault:
            contain(fault)
        is_known = frozen is not UNSTORABLE and outcome is not _UNKNOWN
        scope.recorder.outbox.put(scope.lineage, Undigested(fact, scope.history, "", frozen) if is_known else fact)
        if error is not None and frameworks.is_one_of(error, frameworks.PAUSE_SIGNALS):
            scope.put(f.Awaiting(scope.next_seq(), scope.now(), self._spec.name))
        if scope.keeps_content:
            self._untaped = _Try(self, fact, frozen, isinstance(error, Exception), finding, tuple(writes))

    def _failure(self, seq: int, error: BaseException | None, finding: Finding) -> f.Failure | None:
        if error is not None:
            is_its_failure = is_failure(error) and not frameworks.asks_for_other_arguments(error)
            return blame(self._scope, error, seq, Stage.TOOL_EXECUTION, Cause.TOOL_FAILED) if is_its_failure else None
        if finding.code == "stale":
            return None
        reason = finding.returned.reason if finding.returned else ""
        return self._scope.first_seen(f.Failure.of(Stage.TOOL_EXECUTION, Cause.TOOL_FAILED), seq, reason)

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
        self.tape_latest_try()

    def tape_latest_try(self) -> None:
        scope, made, self._untaped = self._scope, self._untaped, None
        if made is not None:
            is_done = self._spec.is_write and made.finding.status is EffectStatus.DONE
            is_in_ledger = is_done and not made.has_raised and made.finding.outcome is not _FAILED
            scope.recorder.outbox.put(scope.lineage, scope.attempt.taper.draft(made, is_in_ledger))
        scope.save_if_short_lived()

    def sealed(self, made: _Try) -> Sealed:
        scope, spec, fact, finding = self._scope, self._spec, made.fact, made.finding
        return scope.attempt.taper.sealed_call(
            *(spec.name, self._arguments, made.frozen),
            is_final=made.is_final,
            proposed=self._proposal is not None,
            nested=self._is_nested,
            run_id=scope.header.id,
            seq=fact.seq,
            at=fact.at,
            is_write=spec.is_write,
            effect_status=finding.status.value if spec.is_write else None,
            raised=made.has_raised,
            failed=finding.outcome is _FAILED,
            empty=finding.outcome is Outcome.EMPTY,
            interrupted=finding.outcome is _UNKNOWN,
            code=finding.code,
            writes=made.writes_inside,
        )
