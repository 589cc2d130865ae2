"""Starts a session afresh. Its timers, run numbers and ledger stay."""

from collections.abc import Callable

import sqlalchemy as sa

from lasthop._facts.wakes import BY_RESET, TaskState
from lasthop._store.agents.selections import infos
from lasthop._store.agents.tasks import epoch_of, locked, queue
from lasthop._store.db.database import Database
from lasthop._store.runs import journal
from lasthop._store.schema.tables import PENDING, agent_tasks, agents, pins, resets, wakes


def reset(database: Database, session: str, new_id: Callable[[], str]) -> int:
    """Gives the new epoch. A running task keeps the session until its handler returns, but can make no more writes."""
    with locked(database, session) as (connection, now):
        epoch = epoch_of(connection, session) + 1
        connection.execute(sa.insert(resets).values(session=session, epoch=epoch, at=now))
        journal.note_cancellation(database, connection, session, BY_RESET)
        connection.execute(sa.update(pins).where(pins.c.conversation == f"session:{session}").values(text=None, at=now))

        involved = sa.union(
            sa.select(agent_tasks.c.agent).where(agent_tasks.c.session == session),
            sa.select(wakes.c.agent).where(PENDING, wakes.c.session == session),
            sa.select(agents.c.name).where(agents.c.timer_session == session),
        )
        known = infos(connection, list(connection.scalars(involved)))
        connection.execute(sa.delete(wakes).where(PENDING, wakes.c.session == session))
        its_tasks = sa.update(agent_tasks).where(agent_tasks.c.session == session)
        connection.execute(its_tasks.values(claim=None, is_for_human=False, is_for_state=False))
        unstarted = its_tasks.where(agent_tasks.c.state.in_((TaskState.QUEUED.value, TaskState.PAUSED.value)))
        connection.execute(unstarted.values(state=TaskState.CANCELLED.value, ended_at=now))
        for info in known.values():
            if info.has_reset_hook:
                queue(connection, new_id(), info.name, session, now, [])
    return epoch
