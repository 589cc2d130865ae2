"""What can be done to a whole session: cancel it, reset it, or forget its content."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import sqlalchemy as sa

from lasthop._diagnosis.reports.agent_work import AtStake
from lasthop._facts.records import TaskLedger, session_key
from lasthop._facts.wakes import BY_RESET, TaskState
from lasthop._store.agents.selections import epoch_of, infos
from lasthop._store.agents.tasks import locked, queue
from lasthop._store.db.database import in_chunks
from lasthop._store.ledger import tapes
from lasthop._store.ledger.transaction import lock_ledgers
from lasthop._store.runs import investigations
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import (
    OPEN_TASKS,
    PENDING,
    agent_tasks,
    agents,
    cancellations,
    pins,
    resets,
    runs,
    wake_counts,
    wakes,
)


class Sessions(Area):
    def reset(self, session: str, new_id: Callable[[], str]) -> int:
        """Gives the new epoch. Timers, run numbers and the ledger stay.

        A running task can make no more writes. It keeps the session until its worker sees it return, or gives up on it.
        """
        with locked(self._database, session) as (connection, now):
            epoch = epoch_of(connection, session) + 1
            connection.execute(sa.insert(resets).values(session=session, epoch=epoch, at=now))
            self._note_cancellation(connection, session, BY_RESET)
            connection.execute(
                sa.update(pins).where(pins.c.conversation == session_key(session)).values(text=None, at=now)
            )

            involved = _at_stake(connection, [session])[session]
            connection.execute(sa.delete(wakes).where(PENDING, wakes.c.session == session))
            its_tasks = sa.update(agent_tasks).where(agent_tasks.c.session == session)
            connection.execute(its_tasks.values(claim=None, is_for_human=False, is_for_state=False))
            unstarted = its_tasks.where(agent_tasks.c.state.in_((TaskState.QUEUED.value, TaskState.PAUSED.value)))
            connection.execute(unstarted.values(state=TaskState.CANCELLED.value, ended_at=now))
            for each in involved:
                if each.has_reset_hook:
                    queue(connection, new_id(), each.agent, session, now, [])
        return epoch

    def at_stake(self, sessions: Sequence[str]) -> dict[str, list[AtStake]]:
        """By session: what a reset would take from each agent."""
        with self._database.read() as connection:
            return {
                session: [each for each in involved if each.in_words]
                for chunk in in_chunks(sessions)
                for session, involved in _at_stake(connection, chunk).items()
            }

    def epoch(self, session: str, at: float | None = None) -> int:
        with self._database.read() as connection:
            return epoch_of(connection, session, at)

    def cancel(self, session: str, by: str) -> None:
        with self._database.write(synced=True) as connection:
            self._note_cancellation(connection, session, by)

    def forget(self, session: str) -> None:
        with self._database.write(60, synced=True) as connection:
            keys = sorted(set(connection.scalars(sa.select(runs.c.task_key).where(runs.c.session == session))))
            for ledger in lock_ledgers(self._database, connection, list(map(TaskLedger, keys))):
                ledger.forget_content()
            tapes.forget(connection, session, keys)
            investigations.forget(connection, session)
            connection.execute(sa.update(wakes).where(wakes.c.session == session).values(data=None))
        self._database.compact()

    def _note_cancellation(self, connection: sa.Connection, session: str, by: str) -> None:
        self._database.upsert(connection, cancellations, session=session, at=self._database.now(connection), by=by)


def _at_stake(connection: sa.Connection, sessions: Sequence[str]) -> dict[str, list[AtStake]]:
    """Of every agent that has been in these sessions, or will be."""
    counts = defaultdict[tuple[str, str], Counter[str]](Counter)
    lane = (agent_tasks.c.session, agent_tasks.c.agent)
    tasks = sa.select(*lane, agent_tasks.c.state).where(agent_tasks.c.session.in_(sessions), ~agent_tasks.c.is_reset)
    for condition in (OPEN_TASKS, agent_tasks.c.state == TaskState.PAUSED.value):
        for session, agent, state in connection.execute(tasks.where(condition)):
            counts[session, agent][f"{state}_tasks"] += 1
    pending = sa.select(wakes.c.session, wakes.c.agent, sa.func.count()).where(PENDING, wakes.c.session.in_(sessions))
    for session, agent, count in connection.execute(pending.group_by(wakes.c.session, wakes.c.agent)):
        counts[session, agent]["pending_wakes"] = count
    declared = infos(connection, list(connection.scalars(sa.select(agents.c.name))))
    hooked = [name for name, info in declared.items() if info.has_reset_hook]
    been_there = sa.select(wake_counts.c.session, wake_counts.c.agent).where(
        wake_counts.c.agent.in_(hooked), wake_counts.c.session.in_(sessions)
    )
    lanes = {*counts, *map(tuple, connection.execute(been_there))}
    lanes.update((declared[name].own_session, name) for name in hooked if declared[name].own_session in sessions)
    # A hook that an earlier reset left to be called, or to be tried again, is still owed.
    owed = sa.select(*lane).where(agent_tasks.c.session.in_(sessions), agent_tasks.c.is_reset, OPEN_TASKS)
    lanes.update(map(tuple, connection.execute(owed)))
    found: dict[str, list[AtStake]] = {session: [] for session in sessions}
    for session, agent in sorted(lanes):
        found[session].append(AtStake(agent, **counts[session, agent], has_reset_hook=agent in hooked))
    return found
