"""Tells whether sessions' notices still stand, with one statement for any number of sessions.

A mark is a short text made from the rows that notices are read from. No writer keeps it up, so it costs a write
nothing, and it sees the changes of every process and release.
"""

import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from lasthop._facts.effects import Effect
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import TaskRecord
from lasthop._facts.vocabulary import EffectStatus
from lasthop._store.db.database import Database
from lasthop._store.db.liveness import is_dead
from lasthop._store.schema.heartbeats import is_silent
from lasthop._store.schema.tables import OPEN_TASKS, PENDING, UNFINISHED_ROOTS, runs, tape

_LATE = "late"

# A live run's heartbeat is left out: it changes every second, and no notice shows it.
_RUN = """state || coalesce(dismissed_as, '') || coalesce(lost_at_number, 0) || ' ' || CAST(1000000 * (
    CASE WHEN ended_at IS NULL AND NOT ({silent}) THEN 0 ELSE heartbeat_at END + coalesce(ended_at, 0)
    + coalesce(dismissed_at, 0) + coalesce(retry_granted_at, 0) + coalesce(forgotten_at, 0)) AS bigint)"""
_REVISION = "coalesce((SELECT max(revision) FROM lasthop_effects WHERE task_key = {key}), 0)"

# What decides which tasks have a notice. Any new fact of the latest task, if it has finished, may be news.
_SESSION = f"""
coalesce((
    SELECT id || state || CASE WHEN state = 'finished' THEN (
        SELECT count(*) FROM lasthop_runs AS part JOIN lasthop_facts ON run_id = part.id
        WHERE part.task_key = lasthop_runs.task_key) ELSE 0 END
    FROM lasthop_runs WHERE session = given.value AND parent_id IS NULL AND source IS NULL
    ORDER BY number DESC LIMIT 1), '')
|| coalesce((
    SELECT {{joined}}({_RUN} || ' '
            || CASE WHEN task IS NULL THEN {_REVISION.format(key="lasthop_runs.task_key")} ELSE 0 END, ' ')
        || CASE WHEN count(*) > 0 THEN
            ' ' || (SELECT count(*) FROM lasthop_resets WHERE session = given.value)
            || ' ' || (SELECT coalesce(sum(revision), 0) FROM lasthop_effects WHERE holds_session = given.value)
        END
    FROM lasthop_runs WHERE {UNFINISHED_ROOTS} AND session = given.value), '')
|| CASE WHEN EXISTS (SELECT 1 FROM lasthop_wakes WHERE {PENDING} AND session = given.value AND at <= {{late}})
    OR EXISTS (SELECT 1 FROM lasthop_agent_tasks
        WHERE {OPEN_TASKS} AND session = given.value AND state = 'queued' AND due_at <= {{late}})
    OR given.value IN (SELECT timer_session FROM lasthop_agents WHERE next_tick_at <= {{late}})
THEN '{_LATE}' ELSE '' END"""

# What a task's notice says. Facts are counted, since those from a spool may come late and move no heartbeat.
_TASK = f"""
coalesce((
    SELECT {{joined}}({_RUN} || ' ' || (SELECT count(*) FROM lasthop_facts WHERE run_id = lasthop_runs.id)
        || CASE WHEN state = 'finished' THEN ' ' || (
            SELECT count(*) FROM lasthop_resets WHERE session = lasthop_runs.session) ELSE '' END, ' ')
    FROM lasthop_runs WHERE task_key = given.value), '')
|| ' ' || {_REVISION.format(key="given.value")}
|| ' ' || (SELECT count(*) FROM lasthop_receipts WHERE task_key = given.value)"""

# One row, since sqlite3 hands the interpreter to another thread for each.
_MARKS = f"""
SELECT (SELECT {{joined}}('|' || {_SESSION}, '' {{in_order}}) FROM {{sessions}}),
    (SELECT {{joined}}('|' || {_TASK}, '' {{in_order}}) FROM {{tasks}})"""
_SQLITE = {
    "joined": "group_concat",
    "in_order": "",
    "sessions": "json_each(:sessions) AS given",
    "tasks": "json_each(:tasks) AS given",
}
# The planner is not shown the lists, so that it keeps one plan for any length.
_POSTGRESQL = {
    "joined": "string_agg",
    "in_order": "ORDER BY place",
    "sessions": "unnest((SELECT CAST(:sessions AS text[]))) WITH ORDINALITY AS given (value, place)",
    "tasks": "unnest((SELECT CAST(:tasks AS text[]))) WITH ORDINALITY AS given (value, place)",
}
_SERVERS_NOW = "(SELECT coalesce(:now, CAST(extract(epoch FROM statement_timestamp()) AS double precision)))"


class Basis(NamedTuple):
    """All that a session's notices were read from."""

    session: str
    mark: str
    task_marks: dict[str, str]
    executors: frozenset[str]
    """Those of the writes in flight. The death of one puts its write in doubt."""
    expires_at: float
    """When the first of the content does."""

    @property
    def may_be_overdue(self) -> bool:
        return self.mark.endswith(_LATE)


class NoticeMarks:
    def __init__(self, database: Database, lost_after: float | None) -> None:
        self._database = database
        self._is_local = database.location.path is not None
        words, now = (_SQLITE, ":now") if self._is_local else (_POSTGRESQL, _SERVERS_NOW)
        clock: Any = sa.literal_column(now, sa.Double)
        silent = is_silent(clock, lost_after).compile(compile_kwargs={"literal_binds": True})
        self._statement = database.compile(sa.text(_MARKS.format(silent=silent, late=f"{now} - :slow_after", **words)))

    def basis(
        self,
        connection: sa.Connection,
        session: str,
        tasks: dict[str, TaskRecord],
        holding: Sequence[Effect],
        *,
        now: float,
        began_at: float,
        slow_after: float,
    ) -> Basis:
        """In the transaction that loaded `tasks` and the writes `holding` the session.

        `now` is the store's time by which runs were called silent, and `began_at` this host's before any was loaded.
        """
        linked = [other for task in tasks.values() for other in task.linked]
        keys = {*tasks, *(other.task_key for other in linked), *(effect.task_key for effect in holding)}
        writes = [*holding, *(effect for task in tasks.values() for effect in task.effects)]
        writes += [effect for other in linked for effect in other.effects]
        ends = [effect.content.expires_at for effect in writes if effect.content]
        if records := [run for task in tasks.values() for run in task.runs.values()]:
            ends += [run.header.started_at + run.header.tape_days * DAY_S for run in records]
            ends += [message.expires_at for run in records for message in run.messages.values()]
            of_tasks = tape.c.run_id.in_(sa.select(runs.c.id).where(runs.c.task_key.in_(list(tasks))))
            first = sa.select(sa.func.min(tape.c.expires_at + 0)).where(of_tasks, tape.c.expires_at + 0 > began_at)
            ends.append(connection.scalar(first) or 0)  # `+ 0` keeps it off the index of all tapes by expiry
        marks, task_marks = self._read(connection, [session], keys, slow_after, now)
        executors = frozenset(effect.executor for effect in writes if effect.status == EffectStatus.IN_FLIGHT)
        expires_at = min((at for at in ends if at > began_at), default=float("inf"))
        return Basis(session, marks[session], task_marks, executors, expires_at)

    def unchanged(self, connection: sa.Connection, bases: Sequence[Basis], slow_after: float) -> list[bool]:
        sessions, keys = [basis.session for basis in bases], [key for basis in bases for key in basis.task_marks]
        marks, task_marks = self._read(connection, sessions, keys, slow_after, None)
        now, current = time.time(), task_marks.items()
        return [
            marks[basis.session] == basis.mark
            and basis.task_marks.items() <= current
            and now < basis.expires_at
            and not any(map(is_dead, basis.executors))
            for basis in bases
        ]

    def _read(
        self,
        connection: sa.Connection,
        sessions: Collection[str],
        keys: Collection[str],
        slow_after: float,
        now: float | None,
    ) -> tuple[dict[str, str], dict[str, str]]:
        # In the indexes' order, so that each of their pages is read once.
        lists = {"sessions": sorted(sessions), "tasks": sorted(keys)}
        given = {name: self._database.listing(values)["listed"] for name, values in lists.items()}
        now = now or (self._database.now(connection) if self._is_local else None)
        (row,) = self._database.run(connection, self._statement, {**given, "slow_after": slow_after, "now": now})
        marks, task_marks = (
            dict(zip(names, (joined or "").split("|")[1:], strict=True))
            for names, joined in zip(lists.values(), row, strict=True)
        )
        return marks, task_marks
