"""A run as its process sees it: its facts, its stop, and what it waits on."""

import itertools
import mmap
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol

from msgspec.structs import replace

from lasthop._facts import facts as f
from lasthop._facts.echoes import one_line, without_echoes
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import Message, RunHeader
from lasthop._facts.vocabulary import Cause, Mode, Owner, Stage
from lasthop._runtime.base.halts import Halt, guard_error
from lasthop._runtime.journal.outbox import Lineage, Record
from lasthop._runtime.state.attempt import Attempt
from lasthop._runtime.state.history import RunHistory

if TYPE_CHECKING:
    from lasthop._public.run import Run
    from lasthop._runtime.journal.recorder import Recorder
    from lasthop._runtime.tape.replay import ReplayEnds

STRAGGLER_GRACE_S = 60.0
"""When a run fails, its other tasks and threads may go on for a while. Their calls are still the run's."""

_OWNER_OF_STOP = {
    "user": Owner.USER,
    "operator": Owner.USER,
    "admin": Owner.USER,
    "reset": Owner.USER,
    "business": Owner.BUSINESS,
}


class Waiter(Protocol):
    def interrupt(self) -> None:
        """Called from any thread, perhaps repeatedly, while the run has a stop."""


class Stop:
    """A reason to end a run and its descendants. It has no effect until a guard raises it."""

    def __init__(
        self, failure: f.Failure, detail: str = "", *, writes_only: bool = False, effect_id: str | None = None
    ) -> None:
        self.failure = failure
        self.detail = detail
        self.writes_only = writes_only
        self.raised_at: float | None = None
        self.raised_in: set[int] = set()
        """The ids of the asyncio tasks that have met it."""
        self.on_first_raise: Callable[[f.Failure], None] | None = None
        self._effect_id = effect_id

    @property
    def was_raised(self) -> bool:
        return self.raised_at is not None

    def to_halt(self, stage: str | None = None) -> Halt:
        if self.raised_at is None:
            self.raised_at = time.monotonic()
            self.failure = replace(self.failure, stage=stage or self.failure.stage)
            if self.on_first_raise is not None:
                self.on_first_raise(self.failure)
        if asyncio := sys.modules.get("asyncio"):
            with suppress(RuntimeError, AttributeError):
                self.raised_in.add(id(asyncio.current_task()))
        halt = guard_error(Halt, self.failure, self.detail)
        halt.effect_id = self._effect_id
        return halt


class Scope:
    def __init__(
        self,
        recorder: "Recorder",
        header: RunHeader,
        attempt: Attempt,
        parent: "Scope | None" = None,
        outer: "Scope | None" = None,
    ) -> None:
        self.recorder = recorder
        self.header = header
        self.parent = parent
        self.outer = outer
        """The run that was open around this one, whether or not it is its parent."""
        self.lineage: Lineage = (*(parent.lineage if parent and not parent.is_remote else ()), header)
        self.attempt = attempt
        self.guards = header.mode == Mode.GUARD
        self.keeps_content = header.tape_days > 0
        self.generation_retries: int = parent.generation_retries if parent else recorder.settings.generation_retries
        self.run: Run | None = None
        self.host_span: Any = None
        """The OpenTelemetry span that is to get its verdict."""
        self.is_owner = self.beats = True
        self.is_remote: bool = False
        self.has_limits = bool(header.limits) and attempt.replay is None and header.mode != Mode.OFF
        self.context_limit: int | None = None
        self.last_exchange: tuple[bytes, str] | None = None
        """The latest healthy request and its reply's text, if an evaluator may want them."""
        self.numbers: tuple[int, int | None] | None = None
        self.next_seq: Callable[[], int] = itertools.count().__next__
        # Times are counted on the monotonic clock, so that a step of the wall clock cannot reorder facts.
        self.epoch: float = parent.epoch if parent else time.time() - time.monotonic()
        self.next_emission: Callable[[], int] = itertools.count(1).__next__
        self.history = RunHistory()
        self.stop: Stop | None = None
        self.waiters: set[Waiter] = set()
        self.last_turn: tuple[f.Failure, int | None] | None = None
        """The failure and HTTP status of the latest model request, if it failed."""
        self.retriable_turns: list[tuple[int, int, bool]] = []
        """Refused requests that a client may send again: the body's hash, the turn, and whether it was redirected."""
        self.broken_calls: dict[str, f.Failure] = {}
        self._deadline_at = (
            None if header.deadline is None else time.monotonic() + header.started_at + header.deadline - time.time()
        )
        self._calls_until: float | None = None
        self._closed_flag: mmap.mmap | None = None

    def now(self) -> float:
        return time.monotonic() + self.epoch

    def put(self, record: Record) -> None:
        self.recorder.outbox.put(self.lineage, record)

    def save_if_short_lived(self) -> None:
        """A pool's worker is killed without notice, and `os._exit` skips all handlers. So these spool at once."""
        workers = sys.modules.get("multiprocessing.process")
        is_guest = not (self.is_owner and self.parent is None) and not all(
            each.is_owner or each.is_remote for each in self.ancestry()
        )
        if is_guest or (workers and getattr(workers, "_parent_process", None)):
            self.recorder.outbox.spill()

    def ancestry(self) -> list["Scope"]:
        """This run, then its parent, up to the root."""
        return [self, *self.parent.ancestry()] if self.parent else [self]

    def turn_ended(self, failure: f.Failure | None, status: int | None) -> None:
        self.last_turn = None if failure is None else (failure, status)
        for ancestor in self.ancestry()[1:]:
            if failure is None and ancestor.last_turn is not None:
                ancestor.last_turn = None
                ancestor.put(f.Recovered(ancestor.next_seq(), ancestor.now()))

    def keep_message(self, seq: int, text: str) -> None:
        # A replay keeps no tape of its own, but must be able to say where it diverged.
        days = self.header.tape_days if self.attempt.replay is None else self.recorder.settings.tape_days
        if text and days:
            text, expires_at = one_line(text), time.time() + days * DAY_S
            self.put(Message(self.header.id, seq, text, without_echoes(text, self.attempt.content.texts()), expires_at))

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
        self.attempt.activity.discard(self)

    def cancel(self, by: str, *, from_outside: bool) -> None:
        """In `observe` mode only the application's own word counts: nothing here would stop the run."""
        if self.is_open and (self.guards or not from_outside):
            owner = _OWNER_OF_STOP.get(by, Owner.UNKNOWN)
            failure = f.Failure.of(Stage.ORCHESTRATION, Cause.CANCELLED, timeout_owner=owner, by=by)
            self.set_stop(Stop(failure, f"The run was told to stop by {by}."))

    def set_stop(self, stop: Stop) -> Stop:
        if self.stop is None or (self.stop.writes_only and not stop.writes_only):
            self.stop = stop
            if not self.is_owner:
                stop.on_first_raise = self._tell_owner
        return self.stop

    def _tell_owner(self, failure: f.Failure) -> None:
        self.put(f.Crashed(self.next_seq(), self.now(), failure))
        self.save_if_short_lived()

    def halt_attempt(self, stop: Stop) -> Halt:
        """For the whole attempt, since a framework may swallow a subagent's error and let its parent go on."""
        for ancestor in self.ancestry()[1:]:
            ancestor.set_stop(stop)
        return self.set_stop(stop).to_halt()

    def end_replay(self, end: "ReplayEnds") -> Halt:
        seq = self.next_seq()
        failure = self.first_seen(end.failure, seq, str(end))
        self.put(f.Crashed(seq, self.now(), failure))
        return self.halt_attempt(Stop(failure, str(end)))

    def pending_stop(self, *, for_write: bool = False) -> Stop | None:
        scope: Scope | None = self
        while scope is not None and (self.guards or self.attempt.replay is not None):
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

    def become_remote(self) -> None:
        """Stand in for a parent that is open in another process, which stores it and keeps it alive."""
        self.become_guest()
        self.is_remote, self.lineage = True, (self.header,)

    def share_with_forks(self) -> None:
        """A forked worker may outlive this run. One shared byte tells it that the run has closed."""
        if self._closed_flag is None and self.is_open:
            self._closed_flag = mmap.mmap(-1, 1)

    def continue_in_fork(self) -> None:
        self.become_guest()
        self.waiters = set()
        self.history.reset_after_fork()
        self.attempt.reset_after_fork()
        if self._closed_flag is None:
            # Another thread's run, and that thread does not exist here.
            self.close(has_stragglers=False)
