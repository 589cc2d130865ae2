"""The tasks of autonomous agents. A running one holds its session, and only its claim may write."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
import sqlalchemy as sa

from lasthop._diagnosis.reports import events
from lasthop._facts.limits import Budget
from lasthop._facts.records import Cursor
from lasthop._facts.wakes import SET_ASIDE, AgentInfo, AgentTask, Priority, Sequel, TaskState, WakeRecord
from lasthop._store.agents import processed_wakes
from lasthop._store.agents.selections import OPEN_TASKS_IN_TURN, RUNNING_TASKS, TASKS, epoch_of, in_lane, lock_sessions
from lasthop._store.agents.waiting import waiting
from lasthop._store.agents.wakes import WAKE_COLUMNS
from lasthop._store.db.database import Database, in_chunks, newest_first, starts_with
from lasthop._store.events import feed
from lasthop._store.schema.area import Area
from lasthop._store.schema.heartbeats import TAKEN_OVER
from lasthop._store.schema.tables import OPEN_TASKS, PENDING, agent_tasks, meters, runs, wakes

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
                event = events.of_dead_letter(stored, sequel.cause, now)
                feed.append(self._database, connection, self._secret, [event])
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
        return self._list(RUNNING_TASKS)

    def held_claims(self) -> set[str]:
        with self._database.read() as connection:
            return set(
                connection.scalars(sa.select(agent_tasks.c.claim).where(OPEN_TASKS, agent_tasks.c.claim.is_not(None)))
            )

    def by_id(self, ids: Collection[str]) -> dict[str, AgentTask]:
        chunks = in_chunks(list(set(ids)))
        return {task.id: task for chunk in chunks for task in self._list(TASKS.where(agent_tasks.c.id.in_(chunk)))}

    def starting_with(self, prefix: str, states: Collection[str]) -> list[AgentTask]:
        """Two at most."""
        return self._list(TASKS.where(starts_with(agent_tasks.c.id, prefix), *_letters(None, None, states)).limit(2))

    def set_aside(
        self,
        agent: str | None = None,
        session: str | None = None,
        states: Collection[str] = SET_ASIDE,
        before: Cursor | None = None,
        limit: int = 50,
    ) -> list[AgentTask]:
        """By default dead letters, and the tasks that were paused for a person. Newest first."""
        listed_at = agent_tasks.c.ended_at if set(states) <= set(SET_ASIDE) else agent_tasks.c.due_at
        query = TASKS.where(*_letters(agent, session, states))
        return self._list(newest_first(query, (listed_at, agent_tasks.c.id), before).limit(limit))

    def count_set_aside(self, agent: str | None, session: str | None, states: Collection[str]) -> dict[str, int]:
        query = sa.select(agent_tasks.c.state, sa.func.count()).where(*_letters(agent, session, states))
        with self._database.read() as connection:
            return dict.fromkeys(map(str, states), 0) | dict(
                connection.execute(query.group_by(agent_tasks.c.state)).all()
            )

    def reasons_of(self, tasks: Sequence[AgentTask]) -> dict[str, dict[str, int]]:
        """By task: how many of its wakes give each reason, the oldest first."""
        found: dict[str, dict[str, int]] = {task.id: {} for task in tasks}
        query = sa.select(wakes.c.task, wakes.c.reason, sa.func.count()).where(wakes.c.task.in_(list(found)))
        query = query.group_by(wakes.c.task, wakes.c.reason).order_by(sa.func.min(wakes.c.at), wakes.c.reason)
        with self._database.read() as connection:
            for task_id, reason, count in connection.execute(query):
                found[task_id][reason] = count
        return found

    def latest_runs(self, tasks: Sequence[AgentTask]) -> list[str]:
        """A task's latest attempt may have died before its run began, and an earlier one's then counts."""
        query = sa.select(*runs.c["task", "agent", "session", "id"]).where(*_runs_of(tasks)).order_by(runs.c.number)
        with self._database.read() as connection:
            latest = {row[:3]: row.id for row in connection.execute(query)}
        return [run_id for task in tasks if (run_id := latest.get((task.id, task.agent, task.session)))]

    def requeue(self, task_id: str, session: str) -> bool:
        """Makes it due now, with all its attempts, unless it is running or done. False if it is no agent's task."""
        with locked(self._database, session) as (connection, now):
            is_it = (agent_tasks.c.id == task_id, agent_tasks.c.session == session)
            task = _first(connection, TASKS.where(*is_it))
            if task is not None and task.state not in (TaskState.RUNNING, TaskState.DONE):
                _requeue(connection, task, now)
            return task is not None

    def requeue_letter(self, task: AgentTask) -> bool:
        """False if it is no longer set aside, or has run since it was read."""
        with locked(self._database, task.session) as (connection, now):
            is_it = (agent_tasks.c.id == task.id, agent_tasks.c.attempts == task.attempts)
            if stored := _first(connection, TASKS.where(*is_it, *_letters(None, None, SET_ASIDE))):
                _requeue(connection, stored, now)
            return stored is not None

    def discard(self, task: AgentTask) -> bool:
        """Also one that waits to run again, since no worker may ever have its agent."""
        with locked(self._database, task.session) as (connection, now):
            ended_at = sa.func.coalesce(agent_tasks.c.ended_at, now)
            is_it = sa.update(agent_tasks).where(
                agent_tasks.c.id == task.id, *_letters(None, None, (*SET_ASIDE, TaskState.QUEUED))
            )
            return bool(
                connection.execute(
                    is_it.values(state=TaskState.DISCARDED.value, due_at=now, ended_at=ended_at)
                ).rowcount
            )

    def restore(self, task: AgentTask) -> bool:
        """Puts a discarded one back on the list. Only a paused task has no cause."""
        state = TaskState.PAUSED if task.cause is None else TaskState.DEAD
        is_it = sa.update(agent_tasks).where(
            agent_tasks.c.id == task.id, agent_tasks.c.state == TaskState.DISCARDED.value
        )
        with locked(self._database, task.session) as (connection, _):
            return bool(connection.execute(is_it.values(state=state.value)).rowcount)

    def _list(self, query: Any) -> list[AgentTask]:
        with self._database.read() as connection:
            return [AgentTask(*row) for row in connection.execute(query)]


@contextmanager
def locked(database: Database, session: str) -> Iterator[tuple[sa.Connection, float]]:
    with database.write(synced=True) as connection:
        lock_sessions(database, connection, [session])
        yield connection, database.now(connection)


def holds(connection: sa.Connection, claim: str) -> bool:
    return bool(connection.scalar(sa.select(CLAIM_HOLDS), claim_parameters(claim)))


def claim_parameters(claim: str) -> dict[str, str]:
    return {"claimed_task": claim.partition(":")[0], "claim": claim}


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


def _requeue(connection: sa.Connection, task: AgentTask, now: float) -> None:
    if task.state not in (TaskState.QUEUED, TaskState.PAUSED):
        # A person has asked for it anew, so the budget is new too. What its policy counts stays.
        its_runs = sa.select(runs.c.task_key).where(*_runs_of([task]), runs.c.session == task.session)
        connection.execute(
            sa.delete(meters).where(meters.c.task_key.in_(its_runs), meters.c.name.in_(Budget.__struct_fields__))
        )
    again = {"state": TaskState.QUEUED.value, "due_at": now, "ended_at": None, "forgiven": task.attempts}
    _update(connection, task, epoch=epoch_of(connection, task.session), **again)


def _runs_of(tasks: Sequence[AgentTask]) -> list[sa.ColumnElement[bool]]:
    return [runs.c.task.in_([task.id for task in tasks]), runs.c.parent_id.is_(None)]


def _letters(agent: str | None, session: str | None, states: Collection[str]) -> list[sa.ColumnElement[bool]]:
    """A task that is queued and has had no attempt was never set aside."""
    return [
        agent_tasks.c.state.in_(list(map(str, states))),
        agent_tasks.c.attempts > 0,
        *in_lane(agent_tasks, agent, session),
    ]


def _first(connection: sa.Connection, query: Any) -> AgentTask | None:
    row = connection.execute(query.limit(1)).first()
    return None if row is None else AgentTask(*row)


def _update(connection: sa.Connection, task: AgentTask, **values: Any) -> None:
    connection.execute(sa.update(agent_tasks).where(agent_tasks.c.id == task.id), values)
