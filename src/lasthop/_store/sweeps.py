"""`store.sweeps`: the runs and writes that no sweep has looked at since they last changed.

A writer only clears `is_swept`, in a row that it writes anyway. A sweep sets it again in the transaction that adds the
events, so whichever process dies, each is added once. It skips a row that a writer holds, and never waits for one.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from lasthop._facts.effects import Effect
from lasthop._facts.operators.events import FeedEvent, SweepStatus
from lasthop._facts.records import Cursor, TaskRecord
from lasthop._facts.vocabulary import FAILED_STATES, EffectStatus, State
from lasthop._store.db.database import newest_first
from lasthop._store.events import feed
from lasthop._store.ledger.effect_queries import load_ledgers
from lasthop._store.ledger.transaction import decode_effect, with_inferred_doubt
from lasthop._store.schema.area import Area, setting_named
from lasthop._store.schema.heartbeats import is_live
from lasthop._store.schema.tables import UNSWEPT, UNSWEPT_WRITES, effects, findings, runs, settings, sweeps

STEP = 100
_OTHER_ENDS = [state.value for state in State if state not in (*FAILED_STATES, State.RUNNING, State.QUEUED)]


class UnsweptRun(NamedTuple):
    id: str
    state: str
    """As stored."""
    heartbeat_at: float

    @property
    def has_ended(self) -> bool:
        return self.state != State.RUNNING


class UnsweptWrite(NamedTuple):
    effect: Effect
    """As it reads now."""
    revision: int
    is_inferred: bool
    """It is stored as in flight, and its run has gone silent or has ended."""
    run_is_live: bool


class Sweeps(Area):
    def unswept(self) -> tuple[list[UnsweptRun], list[UnsweptWrite]]:
        """The newest first, and failures before the rest, so that no backlog holds an alert up.

        Of the runs that have not ended, only the silent ones.
        """
        with self._reading() as (connection, silent):
            query = sa.select(*runs.c["id", "state", "heartbeat_at"]).where(UNSWEPT).order_by(runs.c.started_at.desc())
            has_any = sa.exists().where(UNSWEPT, runs.c.state.in_((*FAILED_STATES, *_OTHER_ENDS)))
            has_silent = sa.exists().where(UNSWEPT, runs.c.state == State.RUNNING.value, silent)
            has_writes = sa.exists().select_from(effects).where(UNSWEPT_WRITES)
            any_run, any_write = connection.execute(sa.select(has_any | has_silent, has_writes)).one()
            found: list[UnsweptRun] = []
            for state in (*FAILED_STATES, State.RUNNING.value, *_OTHER_ENDS) if any_run else ():
                in_state = query.where(runs.c.state == state, *([silent] if state == State.RUNNING else []))
                found += map(UnsweptRun._make, connection.execute(in_state.limit(STEP)))
            return found, _unswept_writes(connection, silent) if any_write else []

    def unswept_since(self, since: float | None, before: Cursor | None, limit: int) -> list[tuple[Cursor, UnsweptRun]]:
        """Newest first, and whether they have ended or not."""
        found, order = [], (runs.c.started_at, runs.c.id)
        query = sa.select(*order, *runs.c["state", "heartbeat_at"]).where(UNSWEPT, runs.c.started_at >= (since or 0))
        with self._database.read() as connection:
            for state in State:  # each has its own part of the index
                in_state = newest_first(query.where(runs.c.state == state.value), order, before).limit(limit)
                found += [((at, run[0]), UnsweptRun(*run)) for at, *run in connection.execute(in_state)]
        return sorted(found, reverse=True)[:limit]

    def note_findings(self, codes: Mapping[str, Collection[str]]) -> None:
        """Of runs that have not ended, and so are not marked."""
        with self._database.read() as connection:
            stored = set(
                map(
                    tuple,
                    connection.execute(sa.select(*findings.c["run_id", "code"]).where(findings.c.run_id.in_(codes))),
                )
            )
        if stored != {(run_id, code) for run_id, its in codes.items() for code in its}:
            with self._database.write() as connection:
                feed.take_turn(self._database, connection)
                unmarked = sa.select(*runs.c["id", "agent", "started_at"]).where(runs.c.id.in_(codes), UNSWEPT)
                _save_findings(connection, connection.execute(unmarked).all(), codes)

    def ledgers_of(self, task_keys: Collection[str]) -> dict[str, TaskRecord]:
        with self._reading() as (connection, silent):
            return load_ledgers(connection, list(task_keys), silent)

    def note_runs(
        self, swept: Sequence[UnsweptRun], codes: Mapping[str, Collection[str]], events: Iterable[FeedEvent]
    ) -> None:
        """`codes` are each run's findings."""
        with self._database.write() as connection:
            feed.append(self._database, connection, self._secret, events)
            stored = _mark(
                connection, runs, swept, runs.c["id", "state", "heartbeat_at"], runs.c["agent", "started_at"]
            )
            _save_findings(connection, stored, codes)

    def note_writes(self, swept: Sequence[UnsweptWrite], events: Iterable[FeedEvent]) -> None:
        with self._database.write() as connection:
            feed.append(self._database, connection, self._secret, events)
            _mark(connection, effects, [(each.effect.id, each.revision) for each in swept], effects.c["id", "revision"])

    def events_since(self) -> float:
        """When the store was upgraded to have a feed, or 0."""
        with self._database.read() as connection:
            return float(setting_named(connection, "events_since") or 0)

    def report(self, process: str, error: str | None, console_url: str | None) -> str | None:
        """Notes that this process sweeps. Gives the console's address, as it or the latest process to know it says."""
        with self._database.write() as connection:
            self._database.upsert(connection, sweeps, process=process, at=self._database.now(connection), error=error)
            if console_url is not None:
                self._database.upsert(connection, settings, name="console_url", value=console_url)
            return setting_named(connection, "console_url")

    def console_url(self) -> str | None:
        with self._database.read() as connection:
            return setting_named(connection, "console_url")

    def statuses(self) -> tuple[float, list[SweepStatus]]:
        """The store's time, and the reports, latest first."""
        with self._database.read() as connection:
            rows = connection.execute(sa.select(sweeps).order_by(sweeps.c.at.desc()).limit(STEP))
            return self._database.now(connection), [SweepStatus(*row) for row in rows]


def _save_findings(connection: sa.Connection, of_runs: Sequence[Any], codes: Mapping[str, Collection[str]]) -> None:
    """Each run is its id, its agent and its start. The caller has the feed's turn."""
    connection.execute(sa.delete(findings).where(findings.c.run_id.in_([run[0] for run in of_runs])))
    rows = [
        {"run_id": run_id, "code": code, "agent": agent, "started_at": started_at}
        for run_id, agent, started_at in of_runs
        for code in codes.get(run_id, ())
    ]
    if rows:
        connection.execute(sa.insert(findings), rows)


def _unswept_writes(connection: sa.Connection, silent: sa.ColumnElement[bool]) -> list[UnsweptWrite]:
    has_live_run = sa.exists().where(runs.c.id == effects.c.run_id, is_live(silent))
    query = sa.select(effects.c.body, effects.c.revision, has_live_run).where(UNSWEPT_WRITES)
    found = []
    for status in (EffectStatus.IN_DOUBT.value, EffectStatus.REFUSED.value, EffectStatus.IN_FLIGHT.value):
        of_status = query.where(effects.c.status == status).order_by(effects.c.started_at.desc())
        is_in_flight = status == EffectStatus.IN_FLIGHT
        rows = connection.execute((of_status.where(~has_live_run) if is_in_flight else of_status).limit(STEP)).all()
        current = with_inferred_doubt(connection, (decode_effect(body) for body, *_ in rows), silent)
        found += [UnsweptWrite(effect, row[1], is_in_flight, row[2]) for effect, row in zip(current, rows, strict=True)]
    return found


def _mark(
    connection: sa.Connection,
    table: sa.Table,
    seen: Sequence[Sequence[Any]],
    compared: Iterable[sa.ColumnElement[Any]],
    wanted: Iterable[sa.ColumnElement[Any]] = (),
) -> list[Any]:
    """Marks the rows whose `compared` columns are still as they were `seen`. Gives their ids, with `wanted`."""
    query = sa.select(*compared).where(table.c.id.in_([row[0] for row in seen])).with_for_update(skip_locked=True)
    same = set(map(tuple, connection.execute(query))) & set(map(tuple, seen))
    mark = sa.update(table).where(table.c.id.in_([row[0] for row in same])).values(is_swept=True)
    return list(connection.execute(mark.returning(table.c.id, *wanted)))
