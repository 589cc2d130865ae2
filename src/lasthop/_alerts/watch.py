"""The thread in a server or worker that sweeps for events and has them delivered."""

import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from lasthop._alerts import destinations
from lasthop._alerts.delivering import Courier
from lasthop._alerts.surges import SurgeWatch
from lasthop._alerts.sweeping import Sweep
from lasthop._facts.errors import StoreError
from lasthop._facts.redaction import redact_id
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base.containment import contain, log
from lasthop._runtime.errors.writers import error_writer
from lasthop._runtime.journal import process

if TYPE_CHECKING:
    from lasthop._runtime.journal.recorder import Recorder
    from lasthop._store.store import Store

TICK_S = 1.0
SLOW_TICK_S = 5.0
_REPORT_EVERY_S = 15
_SURGES_EVERY_S = 60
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
        self._parts: tuple[Store, Sweep, SurgeWatch, Courier] | None = None
        self._problems: dict[str, str] = {}
        self._slow_at = self._report_at = self._surges_at = 0.0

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
        if self._parts is not None:
            self._parts[3].join(timeout)

    def catch_up(self) -> None:
        """For a reader, who is then at most a few seconds behind unless there is a backlog."""
        self.start()
        until = time.monotonic() + _CATCH_UP_S
        if self.has_started and self._turn.acquire(timeout=_CATCH_UP_S):
            try:
                self._tick(until)
            finally:
                self._turn.release()

    def _keep_watching(self) -> None:
        while not self._stop.wait(TICK_S) and not self.recorder.is_retired:
            if self.recorder.connector.may_exist:
                with self._turn:
                    self._tick(time.monotonic() + TICK_S * _SHARE_OF_TIME)

    def _tick(self, until: float) -> None:
        """Each part is tried, whatever becomes of the others."""
        if not self._tried("opening the store", self._open) or self._parts is None:
            return
        _, sweep, surges, courier = self._parts

        def runs_and_writes() -> None:
            while sweep.runs_and_writes() and time.monotonic() < until:
                pass

        if not self._tried("runs and writes", runs_and_writes):
            sweep.forget_suspicions()
        if time.monotonic() >= self._slow_at:
            self._slow_at = time.monotonic() + SLOW_TICK_S
            self._tried("overdue agents", lambda: sweep.overdue_agents(self.recorder.settings.slow_after))
            self._tried("error groups", sweep.error_groups)
            # A reader, or another process, may have swept the runs.
            if sweep.has_seen_trouble or time.monotonic() >= self._surges_at:
                self._surges_at, sweep.has_seen_trouble = time.monotonic() + _SURGES_EVERY_S, False
                self._tried("surges", surges.look)
        if time.monotonic() >= self._report_at:
            with suppress(StoreError):
                self._report()
        self._tried("deliveries", lambda: courier.serve(self.destinations))

    def _open(self) -> None:
        if self._parts is None:
            store = self.recorder.connector.open(10)
            self._parts = store, Sweep(store, self._report), SurgeWatch(store), Courier(store, self._stop)

    def _report(self) -> None:
        assert self._parts is not None
        store, _, _, courier = self._parts
        name, problem = f"process {self.pid} on {redact_id(socket.gethostname())}", "; ".join(self._problems.values())
        known_url = store.sweeps.report(name, problem or None, self.recorder.settings.console_url or self.own_url)
        courier.console_url, self._report_at = known_url or "", time.monotonic() + _REPORT_EVERY_S

    def _tried(self, part: str, work: Callable[[], object]) -> bool:
        try:
            work()
        except Exception as error:
            problem = f"{part}: {error if isinstance(error, StoreError) else destinations.problem_in(error)}"
            if not isinstance(error, StoreError):
                contain(error)
            elif not self._problems:
                log.warning("The sweep for events failed at %s", problem)
            self._problems[part], self._report_at = problem, 0
            return False
        if self._problems.pop(part, None):
            self._report_at = 0
        return True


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
