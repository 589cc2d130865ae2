"""A run as its process sees it: its facts, its stop, and what it waits on."""

import itertools
import mmap
import os
import time
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from lasthop._facts import facts as f
from lasthop._facts.echoes import safe_message
from lasthop._facts.records import Message, RunHeader
from lasthop._facts.vocabulary import Cause, Mode, Owner, Stage
from lasthop._runtime.attempt import Attempt
from lasthop._runtime.halts import Halt, guard_error
from lasthop._runtime.outbox import Lineage, Record
from lasthop._runtime.settings import DAY_S

if TYPE_CHECKING:
    from lasthop._runtime.recorder import Recorder
    from lasthop._runtime.run import Run

STRAGGLER_GRACE_S = 60.0
"""When a run fails, its other tasks and threads may go on for a while. Their calls are still the run's."""

_OWNER_OF_STOP = {"user": Owner.USER, "operator": Owner.USER, "admin": Owner.USER, "business": Owner.BUSINESS}


class Waiter(Protocol):
    def interrupt(self) -> None:
        """Called from any thread, perhaps repeatedly, while the run has a stop."""


class Stop:
    """A reason to end a run and its descendants. It has no effect until a guard raises it."""

    def __init__(self, failure: f.Failure, detail: str = "", *, writes_only: bool = False) -> None:
        self.failure = failure
        self.detail = detail
        self.writes_only = writes_only
        self.was_raised = False

    def to_halt(self, stage: str | None = None) -> Halt:
        if not self.was_raised and stage is not None:
            self.failure = replace(self.failure, stage=stage)
        self.was_raised = True
        return guard_error(Halt, self.failure, self.detail)


class Scope:
    def __init__(
        self, recorder: "Recorder", header: RunHeader, parent: "Scope | None", outer: "Scope | None", tape: bool
    ) -> None:
        self.recorder = recorder
        self.header = header
        self.parent = parent
        self.outer = outer
        """The run that was open around this one, whether or not it is its parent."""
        self.lineage: Lineage = (*(parent.lineage if parent else ()), header)
        self.attempt: Attempt = parent.attempt if parent else Attempt()
        self.guards = header.mode == Mode.GUARD
        self.keeps_content: bool = tape and recorder.settings.tape_days > 0 and (parent is None or parent.keeps_content)
        self.run: Run | None = None
        self.is_owner = self.beats = True
        self.numbers: tuple[int, int | None] | None = None
        self.next_seq: Callable[[], int] = itertools.count().__next__
        # Times are counted on the monotonic clock, so that a step of the wall clock cannot reorder facts.
        self.epoch = time.time() - time.monotonic()
        self.stop: Stop | None = None
        self.waiters: set[Waiter] = set()
        self.last_turn: tuple[f.Failure, int | None] | None = None
        """The failure and HTTP status of the latest model request, if it failed."""
        self.retriable_turns: list[tuple[int, int, bool]] = []
        """Refused requests that a client may send again: the body's hash, the turn, and whether it was redirected."""
        self.broken_calls: dict[str, f.Failure] = {}
        self.proposed_calls: Counter[str] = Counter()
        self._deadline_at = None if header.deadline is None else header.started_at + header.deadline - self.epoch
        self._calls_until: float | None = None
        self._closed_flag: mmap.mmap | None = None

    def now(self) -> float:
        return time.monotonic() + self.epoch

    def put(self, record: Record) -> None:
        self.recorder.outbox.put(self.lineage, record)

    def keep_message(self, seq: int, text: str) -> None:
        if text and self.keeps_content:
            expires_at = time.time() + self.recorder.settings.tape_days * DAY_S
            self.put(Message(self.header.id, seq, safe_message(text, self.attempt.content()), expires_at))

    def first_seen(self, failure: f.Failure, seq: int, message: str) -> f.Failure:
        """Tie a new failure, and its message, to the fact that is about to record it."""
        if failure.source is not None:
            return failure
        self.keep_message(seq, message)
        return replace(failure, source=f.fact_id(self.header.id, seq))

    @property
    def is_open(self) -> bool:
        return self._calls_until is None and not (self._closed_flag and self._closed_flag[0])

    @property
    def takes_calls(self) -> bool:
        return self.is_open or (self._calls_until is not None and time.monotonic() < self._calls_until)

    def close(self, *, has_stragglers: bool) -> None:
        self._calls_until = time.monotonic() + STRAGGLER_GRACE_S if has_stragglers else 0.0
        if self._closed_flag is not None and self.is_owner:
            self._closed_flag[0] = 1
        self.recorder.closed(self)

    def cancel(self, by: str, *, from_outside: bool) -> None:
        """In `observe` mode only the application's own word counts: nothing here would stop the run."""
        if self.is_open and (self.guards or not from_outside):
            owner = _OWNER_OF_STOP.get(by, Owner.UNKNOWN)
            failure = f.Failure.of(Stage.ORCHESTRATION, Cause.CANCELLED, timeout_owner=owner, by=by)
            self.set_stop(Stop(failure, f"The run was told to stop by {by}."))

    def set_stop(self, stop: Stop) -> Stop:
        if self.stop is None or (self.stop.writes_only and not stop.writes_only):
            self.stop = stop
        return self.stop

    def pending_stop(self, *, for_write: bool = False) -> Stop | None:
        scope: Scope | None = self
        while scope is not None and self.guards:
            if scope._deadline_at is not None and time.monotonic() >= scope._deadline_at and scope.is_open:
                failure = f.Failure.of(Stage.ORCHESTRATION, Cause.DEADLINE_EXCEEDED, timeout_owner=Owner.BUSINESS)
                scope.set_stop(Stop(failure, f"The run's deadline of {scope.header.deadline:g} s has passed."))
            if scope.stop is not None and (for_write or not scope.stop.writes_only):
                return scope.stop
            scope = scope.parent
        return None

    def check(self, *, for_write: bool = False) -> None:
        if stop := self.pending_stop(for_write=for_write):
            raise stop.to_halt()

    def time_left(self) -> float | None:
        own = self._deadline_at - time.monotonic() if self._deadline_at is not None and self.is_open else None
        limits = [limit for limit in (own, self.parent.time_left() if self.parent else None) if limit is not None]
        return min(limits) if limits and self.guards else None

    def watch(self) -> None:
        if not self.is_open:
            self.recorder.closed(self)
        elif self.waiters and self.pending_stop():
            for waiter in list(self.waiters):
                waiter.interrupt()

    def become_guest(self) -> None:
        """Record into a run that another process owns, in a lane of this process's own."""
        self.is_owner = self.beats = False
        lane = 1 + int.from_bytes(os.urandom(4)) % (2**30)
        self.next_seq = itertools.count(lane * f.LANE_SIZE).__next__

    def share_with_forks(self) -> None:
        """A forked worker may outlive this run. One shared byte tells it that the run has closed."""
        if self._closed_flag is None and self.is_open:
            self._closed_flag = mmap.mmap(-1, 1)

    def continue_in_fork(self) -> None:
        self.become_guest()
        self.waiters = set()
        if self._closed_flag is None:
            # Another thread's run, and that thread does not exist here.
            self.close(has_stragglers=False)
