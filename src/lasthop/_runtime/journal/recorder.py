"""The background work of one process for one store. None of it runs on a caller's thread.

Three threads, so that a store that hangs in one duty does not stop the others:
one stores facts, one sends heartbeats and fetches cancellations, and one spools and watches deadlines.
"""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Protocol

from lasthop._facts.errors import StoreError
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import Batch, RunHeader
from lasthop._runtime.base.batching import Batcher, Serve
from lasthop._runtime.base.containment import contain, contained, log
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.journal.chore import Chore
from lasthop._runtime.journal.connector import Connector
from lasthop._runtime.journal.outbox import MAX_QUEUED, Lineage, Outbox
from lasthop._runtime.journal.spool import Spool
from lasthop._store.db.outages import is_hang, when_usable

WRITING_THREAD = "lasthop-write"
_TICK_S = 0.05
_IDLE_TICK_S = 1.0
_POLL_S = 0.2
_STUCK_AFTER_S = 1.3
_SPILL_EVERY_S = 0.5
_SPILL_ABOVE = MAX_QUEUED // 3
_MAX_BACKOFF_S = 2.0
_AFTER_A_HANG_S = 5.0
_PRUNE_EVERY_S = 3600
_FOLD_EVERY_S = 30
_MAX_UNNUMBERED = 10_000


class _Flush:
    def __init__(self) -> None:
        self.done = threading.Event()
        self.stored = False


class OpenRun(Protocol):
    """What the background work needs of a run."""

    header: RunHeader
    lineage: Lineage
    numbers: tuple[int, int | None] | None

    @property
    def is_owner(self) -> bool: ...
    @property
    def sends_heartbeats(self) -> bool: ...
    def watch(self) -> None: ...
    def cancel(self, by: str, *, from_outside: bool) -> None: ...
    def continue_in_fork(self) -> None: ...


class Recorder:
    """Takes this process's records to one store in the background, and keeps its open runs alive there."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.spool = Spool(settings)
        self.open_runs: dict[str, OpenRun] = {}
        self.is_retired = False
        """A later `init` replaced this recorder. Its threads end when its runs have."""
        self.prunes = True
        """False for a command that only reads: its retention settings may not be the application's."""
        self._inherited: list[Connector] = []
        self._reset()

    def _reset(self) -> None:
        self.connector = Connector(self.settings)
        self.outbox = Outbox(self.spool, self._start)
        self._unnumbered: dict[str, OpenRun] = {}
        self._batchers: dict[Serve, Batcher] = {}
        self._flushes: deque[_Flush] = deque()
        self._lock = threading.RLock()
        self._stop: threading.Event | None = None
        self._wake = threading.Event()
        self._has_runs = threading.Event()
        self._is_closed = False
        self._busy_since: float | None = None
        self._failures = 0
        self._hangs_until = 0.0
        self.has_unsaved_notes = False
        """Pins or feedback, which this process's next attempt will look for in the store."""
        self.has_unsaved_stop = False
        """A run of a session has stopped, and the session's next task must find that in the store."""
        self._retry_at = 0.0
        self._spill_at = 0.0
        self._beat_at = 0.0
        self._pruning = Chore(self._prune_steps, _PRUNE_EVERY_S / 4)
        self._folding = Chore(
            lambda: self.connector.open().rollups.fold_steps(), _FOLD_EVERY_S, first_in_s=_FOLD_EVERY_S
        )

    def reset_after_fork(self) -> None:
        # The parent still uses these connections, so the child must not even let them be collected.
        self._inherited.append(self.connector)
        self._reset()

    def batcher(self, serve: Serve) -> Batcher:
        return self._batchers.get(serve) or self._batchers.setdefault(serve, Batcher(serve))

    def opened(self, run: OpenRun) -> None:
        self.open_runs[run.header.id] = run
        if run.is_owner:
            self.ask_for_numbers(run)
        if len(self.open_runs) == 1 and not self._has_runs.is_set():
            self._has_runs.set()
            self._wake.set()

    def ask_for_numbers(self, run: OpenRun) -> None:
        if len(self._unnumbered) < _MAX_UNNUMBERED:
            self._unnumbered[run.header.id] = run
        self.outbox.put(run.lineage, None)

    def closed(self, run: OpenRun) -> None:
        self.open_runs.pop(run.header.id, None)

    def unnumbered(self, run: OpenRun) -> list[RunHeader]:
        """The runs to number with this one, in order: an earlier attempt must not get the later number."""
        if run.numbers is not None:
            return []
        series = {header.series for header in run.lineage}
        earlier = [other.lineage for other in list(self._unnumbered.values()) if other.header.series in series]
        return list({header.id: header for lineage in (*earlier, run.lineage) for header in lineage}.values())

    def note_answer(self, numbers: dict[str, tuple[int, int | None]]) -> None:
        """The store has taken a transaction, and has given these runs their numbers."""
        self._hangs_until = 0.0
        for run_id, pair in numbers.items():
            if run := self._unnumbered.pop(run_id, None) or self.open_runs.get(run_id):
                run.numbers = pair

    @property
    def is_away(self) -> bool:
        busy_since = self._busy_since
        return bool(self._failures) or (busy_since is not None and time.monotonic() - busy_since > _STUCK_AFTER_S)

    @property
    def hangs(self) -> bool:
        """For a while, or until the store answers, calls that can do without it do not wait for it."""
        return time.monotonic() < self._hangs_until

    def note_hang(self, error: StoreError) -> None:
        if is_hang(error):
            self._hangs_until = time.monotonic() + _AFTER_A_HANG_S

    def save_notes(self, timeout: float) -> None:
        if self.has_unsaved_notes:
            self.has_unsaved_notes = False
            is_stored = self.flush(timeout)
            self.has_unsaved_notes |= not is_stored

    def save_stops(self, timeout: float) -> None:
        if self.has_unsaved_stop and not self.hangs:
            self.has_unsaved_stop = False
            is_stored = self.flush(timeout)
            self.has_unsaved_stop |= not is_stored

    def stored_pins(self, conversation: str, timeout: float) -> list[str]:
        self.save_notes(timeout)
        if not self.connector.may_exist:
            return []
        return self.connector.open(timeout, can_do_without=True).pins.of(conversation, timeout)

    def flush(self, timeout: float) -> bool:
        """True once all that was recorded is in the store. Otherwise it is left in the spool."""
        flush = _Flush()
        self._flushes.append(flush)
        self._start()
        self._wake.set()
        if self._stop is None or not flush.done.wait(timeout):
            self.outbox.spill()
        return flush.stored

    def close(self, deadline: float) -> None:
        """At exit: wait a little for the store, and spool the rest."""
        if self._stop is not None and (self.outbox.has_news or self._busy_since is not None):
            self.flush(max(0.0, deadline - time.monotonic()))
        with self._lock:
            self._is_closed, self.outbox.room = True, 0
            if self._stop is not None:
                self._stop.set()
            self._stop = None
        self.outbox.spill()
        if lost := self.outbox.unsaved:
            log.warning(
                "Lasthop dropped %d records: they could be written neither to the store nor to a local folder. "
                "Run `lasthop doctor`.",
                lost,
            )

    def _start(self) -> None:
        with self._lock:
            if self._stop is None and not self._is_closed:
                self._stop, self.outbox.room = threading.Event(), MAX_QUEUED
                try:
                    duties = {WRITING_THREAD: self._write, "lasthop-keep": self._keep, "lasthop-pulse": self._pulse}
                    for name, duty in duties.items():
                        threading.Thread(target=self._repeat, args=(duty, self._stop), name=name, daemon=True).start()
                except RuntimeError:  # the interpreter is shutting down, or is out of threads
                    self._stop.set()
                    self._stop, self.outbox.room = None, 0
        # Once the interpreter is being taken apart, not even a file can be opened.
        if self._stop is None and not sys.is_finalizing():
            self.outbox.spill()

    def _repeat(self, duty: Callable[[], None], stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                duty()
            except Exception as error:
                contain(error)
                stop.wait(_IDLE_TICK_S)

    def _write(self) -> None:
        self._wake.wait(_TICK_S if self._has_runs.is_set() else _IDLE_TICK_S)
        self._wake.clear()
        flushes = [self._flushes.popleft() for _ in range(len(self._flushes))]
        if not flushes and time.monotonic() < self._retry_at:
            return
        stored = False
        try:
            self._busy_since = time.monotonic()
            self.connector.open()
            for _ in self.outbox.deliver(self._append, self._on_bad_file):
                self._busy_since = time.monotonic()
            stored, self._failures = True, 0
        except StoreError as error:
            if not self._failures:
                log.warning("%s (run records are kept, and stored %s)", error, when_usable(error))
            self._failures += 1
            self._retry_at = time.monotonic() + min(0.25 * self._failures, _MAX_BACKOFF_S)
        finally:
            if not stored:
                self.outbox.spill()
            self._busy_since = None
            for flush in flushes:
                flush.stored = stored
                flush.done.set()
        if stored and not flushes:
            for chore in (self._pruning, self._folding) if self.prunes else (self._folding,):
                if chore.step():
                    self._wake.set()
        if self.is_retired:
            self._stop_if_idle()

    def _append(self, batch: Batch) -> None:
        self.note_answer(self.connector.open().journal.append(batch))

    def _on_bad_file(self, path: str, error: Exception) -> None:
        if isinstance(error, StoreError):
            raise error
        contain(error)
        self.spool.set_aside(path, error)

    def _prune_steps(self) -> Iterator[object]:
        """Unless another process has pruned lately."""
        store = self.connector.open()
        if abs(time.time() - (store.retention.last_pruned() or 0)) > _PRUNE_EVERY_S:
            yield from store.retention.prune_steps(self.settings.keep_days * DAY_S)

    def _stop_if_idle(self) -> None:
        with self._lock:
            if self._stop is not None and not (self.open_runs or self._flushes):
                self._stop.set()
                self._stop, self.outbox.room = None, 0
                self.outbox.spill()
                if self.connector.store is not None:
                    self.connector.store.close()

    def _keep(self) -> None:
        self._has_runs.wait(_IDLE_TICK_S)
        time.sleep(_TICK_S)
        for run in list(self.open_runs.values()):
            with contained:
                run.watch()
        now = time.monotonic()
        if (self.is_away and now > self._spill_at) or len(self.outbox.queue) > _SPILL_ABOVE:
            self._spill_at = now + _SPILL_EVERY_S
            self.outbox.spill()
        if not self.open_runs and not self.outbox.queue:
            self._has_runs.clear()
        if self.open_runs:
            self._has_runs.set()

    def _pulse(self) -> None:
        self._has_runs.wait(_IDLE_TICK_S)
        beat_every = min(1.0, self.settings.run_lost_after / 4)
        time.sleep(min(_POLL_S, beat_every / 2))
        store, runs = self.connector.store, list(self.open_runs.values())
        if store is None or not runs:
            return
        with suppress(StoreError):  # the writer reports an outage
            if time.monotonic() > self._beat_at:
                self._beat_at = time.monotonic() + beat_every
                store.journal.beat([run.header.id for run in runs if run.sends_heartbeats])
            in_sessions = {run.header.id: run for run in runs if run.header.session is not None}
            for run_id, by in (store.journal.cancelled_runs(list(in_sessions)) if in_sessions else {}).items():
                in_sessions[run_id].cancel(by, from_outside=True)
