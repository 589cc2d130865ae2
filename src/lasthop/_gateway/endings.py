"""Records a client's word that its run has ended, at the gateway that holds it or at any other."""

from contextlib import suppress

from lasthop._facts import facts as f
from lasthop._facts.errors import StoreError
from lasthop._facts.records import RunFilter
from lasthop._facts.vocabulary import Cause, Stage
from lasthop._gateway.protocol import CAUSES_THAT_CLIENTS_SEE_FIRST, ClientError, RunEnd
from lasthop._gateway.tools import as_exception
from lasthop._public.run import Run
from lasthop._runtime.base.arguments import checked_id
from lasthop._runtime.base.halts import Halt
from lasthop._runtime.catalog.registry import Catalog
from lasthop._runtime.journal.recorder import Recorder
from lasthop._runtime.runs.closing import failure_of
from lasthop._runtime.runs.parents import find_parent
from lasthop._runtime.state.live_run import LiveRun

_FLUSH_S = 5.0
_LOST = f.Failure.of("unknown", Cause.PROCESS_LOST)


async def end_here(handle: Run, ending: RunEnd, of_a_tool: BaseException | None = None) -> None:
    """`of_a_tool` is the exception of the call that failed with the same error as the run."""
    life, live = handle._life, handle._live
    if ending.handled:
        handle.finish()
    if ending.paused is not None:
        handle.pause(ending.paused)
    error = _what_left(live, ending, live.turns.last_failure[0] if live.turns.last_failure else None, None)
    if error is not None:
        error.__cause__ = of_a_tool
    stop = live.stops.own
    if stop is not None and stop.was_raised and (ending.error is None or _is_about(ending.error, stop.failure)):
        error = None
    try:
        await life.settle_off_the_loop()
    finally:
        with suppress(Halt):
            await life.aclose(error)


def end_from_the_store(recorder: Recorder, run_id: str, ending: RunEnd) -> None:
    """For a run that has lapsed, or that another gateway has held. Waits for the store."""
    if not recorder.flush(_FLUSH_S):  # this gateway may have ended it already
        raise StoreError(f"The store at {recorder.settings.url} cannot be written now. Send the run's end again.")
    live = find_parent(run_id, Catalog())
    (diagnosis,) = recorder.connector.open().runs.diagnose(RunFilter(ids=(run_id,)))
    trail = diagnosis.trail
    if trail.end is not None:
        return
    if trail.offered_undeclared_tools:  # a gateway that was killed has lost its last facts
        live.put(f.BlindSpot(live.next_seq(), live.now()))
    if ending.handled:
        live.put(f.Handled(live.next_seq(), live.now()))
    if ending.paused is not None:
        live.put(f.Paused(seq := live.next_seq(), live.now()))
        live.keep_message(seq, ending.paused)
    # A request that has no failure on record was refused by a gateway that did not hold the run, or reached none.
    error, seq = _what_left(live, ending, trail.unrecovered, _LOST), live.next_seq()
    failure = live.stops.own.failure if live.stops.own else failure_of(live, error, seq)
    live.put(f.RunEnded(seq, live.now(), failure))


def _what_left(
    live: LiveRun, ending: RunEnd, last_request: f.Failure | None, unseen: f.Failure | None
) -> BaseException | None:
    """The exception that would have left the run's `with` block. `unseen` is for a request that has no failure."""
    if ending.cancelled_by is not None:
        live.cancel(checked_id("cancelled_by", ending.cancelled_by), from_outside=False)
    if ending.error is None:
        # A reader that is told of a failure goes away because of it.
        return GeneratorExit() if ending.disconnected and last_request is None else None
    error = as_exception(ending.error)
    if ending.error.code in CAUSES_THAT_CLIENTS_SEE_FIRST:
        is_lost = ending.error.code == Cause.PROCESS_LOST
        live.attempt.remember(error, _LOST if is_lost else f.Failure.of(Stage.TOOL_EXECUTION, Cause.LEDGER_UNAVAILABLE))
    elif ending.error.of_model:
        live.attempt.remember(
            error, last_request or unseen or f.Failure.of("unknown", Cause.UNKNOWN, error_type=error.type_name)
        )
    return error


def _is_about(error: ClientError, halt: f.Failure) -> bool:
    return error.of_model or error.code == halt.cause
