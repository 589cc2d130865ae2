"""Gathers the evidence of whether each autonomous agent can run."""

from collections import Counter
from collections.abc import Callable

import sqlalchemy as sa

from lasthop._diagnosis.agent_watch import STORM_WINDOW_S, AgentStatus, Evidence, SessionStatus, status_of
from lasthop._diagnosis.reducer import Diagnosis
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import RunFilter
from lasthop._facts.wakes import TaskState
from lasthop._store.database import Database
from lasthop._store.lanes import infos
from lasthop._store.schema import agent_tasks, agents, wakes
from lasthop._store.waiting import overdue, waiting
from lasthop._store.workers import alive_and_lost

_MAX_SESSIONS = 20
_Diagnose = Callable[[RunFilter], list[Diagnosis]]


def statuses(database: Database, diagnose: _Diagnose, overdue_after: float) -> list[AgentStatus]:
    """Of every agent that a worker has declared or that has a pending wake."""
    with database.read() as connection:
        now = database.now(connection)
        alive, work = alive_and_lost(connection, now)[0], waiting(connection, now + DAY_S)
        ticks = {row.name: (row.next_tick_at, row.last_tick_at) for row in connection.execute(sa.select(agents))}
        sessions, late = _sessions(connection, now), overdue(connection, work, alive, now - overdue_after)
        woken = [name for name, its in sessions.items() if any(each.pending for each in its.values())]
        known = infos(connection, sorted({*ticks, *woken}))
        dead = Counter(
            connection.scalars(sa.select(agent_tasks.c.agent).where(agent_tasks.c.state == TaskState.DEAD.value))
        )
    found = []
    for name, info in known.items():
        its = sessions.get(name, {})
        if info.timer:
            its.setdefault(info.timer.session, SessionStatus(info.timer.session))
        shown = sorted(its.values(), key=lambda each: (each.recent_tasks <= info.too_often, not each.pending))
        seen = Evidence(
            info,
            *ticks.get(name, (None, None)),
            overdue=[each for each in late if each.agent == name],
            retries=[each for each in work if each.agent == name and each.is_retry and each.due_at > now],
            workers=[worker for worker in alive if name in worker.agents],
            latest=_latest(diagnose, name, None),
            sessions=[_with_latest_run(diagnose, name, each) for each in shown[:_MAX_SESSIONS]],
            pending=sum(each.pending for each in shown),
            processed=sum(each.processed for each in shown),
            dead_letters=dead[name],
            now=now,
        )
        found.append(status_of(seen, overdue_after))
    return found


def _latest(diagnose: _Diagnose, agent: str, session: str | None) -> Diagnosis | None:
    return next(iter(diagnose(RunFilter(agent=agent, session=session, roots_only=True, limit=1))), None)


def _with_latest_run(diagnose: _Diagnose, agent: str, status: SessionStatus) -> SessionStatus:
    if latest := _latest(diagnose, agent, status.session):
        status.run_id, status.state = latest.verdict.run_id, latest.verdict.state
        status.context_tokens = latest.verdict.turns[-1].input_tokens if latest.verdict.turns else None
    return status


def _sessions(connection: sa.Connection, now: float) -> dict[str, dict[str, SessionStatus]]:
    """By agent, the one woken last first."""
    lane = (agent_tasks.c.agent, agent_tasks.c.session)
    is_recent = agent_tasks.c.is_for_state & (agent_tasks.c.created_at > now - STORM_WINDOW_S)
    recent = {
        row[:2]: row[2]
        for row in connection.execute(sa.select(*lane, sa.func.count()).where(is_recent).group_by(*lane))
    }
    lane = (wakes.c.agent, wakes.c.session)
    counts = sa.select(*lane, sa.func.count(), sa.func.count(wakes.c.task)).group_by(*lane)
    found: dict[str, dict[str, SessionStatus]] = {}
    for agent, session, total, processed in connection.execute(counts.order_by(sa.func.max(wakes.c.at).desc())):
        status = SessionStatus(session, total - processed, processed, recent.get((agent, session), 0))
        found.setdefault(agent, {})[session] = status
    return found
