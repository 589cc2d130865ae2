"""Notices when one cause or finding has become much more common in an agent's runs."""

import time
from typing import TYPE_CHECKING

from lasthop._diagnosis.reports import events
from lasthop._facts.operators.events import EventType

if TYPE_CHECKING:
    from lasthop._store.store import Store

WINDOW_S = 900
LEAST_RUNS = 10
TIMES_THE_USUAL_SHARE = 3
_USUAL_OVER_S = 6 * 3600
_ONCE_IN_S = 3600
_LATEST_SURGES = 500


class SurgeWatch:
    def __init__(self, store: "Store") -> None:
        self._store = store
        self._usual: dict[str, tuple[float, dict[tuple[str, ...], float]]] = {}
        """By agent: until when it is kept, and the share of the earlier runs that had each trouble."""

    def look(self) -> None:
        store, now = self._store, time.time()
        since, until = now - WINDOW_S, now + WINDOW_S  # a host's clock may be ahead
        common = {trouble: runs for trouble, runs in store.surges.counts(since, until).items() if runs >= LEAST_RUNS}
        told = store.events.before(None, [EventType.SURGE_DETECTED.value], None, _LATEST_SURGES) if common else []
        recent = [event.data for _, event in told if now - event.at < _ONCE_IN_S]
        for (agent, kind, code), runs in common.items():
            if not any((data["agent"], data.get(kind)) == (agent, code) for data in recent):
                usual = self._usual_shares(agent, since).get((agent, kind, code), 0)
                if runs >= TIMES_THE_USUAL_SHARE * usual * store.surges.count_runs(since, until, agent):
                    store.events.add([events.of_surge(agent, kind, code, runs, WINDOW_S, now)])

    def _usual_shares(self, agent: str, until: float) -> dict[tuple[str, ...], float]:
        self._usual = {name: kept for name, kept in self._usual.items() if kept[0] > time.monotonic()}
        if agent not in self._usual:
            counts = self._store.surges.counts(until - _USUAL_OVER_S, until, agent)
            # A few runs say little of what is usual.
            total = max(self._store.surges.count_runs(until - _USUAL_OVER_S, until, agent), 5 * LEAST_RUNS)
            self._usual[agent] = time.monotonic() + 60, {trouble: runs / total for trouble, runs in counts.items()}
        return self._usual[agent][1]
