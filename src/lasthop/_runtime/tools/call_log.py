"""Records one tool call: a pair of facts and a tape entry for each try."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from lasthop._facts import facts as f
from lasthop._facts.tape import TapedCall
from lasthop._facts.vocabulary import NOT_RUN, Cause, EffectStatus, Outcome, Skip, Stage
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.containment import contain, contained
from lasthop._runtime.base.exceptions import is_failure
from lasthop._runtime.base.frozen import NotStorable, freeze, freeze_error
from lasthop._runtime.catalog.judging import CallResult
from lasthop._runtime.catalog.spec import ToolSpec
from lasthop._runtime.guards.blame import blame
from lasthop._runtime.journal.outbox import Undigested
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.state.write_evidence import Proposal
from lasthop._runtime.tape.writer import UNSTORABLE, Sealed


class _Try(Struct):
    log: "CallLog"
    fact: f.ToolEnded
    frozen: Any
    has_raised: bool
    judged: CallResult
    writes_inside: tuple[str, ...]
    is_final: bool = True
    """Only the last try is what the caller saw, and so the only one that may be served."""

    def __call__(self) -> Sealed:
        return self.log.sealed(self)


class CallLog(Struct, eq=False):
    """Writes down one tool call."""

    _run: LiveRun
    _spec: ToolSpec
    _arguments: Any
    _proposal: Proposal | None
    _is_nested: bool
    judged: CallResult | None = None
    """Of the latest try."""
    started_seq: int = 0
    _origin: tuple[int, int] | None = None
    _untaped: _Try | None = None

    @property
    def digest(self) -> str:
        return self._run.turns.history.digest(self._spec.name, self._arguments)

    def started(
        self, effect_id: str | None = None, served: bool = False, is_retry: bool = False, skip: Skip | None = None
    ) -> int:
        """Gives its fact's `seq`."""
        if self._untaped is not None:
            self._untaped.is_final = False
            self.tape_latest_try()
        run, spec, proposal = self._run, self._spec, self._proposal
        if proposal is not None and proposal.turn.run_id == run.header.id:
            self._origin = proposal.turn.seq, proposal.position
        self.started_seq = seq = run.next_seq()
        at, suppressed = run.now(), skip is Skip.ASKED_TWICE
        fact = f.ToolStarted(
            seq, at, spec.name, effect_id, served, suppressed, is_retry, None, spec.options.polls, self._origin, skip
        )
        run.put(Undigested(fact, run.turns.history.digest_call, self._arguments))
        return seq

    def ended(self, value: Any, error: BaseException | None, judged: CallResult, writes: Sequence[str]) -> None:
        """`value` and `error` are what the caller gets."""
        run, outcome, self.judged = self._run, judged.outcome, judged
        fact = f.ToolEnded(run.next_seq(), run.now(), self.started_seq, outcome, None, judged.code)
        if error is not None or outcome is Outcome.FAILED:
            with contained:
                fact.failure = self._failure(fact.seq, error, judged)
        # Frozen now, since the caller may change the value later.
        frozen = UNSTORABLE
        try:
            frozen = freeze(value) if error is None else freeze_error(error)
            if error is None and self._origin is not None:
                run.turns.history.expect(self._origin, frozen)
        except NotStorable:
            pass
        except Exception as fault:
            contain(fault)
        is_known = frozen is not UNSTORABLE and outcome is not Outcome.UNKNOWN
        run.put(Undigested(fact, run.turns.history.digest_result, frozen) if is_known else fact)
        if error is not None and frameworks.is_one_of(error, frameworks.PAUSE_SIGNALS):
            run.put(f.Awaiting(run.next_seq(), run.now(), self._spec.name))
        if run.keeps_content:
            self._untaped = _Try(self, fact, frozen, isinstance(error, Exception), judged, tuple(writes))

    def _failure(self, seq: int, error: BaseException | None, judged: CallResult) -> f.Failure | None:
        if error is not None:
            is_its_failure = is_failure(error) and not frameworks.asks_for_other_arguments(error)
            return blame(self._run, error, seq, Stage.TOOL_EXECUTION, Cause.TOOL_FAILED) if is_its_failure else None
        if judged.code in NOT_RUN:
            return None
        reason = judged.returned.reason if judged.returned else ""
        return self._run.first_seen(f.Failure.of(Stage.TOOL_EXECUTION, Cause.TOOL_FAILED), seq, reason)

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
        judged = CallResult(outcome, EffectStatus(entry.effect_status or EffectStatus.DONE), code=entry.code)
        self.ended(value, error, judged, entry.writes)
        self.tape_latest_try()

    def tape_latest_try(self) -> None:
        run, made, self._untaped = self._run, self._untaped, None
        if made is not None:
            is_done = self._spec.is_write and made.judged.status is EffectStatus.DONE
            is_in_ledger = is_done and not made.has_raised and made.judged.outcome is not Outcome.FAILED
            run.put(run.attempt.tape_writer.draft(made, is_in_ledger))
        run.save_if_short_lived()

    def sealed(self, made: _Try) -> Sealed:
        run, spec, fact, judged = self._run, self._spec, made.fact, made.judged
        return run.attempt.tape_writer.sealed_call(
            *(spec.name, self._arguments, made.frozen),
            is_final=made.is_final,
            proposed=self._proposal is not None,
            nested=self._is_nested,
            run_id=run.header.id,
            seq=fact.seq,
            at=fact.at,
            is_write=spec.is_write,
            effect_status=judged.status.value if spec.is_write else None,
            raised=made.has_raised,
            failed=judged.outcome is Outcome.FAILED,
            empty=judged.outcome is Outcome.EMPTY,
            interrupted=judged.outcome is Outcome.UNKNOWN,
            code=judged.code,
            writes=made.writes_inside,
            origin=spec.origin,
        )
