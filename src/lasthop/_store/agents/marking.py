"""Pending wakes that a person marks processed or cancelled. They go into a task that has ended with no attempt."""

from collections import defaultdict
from collections.abc import Callable

import sqlalchemy as sa

from lasthop._facts.wakes import TaskState, WakeFilter
from lasthop._store.agents import processed_wakes
from lasthop._store.agents.selections import Lane, in_lane, lock_sessions, matching_wakes
from lasthop._store.db.database import Database, in_chunks
from lasthop._store.schema.tables import PENDING, agent_tasks, wakes

_SESSIONS_AT_ONCE = 100


def mark(database: Database, wanted: WakeFilter, state: TaskState, new_id: Callable[[], str]) -> int:
    """Gives their number. One that a worker has taken meanwhile is left to it."""
    pending = sa.select(wakes.c.session).where(PENDING, *matching_wakes(wanted))
    with database.read() as connection:
        sessions = sorted(connection.scalars(pending.distinct()))
    marked = 0
    for chunk in in_chunks(sessions, _SESSIONS_AT_ONCE):
        with database.write(synced=True) as connection:
            lock_sessions(database, connection, chunk)
            now, times = database.now(connection), defaultdict[Lane, dict[str, float]](dict)
            theirs = pending.add_columns(wakes.c.agent, wakes.c.id, wakes.c.at).where(wakes.c.session.in_(chunk))
            for session, agent, wake_id, at in connection.execute(theirs):
                times[agent, session][wake_id] = at
            ended = dict.fromkeys(("created_at", "due_at", "ended_at"), now) | {"state": state.value}
            ended |= dict.fromkeys(("epoch", "attempts", "forgiven"), 0)
            ended |= dict.fromkeys(("is_reset", "is_for_human", "is_for_state"), False)
            for (agent, session), its in sorted(times.items()):
                processed_wakes.add(database, connection, (agent, session), task_id := new_id(), its)
                task = {"id": task_id, "agent": agent, "session": session, "wakes": len(its)}
                connection.execute(sa.insert(agent_tasks), {**task, **ended})
                marked += len(its)
    return marked


def cancelled(connection: sa.Connection, agent: str | None) -> dict[Lane, int]:
    """The counts of processed wakes include these."""
    lane = (agent_tasks.c.agent, agent_tasks.c.session)
    query = sa.select(*lane, sa.func.sum(agent_tasks.c.wakes)).where(
        agent_tasks.c.state == TaskState.CANCELLED.value,
        agent_tasks.c.attempts == 0,
        *in_lane(agent_tasks, agent, None),
    )
    return {(name, session): int(count) for name, session, count in connection.execute(query.group_by(*lane))}
