"""The work that no attempt has taken yet: when it is due, and whether it is overdue."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import sqlalchemy as sa

from lasthop._diagnosis.reports.waking import due_at
from lasthop._facts.wakes import AgentTask, Priority, TaskState, Waiting, WorkerRecord
from lasthop._store.agents.selections import OPEN_TASKS_IN_TURN, Lane, in_lane, infos
from lasthop._store.db.database import in_chunks
from lasthop._store.schema.tables import PENDING, agent_tasks, wakes

_STARTS = {Priority.HUMAN.value: agent_tasks.c.is_for_human, Priority.STATE.value: agent_tasks.c.is_for_state}


def waiting(connection: sa.Connection, until: float, session: str | None = None) -> list[Waiting]:
    """What is due by `until`, soonest first. A task that is being retried goes before its agent's later wakes."""
    open_tasks = [
        AgentTask(*row) for row in connection.execute(OPEN_TASKS_IN_TURN.where(*in_lane(agent_tasks, None, session)))
    ]
    held = {task.session for task in open_tasks if task.state == TaskState.RUNNING}
    being_reset = {task.session for task in open_tasks if task.is_reset}
    queued = _queued_tasks(open_tasks, held, being_reset)
    earliest = {
        lane: times for lane, times in _earliest_wakes(connection, until, session).items() if lane not in queued
    }
    found = [*queued.values(), *_debounced(connection, earliest, held | being_reset)]
    return sorted((each for each in found if each.due_at <= until), key=lambda each: each.due_at)


def overdue(
    connection: sa.Connection, work: Iterable[Waiting], alive: Iterable[WorkerRecord], before: float
) -> list[Waiting]:
    """A live worker gets its time to start the work. Without one, nothing will."""
    served = {name for worker in alive for name in worker.agents}
    late = [each for each in work if each.due_at <= before and not each.is_held]
    ended_at, asked_at = _ends_and_asks(connection, {each.session for each in late if each.agent in served}, before)

    def startable_since(work: Waiting) -> float:
        """A worker could not have started it before it was asked for, or while another task had the session."""
        asked = 0 if work.is_retry else asked_at.get((work.agent, work.session), 0)
        return max(work.due_at, ended_at.get(work.session) or 0, asked)

    return [each for each in late if each.agent not in served or startable_since(each) < before]


def _queued_tasks(
    open_tasks: Iterable[AgentTask], held: Collection[str], being_reset: Collection[str]
) -> dict[Lane, Waiting]:
    found: dict[Lane, Waiting] = {}
    for task in open_tasks:
        if task.state == TaskState.QUEUED:
            is_held = task.session in held or (task.session in being_reset and not task.is_reset)
            work = Waiting(task.agent, task.session, task.due_at, task.claim, is_held, is_retry=task.attempts > 0)
            found.setdefault((task.agent, task.session), work)
    return found


def _earliest_wakes(connection: sa.Connection, until: float, session: str | None) -> dict[Lane, dict[str, float]]:
    """By priority."""
    group = (wakes.c.agent, wakes.c.session, wakes.c.priority)
    pending = sa.select(*group, sa.func.min(wakes.c.at)).where(PENDING, wakes.c.at <= until).group_by(*group)
    earliest: dict[Lane, dict[str, float]] = defaultdict(dict)
    for agent, in_session, priority, at in connection.execute(pending.where(*in_lane(wakes, None, session))):
        earliest[agent, in_session][priority] = at
    return earliest


def _debounced(
    connection: sa.Connection, earliest: dict[Lane, dict[str, float]], held: Collection[str]
) -> list[Waiting]:
    if not earliest:
        return []
    known = infos(connection, {agent for agent, _ in earliest})
    longest = max(max(info.debounce.values(), default=0) for info in known.values())
    since = min(min(times.values()) for times in earliest.values()) - longest
    starts = _last_starts(connection, sorted({session for _, session in earliest}), since)
    return [
        Waiting(*lane, due_at(times, starts[lane], known[lane[0]].debounce), repr(min(times.values())), lane[1] in held)
        for lane, times in earliest.items()
    ]


def _last_starts(connection: sa.Connection, sessions: Sequence[str], since: float) -> dict[Lane, dict[str, float]]:
    lane = (agent_tasks.c.agent, agent_tasks.c.session)
    latest = [sa.func.max(sa.case((is_for, agent_tasks.c.started_at), else_=0)) for is_for in _STARTS.values()]
    query = sa.select(*lane, *latest).where(agent_tasks.c.started_at >= since).group_by(*lane)
    starts: dict[Lane, dict[str, float]] = defaultdict(dict)
    for chunk in in_chunks(sessions):
        for agent, session, *times in connection.execute(query.where(agent_tasks.c.session.in_(chunk))):
            starts[agent, session] = dict(zip(_STARTS, times, strict=True))
    return starts


def _ends_and_asks(
    connection: sa.Connection, sessions: Collection[str], before: float
) -> tuple[dict[str, float | None], dict[Lane, float]]:
    """When each session's last attempt ended, and when each lane's first wake that is due was asked for."""
    ends = sa.select(agent_tasks.c.session, sa.func.max(agent_tasks.c.ended_at)).where(agent_tasks.c.attempts > 0)
    lane = (wakes.c.agent, wakes.c.session)
    asks = sa.select(*lane, sa.func.min(wakes.c.created_at)).where(PENDING, wakes.c.at <= before).group_by(*lane)
    ended_at: dict[str, float | None] = {}
    asked_at: dict[Lane, float] = {}
    for chunk in in_chunks(sorted(sessions)):
        of_these = ends.where(agent_tasks.c.session.in_(chunk)).group_by(agent_tasks.c.session)
        ended_at.update((session, at) for session, at in connection.execute(of_these))
        asked_at.update(
            ((row[0], row[1]), row[2]) for row in connection.execute(asks.where(wakes.c.session.in_(chunk)))
        )
    return ended_at, asked_at
