"""The thread in a server or worker that sweeps for events and has them delivered."""

import os
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from lasthop._alerts import destinations
from lasthop._alerts.rounds import Rounds
from lasthop._facts.errors import StoreError
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base.containment import contained
from lasthop._runtime.errors.writers import error_writer
from lasthop._runtime.journal import process

if TYPE_CHECKING:
    from lasthop._runtime.journal.recorder import Recorder

TICK_S = 1.0
_SHARE_OF_TIME = 0.3
"""That a backlog of runs may take."""
_CATCH_UP_S = 3


class EventWatch:
    """For one store, in one process."""

    def __init__(self, recorder: "Recorder", own_url: str | None) -> None:
        self.recorder, self.own_url, self.pid = recorder, own_url, os.getpid()
        self.has_started = False
        self._configured = destinations.configured(recorder.settings)
        self._stop, self._turn = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._keep_watching, name="lasthop-events", daemon=True)
        self._rounds: Rounds | None = None

    @property
    def destinations(self) -> list[destinations.Destination]:
        return [*self._configured, *destinations.callbacks.values()]

    def start(self) -> None:
        with _lock:
            if self.has_started or self.recorder.settings.mode is Mode.OFF:
                return
            self.has_started = True
        # On this thread, so that the application never meets a half-imported module.
        self.recorder.connector.load()
        error_writer()
        self._thread.start()

    def stop(self, timeout: float) -> None:
        """Lets an alert that is on its way be noted as delivered."""
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(timeout)
        if self._rounds is not None:
            self._rounds.courier.join(timeout)

    def catch_up(self) -> None:
        """For a reader, who is then at most a few seconds behind unless there is a backlog."""
        self.start()
        if self.has_started and self._turn.acquire(timeout=_CATCH_UP_S):
            try:
                self._make_a_round(_CATCH_UP_S)
            finally:
                self._turn.release()

    def _keep_watching(self) -> None:
        while not self._stop.wait(TICK_S) and not self.recorder.is_retired:
            if self.recorder.connector.may_exist:
                with self._turn:
                    self._make_a_round(TICK_S * _SHARE_OF_TIME)

    def _make_a_round(self, backlog_s: float) -> None:
        settings = self.recorder.settings
        with contained, suppress(StoreError):  # a store that cannot be opened is every request's to report
            if self._rounds is None:
                store = self.recorder.connector.open(10)
                self._rounds = Rounds(store, self._stop, settings.console_url or self.own_url, settings.slow_after)
            self._rounds.make_one(self.destinations, backlog_s)


_current: EventWatch | None = None
_lock = threading.RLock()


def of_this_process(own_url: str | None = None) -> EventWatch:
    """Makes this process one that delivers, as soon as it has a destination. Raises `SettingsError`."""
    global _current
    recorder, watch = process.recorder(), _current
    if watch is None or watch.recorder is not recorder or watch.pid != os.getpid():
        with _lock:
            if _current is watch:
                _current = EventWatch(recorder, watch.own_url if watch else own_url)
        return of_this_process()
    if not watch.has_started and watch.destinations:
        watch.start()
    return watch


def note_new_callback() -> None:
    if _current is not None:
        of_this_process()


def stop(timeout: float) -> None:
    global _current
    if (watch := _current) is not None and watch.pid == os.getpid():
        _current = None
        watch.stop(timeout)


def _in_forked_child() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_forked_child)
