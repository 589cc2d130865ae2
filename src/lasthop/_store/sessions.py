"""What can be done to a whole session: cancel it, reset it, or forget its content."""

from collections.abc import Callable

import sqlalchemy as sa

from lasthop._facts.records import TaskLedger
from lasthop._facts.wakes import BY_RESET, TaskState
from lasthop._store.agents.selections import infos
from lasthop._store.agents.tasks import epoch_of, locked, queue
from lasthop._store.ledger import tapes
from lasthop._store.ledger.transaction import lock_ledgers
from lasthop._store.runs import investigations
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import PENDING, agent_tasks, agents, cancellations, pins, resets, runs, wakes


class Sessions(Area):
    def reset(self, session: str, new_id: Callable[[], str]) -> int:
        """Gives the new epoch. Timers, run numbers and the ledger stay.

        A running task keeps the session until its handler returns, but can make no more writes.
        """
        with locked(self._database, session) as (connection, now):
            epoch = epoch_of(connection, session) + 1
            connection.execute(sa.insert(resets).values(session=session, epoch=epoch, at=now))
            self._note_cancellation(connection, session, BY_RESET)
            connection.execute(
                sa.update(pins).where(pins.c.conversation == f"session:{session}").values(text=None, at=now)
            )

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
        stop = {"at": self._database.now(connection), "by": by}
        insert = self._database.insert(cancellations).values(session=session, **stop)
        connection.execute(insert.on_conflict_do_update(index_elements=["session"], set_=stop))
