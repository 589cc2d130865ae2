"""Decides how a run ended, from what left its `with` block."""

from lasthop._diagnosis.verdicts.blocks import standing_failure
from lasthop._facts import facts as f
from lasthop._facts.vocabulary import Cause, Owner, Stage
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.exceptions import CANCELLATIONS, error_text, is_a_librarys, is_failure, links
from lasthop._runtime.base.halts import Halt
from lasthop._runtime.errors.marks import note_run
from lasthop._runtime.evaluation import evaluate, evaluators
from lasthop._runtime.guards.blame import blame
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.state.stops import Stop
from lasthop._runtime.tape.replay import ReplayEnds

_UNKNOWN = f.Failure.of("unknown", Cause.UNKNOWN)


def end_run(run: LiveRun, error: BaseException | None, *, is_streamed: bool = False) -> Halt | None:
    """Record the end. Returns the halt that the exit must raise in place of `error`, if any."""
    halt = _record_end(run, error, is_streamed)
    if (leaving := error if halt is None else halt) is not None:
        with contained:
            note_run(run, leaving)
    return halt


def _record_end(run: LiveRun, error: BaseException | None, is_streamed: bool) -> Halt | None:
    if run.attempt.replay is not None and run.parent is None and error is None:
        finish_replay(run)
    stop = _deciding_stop(run, error)
    failure = None
    seq = None
    try:
        if error is not None and frameworks.is_one_of(error, frameworks.PAUSE_SIGNALS):
            run.put(f.Paused(run.next_seq(), run.now()))
        if stop is not None and error is not None and is_failure(error) and not _is_about_a_halt(error, stop):
            seq = run.next_seq()
            run.put(f.Crashed(seq, run.now(), blame(run, error, seq, Stage.ORCHESTRATION)))
        seq = run.next_seq()
        failure = _UNKNOWN  # stands if the next line fails
        failure = stop.failure if stop else failure_of(run, error, seq, is_streamed=is_streamed)
    finally:
        run.close(has_stragglers=failure is not None and not isinstance(error, GeneratorExit))
        if run.is_owner and seq is not None:
            run.put(f.RunEnded(seq, run.now(), failure, unpublished=unpublished(run)))
            run.save_if_short_lived()
            if failure is not None and run.header.session is not None:
                run.recorder.has_unsaved_stop = True
        if evaluators and run.is_owner and failure is None and run.attempt.replay is None:
            evaluate(run)
        if run.parent is None:
            run.attempt.forget()

    if stop is None or not stop.was_raised or isinstance(error, Halt):
        return None
    return stop.to_halt() if error is None or _is_about_a_halt(error, stop) else None


def unpublished(run: LiveRun) -> f.Failure | None:
    """Only a root can tell: what a child rejected, its parent may yet publish."""
    step = standing_failure(run.attempt.publishing.steps) if run.parent is None else None
    return step.failure if step else None


def finish_replay(run: LiveRun) -> None:
    """A replay that ends before its recording does has diverged too."""
    if run.stops.own is None and run.attempt.replay is not None:
        try:
            run.attempt.replay.check_used_up()
        except ReplayEnds as end:
            run.end_replay(end)


def _is_about_a_halt(error: BaseException, stop: Stop) -> bool:
    """Frameworks wrap a halt, or swallow it and fail in their own way. Any other exception is left as it is."""
    return isinstance(error, Exception) and (
        frameworks.is_theirs(error)
        or any(isinstance(link, Halt) for link in links(error))
        or bool(stop.detail and stop.detail in error_text(error) and is_a_librarys(error))
    )


def failure_of(run: LiveRun, error: BaseException | None, seq: int, *, is_streamed: bool = False) -> f.Failure | None:
    if error is None:
        return None
    if is_failure(error):
        return blame(run, error, seq, Stage.ORCHESTRATION)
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
    return blame(run, error, seq, Stage.ORCHESTRATION)


def _deciding_stop(run: LiveRun, error: BaseException | None) -> Stop | None:
    """A deadline that passed without stopping anything does not count: the run did finish."""
    if run.stops.own is not None and (run.stops.own.was_raised or run.stops.own.failure.cause == Cause.CANCELLED):
        return run.stops.own
    inherited = run.parent.stops.pending() if run.parent and error is not None else None
    return inherited if inherited is not None and inherited.was_raised else None
