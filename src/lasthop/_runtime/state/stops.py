"""Whether a run is still open, and what ends it early: a deadline, a cancellation, or a guard."""

import mmap
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from msgspec.structs import replace

from lasthop._facts import facts as f
from lasthop._facts.records import RunHeader
from lasthop._facts.vocabulary import Cause, Mode, Owner, Stage
from lasthop._runtime.base.halts import Halt, guard_error

STRAGGLER_GRACE_S = 60.0
"""When a run fails, its other tasks and threads may go on for a while. Their calls are still the run's."""


class Lifetime:
    def __init__(self) -> None:
        self._calls_until: float | None = None
        self._closed_flag: mmap.mmap | None = None

    @property
    def is_open(self) -> bool:
        return self._calls_until is None and not (self._closed_flag and self._closed_flag[0])

    @property
    def takes_calls(self) -> bool:
        return self.is_open or (self._calls_until is not None and time.monotonic() < self._calls_until)

    @property
    def is_shared(self) -> bool:
        return self._closed_flag is not None

    def share_with_forks(self) -> None:
        """A forked worker may outlive this run. One shared byte tells it that the run has closed."""
        if self._closed_flag is None and self.is_open:
            self._closed_flag = mmap.mmap(-1, 1)

    def end(self, *, has_stragglers: bool, for_forks_too: bool) -> None:
        self._calls_until = time.monotonic() + STRAGGLER_GRACE_S if has_stragglers else 0.0
        if self._closed_flag is not None and for_forks_too:
            self._closed_flag[0] = 1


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


class Stops:
    """Whether one run must stop. An ancestor's stop or deadline holds for it too."""

    def __init__(self, header: RunHeader, lifetime: Lifetime, parent: "Stops | None", *, is_replay: bool) -> None:
        self.own: Stop | None = None
        self.waiters: set[Waiter] = set()
        """What waits inside the run, and must be interrupted when it stops."""
        self.tell_owner: Callable[[f.Failure], None] | None = None
        """Set where another process owns the run."""
        self._lifetime, self._parent = lifetime, parent
        self._guards, self._is_replay = header.mode == Mode.GUARD, is_replay
        self._deadline = header.deadline
        self._deadline_at = (
            None if header.deadline is None else time.monotonic() + header.started_at + header.deadline - time.time()
        )

    def set(self, stop: Stop) -> Stop:
        """The first one stands, unless it stops writes only."""
        if self.own is None or (self.own.writes_only and not stop.writes_only):
            self.own = stop
            stop.on_first_raise = self.tell_owner or stop.on_first_raise
        return self.own

    def halt_attempt(self, stop: Stop) -> Halt:
        """For the whole attempt, since a framework may swallow a subagent's error and let its parent go on."""
        ancestor = self._parent
        while ancestor is not None:
            ancestor.set(stop)
            ancestor = ancestor._parent
        return self.set(stop).to_halt()

    def pending(self, *, for_write: bool = False) -> Stop | None:
        if not (self._guards or self._is_replay):
            return None
        if self._deadline_at is not None and time.monotonic() >= self._deadline_at and self._lifetime.is_open:
            failure = f.Failure.of(Stage.ORCHESTRATION, Cause.DEADLINE_EXCEEDED, timeout_owner=Owner.BUSINESS)
            self.set(
                Stop(failure, f"The run's deadline of {self._deadline:g} s has passed. Retry, or raise deadline=.")
            )
        if self.own is not None and (for_write or not self.own.writes_only):
            return self.own
        return self._parent.pending(for_write=for_write) if self._parent else None

    def check(self, *, for_write: bool = False) -> None:
        if stop := self.pending(for_write=for_write):
            raise stop.to_halt()

    def time_left(self) -> float | None:
        at = self._deadline_at
        own = at - time.monotonic() if at is not None and self._lifetime.is_open else None
        limits = [limit for limit in (own, self._parent.time_left() if self._parent else None) if limit is not None]
        return min(limits) if limits and self._guards else None
