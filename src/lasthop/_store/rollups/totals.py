"""Counts and costs over many runs: stored sums, with all that they lack added on reading."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from lasthop._diagnosis.reports.costs import CostReport, cost_report
from lasthop._facts.errors import StoreError
from lasthop._facts.records import Tally
from lasthop._facts.summaries import Change
from lasthop._store.agents import processed_wakes
from lasthop._store.rollups import daily_costs, folding, tallies
from lasthop._store.schema.area import Area
from lasthop._store.schema.heartbeats import is_silent

MOST_LEFT_UNFOLDED = 100
"""A reader adds up this many runs sooner than it gets a write transaction."""
_STEP_TIMEOUT_S = 3
_PAUSE_S = 0.005
_REBUILD_TIMEOUT_S = 600


class Rollups(Area):
    def tally(self, since: float, step_s: float, agent: str | None = None) -> list[Tally]:
        if tallies.is_stored(since, step_s):
            with self._corrected(with_costs=False) as (connection, changes, _):
                return tallies.stored(connection, since, int(step_s), agent, changes)
        with self._reading() as (connection, silent):
            return tallies.scanned(connection, since, step_s, agent, silent)

    def runs_by_state(self) -> Counter[str]:
        with self._corrected(with_costs=False) as (connection, changes, _):
            return tallies.by_state(connection, changes)

    def costs(self, since: float, agent: str | None) -> CostReport:
        with self._corrected(with_costs=True) as (connection, changes, silent):
            return cost_report(daily_costs.sheets_since(connection, since, agent, changes, silent))

    def fold_steps(self, *, above: int = 0, wait: bool = False) -> Iterator[bool]:
        """Each step is one transaction. Without `wait`, it leaves the work to a process that is already at it."""
        with self._database.read() as connection:
            is_due = folding.has_backlog(connection, self._database.now(connection), above)
            steps = folding.most_steps(connection) if is_due else 0
        for _ in range(steps):
            with self._database.write(_STEP_TIMEOUT_S) as connection:
                has_more = folding.take_turn(connection, wait=wait) and folding.fold_some(self._database, connection)
            if not has_more:
                return
            yield True

    def rebuild(self) -> None:
        with self._database.write(_REBUILD_TIMEOUT_S) as connection:
            folding.take_turn(connection)
            folding.unfold_all(connection)
        with self._database.write(_REBUILD_TIMEOUT_S) as connection:
            processed_wakes.recount(connection)
        self._catch_up(above=0)

    def _catch_up(self, above: int) -> None:
        for _ in self.fold_steps(above=above, wait=True):
            time.sleep(_PAUSE_S)  # SQLite's other writers poll for its lock

    @contextmanager
    def _corrected(
        self, *, with_costs: bool
    ) -> Iterator[tuple[sa.Connection, Iterator[Change], sa.ColumnElement[bool]]]:
        # A store that cannot be written gives the same answer, more slowly.
        with suppress(StoreError):
            self._catch_up(MOST_LEFT_UNFOLDED)
        with self._database.read() as connection:
            now = self._database.now(connection)
            changes = folding.corrections(connection, now, self._lost_after, with_costs=with_costs)
            yield connection, changes, is_silent(now, self._lost_after)
