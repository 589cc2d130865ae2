"""Wakes and timers: what is pending, and when it is due."""

from collections.abc import Callable, Collection

import msgspec
import sqlalchemy as sa

from lasthop._facts.records import Cursor
from lasthop._facts.wakes import AgentInfo, Priority, TaskState, Timer, Waiting, WakeFilter, WakeRecord
from lasthop._store.agents import marking
from lasthop._store.agents.holders import Diagnose, holders, long_tasks
from lasthop._store.agents.selections import infos, matching_wakes
from lasthop._store.agents.waiting import overdue, waiting
from lasthop._store.agents.workers import alive_and_lost
from lasthop._store.db.database import newest_first
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import OPEN_TASKS, PENDING, PROCESSED, agent_tasks, agents, wakes

WAKE_COLUMNS = [wakes.c[name] for name in WakeRecord.__struct_fields__]
_SESSION = sa.bindparam("session", type_=sa.Text)
_MAY_HAVE_WORK = sa.select(
    sa.exists().where(PENDING, wakes.c.session == _SESSION)
    | sa.exists().where(OPEN_TASKS, agent_tasks.c.session == _SESSION)
    | sa.exists().where(agents.c.timer_session == _SESSION)
)


class Wakes(Area):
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

    def overdue(self, session: str, after_s: float) -> tuple[str, float] | None:
        """The agent whose wake or timer has waited longest in this session, and for how long."""
        with self._database.read() as connection:
            # Every notice asks, and most sessions have no agent.
            if not connection.scalar(_MAY_HAVE_WORK, {"session": session}):
                return None
            now = self._database.now(connection)
            work = waiting(connection, now - after_s, session)
            alive = alive_and_lost(connection, now)[0] if work else []
            late = [(each.due_at, each.agent) for each in overdue(connection, work, alive, now - after_s)]
            slots = sa.select(agents.c.next_tick_at, agents.c.name).where(agents.c.timer_session == session)
            late += [(at, name) for at, name in connection.execute(slots)]
        since, agent = min(late, default=(now, ""))
        return (agent, now - since) if now - since > after_s else None

    def all_overdue(self, after_s: float, diagnose: Diagnose) -> tuple[float, list[tuple[str, str, float]]]:
        """The store's time, and each agent and session whose wake or timer is late, with when it was due.

        Work that waits for its session is late only if the run there hangs, or has lost its worker.
        """
        with self._database.read() as connection:
            now = self._database.now(connection)
            slots = sa.select(*agents.c["name", "timer_session", "next_tick_at"])
            late = [(name, session, at) for name, session, at in connection.execute(slots) if at and at < now - after_s]
            if not (work := waiting(connection, now - after_s)):
                return now, late
            alive, held = alive_and_lost(connection, now)[0], {each.session for each in work if each.is_held}
            found = overdue(connection, work, alive, now - after_s)
            tasks = (
                [each for each in long_tasks(connection, alive, now - after_s) if each.task.session in held]
                if held
                else []
            )
        stuck = {each.task.session for each in tasks if not each.has_worker}
        stuck.update(each.task.session for each in holders(tasks, diagnose, now, after_s) if each.is_hung)
        found += [each for each in work if each.session in stuck]
        return now, late + [(each.agent, each.session, each.due_at) for each in found]

    def retire(self, agent: str) -> bool:
        """A call of its reset hook goes too, since other agents in that session would wait for it for ever."""
        hooks = sa.update(agent_tasks).where(
            OPEN_TASKS,
            agent_tasks.c.agent == agent,
            agent_tasks.c.is_reset,
            agent_tasks.c.state == TaskState.QUEUED.value,
        )
        with self._database.write() as connection:
            connection.execute(hooks.values(state=TaskState.CANCELLED.value, ended_at=self._database.now(connection)))
            return bool(connection.execute(sa.delete(agents).where(agents.c.name == agent)).rowcount)

    def find(self, wanted: WakeFilter, after: Cursor | None, limit: int, *, oldest_first: bool) -> list[WakeRecord]:
        query, order = sa.select(*WAKE_COLUMNS).where(*matching_wakes(wanted)), (wakes.c.at, wakes.c.id)
        if oldest_first:
            query = (query.where(sa.tuple_(*order) > after) if after else query).order_by(*order)
        else:
            query = newest_first(query, order, after)
        # Each kind has its own index by time.
        kinds = [kind for kind, unwanted in ((PENDING, False), (PROCESSED, True)) if wanted.is_pending is not unwanted]
        with self._database.read() as connection:
            found = [WakeRecord(*row) for kind in kinds for row in connection.execute(query.where(kind).limit(limit))]
        return sorted(found, key=lambda wake: (wake.at, wake.id), reverse=not oldest_first)[:limit]

    def count_pending(self, wanted: WakeFilter) -> tuple[int, float | None]:
        """With when the last of them was asked for."""
        query = sa.select(sa.func.count(), sa.func.max(wakes.c.created_at)).where(PENDING, *matching_wakes(wanted))
        with self._database.read() as connection:
            count, asked_at = connection.execute(query).one()
        return count, asked_at

    def mark(self, wanted: WakeFilter, state: TaskState, new_id: Callable[[], str]) -> int:
        return marking.mark(self._database, wanted, state, new_id)
