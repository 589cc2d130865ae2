"""Gathers the evidence of whether each autonomous agent can run."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

import sqlalchemy as sa

from lasthop._diagnosis.reports.agent_watch import STORM_WINDOW_S, AgentEvidence, AgentStatus, SessionStatus, status_of
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._diagnosis.verdicts.verdict import Verdict
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import RunFilter
from lasthop._facts.wakes import AgentInfo, TaskState
from lasthop._store.agents.selections import infos
from lasthop._store.agents.waiting import overdue, waiting
from lasthop._store.agents.workers import alive_and_lost
from lasthop._store.db.database import in_chunks
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import OPEN_TASKS, PENDING, agent_tasks, agents, runs, wake_counts, wakes

_MAX_SESSIONS = 20
_Diagnose = Callable[[RunFilter], list[Diagnosis]]
_PROCESSED = sa.select(sa.func.sum(wake_counts.c.wakes)).where(wake_counts.c.agent == sa.bindparam("agent"))
_DEAD_LETTERS = (
    sa.select(agent_tasks.c.agent, sa.func.count())
    .where(agent_tasks.c.state == TaskState.DEAD.value)
    .group_by(agent_tasks.c.agent)
)
_LATEST_RUN = (
    sa.select(runs.c.id)
    .where(runs.c.session == sa.bindparam("session"), runs.c.agent == sa.bindparam("agent"), runs.c.parent_id.is_(None))
    .order_by(runs.c.number.desc())
    .limit(1)
)


class _Count(NamedTuple):
    wakes: int
    latest_at: float


_NONE = _Count(0, -math.inf)


class Agents(Area):
    def statuses(self, diagnose: _Diagnose, overdue_after: float) -> list[AgentStatus]:
        """Of every agent that a worker has declared or that has a pending wake."""
        with self._database.read() as connection:
            now = self._database.now(connection)
            alive, work = alive_and_lost(connection, now)[0], waiting(connection, now + DAY_S)
            ticks = {row.name: (row.next_tick_at, row.last_tick_at) for row in connection.execute(sa.select(agents))}
            late, pending = overdue(connection, work, alive, now - overdue_after), _pending(connection)
            known, recent = infos(connection, sorted({*ticks, *pending})), _recent_tasks(connection, now)
            dead = dict(connection.execute(_DEAD_LETTERS).all())
            processed = {name: int(connection.scalar(_PROCESSED, {"agent": name}) or 0) for name in known}
            sessions = {name: _sessions(connection, info, pending[name], recent[name]) for name, info in known.items()}
        ids = tuple(each.run_id for its in sessions.values() for each in its if each.run_id)
        verdicts = {
            each.verdict.run_id: each.verdict
            for chunk in in_chunks(ids)
            for each in diagnose(RunFilter(ids=tuple(chunk), limit=len(chunk)))
        }
        found = []
        for name, info in known.items():
            seen = AgentEvidence(
                info,
                *ticks.get(name, (None, None)),
                overdue=[each for each in late if each.agent == name],
                retries=[each for each in work if each.agent == name and each.is_retry and each.due_at > now],
                workers=[worker for worker in alive if name in worker.agents],
                latest=next(iter(diagnose(RunFilter(agent=name, roots_only=True, limit=1))), None),
                sessions=[_with_run(each, verdicts.get(each.run_id or "")) for each in sessions[name]],
                pending=sum(each.wakes for each in pending[name].values()),
                processed=processed[name],
                dead_letters=dead.get(name, 0),
                now=now,
            )
            found.append(status_of(seen, overdue_after))
        return found


def _pending(connection: sa.Connection) -> dict[str, dict[str, _Count]]:
    """By agent and session."""
    lane = (wakes.c.agent, wakes.c.session)
    query = sa.select(*lane, sa.func.count(), sa.func.max(wakes.c.at)).where(PENDING).group_by(*lane)
    found: dict[str, dict[str, _Count]] = defaultdict(dict)
    for agent, session, *count in connection.execute(query):
        found[agent][session] = _Count(*count)
    return found


def _recent_tasks(connection: sa.Connection, now: float) -> dict[str, Counter[str]]:
    """Those that a change of state woke, by agent and session."""
    since = now - STORM_WINDOW_S
    recent = sa.select(agent_tasks.c.agent, agent_tasks.c.session).where(
        agent_tasks.c.is_for_state, agent_tasks.c.created_at > since
    )
    # A task is either open or has ended since, and each of the two has an index.
    has_ended = agent_tasks.c.state.in_([state.value for state in TaskState]), agent_tasks.c.ended_at > since
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for agent, session in connection.execute(sa.union_all(recent.where(OPEN_TASKS), recent.where(*has_ended))):
        found[agent][session] += 1
    return found


def _sessions(
    connection: sa.Connection, info: AgentInfo, pending: dict[str, _Count], recent: Counter[str]
) -> list[SessionStatus]:
    """Those that run too often come first, then those with a pending wake, and then the one woken last."""
    urgent = {*pending, *(session for session, count in recent.items() if count > info.too_often)}
    candidates = sorted(urgent | ({info.timer.session} if info.timer else set()))
    counts = sa.select(*wake_counts.c["session", "wakes", "latest_at"]).where(wake_counts.c.agent == info.name)
    queries = [
        counts.order_by(wake_counts.c.latest_at.desc()).limit(_MAX_SESSIONS),
        *(counts.where(wake_counts.c.session.in_(chunk)) for chunk in in_chunks(candidates)),
    ]
    processed = {session: _Count(*count) for query in queries for session, *count in connection.execute(query)}

    def place(session: str) -> tuple[bool, bool, float, str]:
        woken_at = max(pending.get(session, _NONE).latest_at, processed.get(session, _NONE).latest_at)
        return recent[session] <= info.too_often, session not in pending, -woken_at, session

    return [
        SessionStatus(
            session,
            pending.get(session, _NONE).wakes,
            processed.get(session, _NONE).wakes,
            recent[session],
            connection.scalar(_LATEST_RUN, {"agent": info.name, "session": session}),
        )
        for session in sorted({*candidates, *processed}, key=place)[:_MAX_SESSIONS]
    ]


def _with_run(status: SessionStatus, latest: Verdict | None) -> SessionStatus:
    if latest is not None:
        status.state = latest.state
        status.context_tokens = latest.turns[-1].input_tokens if latest.turns else None
    return status
