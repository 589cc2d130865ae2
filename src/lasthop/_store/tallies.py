"""Counts of runs, for the overview and the metrics."""

import sqlalchemy as sa

from lasthop._facts.records import Tally
from lasthop._facts.vocabulary import Cause, State
from lasthop._store.schema import runs
from lasthop._store.silence import state_now


def tally(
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
    found = map(Tally._make, connection.execute(sa.select(*columns, sa.func.count()).group_by(*columns)))
    return [
        row._replace(blocker="unknown", cause=Cause.PROCESS_LOST.value) if row.state == State.LOST else row
        for row in found
    ]
