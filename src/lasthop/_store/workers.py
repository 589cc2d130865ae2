"""The workers' heartbeats, and all the evidence of whether an agent can run."""

from collections import Counter
from collections.abc import Callable

import msgspec
import sqlalchemy as sa

from lasthop._diagnosis.agent_watch import STORM_WINDOW_S, AgentStatus, Evidence, SessionStatus, status_of
from lasthop._diagnosis.reducer import Diagnosis
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import RunFilter
from lasthop._facts.wakes import TaskState, Waiting, WorkerRecord
from lasthop._store.database import Database
from lasthop._store.liveness import is_dead
from lasthop._store.schema import agent_tasks, agents, wakes, workers
from lasthop._store.wakes import infos, startable_since, waiting

_MAX_SESSIONS = 20
_decode = msgspec.json.Decoder(WorkerRecord).decode


class Workers:
    def __init__(self, database: Database, diagnose: Callable[[RunFilter], list[Diagnosis]]) -> None:
        self._database = database
        self._diagnose = diagnose

    def beat(self, worker: WorkerRecord, swept_ago_s: float) -> None:
        """Its times are set here, on the store's clock."""
        with self._database.write() as connection:
            now = self._database.now(connection)
            body = msgspec.json.encode(msgspec.structs.replace(worker, heartbeat_at=now, swept_at=now - swept_ago_s))
            insert = self._database.insert(workers).values(id=worker.id, body=body.decode())
            connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"body": body.decode()}))

    def remove(self, worker_id: str) -> None:
        with self._database.write() as connection:
            connection.execute(sa.delete(workers).where(workers.c.id == worker_id))

    def alive_and_lost(self) -> tuple[list[WorkerRecord], list[WorkerRecord]]:
        with self._database.read() as connection:
            return _alive_and_lost(connection, self._database.now(connection))

    def overdue(self, session: str, after_s: float) -> tuple[str, float] | None:
        """The agent whose wake or timer has waited longest in this session, and for how long."""
        with self._database.read() as connection:
            now = self._database.now(connection)
            late = [(each.due_at, each.agent) for each in _overdue(connection, now, after_s, session)]
            slots = sa.select(agents.c.next_tick_at, agents.c.name).where(agents.c.timer_session == session)
            late += [(at, name) for at, name in connection.execute(slots)]
        since, agent = min(late, default=(now, ""))
        return (agent, now - since) if now - since > after_s else None

    def statuses(self, overdue_after: float) -> list[AgentStatus]:
        """Of every agent that a worker has declared or that has a pending wake."""
        alive, _ = self.alive_and_lost()
        with self._database.read() as connection:
            now = self._database.now(connection)
            ticks = {row.name: (row.next_tick_at, row.last_tick_at) for row in connection.execute(sa.select(agents))}
            sessions, late = _sessions(connection, now), _overdue(connection, now, overdue_after)
            retries = [each for each in waiting(connection, now + DAY_S) if each.is_retry and each.due_at > now]
            woken = [name for name, its in sessions.items() if any(each.pending for each in its.values())]
            known = infos(connection, sorted({*ticks, *woken}))
            dead = Counter(
                connection.scalars(sa.select(agent_tasks.c.agent).where(agent_tasks.c.state == TaskState.DEAD.value))
            )
        statuses = []
        for name, info in known.items():
            its = sessions.get(name, {})
            if info.timer:
                its.setdefault(info.timer.session, SessionStatus(info.timer.session))
            shown = sorted(its.values(), key=lambda each: (each.recent_tasks <= info.too_often, not each.pending))
            seen = Evidence(
                info,
                *ticks.get(name, (None, None)),
                overdue=[each for each in late if each.agent == name],
                retries=[each for each in retries if each.agent == name],
                workers=[worker for worker in alive if name in worker.agents],
                latest=self._latest(name, None),
                sessions=[self._with_latest_run(name, each) for each in shown[:_MAX_SESSIONS]],
                pending=sum(each.pending for each in shown),
                processed=sum(each.processed for each in shown),
                dead_letters=dead[name],
                now=now,
            )
            statuses.append(status_of(seen, overdue_after))
        return statuses

    def _latest(self, agent: str, session: str | None) -> Diagnosis | None:
        return next(iter(self._diagnose(RunFilter(agent=agent, session=session, roots_only=True, limit=1))), None)

    def _with_latest_run(self, agent: str, status: SessionStatus) -> SessionStatus:
        if latest := self._latest(agent, status.session):
            status.run_id, status.state = latest.verdict.run_id, latest.verdict.state
            status.context_tokens = latest.verdict.turns[-1].input_tokens if latest.verdict.turns else None
        return status


def _alive_and_lost(connection: sa.Connection, now: float) -> tuple[list[WorkerRecord], list[WorkerRecord]]:
    known = list(map(_decode, connection.scalars(sa.select(workers.c.body))))
    lost = [each for each in known if each.heartbeat_at + each.lost_after < now or is_dead(each.process)]
    return [each for each in known if each not in lost], lost


def _overdue(connection: sa.Connection, now: float, after_s: float, session: str | None = None) -> list[Waiting]:
    """A live worker gets its time to start the work. Without one, nothing will."""
    late = [each for each in waiting(connection, now - after_s, session) if not each.is_held]
    served = {name for worker in _alive_and_lost(connection, now)[0] for name in worker.agents} if late else set()
    return [each for each in late if each.agent not in served or startable_since(connection, each) < now - after_s]


def _sessions(connection: sa.Connection, now: float) -> dict[str, dict[str, SessionStatus]]:
    """By agent, the one woken last first."""
    lane = (agent_tasks.c.agent, agent_tasks.c.session)
    is_recent = agent_tasks.c.is_for_state & (agent_tasks.c.created_at > now - STORM_WINDOW_S)
    recent = {
        row[:2]: row[2]
        for row in connection.execute(sa.select(*lane, sa.func.count()).where(is_recent).group_by(*lane))
    }
    lane = (wakes.c.agent, wakes.c.session)
    counts = sa.select(*lane, sa.func.count(), sa.func.count(wakes.c.task)).group_by(*lane)
    found: dict[str, dict[str, SessionStatus]] = {}
    for agent, session, total, processed in connection.execute(counts.order_by(sa.func.max(wakes.c.at).desc())):
        status = SessionStatus(session, total - processed, processed, recent.get((agent, session), 0))
        found.setdefault(agent, {})[session] = status
    return found
