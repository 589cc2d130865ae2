"""A run as its process sees it."""

import itertools
import math
import os
import sys
import time
from collections.abc import Callable
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace

from lasthop._facts import facts as f
from lasthop._facts.echoes import one_line, without_echoes
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import Message, RunHeader
from lasthop._facts.vocabulary import Cause, Mode, Owner, Stage
from lasthop._runtime.base.frameworks import WEB_SERVERS
from lasthop._runtime.base.halts import Halt
from lasthop._runtime.journal.outbox import Lineage, Record
from lasthop._runtime.journal.recorder import Recorder
from lasthop._runtime.state.attempt import Attempt
from lasthop._runtime.state.history import RecentTurns
from lasthop._runtime.state.stops import Lifetime, Stop, Stops

if TYPE_CHECKING:
    from lasthop._runtime.tape.replay import ReplayEnds


_OWNER_OF_STOP = {
    "user": Owner.USER,
    "operator": Owner.USER,
    "admin": Owner.USER,
    "reset": Owner.USER,
    "business": Owner.BUSINESS,
}


class ProcessRole(Enum):
    """What this process is to a run."""

    OWNER = auto()
    """It opened the run, and will end it."""
    COMMAND = auto()
    """It was started by `lasthop exec`, which owns the run."""
    FORK = auto()
    REMOTE = auto()
    """The run is a parent that is open in another process, which stores it and keeps it alive."""


class LiveRun:
    """An open run as this process holds it: where its facts go, whether it must stop, and its latest turns."""

    def __init__(
        self, header: RunHeader, attempt: Attempt, parent: "LiveRun | None" = None, outer: "LiveRun | None" = None
    ) -> None:
        self.header = header
        self.attempt = attempt
        self.recorder = attempt.recorder
        self.parent = parent
        self.outer = outer
        """The run that was open around this one, whether or not it is its parent."""
        self.lineage: Lineage = (*(parent.lineage if parent and parent.role is not ProcessRole.REMOTE else ()), header)
        self.role: ProcessRole = ProcessRole.OWNER
        self.lifetime = Lifetime()
        self.stops: Stops = Stops(
            header, self.lifetime, parent.stops if parent else None, is_replay=attempt.replay is not None
        )
        self.turns: RecentTurns = RecentTurns(
            parent.turns.generation_retries if parent else self.recorder.settings.generation_retries
        )
        self.blind_spots: set[tuple[str, str]] = set()
        """Those that are recorded for good, so that a busy run does not record one again and again."""
        self.beats_until = math.inf
        """On the monotonic clock. The gateway vouches for a run only while it hears from its client."""
        self.handle: object = None
        """The public `Run` that the application holds."""
        self.host_span: Any = None
        """The OpenTelemetry span that is to get its verdict."""
        self.numbers: tuple[int, int | None] | None = None
        """Its sequence and attempt numbers, once the store has given them."""
        self.next_seq: Callable[[], int] = itertools.count().__next__
        self.next_emission: Callable[[], int] = itertools.count(1).__next__
        # Times are counted on the monotonic clock, so that a step of the wall clock cannot reorder facts.
        self._clock_offset: float = parent._clock_offset if parent else time.time() - time.monotonic()

    @property
    def guards(self) -> bool:
        return self.header.mode == Mode.GUARD

    @property
    def keeps_content(self) -> bool:
        return self.header.tape_days > 0

    @property
    def is_recorded(self) -> bool:
        """False in `off` mode, and in a replay, which leaves nothing for later runs."""
        return self.header.mode != Mode.OFF and self.attempt.replay is None

    @property
    def has_limits(self) -> bool:
        return bool(self.header.limits) and self.is_recorded

    @property
    def is_owner(self) -> bool:
        return self.role is ProcessRole.OWNER

    @property
    def sends_heartbeats(self) -> bool:
        return self.role in (ProcessRole.OWNER, ProcessRole.COMMAND) and time.monotonic() < self.beats_until

    def now(self) -> float:
        return time.monotonic() + self._clock_offset

    def put(self, record: Record) -> None:
        self.recorder.outbox.put(self.lineage, record)

    def save_if_short_lived(self) -> None:
        """A pool's worker is killed without notice, and `os._exit` skips all handlers. So these spool at once."""
        if (
            any(each.role in (ProcessRole.COMMAND, ProcessRole.FORK) for each in self.ancestry())
            or _is_a_pools_worker()
        ):
            self.recorder.outbox.spill()

    def ancestry(self) -> list["LiveRun"]:
        """This run, then its parent, up to the root."""
        return [self, *self.parent.ancestry()] if self.parent else [self]

    def turn_ended(self, failure: f.Failure | None, status: int | None) -> None:
        self.turns.last_failure = None if failure is None else (failure, status)
        for ancestor in self.ancestry()[1:]:
            if failure is None and ancestor.turns.last_failure is not None:
                ancestor.turns.last_failure = None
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
        return self.lifetime.is_open

    def close(self, *, has_stragglers: bool) -> None:
        self.lifetime.end(has_stragglers=has_stragglers, for_forks_too=self.is_owner)
        self.recorder.closed(self)
        self.attempt.gate.busy.discard(self.header.id)

    def cancel(self, by: str, *, from_outside: bool) -> None:
        """In `observe` mode only the application's own word counts: nothing here would stop the run."""
        if self.is_open and (self.guards or not from_outside):
            owner = _OWNER_OF_STOP.get(by, Owner.UNKNOWN)
            failure = f.Failure.of(Stage.ORCHESTRATION, Cause.CANCELLED, timeout_owner=owner, by=by)
            self.stops.set(Stop(failure, f"The run was told to stop by {by}."))

    def _tell_owner(self, failure: f.Failure) -> None:
        self.put(f.Crashed(self.next_seq(), self.now(), failure))
        self.save_if_short_lived()

    def end_replay(self, end: "ReplayEnds") -> Halt:
        seq = self.next_seq()
        failure = self.first_seen(end.failure, seq, str(end))
        self.put(f.Crashed(seq, self.now(), failure))
        return self.stops.halt_attempt(Stop(failure, str(end)))

    def watch(self) -> None:
        """Called often, from the background."""
        if not self.is_open:
            self.recorder.closed(self)
        elif self.stops.waiters and self.stops.pending():
            for waiter in list(self.stops.waiters):
                waiter.interrupt()

    def join_as(self, role: ProcessRole) -> None:
        """Record into a run that another process owns, with sequence numbers that no other process uses."""
        self.role, self.stops.tell_owner = role, self._tell_owner
        own_range = 1 + int.from_bytes(os.urandom(4)) % (2**30)
        self.next_seq = itertools.count(own_range * f.SEQS_PER_PROCESS).__next__
        if role is ProcessRole.REMOTE:
            self.lineage = (self.header,)

    def continue_in_fork(self) -> None:
        self.join_as(ProcessRole.REMOTE if self.role is ProcessRole.REMOTE else ProcessRole.FORK)
        self.stops.waiters = set()
        self.turns.history.reset_after_fork()
        self.attempt.reset_after_fork()
        if not self.lifetime.is_shared:
            # Another thread's run, and that thread does not exist here.
            self.close(has_stragglers=False)


def _is_a_pools_worker() -> bool:
    """A web server's workers come from `multiprocessing` too, but end in good order."""
    processes = sys.modules.get("multiprocessing.process")
    if not getattr(processes, "_parent_process", None):
        return False
    return processes.current_process().daemon or not any(map(sys.modules.__contains__, WEB_SERVERS))  # type: ignore[union-attr]


def open_runs(recorder: Recorder) -> dict[str, LiveRun]:
    """By id."""
    return cast(dict[str, LiveRun], recorder.open_runs)
