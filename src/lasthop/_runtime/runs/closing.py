"""Decides how a run ended, from what left its `with` block."""

from lasthop._diagnosis.verdicts.blocks import standing_failure
from lasthop._facts import facts as f
from lasthop._facts.vocabulary import Cause, Owner, Stage
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.halts import Halt
from lasthop._runtime.errors.marks import note_run
from lasthop._runtime.evaluation import evaluate, evaluators
from lasthop._runtime.guards.blame import CANCELLATIONS, blame, is_failure, links
from lasthop._runtime.state.live_run import Scope, Stop
from lasthop._runtime.tape.replay import ReplayEnds

_UNKNOWN = f.Failure.of("unknown", Cause.UNKNOWN)


def end_run(scope: Scope, error: BaseException | None, *, is_streamed: bool = False) -> Halt | None:
    """Record the end. Returns the halt that the exit must raise in place of `error`, if any."""
    halt = _record_end(scope, error, is_streamed)
    if (leaving := error if halt is None else halt) is not None:
        with contained:
            note_run(scope, leaving)
    return halt


def _record_end(scope: Scope, error: BaseException | None, is_streamed: bool) -> Halt | None:
    if scope.attempt.replay is not None and scope.parent is None and error is None:
        finish_replay(scope)
    stop = _deciding_stop(scope, error)
    failure = None
    seq = None
    try:
        if error is not None and frameworks.is_one_of(error, frameworks.PAUSE_SIGNALS):
            scope.put(f.Paused(scope.next_seq(), scope.now()))
        if stop is not None and error is not None and is_failure(error) and not _is_about_a_halt(error):
            seq = scope.next_seq()
            scope.put(f.Crashed(seq, scope.now(), blame(scope, error, seq, Stage.ORCHESTRATION)))
        seq = scope.next_seq()
        failure = _UNKNOWN  # stands if the next line fails
        failure = stop.failure if stop else failure_of(scope, error, seq, is_streamed=is_streamed)
    finally:
        scope.close(has_stragglers=failure is not None and not isinstance(error, GeneratorExit))
        if scope.is_owner and seq is not None:
            scope.put(f.RunEnded(seq, scope.now(), failure, unpublished=unpublished(scope)))
            scope.save_if_short_lived()
        if evaluators and scope.is_owner and failure is None and scope.attempt.replay is None:
            evaluate(scope)
        if scope.parent is None:
            scope.attempt.forget()

    if stop is None or not stop.was_raised or isinstance(error, Halt):
        return None
    return stop.to_halt() if error is None or _is_about_a_halt(error) else None


def unpublished(scope: Scope) -> f.Failure | None:
    """Only a root can tell: what a child rejected, its parent may yet publish."""
    step = standing_failure(scope.attempt.publishing.steps) if scope.parent is None else None
    return step.failure if step else None


def finish_replay(scope: Scope) -> None:
    """A replay that ends before its recording does has diverged too."""
    if scope.stop is None and scope.attempt.replay is not None:
        try:
            scope.attempt.replay.check_used_up()
        except ReplayEnds as end:
            scope.end_replay(end)


def _is_about_a_halt(error: BaseException) -> bool:
    """Frameworks wrap a halt, or swallow it and fail in their own way. Any other exception is left as it is."""
    return isinstance(error, Exception) and (
        frameworks.is_theirs(error) or any(isinstance(link, Halt) for link in links(error))
    )


def failure_of(scope: Scope, error: BaseException | None, seq: int, *, is_streamed: bool = False) -> f.Failure | None:
    if error is None:
        return None
    if is_failure(error):
        return blame(scope, error, seq, Stage.ORCHESTRATION)
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, KeyboardInterrupt):
        return f.Failure.of(Stage.ORCHESTRATION, Cause.CANCELLED, timeout_owner=Owner.USER, by="user")
    if isinstance(error, GeneratorExit) or (is_streamed and frameworks.is_one_of(error, CANCELLATIONS)):
        return f.Failure.of(Stage.DELIVERY, Cause.CLIENT_DISCONNECTED)
    if frameworks.is_one_of(error, CANCELLATIONS):
        # A disconnect, a shutdown and somebody's timeout all look like this.
        return f.Failure.of(Stage.ORCHESTRATION, Cause.CANCELLED, timeout_owner=Owner.UNKNOWN)
    if isinstance(error, Exception | SystemExit):
        return None
    return blame(scope, error, seq, Stage.ORCHESTRATION)


def _deciding_stop(scope: Scope, error: BaseException | None) -> Stop | None:
    """A deadline that passed without stopping anything does not count: the run did finish."""
    if scope.stop is not None and (scope.stop.was_raised or scope.stop.failure.cause == Cause.CANCELLED):
        return scope.stop
    inherited = scope.parent.pending_stop() if scope.parent and error is not None else None
    return inherited if inherited is not None and inherited.was_raised else None
