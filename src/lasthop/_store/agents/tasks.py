"""The tasks of autonomous agents. A running one holds its session, and only its claim may write."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import sqlalchemy as sa

from lasthop._diagnosis.reports import events
from lasthop._facts.wakes import AgentInfo, AgentTask, Priority, Sequel, TaskState, WakeRecord
from lasthop._store.agents import processed_wakes
from lasthop._store.agents.selections import OPEN_TASKS_IN_TURN, TASKS, in_lane
from lasthop._store.agents.waiting import waiting
from lasthop._store.agents.wakes import WAKE_COLUMNS
from lasthop._store.db.database import Database
from lasthop._store.events import feed
from lasthop._store.schema.area import Area
from lasthop._store.schema.heartbeats import TAKEN_OVER
from lasthop._store.schema.tables import OPEN_TASKS, PENDING, agent_tasks, resets, runs, wakes

_SET_ASIDE = (TaskState.DEAD.value, TaskState.PAUSED.value)
CLAIM_HOLDS = sa.exists().where(
    agent_tasks.c.id == sa.bindparam("claimed_task"), agent_tasks.c.claim == sa.bindparam("claim")
)


class AgentTasks(Area):
    def claim(self, agent: AgentInfo, session: str, worker: str, new_id: str) -> AgentTask | None:
        """Takes the session for a task that is due again, or else for a new one. None if there is neither."""
        with locked(self._database, session) as (connection, now):
            due = [each for each in waiting(connection, now, session) if each.agent == agent.name]
            if not due or due[0].is_held:
                return None
            oldest = OPEN_TASKS_IN_TURN.where(*in_lane(agent_tasks, agent.name, session))
            task = _first(connection, oldest) or _batch(self._database, connection, agent, session, new_id, now)
            taken = {"state": TaskState.RUNNING.value, "attempts": task.attempts + 1, "worker": worker, "run_id": None}
            task = msgspec.structs.replace(task, **taken)
            _update(connection, task, claim=task.claim, started_at=now, **taken)
            return task

    def wakes_of(self, task: AgentTask) -> list[tuple[WakeRecord, str | None]]:
        """Oldest first, each with its data if that is still kept."""
        query = sa.select(*WAKE_COLUMNS, wakes.c.data).where(wakes.c.task == task.id).order_by(wakes.c.at, wakes.c.id)
        with self._database.read() as connection:
            return [(WakeRecord(*row[:-1]), row[-1]) for row in connection.execute(query)]

    def begin(self, task: AgentTask, run_id: str) -> bool:
        """False if a reset or a takeover has come since the claim."""
        with locked(self._database, task.session) as (connection, now):
            if not holds(connection, task.claim):
                return False
            _update(connection, task, run_id=run_id, started_at=now)
            return True

    def settle(self, task: AgentTask, sequel: Sequel) -> bool:
        """Ends this attempt, unless it has been ended. A task from before a reset is never tried again."""
        with locked(self._database, task.session) as (connection, now):
            stored = _first(connection, TASKS.where(agent_tasks.c.id == task.id))
            if stored is None or (stored.state, stored.attempts) != (TaskState.RUNNING, task.attempts):
                return False
            is_moot = sequel.state is not TaskState.DONE and epoch_of(connection, task.session) > task.epoch
            state = TaskState.CANCELLED if is_moot else sequel.state
            _update(
                connection,
                task,
                state=state.value,
                claim=None,
                due_at=now + sequel.delay_s,
                ended_at=None if state is TaskState.QUEUED else now,
                forgiven=stored.forgiven + sequel.is_forgiven,
                cause=sequel.cause,
                diagnosis=sequel.diagnosis,
            )
            if state is TaskState.DEAD:
                feed.take_turn(self._database, connection)
                feed.append(
                    self._database, connection, self._secret, [events.of_dead_letter(stored, sequel.cause, now)]
                )
            return True

    def revoke(self, task: AgentTask) -> AgentTask | None:
        """From now this attempt can make no write, and its run reads as lost. None if it has ended meanwhile."""
        with locked(self._database, task.session) as (connection, _):
            is_it = (agent_tasks.c.id == task.id, agent_tasks.c.attempts == task.attempts)
            if stored := _first(connection, TASKS.where(*is_it, agent_tasks.c.state == TaskState.RUNNING.value)):
                _update(connection, task, claim=None)
                unended = sa.update(runs).where(runs.c.id == stored.run_id, runs.c.ended_at.is_(None))
                connection.execute(unended.values(lost_after=TAKEN_OVER))
            return stored

    def forgive_running(self, worker: str) -> None:
        """This worker is told to exit, which is no failure of its tasks."""
        its = sa.update(agent_tasks).where(
            agent_tasks.c.state == TaskState.RUNNING.value, agent_tasks.c.worker == worker
        )
        with self._database.write(2) as connection:
            connection.execute(its.values(forgiven=agent_tasks.c.forgiven + 1))

    def running(self) -> list[AgentTask]:
        return self._list(TASKS.where(OPEN_TASKS, agent_tasks.c.state == TaskState.RUNNING.value))

    def set_aside(
        self, *, agent: str | None = None, session: str | None = None, prefix: str = "", limit: int = 50
    ) -> list[AgentTask]:
        """Dead letters, and the tasks that were paused for a person. Newest first."""
        query = TASKS.where(agent_tasks.c.state.in_(_SET_ASIDE), agent_tasks.c.id.startswith(prefix, autoescape=True))
        query = query.where(*in_lane(agent_tasks, agent, session))
        return self._list(query.order_by(agent_tasks.c.ended_at.desc()).limit(limit))

    def requeue(self, task_id: str, session: str) -> bool:
        """Makes it due now, with all its attempts, unless it is running or done. False if it is no agent's task."""
        with locked(self._database, session) as (connection, now):
            is_it = (agent_tasks.c.id == task_id, agent_tasks.c.session == session)
            task = _first(connection, TASKS.where(*is_it))
            if task is not None and task.state not in (TaskState.RUNNING, TaskState.DONE):
                again = {"state": TaskState.QUEUED.value, "due_at": now, "ended_at": None, "forgiven": task.attempts}
                _update(connection, task, epoch=epoch_of(connection, session), **again)
            return task is not None

    def discard(self, task: AgentTask) -> None:
        with locked(self._database, task.session) as (connection, _):
            is_it = sa.update(agent_tasks).where(agent_tasks.c.id == task.id, agent_tasks.c.state.in_(_SET_ASIDE))
            connection.execute(is_it.values(state=TaskState.DISCARDED.value))

    def _list(self, query: Any) -> list[AgentTask]:
        with self._database.read() as connection:
            return [AgentTask(*row) for row in connection.execute(query)]


@contextmanager
def locked(database: Database, session: str) -> Iterator[tuple[sa.Connection, float]]:
    with database.write(synced=True) as connection:
        database.lock(connection, [f"session:{session}"])
        yield connection, database.now(connection)


def holds(connection: sa.Connection, claim: str) -> bool:
    return bool(connection.scalar(sa.select(CLAIM_HOLDS), claim_parameters(claim)))


def claim_parameters(claim: str) -> dict[str, str]:
    return {"claimed_task": claim.partition(":")[0], "claim": claim}


def epoch_of(connection: sa.Connection, session: str, at: float | None = None) -> int:
    query = sa.select(sa.func.max(resets.c.epoch)).where(resets.c.session == session)
    return connection.scalar(query if at is None else query.where(resets.c.at <= at)) or 0


def queue(connection: sa.Connection, task_id: str, agent: str, session: str, now: float, batch: list[str]) -> AgentTask:
    """`batch` is the priority of each wake. A task without any calls the agent's reset hook."""
    epoch, queued = epoch_of(connection, session), TaskState.QUEUED.value
    task = AgentTask(task_id, agent, session, not batch, epoch, len(batch), queued, 0, 0, now, now)
    starts = {"is_for_human": Priority.HUMAN in batch, "is_for_state": Priority.STATE in batch}
    connection.execute(sa.insert(agent_tasks), msgspec.structs.asdict(task) | starts)
    return task


def _batch(
    database: Database, connection: sa.Connection, agent: AgentInfo, session: str, task_id: str, now: float
) -> AgentTask:
    due = sa.select(wakes.c.id, wakes.c.priority, wakes.c.at).where(
        PENDING, wakes.c.agent == agent.name, wakes.c.session == session, wakes.c.at <= now
    )
    # A backlog of state changes must not keep a person, or the timer, waiting.
    order = (wakes.c.priority == Priority.STATE.value, wakes.c.at, wakes.c.id)
    batch = connection.execute(due.order_by(*order).limit(agent.max_wakes)).all()
    processed_wakes.add(database, connection, (agent.name, session), task_id, {wake.id: wake.at for wake in batch})
    return queue(connection, task_id, agent.name, session, now, [wake.priority for wake in batch])


def _first(connection: sa.Connection, query: Any) -> AgentTask | None:
    row = connection.execute(query.limit(1)).first()
    return None if row is None else AgentTask(*row)


def _update(connection: sa.Connection, task: AgentTask, **values: Any) -> None:
    connection.execute(sa.update(agent_tasks).where(agent_tasks.c.id == task.id), values)
