"""The rollup of runs by time and state, for the overview and the metrics."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from lasthop._facts.moments import DAY_S
from lasthop._facts.records import Tally
from lasthop._facts.summaries import Change
from lasthop._facts.vocabulary import Cause, State
from lasthop._store.db.database import Compiled, Database
from lasthop._store.schema.heartbeats import state_now
from lasthop._store.schema.tables import run_counts, runs

STEPS_S = (1800, 4 * 3600, DAY_S)
"""The overview's, apart from the minutes of the last hour, which it scans."""
_ALL_TIME = 0
"""The step of the one bucket that counts children too, and only by state."""
_KEY = [column.name for column in run_counts.primary_key]
_Key = tuple[int, int, str, str, str, str]


def save(database: Database, connection: sa.Connection, changes: Iterable[Change]) -> None:
    rows: list[dict[str, Any]] = [
        dict(zip(_KEY, key, strict=True), runs=count) for key, count in _counted(changes).items() if count
    ]
    add, delete_if_empty = database.compiled(_statements)
    database.run_many(connection, add, rows)
    database.run_many(connection, delete_if_empty, [row for row in rows if row["runs"] < 0])


def is_stored(since: float, step_s: float) -> bool:
    return step_s in STEPS_S and since % step_s == 0


def stored(
    connection: sa.Connection, since: float, step_s: int, agent: str | None, changes: Iterable[Change]
) -> list[Tally]:
    """What `scanned` gives."""
    first = int(since // step_s)
    query = sa.select(run_counts).where(run_counts.c.step_s == step_s, run_counts.c.bucket >= first)
    rows = connection.execute(query if agent is None else query.where(run_counts.c.agent == agent))
    counts = _counted(changes)
    counts.update({row[:-1]: row[-1] for row in rows.all()})
    return _tallies(
        ((bucket - first, name, state, blocker, cause), count)
        for (step, bucket, name, state, blocker, cause), count in counts.items()
        if step == step_s and bucket >= first and agent in (None, name)
    )


def scanned(
    connection: sa.Connection, since: float, step_s: float, agent: str | None, silent: sa.ColumnElement[bool]
) -> list[Tally]:
    """Root runs that started at `since` or later, in buckets of `step_s`."""
    elapsed = (runs.c.started_at - since) / step_s
    # SQLite's cast cuts and may lack floor(); PostgreSQL's rounds.
    bucket = sa.cast(elapsed if connection.dialect.name == "sqlite" else sa.func.floor(elapsed), sa.BigInteger)
    each = sa.select(
        bucket.label("bucket"), runs.c.agent, state_now(silent).label("state"), runs.c.blocker, runs.c.cause
    )
    each = each.where(runs.c.started_at >= since, runs.c.parent_id.is_(None))
    if agent is not None:
        each = each.where(runs.c.agent == agent)
    columns = each.subquery().c
    rows = connection.execute(sa.select(*columns, sa.func.count()).group_by(*columns))
    return _tallies(((bucket, name, *_ending(*ending)), count) for bucket, name, *ending, count in rows)


def by_state(connection: sa.Connection, changes: Iterable[Change]) -> Counter[str]:
    """Of all runs, children included."""
    query = sa.select(run_counts.c.state, run_counts.c.runs).where(run_counts.c.step_s == _ALL_TIME)
    counts = Counter(dict(connection.execute(query).all()))
    counts.update({key[3]: count for key, count in _counted(changes).items() if key[0] == _ALL_TIME})
    return counts


def _counted(changes: Iterable[Change]) -> Counter[_Key]:
    counts = Counter[_Key]()
    for task, sign in changes:
        for run in task.runs:
            counts[_ALL_TIME, 0, "", run.state, "", ""] += sign
            if run.parent_id is None:
                ending = _ending(run.state, run.blocker, run.cause)
                for step_s in STEPS_S:
                    counts[step_s, int(run.started_at // step_s), run.agent, *ending] += sign
    return counts


def _ending(state: str, blocker: str | None, cause: str | None) -> tuple[str, str, str]:
    return (state, "unknown", Cause.PROCESS_LOST.value) if state == State.LOST else (state, blocker or "", cause or "")


def _tallies(counts: Iterable[tuple[tuple[int, str, str, str, str], int]]) -> list[Tally]:
    return [
        Tally(bucket, agent, state, blocker or None, cause or None, count)
        for (bucket, agent, state, blocker, cause), count in sorted(counts)
        if count
    ]


def _statements(database: Database) -> tuple[Compiled, Compiled]:
    insert = database.insert(run_counts)
    add = insert.on_conflict_do_update(index_elements=_KEY, set_={"runs": run_counts.c.runs + insert.excluded.runs})
    is_it = (run_counts.c[name] == sa.bindparam(name) for name in _KEY)
    delete_if_empty = sa.delete(run_counts).where(*is_it, run_counts.c.runs == sa.literal_column("0"))
    return database.compile(add), database.compile(delete_if_empty)
