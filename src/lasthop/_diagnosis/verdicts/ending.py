"""A run's state, and the failure that ended it."""

import itertools
import signal
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from lasthop._diagnosis.verdicts.blocks import makes_up_for
from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._facts.facts import Failure, RequestSent, RevisionStep, RunEnded, ToolStarted
from lasthop._facts.records import TaskRecord
from lasthop._facts.vocabulary import CANCELLING_CAUSES, HALT_CAUSES, PUBLICATION_CAUSES, BlockStep, Cause, Stage, State

UNKNOWN_STAGE = "unknown"
BLOCKERS = (*Stage, UNKNOWN_STAGE)
OWN_ERROR = f"{Stage.ORCHESTRATION}:{Cause.APPLICATION_ERROR}"


class Ending(NamedTuple):
    state: State
    failure: Failure | None = None

    @property
    def blocker(self) -> str | None:
        return self.failure.stage if self.failure and self.state is not State.CANCELLED else None

    @property
    def cause(self) -> str | None:
        return self.failure.cause if self.failure else None


def ending_of(trail: Trail, silent: bool, family: Iterable[Trail] = ()) -> Ending:
    """`family` is the run and its descendants. It is read only if the run ended with something unpublished."""
    if trail.end is None:
        if trail.imported:
            return Ending(State.UNKNOWN)
        if trail.pause is not None and not trail.worked_since_pause:
            return Ending(State.PAUSED)
        if silent:
            return Ending(State.LOST, Failure.of(UNKNOWN_STAGE, Cause.PROCESS_LOST, inferred=True))
        return Ending(State.RUNNING)

    failure = trail.end.failure or _exit_failure(trail, trail.end.exit_status or 0)
    unpublished, (failed, since) = trail.end.unpublished, _the_unpublished(trail.end, family)
    if failed and any(makes_up_for(step, failed) for step in since):
        unpublished = None  # by a child in another process
    if failure is not None:
        if failure.cause == Cause.PROCESS_LOST:
            return Ending(State.LOST, failure)
        went_on = any(step.step == BlockStep.VALIDATED for step in since)
        if unpublished and failure.code == OWN_ERROR and not (went_on or _worked_after(trail, unpublished)):
            # Code that gives up on an answer often does so with an exception of its own.
            return Ending(State.STOPPED, replace(unpublished, inferred=True))
        return Ending(State.CANCELLED if failure.cause in CANCELLING_CAUSES else State.STOPPED, failure)
    if trail.is_paused:
        return Ending(State.PAUSED)
    # Of two blockers the later stands: a repair may fail at the provider, and a validator may reject a cut reply.
    if trail.unrecovered is not None and (unpublished is None or _worked_after(trail, unpublished)):
        return Ending(State.STOPPED, trail.unrecovered)
    return Ending(State.FINISHED) if unpublished is None else Ending(State.STOPPED, unpublished)


def ending_in(task: TaskRecord, run_id: str, trails: Mapping[str, Trail]) -> Ending:
    trail = trails[run_id]
    family = task.family_of(run_id) if trail.end and trail.end.unpublished else []
    return ending_of(trail, task.runs[run_id].silent, [trails[member] for member in family])


def _the_unpublished(end: RunEnded, family: Iterable[Trail]) -> tuple[RevisionStep | None, list[RevisionStep]]:
    """The step that failed, and those between it and the run's end."""
    if end.unpublished is None:
        return None, []
    steps = [fact for trail in family for fact in trail.block_facts if isinstance(fact, RevisionStep)]
    failed = next((step for step in reversed(steps) if step.failure == end.unpublished), None)
    return failed, [step for step in steps if failed and failed.at < step.at <= end.at]


def _worked_after(trail: Trail, failure: Failure) -> bool:
    later = itertools.takewhile(lambda fact: getattr(fact, "failure", None) != failure, reversed(trail.facts))
    return any(isinstance(fact, RequestSent | ToolStarted) for fact in later)


def _exit_failure(trail: Trail, status: int) -> Failure | None:
    """Why a command under `lasthop exec` failed, if it did."""
    if status == 0:
        # A script may swallow a halt, or publish nothing. It was stopped all the same.
        was_stopped = trail.crash is not None and trail.crash.cause in HALT_CAUSES | PUBLICATION_CAUSES
        return trail.crash if was_stopped else None
    if trail.crash is not None:
        return trail.crash
    if status < 0:
        name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
        return Failure.of(UNKNOWN_STAGE, Cause.PROCESS_LOST, error_type=name)
    if trail.unrecovered is not None:
        return replace(trail.unrecovered, inferred=True)
    return Failure.of(Stage.ORCHESTRATION, Cause.APPLICATION_ERROR, error_type=f"exit status {status}")
