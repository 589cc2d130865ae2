"""Wakes and timers: what is pending, and when it is due."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

import msgspec
import sqlalchemy as sa

from lasthop._diagnosis.waking import due_at
from lasthop._facts.wakes import AgentInfo, Priority, TaskState, Timer, Waiting, WakeRecord
from lasthop._store.database import Database, in_chunks
from lasthop._store.schema import OPEN_TASKS, PENDING, agent_tasks, agents, wakes

WAKE_COLUMNS = [wakes.c[name] for name in WakeRecord.__struct_fields__]
TASK_ORDER = (agent_tasks.c.is_reset.desc(), agent_tasks.c.created_at, agent_tasks.c.id)
_STARTS = {Priority.HUMAN.value: agent_tasks.c.is_for_human, Priority.STATE.value: agent_tasks.c.is_for_state}
_decode_info = msgspec.json.Decoder(AgentInfo).decode


class Wakes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, wake: WakeRecord, data: str | None, keep_s: float) -> str:
        """The wake's id, or that of the one that has its key. A time of 0 is now."""
        with self._database.write(synced=True) as connection:
            now = self._database.now(connection)
            row = msgspec.structs.asdict(wake) | {"at": wake.at or now, "data": data, "created_at": now}
            insert = self._database.insert(wakes).on_conflict_do_nothing().returning(wakes.c.id)
            stored = connection.scalar(insert, row | {"expires_at": max(wake.at, now) + keep_s})
            same_key = (wakes.c.agent == wake.agent, wakes.c.session == wake.session, wakes.c.key == wake.key)
            return str(stored or connection.scalar(sa.select(wakes.c.id).where(*same_key)) or wake.id)

    def declare(self, info: AgentInfo, first_slot: Callable[[Timer, float], float]) -> None:
        """A timer that is unchanged keeps its slot, so one that was missed meanwhile still fires."""
        with self._database.write() as connection:
            self._database.lock(connection, [f"agent:{info.name}"])
            before, values = infos(connection, [info.name])[info.name], {"body": msgspec.json.encode(info).decode()}
            slot = {"next_tick_at": info.timer and first_slot(info.timer, self._database.now(connection))}
            changed = values | {"timer_session": info.timer and info.timer.session}
            insert = self._database.insert(agents).values(name=info.name, **changed, **slot)
            update = changed if before.timer == info.timer else {**changed, **slot}
            connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=update))

    def info(self, agent: str) -> AgentInfo:
        with self._database.read() as connection:
            return infos(connection, [agent])[agent]

    def tick(self, agent: str, wake_id: str, slot_after: Callable[[Timer, float, float], float]) -> None:
        """Fires the timer if it is due. Slots that were missed, or whose wake is still pending, become one."""
        with self._database.write() as connection:
            self._database.lock(connection, [f"agent:{agent}"])
            now, timer = self._database.now(connection), infos(connection, [agent])[agent].timer
            slot = connection.scalar(sa.select(agents.c.next_tick_at).where(agents.c.name == agent))
            if timer is None or slot is None or slot > now:
                return
            fired = {"last_tick_at": now, "next_tick_at": slot_after(timer, slot, now)}
            connection.execute(sa.update(agents).where(agents.c.name == agent).values(fired))
            wake = WakeRecord(wake_id, agent, timer.session, Priority.TIMER.value, "timer", None, slot)
            same = (wakes.c.agent == agent, wakes.c.session == timer.session, wakes.c.priority == wake.priority)
            if not connection.scalar(sa.select(sa.exists().where(PENDING, *same))):
                connection.execute(
                    sa.insert(wakes).values(created_at=now, expires_at=now, **msgspec.structs.asdict(wake))
                )

    def coming(self, names: Collection[str], within_s: float) -> tuple[float, list[Waiting], dict[str, float]]:
        """The store's time, the work that is due by then, and the timers' slots that are."""
        with self._database.read(timeout=10) as connection:
            now = self._database.now(connection)
            slots = sa.select(agents.c.name, agents.c.next_tick_at).where(
                agents.c.name.in_(names), agents.c.next_tick_at <= now + within_s
            )
            found = [each for each in waiting(connection, now + within_s) if each.agent in names]
            return now, found, {row.name: row.next_tick_at for row in connection.execute(slots)}

    def retire(self, agent: str) -> bool:
        with self._database.write() as connection:
            return bool(connection.execute(sa.delete(agents).where(agents.c.name == agent)).rowcount)

    def latest(self, agent: str | None, session: str | None, is_pending: bool | None, limit: int) -> list[WakeRecord]:
        query = sa.select(*WAKE_COLUMNS).order_by(wakes.c.at.desc(), wakes.c.id).limit(limit)
        for column, value in ((wakes.c.agent, agent), (wakes.c.session, session)):
            query = query if value is None else query.where(column == value)
        if is_pending is not None:
            query = query.where(PENDING if is_pending else wakes.c.task.is_not(None))
        with self._database.read() as connection:
            return [WakeRecord(*row) for row in connection.execute(query)]


def infos(connection: sa.Connection, names: Collection[str]) -> dict[str, AgentInfo]:
    """An agent that no worker has declared has the defaults."""
    stored = connection.scalars(sa.select(agents.c.body).where(agents.c.name.in_(names)))
    return {name: AgentInfo(name) for name in names} | {info.name: info for info in map(_decode_info, stored)}


def waiting(connection: sa.Connection, until: float, session: str | None = None) -> list[Waiting]:
    """What is due by `until`, soonest first. A task that is being retried goes before its agent's later wakes."""
    group = (wakes.c.agent, wakes.c.session, wakes.c.priority)
    pending = sa.select(*group, sa.func.min(wakes.c.at)).where(PENDING, wakes.c.at <= until).group_by(*group)
    tasks = sa.select(agent_tasks).where(OPEN_TASKS).order_by(*TASK_ORDER)
    if session is not None:
        pending, tasks = pending.where(wakes.c.session == session), tasks.where(agent_tasks.c.session == session)
    open_tasks = connection.execute(tasks).all()
    held = {task.session for task in open_tasks if task.state == TaskState.RUNNING}
    being_reset = {task.session for task in open_tasks if task.is_reset}
    found: dict[tuple[str, str], Waiting] = {}
    for task in open_tasks:
        if task.state == TaskState.QUEUED:
            is_held = task.session in held or (task.session in being_reset and not task.is_reset)
            first = f"{task.id}:{task.attempts}"
            work = Waiting(task.agent, task.session, task.due_at, first, is_held, is_retry=task.attempts > 0)
            found.setdefault((task.agent, task.session), work)
    earliest: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for agent, in_session, priority, at in connection.execute(pending):
        if (agent, in_session) not in found:
            earliest[agent, in_session][priority] = at
    if earliest:
        known = infos(connection, {agent for agent, _ in earliest})
        longest = max(max(info.debounce.values(), default=0) for info in known.values())
        since = min(min(times.values()) for times in earliest.values()) - longest
        starts = _last_starts(connection, sorted({in_session for _, in_session in earliest}), since)
        for lane, times in earliest.items():
            at = due_at(times, starts[lane], known[lane[0]].debounce)
            found[lane] = Waiting(*lane, at, repr(min(times.values())), lane[1] in held or lane[1] in being_reset)
    return sorted((each for each in found.values() if each.due_at <= until), key=lambda each: each.due_at)


def startable_since(connection: sa.Connection, work: Waiting) -> float:
    """A worker could not have started it before it was asked for, or while another task had the session."""
    last_end = sa.select(sa.func.max(agent_tasks.c.ended_at)).where(agent_tasks.c.session == work.session)
    asked = sa.select(sa.func.min(wakes.c.created_at)).where(
        PENDING, wakes.c.session == work.session, wakes.c.agent == work.agent, wakes.c.at <= work.due_at
    )
    return max(work.due_at, connection.scalar(last_end) or 0, 0 if work.is_retry else connection.scalar(asked) or 0)


def _last_starts(
    connection: sa.Connection, sessions: Sequence[str], since: float
) -> dict[tuple[str, str], dict[str, float]]:
    lane = (agent_tasks.c.agent, agent_tasks.c.session)
    latest = [sa.func.max(sa.case((is_for, agent_tasks.c.started_at), else_=0)) for is_for in _STARTS.values()]
    query = sa.select(*lane, *latest).where(agent_tasks.c.started_at >= since).group_by(*lane)
    starts: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for chunk in in_chunks(sessions):
        for agent, session, *times in connection.execute(query.where(agent_tasks.c.session.in_(chunk))):
            starts[agent, session] = dict(zip(_STARTS, times, strict=True))
    return starts
