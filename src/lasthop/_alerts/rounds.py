"""One round of sweeping and delivering. Each part is tried even if another fails, and a failure is reported."""

import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from lasthop._alerts.delivering import Courier
from lasthop._alerts.destinations import Destination, problem_in
from lasthop._alerts.surges import SurgeWatch
from lasthop._alerts.sweeping import Sweep
from lasthop._facts.errors import StoreError
from lasthop._facts.redaction import redact_id
from lasthop._runtime.base.containment import contain, log

if TYPE_CHECKING:
    from lasthop._store.store import Store

SLOW_PARTS_EVERY_S = 5.0
_SURGES_EVERY_S = 60
_REPORT_EVERY_S = 15


class Rounds:
    def __init__(self, store: "Store", stop: threading.Event, console_url: str | None, overdue_after: float) -> None:
        self.courier = Courier(store, stop)
        self._store, self._console_url, self._overdue_after = store, console_url, overdue_after
        self._sweep, self._surges = Sweep(store, self._report), SurgeWatch(store)
        self._problems: dict[str, str] = {}
        self._slow_parts_at = self._surges_at = self._report_at = 0.0

    def make_one(self, destinations: Sequence[Destination], backlog_s: float) -> None:
        """`backlog_s` is how long it may spend on a backlog of runs."""
        if not self._tried("runs and writes", lambda: self._sweep_runs(time.monotonic() + backlog_s)):
            self._sweep.forget_suspicions()
        if time.monotonic() >= self._slow_parts_at:
            self._slow_parts_at = time.monotonic() + SLOW_PARTS_EVERY_S
            self._slow_parts()
        if time.monotonic() >= self._report_at:
            with suppress(StoreError):
                self._report()
        self._tried("deliveries", lambda: self.courier.serve(destinations))

    def _sweep_runs(self, until: float) -> None:
        while self._sweep.runs_and_writes() and time.monotonic() < until:
            pass

    def _slow_parts(self) -> None:
        self._tried("overdue agents", lambda: self._sweep.overdue_agents(self._overdue_after))
        self._tried("error groups", self._sweep.error_groups)
        # Now and then also without a sign, since a reader or another process may have swept the runs.
        if self._sweep.has_seen_trouble or time.monotonic() >= self._surges_at:
            self._surges_at, self._sweep.has_seen_trouble = time.monotonic() + _SURGES_EVERY_S, False
            self._tried("surges", self._surges.look)

    def _report(self) -> None:
        name, problem = (
            f"process {os.getpid()} on {redact_id(socket.gethostname())}",
            "; ".join(self._problems.values()),
        )
        self.courier.console_url = self._store.sweeps.report(name, problem or None, self._console_url) or ""
        self._report_at = time.monotonic() + _REPORT_EVERY_S

    def _tried(self, part: str, work: Callable[[], object]) -> bool:
        try:
            work()
        except Exception as error:
            problem = f"{part}: {error if isinstance(error, StoreError) else problem_in(error)}"
            if not isinstance(error, StoreError):
                contain(error)
            elif not self._problems:
                log.warning("Alerts may be late: looking for new events failed, and is tried again (%s)", problem)
            self._problems[part], self._report_at = problem, 0
            return False
        if self._problems.pop(part, None):
            self._report_at = 0
        return True
