"""Finds the runs of which a user has yet to be told, and keeps what the user did about them."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from lasthop._diagnosis.verdicts.blocks import is_saved_without_receipt
from lasthop._diagnosis.verdicts.reducer import Diagnosis, TaskReducer
from lasthop._facts.records import TaskRecord
from lasthop._facts.vocabulary import Blindness, Cause, EffectStatus, Safety, State
from lasthop._rules.links import doubts_in_the_way
from lasthop._store.db.database import Database
from lasthop._store.ledger.effect_queries import doubts_holding, effects_holding
from lasthop._store.runs import queries
from lasthop._store.runs.notice_marks import Basis, NoticeMarks
from lasthop._store.schema.area import Area, Secret
from lasthop._store.schema.heartbeats import is_silent, state_now
from lasthop._store.schema.tables import UNFINISHED_ROOTS, effects, facts, resets, runs

MAX_NOTICES = 20
_Value = TypeVar("_Value")
_FINISHED_OR_FAILED = (State.FINISHED.value, State.STOPPED.value)
# A trace may arrive long after its run, so it says nothing about where a session stands.
_IS_LIVE = runs.c.source.is_(None)
_NO_FAILURES = (State.CANCELLED.value, State.PAUSED.value)
_NOT_WRITTEN = (EffectStatus.FAILED.value, EffectStatus.REFUSED.value)
_MAY_HAVE_NEWS = sa.select(
    sa.exists().where(
        facts.c.run_id.in_(sa.select(runs.c.id).where(runs.c.task_key == sa.bindparam("task"))),
        facts.c.body.contains('"skip":') | facts.c.body.contains('"step":"committed"'),
    )
)
_WAS_RESET = sa.exists().where(resets.c.session == runs.c.session, resets.c.at >= runs.c.opened_at)
_ROOTS = (
    sa.select(runs.c.id, runs.c.task_key, runs.c.state, runs.c.dismissed_as, _WAS_RESET.label("was_reset"))
    .where(runs.c.parent_id.is_(None), _IS_LIVE)
    .order_by(runs.c.number.desc())
    .limit(1)
)
_LATEST_OF_SESSION = _ROOTS.where(runs.c.session == sa.bindparam("session"))
_LAST_FINISHED_OF_TASK = _ROOTS.where(runs.c.task_key == sa.bindparam("task"), runs.c.state == State.FINISHED.value)
_HAS_UNFINISHED = sa.select(sa.exists().where(UNFINISHED_ROOTS, runs.c.session == sa.bindparam("session")))


class Standing(NamedTuple):
    diagnoses: list[Diagnosis]
    latest_start: float
    """When the session's latest run started."""


class SessionStanding(NamedTuple):
    """A session at one moment of the store."""

    standing: Standing
    state: str | None
    """That of its latest run."""
    run_id: str | None
    finished: Diagnosis | None
    any_finished: bool
    """It was asked for, with or without news."""


class Notices(Area):
    def __init__(self, database: Database, secret: Secret, lost_after: float | None) -> None:
        super().__init__(database, secret, lost_after)
        self._marks = cache(lambda: NoticeMarks(database, lost_after))

    def standing(self, session: str | None, task_key: str | None = None) -> Standing:
        with self._reading() as (connection, silent):
            return _standing(connection, session, task_key, silent)[0]

    def of_session(self, session: str, slow_after: float, *, any_finished: bool) -> tuple[SessionStanding, Basis]:
        """Without `any_finished`, a finished run counts only if it has news for the user."""
        began_at = time.time()
        with self._database.read() as connection:
            now = self._database.now(connection)
            silent = is_silent(now, self._lost_after)
            standing, tasks = _standing(connection, session, None, silent)
            holding = effects_holding(connection, session, silent) if tasks else []
            query = _LATEST_OF_SESSION.add_columns(state_now(silent).label("state_now"))
            latest = connection.execute(query, {"session": session}).first()
            if finished := _finished(connection, latest, silent, needs_news=not any_finished):
                tasks = {finished.run.header.task_key: finished.task} | tasks
            basis = self._marks().basis(
                connection, session, tasks, holding, now=now, began_at=began_at, slow_after=slow_after
            )
        state, run_id = (latest.state_now, latest.id) if latest else (None, None)
        return SessionStanding(standing, state, run_id, finished, any_finished), basis

    def unchanged(self, bases: Sequence[Basis], slow_after: float) -> list[bool]:
        """For each, whether `of_session` would find the same again."""
        with self._database.read(timeout=10) as connection:
            return self._marks().unchanged(connection, bases, slow_after)

    def finished(self, session: str | None, task_key: str | None = None) -> Diagnosis | None:
        """The task's last finished run; or without a task the session's latest run, if that has finished."""
        with self._reading() as (connection, silent):
            query = _LATEST_OF_SESSION if task_key is None else _LAST_FINISHED_OF_TASK
            root = connection.execute(query, {"session": session, "task": task_key}).first()
            return _finished(connection, root, silent, needs_news=False)

    def dismiss(self, run_id: str, state: str) -> None:
        """Only in this state: a run that was taken for lost may yet stop, and have news."""
        with self._database.write(synced=True) as connection:
            run = sa.update(runs).where(runs.c.id == run_id)
            connection.execute(run.values(dismissed_as=state, dismissed_at=time.time()))

    def grant_retry(self, session: str, run_id: str, may_retry: Callable[[Standing], bool]) -> None:
        with self._database.write() as connection:
            self._database.lock(connection, [f"retry:{run_id}"])
            if may_retry(_standing(connection, session, None, self._is_silent(connection))[0]):
                connection.execute(sa.update(runs).where(runs.c.id == run_id).values(retry_granted_at=time.time()))


def _finished(
    connection: sa.Connection, root: Any, silent: sa.ColumnElement[bool], *, needs_news: bool
) -> Diagnosis | None:
    """If it has finished and is not cleared. News is a write that was not done, or a saved answer with no receipt.

    A task without news need not be watched: only a new fact can bring some, and the session's own mark counts those.
    """
    if root is None or root.state != State.FINISHED or root.dismissed_as == State.FINISHED or root.was_reset:
        return None
    if needs_news and not connection.scalar(_MAY_HAVE_NEWS, {"task": root.task_key}):
        return None
    diagnosis = TaskReducer(queries.load_tasks(connection, [root.task_key], silent)[root.task_key]).diagnose(root.id)
    verdict = diagnosis.verdict
    is_wanted = not needs_news or verdict.not_done or is_saved_without_receipt(verdict)
    return diagnosis if is_wanted and verdict.state == State.FINISHED else None


def _standing(
    connection: sa.Connection, session: str | None, task_key: str | None, silent: sa.ColumnElement[bool]
) -> tuple[Standing, dict[str, TaskRecord]]:
    """One diagnosis for each of the session's tasks that has a notice, newest first; and the tasks looked at."""
    may_have_any = task_key is not None or connection.scalar(_HAS_UNFINISHED, {"session": session})
    if not (may_have_any and (found := _unresolved(connection, session, task_key, silent))):
        return Standing([], 0), {}
    tasks, diagnoses = queries.load_tasks(connection, [key for _, key, _ in found], silent), []
    for run_id, key, is_passed_by in found:
        reducer = TaskReducer(tasks[key])
        diagnosis = reducer.diagnose(reducer.live_attempt() or run_id)
        verdict = diagnosis.verdict
        if session is not None and verdict.cause == Cause.EFFECT_IN_DOUBT:
            doubts = [each for each in doubts_holding(connection, session, silent) if each.task_key != key]
            diagnosis = diagnosis._replace(session_doubts=doubts)
        if linked_doubts := doubts_in_the_way(diagnosis.task):
            doubts = list({each.id: each for each in (*diagnosis.session_doubts, *linked_doubts)}.values())
            diagnosis = diagnosis._replace(session_doubts=doubts)
        has_nothing_to_tell = verdict.retry_safety in (Safety.SAFE, Safety.UNKNOWN) and all(
            each.kind == Blindness.NOTHING for each in verdict.not_seen
        )
        is_moot = is_passed_by and has_nothing_to_tell and verdict.state != State.RUNNING
        if not is_moot and verdict.state != State.FINISHED:
            diagnoses.append(diagnosis)
    diagnoses.sort(key=lambda diagnosis: diagnosis.verdict.number or 0, reverse=True)
    return Standing(diagnoses, _of_latest_run(connection, session, runs.c.started_at) or 0), tasks


def _unresolved(
    connection: sa.Connection, session: str | None, task_key: str | None, silent: sa.ColumnElement[bool]
) -> list[tuple[str, str, bool]]:
    """Each task's latest attempt, unless the task has finished or it was dismissed. Newest first.

    With each run's id and task key comes whether it was passed by: it has no task and no write in the ledger, and a
    later run of its session has taken its place. Only the reducer can tell whether it may have written unseen.
    """
    other = runs.alias()
    finished_meanwhile = (other.c.state == State.FINISHED.value) & (other.c.ended_at > runs.c.started_at)
    is_replaced = sa.exists().where(
        other.c.task_key == runs.c.task_key,
        other.c.parent_id.is_(None),
        (other.c.number > runs.c.number) | (finished_meanwhile & (state_now(silent) != State.RUNNING.value)),
    )
    last_ended = _of_latest_run(connection, session, runs.c.number, runs.c.ended_at.is_not(None)) or 0
    last_decided = _of_latest_run(connection, session, runs.c.number, runs.c.state.in_(_FINISHED_OR_FAILED)) or 0
    # A cancellation or a pause gives way to anything, and a failure only to a success or another failure.
    passed_at = sa.case((runs.c.state.in_(_NO_FAILURES), last_ended), else_=last_decided)
    has_written = sa.exists().where(effects.c.task_key == runs.c.task_key, effects.c.status.not_in(_NOT_WRITTEN))
    is_passed_by = runs.c.task.is_(None) & (runs.c.number < passed_at) & ~has_written
    query = sa.select(runs.c.id, runs.c.task_key, is_passed_by.label("is_passed_by")).where(
        UNFINISHED_ROOTS,
        _IS_LIVE,
        runs.c.session == session if task_key is None else runs.c.task_key == task_key,
        runs.c.dismissed_as.is_distinct_from(state_now(silent)),
        ~is_replaced,
        ~_WAS_RESET,
        (runs.c.number > last_ended - MAX_NOTICES) | ~is_passed_by,
    )
    # In the index's order, so that a long session is not read to its start. At most MAX_NOTICES were passed by.
    rows = connection.execute(query.order_by(runs.c.number.desc()).limit(2 * MAX_NOTICES))
    found = [(run_id, key, bool(passed_by)) for run_id, key, passed_by in rows]
    return sorted(found, key=lambda each: each[2])[:MAX_NOTICES]


def _of_latest_run(
    connection: sa.Connection,
    session: str | None,
    column: sa.ColumnElement[_Value],
    *conditions: sa.ColumnElement[bool],
) -> _Value | None:
    if session is None:
        return None
    query = sa.select(column).where(runs.c.session == session, runs.c.parent_id.is_(None), _IS_LIVE, *conditions)
    return connection.scalar(query.order_by(runs.c.number.desc()).limit(1))
