"""Stores one process's errors, and prunes old ones, on a thread that starts with the first of them."""

import threading
from contextlib import suppress

from lasthop._facts.errors import StoreError
from lasthop._facts.moments import DAY_S
from lasthop._runtime.base.containment import contain, contained, log
from lasthop._runtime.errors.backlog import Backlog
from lasthop._runtime.journal.chore import Chore
from lasthop._runtime.journal.connector import ErrorConnector
from lasthop._runtime.journal.process import EXIT_WAIT_S
from lasthop._runtime.journal.recorder import Recorder
from lasthop._store.db.outages import when_usable

THREAD_NAME = "lasthop-errors"
_TICK_S = 0.2
_BACKOFF_S = 1.0
_OPEN_AT_EXIT_S = 3.0
_PRUNE_EVERY_S = 3600


class ErrorWriter:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._inherited: list[ErrorConnector] = []
        self._reset()

    def _reset(self) -> None:
        settings = self._recorder.settings
        self.connector = ErrorConnector(settings.errors_location)
        self.backlog = Backlog(settings.errors_days * DAY_S)
        self._changed = threading.Condition()
        self._is_running = self._is_closed = self._is_away = False
        self._flushes_asked = self._flushes_answered = 0
        self._pruning = Chore(lambda: self.connector.open().prune_steps(), _PRUNE_EVERY_S)

    def reset_after_fork(self) -> None:
        # The parent stores what was queued. It still uses the connections, so they must not even be collected.
        self._inherited.append(self.connector)
        self._reset()

    @property
    def is_spent(self) -> bool:
        """A later `init` has replaced it, and it has nothing left to store."""
        return self._recorder.is_retired and not self.backlog.has_news

    def start(self) -> bool:
        """False if no thread can run: the interpreter is shutting down, or is out of threads."""
        with self._changed:
            if not (self._is_running or self._is_closed):
                with suppress(RuntimeError):
                    threading.Thread(target=self._work, name=THREAD_NAME, daemon=True).start()
                    self._is_running = True
            return self._is_running

    def flush(self, timeout: float) -> bool:
        """True once all that was captured is in the store."""
        if not self.backlog.has_news:
            return True
        with self._changed:
            if self.start():
                self._flushes_asked = asked = self._flushes_asked + 1
                self._changed.notify_all()
                return self._changed.wait_for(lambda: self._flushes_answered >= asked, timeout) and not self._is_away
        self._deliver()
        return not self._is_away

    def close(self) -> None:
        """At exit. There is no spool for errors, so a store that has yet to be opened gets a little longer."""
        if self.backlog.has_news and not self._is_closed:
            with suppress(StoreError):
                self.connector.open(_OPEN_AT_EXIT_S)
                self.flush(EXIT_WAIT_S)
            if lost := self.backlog.size:
                log.warning("Lasthop could not store %d error records before this process ended.", lost)
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _work(self) -> None:
        while True:
            with self._changed:
                if self._is_closed or (self.is_spent and self._flushes_answered == self._flushes_asked):
                    self._is_running = False
                    break
                asked = self._flushes_asked
            with contained:
                self._deliver()
            with self._changed:
                self._flushes_answered = asked
                self._changed.notify_all()
            is_pruning = False
            with contained:
                is_pruning = self.connector.store is not None and not self._is_away and self._pruning.step()
            with self._changed:
                # Polled, so that capturing an error wakes nobody and a storm is stored in few batches.
                if self._flushes_asked == asked and not (is_pruning or self._is_closed):
                    self._changed.wait(_BACKOFF_S if self._is_away else _TICK_S)
        if self.connector.store is not None:
            self.connector.store.close()

    def _deliver(self) -> None:
        # Twice: a batch that failed before goes first.
        for _ in range(2):
            if (batch := self.backlog.offer()) is None:
                break
            try:
                self.connector.open().append(batch)
            except StoreError as error:
                if not self._is_away:
                    log.warning("%s (error records are kept in memory, and stored %s)", error, when_usable(error))
                self._is_away = True
                return
            except Exception as error:  # trying again would only hold up the errors behind these
                contain(error)
                for record in batch.records:
                    self.backlog.count_dropped(record.fingerprint)
            self.backlog.settle()
        self._is_away = False
