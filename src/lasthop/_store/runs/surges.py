"""`store.surges`: how often causes and findings have come lately, by the time at which their runs started."""

from typing import NamedTuple

import sqlalchemy as sa

from lasthop._facts.vocabulary import FAILED_STATES, Cause, State
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import findings, runs


class Trouble(NamedTuple):
    agent: str
    kind: str
    """`cause` or `finding`."""
    code: str


class Surges(Area):
    def counts(self, since: float, until: float, agent: str | None = None) -> dict[Trouble, int]:
        """Of runs that are no subagent's, for causes. A cancellation is no trouble."""
        with self._reading() as (connection, silent):
            is_lost = (runs.c.state == State.RUNNING.value) & silent & runs.c.is_swept
            has_failed = runs.c.state.in_(FAILED_STATES) | is_lost
            cause = sa.func.coalesce(runs.c.cause, sa.literal_column(f"'{Cause.PROCESS_LOST}'"))
            causes = sa.select(runs.c.agent, sa.literal("cause"), cause, sa.func.count()).group_by(runs.c.agent, cause)
            codes = sa.select(findings.c.agent, sa.literal("finding"), findings.c.code, sa.func.count())
            queries = (
                causes.where(has_failed, runs.c.parent_id.is_(None), *_among(runs, since, until, agent)),
                codes.where(*_among(findings, since, until, agent)).group_by(findings.c.agent, findings.c.code),
            )
            return {Trouble(*row[:3]): row[3] for query in queries for row in connection.execute(query)}

    def count_runs(self, since: float, until: float, agent: str) -> int:
        with self._database.read() as connection:
            return connection.scalar(sa.select(sa.func.count()).where(*_among(runs, since, until, agent))) or 0


def _among(table: sa.Table, since: float, until: float, agent: str | None) -> list[sa.ColumnElement[bool]]:
    within = [table.c.started_at >= since, table.c.started_at < until]
    return within if agent is None else [*within, table.c.agent == agent]
