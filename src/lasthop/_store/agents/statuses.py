"""Gathers the evidence of whether each autonomous agent can run."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from lasthop._diagnosis.reports.agent_watch import (
    RECENT_RUNS,
    STORM_WINDOW_S,
    AgentEvidence,
    AgentStatus,
    Holder,
    SessionStatus,
    status_of,
)
from lasthop._diagnosis.verdicts.progress import has_yielded
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import Cursor, RunFilter
from lasthop._facts.wakes import AgentInfo, TaskState
from lasthop._store.agents import marking
from lasthop._store.agents.holders import Diagnose, holders, long_tasks
from lasthop._store.agents.selections import Lane, in_lane, infos
from lasthop._store.agents.waiting import overdue, waiting
from lasthop._store.agents.workers import alive_and_lost
from lasthop._store.db.database import in_chunks
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import OPEN_TASKS, PENDING, agent_tasks, agents, runs, wake_counts, wakes

_MAX_SESSIONS = 20
_COUNTS = sa.select(*wake_counts.c["agent", "session", "wakes", "latest_at"])
_PROCESSED = sa.select(sa.func.sum(wake_counts.c.wakes)).where(wake_counts.c.agent == sa.bindparam("agent"))
_BY_AGENT = sa.select(agent_tasks.c.agent, sa.func.count()).group_by(agent_tasks.c.agent)
_LATEST_RUN = (
    sa.select(runs.c.id)
    .where(runs.c.session == sa.bindparam("session"), runs.c.agent == sa.bindparam("agent"), runs.c.parent_id.is_(None))
    .order_by(runs.c.number.desc())
    .limit(1)
)


class _Count(NamedTuple):
    wakes: int
    latest_at: float


_NONE = _Count(0, 0.0)


class _Lanes:
    """What is known of agents' sessions at one moment."""

    def __init__(self, connection: sa.Connection, now: float, agent: str | None, overdue_after: float) -> None:
        self._connection = connection
        self.alive, self.work = alive_and_lost(connection, now)[0], waiting(connection, now + DAY_S)
        self.long_tasks = long_tasks(connection, self.alive, now - overdue_after)
        self.pending, self.recent = _pending(connection, agent), _recent_tasks(connection, now)
        self.cancelled = marking.cancelled(connection, agent)
        self.processed: dict[Lane, _Count] = {}
        self._waited = {(each.agent, each.session): now - each.due_at for each in self.work}
        self._overdue_after = overdue_after

    def count(self, query: sa.Select[str, str, int, float]) -> None:
        self.processed |= {(row[0], row[1]): _Count(*row[2:]) for row in self._connection.execute(query)}

    def woken_at(self, lane: Lane) -> float:
        return max(self.pending.get(lane, _NONE).latest_at, self.processed.get(lane, _NONE).latest_at)

    def late_s(self, lane: Lane) -> float | None:
        return round(waited, 1) if (waited := self._waited.get(lane, 0)) > self._overdue_after else None

    def status(self, info: AgentInfo, session: str) -> SessionStatus:
        lane = info.name, session
        return SessionStatus(
            session,
            self.pending.get(lane, _NONE).wakes,
            self.processed.get(lane, _NONE).wakes - self.cancelled.get(lane, 0),
            self.recent[lane],
            self._connection.scalar(_LATEST_RUN, {"agent": info.name, "session": session}),
            agent=info.name,
            has_timer=info.timer is not None and info.timer.session == session,
            late_s=self.late_s(lane),
        )

    def most_urgent(self, info: AgentInfo) -> list[SessionStatus]:
        """Its own session, then those in trouble, those with a pending wake, and the one woken last."""
        name, own = info.name, info.own_session
        long_held = {each.task.session for each in self.long_tasks if each.task.agent == name}
        stormy = {lane[1] for lane, count in self.recent.items() if lane[0] == name and count > info.too_often}
        busy = {session for agent, session in (*self.pending, *self._waited) if agent == name}
        candidates, its_counts = (
            long_held | stormy | busy | ({own} if own else set()),
            _COUNTS.where(wake_counts.c.agent == name),
        )
        self.count(its_counts.order_by(wake_counts.c.latest_at.desc()).limit(_MAX_SESSIONS))
        for chunk in in_chunks(sorted(candidates)):
            self.count(its_counts.where(wake_counts.c.session.in_(chunk)))
        candidates.update(session for agent, session in self.processed if agent == name)

        def place(session: str) -> tuple[bool, bool, bool, float, bool, float, str]:
            lane = name, session
            trouble = session not in long_held, session not in stormy, -(self.late_s(lane) or 0)
            return session != own, *trouble, session not in busy, -self.woken_at(lane), session

        # One that was never woken has its name for a session, as its timer would.
        return [self.status(info, session) for session in sorted(candidates or {name}, key=place)[:_MAX_SESSIONS]]


class Agents(Area):
    def statuses(self, diagnose: Diagnose, overdue_after: float) -> list[AgentStatus]:
        """Of every agent that a worker has declared, or that has work to do."""
        with self._database.read() as connection:
            now = self._database.now(connection)
            lanes = _Lanes(connection, now, None, overdue_after)
            ticks = {row.name: (row.next_tick_at, row.last_tick_at) for row in connection.execute(sa.select(agents))}
            late = overdue(connection, lanes.work, lanes.alive, now - overdue_after)
            unfinished = dict(connection.execute(_BY_AGENT.where(OPEN_TASKS)).all())
            dead = dict(connection.execute(_BY_AGENT.where(agent_tasks.c.state == TaskState.DEAD.value)).all())
            known = infos(connection, sorted({*ticks, *unfinished, *(agent for agent, _ in lanes.pending)}))
            processed = {name: int(connection.scalar(_PROCESSED, {"agent": name}) or 0) for name in known}
            sessions = {name: lanes.most_urgent(info) for name, info in known.items()}
        held_by = holders(lanes.long_tasks, diagnose, now, overdue_after)
        _add_runs([each for its in sessions.values() for each in its], diagnose, held_by)
        found = []
        for name, info in known.items():
            work = [each for each in lanes.work if each.agent == name]
            seen = AgentEvidence(
                info,
                *ticks.get(name, (None, None)),
                overdue=[each for each in late if each.agent == name],
                held=[each for each in work if each.is_held and each.due_at < now - overdue_after],
                retries=[each for each in work if each.is_retry and each.due_at > now],
                holders=held_by,
                workers=[worker for worker in lanes.alive if name in worker.agents],
                recent=_recent_runs(name, diagnose),
                sessions=sessions[name],
                pending=sum(each.wakes for lane, each in lanes.pending.items() if lane[0] == name),
                processed=processed[name] - sum(count for lane, count in lanes.cancelled.items() if lane[0] == name),
                dead_letters=dead.get(name, 0),
                open_tasks=unfinished.get(name, 0),
                now=now,
            )
            found.append(status_of(seen, overdue_after))
        return found

    def sessions(
        self,
        diagnose: Diagnose,
        overdue_after: float,
        lane: tuple[str | None, str | None],
        before: Cursor | None,
        limit: int,
    ) -> list[tuple[Cursor, SessionStatus]]:
        """The one woken last comes first. One that is named with its agent is listed even if it was never woken."""
        agent, session = lane
        with self._database.read() as connection:
            now = self._database.now(connection)
            lanes = _Lanes(connection, now, agent, overdue_after)
            lanes.count(_COUNTS.where(*in_lane(wake_counts, agent, session)))
            every = {*lanes.pending, *lanes.processed}
            known = infos(
                connection,
                [agent] if agent else {*connection.scalars(sa.select(agents.c.name))} | {each[0] for each in every},
            )
            every |= {(name, info.own_session) for name, info in known.items() if info.own_session}
            every |= {(agent, session)} if agent and session else set()
            places = {(lanes.woken_at(each), _short_name(each)): each for each in every if session in (None, each[1])}
            page = sorted((place for place in places if before is None or place < before), reverse=True)[:limit]
            found = [(place, lanes.status(known[places[place][0]], places[place][1])) for place in page]
        _add_runs([each for _, each in found], diagnose, holders(lanes.long_tasks, diagnose, now, overdue_after))
        return found


def _short_name(lane: Lane) -> str:
    """A session's own may not fit in a cursor."""
    return hashlib.sha256("\0".join(lane).encode()).hexdigest()[:24]


def _pending(connection: sa.Connection, agent: str | None) -> dict[Lane, _Count]:
    lane = (wakes.c.agent, wakes.c.session)
    query = sa.select(*lane, sa.func.count(), sa.func.max(wakes.c.at)).where(PENDING, *in_lane(wakes, agent, None))
    return {(row[0], row[1]): _Count(*row[2:]) for row in connection.execute(query.group_by(*lane))}


def _recent_tasks(connection: sa.Connection, now: float) -> Counter[Lane]:
    """Those that a change of state woke."""
    since = now - STORM_WINDOW_S
    recent = sa.select(agent_tasks.c.agent, agent_tasks.c.session).where(
        agent_tasks.c.is_for_state, agent_tasks.c.created_at > since
    )
    # A task is either open or has ended since, and each of the two has an index.
    has_ended = agent_tasks.c.state.in_([state.value for state in TaskState]), agent_tasks.c.ended_at > since
    rows = connection.execute(sa.union_all(recent.where(OPEN_TASKS), recent.where(*has_ended)))
    return Counter((agent, session) for agent, session in rows)


def _recent_runs(agent: str, diagnose: Diagnose) -> list[Diagnosis]:
    """The latest, and those before it if they may all have yielded nothing."""
    latest = diagnose(RunFilter(agent=agent, roots_only=True, limit=1))
    if not latest or (latest[0].verdict.ended_at and has_yielded(latest[0])):
        return latest
    return diagnose(RunFilter(agent=agent, roots_only=True, limit=RECENT_RUNS))


def _add_runs(sessions: Sequence[SessionStatus], diagnose: Diagnose, held_by: Iterable[Holder]) -> None:
    by_run = defaultdict[str, list[SessionStatus]](list)
    hung = {(each.task.agent, each.task.session) for each in held_by if each.is_hung}
    for status in sessions:
        status.is_hung = (status.agent, status.session) in hung
        if status.run_id:
            by_run[status.run_id].append(status)
    for chunk in in_chunks(list(by_run)):
        for latest in diagnose(RunFilter.of_ids(chunk)):
            for status in by_run[latest.verdict.run_id]:
                status.add(latest)
