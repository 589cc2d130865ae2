"""Finds the tasks that are linked with a task. Links are not stored: they follow from when runs began and stopped."""

import math
import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from lasthop._facts.records import LinkedTask, RunHeader
from lasthop._facts.vocabulary import STOPPED_STATES, State
from lasthop._rules.links import WARNED_FOR_S, RootRun, can_be_linked, gaps_to_linked
from lasthop._store.db.database import Compiled, Database
from lasthop._store.ledger.effect_queries import shown_effects
from lasthop._store.ledger.numbering import decode_header
from lasthop._store.ledger.transaction import WITH_CONTENT
from lasthop._store.schema.heartbeats import state_now
from lasthop._store.schema.tables import REVIVED, UNFINISHED_ROOTS, effects, resets, runs

_NEAREST = 200
"""How many runs of the session are looked at, before a task's first and after it."""
_CLOCK_SKEW_S = 300


def signs_of_links(database: Database) -> sa.Select[Any]:
    """One short query that rules links out for most open runs. It takes `parameters_for` them.

    A row has a session, and the one run for which the row is no sign, if any.
    """
    is_own, later = database.is_listed(runs.c.task_key, "tasks"), runs.alias()
    is_near = database.is_listed(runs.c.session, "sessions") & (is_own | (runs.c.heartbeat_at > sa.bindparam("since")))
    # Such a run may read lost at this very moment.
    is_overtaken = sa.exists().where(
        later.c.session == runs.c.session, later.c.number > runs.c.number, later.c.parent_id.is_(None)
    )
    signs = sa.union_all(
        sa.select(runs.c.session, sa.case((is_overtaken, sa.null()), else_=runs.c.id)).where(UNFINISHED_ROOTS, is_near),
        sa.select(runs.c.session, sa.null()).where(REVIVED, is_near),
    ).subquery()
    return sa.select(database.gathered(*signs.c))


def parameters_for(database: Database, roots: Sequence[RunHeader]) -> dict[str, Any]:
    roots, now = list(filter(can_be_linked, roots)), time.time()
    since = min((min(root.started_at, now) - max(WARNED_FOR_S, root.carry_over) for root in roots), default=now)
    sessions = database.listing({root.session or "" for root in roots}, "sessions")
    return {**sessions, **database.listing((root.task_key for root in roots), "tasks"), "since": since - _CLOCK_SKEW_S}


def has_a_sign(root: RunHeader, signs: Sequence[Sequence[str | None]]) -> bool:
    return can_be_linked(root) and any(session == root.session and run_id != root.id for session, run_id in signs)


def may_have_links(database: Database, connection: sa.Connection, root: RunHeader) -> bool:
    (signs,) = database.gather(connection, database.compiled(_signs), parameters_for(database, [root]))
    return has_a_sign(root, signs)


def _signs(database: Database) -> Compiled:
    return database.compile(signs_of_links(database))


def linked_to(connection: sa.Connection, root: RunHeader, silent: sa.ColumnElement[bool]) -> list[LinkedTask]:
    """`root` need not be stored yet."""
    rows = _neighbours(connection, root, silent)
    reset_times = connection.scalars(sa.select(resets.c.at).where(resets.c.session == root.session)).all()
    roots = [_as_root(row, reset_times) for row in rows]
    gaps = gaps_to_linked(root.task_key, [*roots, RootRun(root.task_key, root.started_at)])
    headers = {row.task_key: row.header for row in rows}
    linked = {
        key: LinkedTask(key, gap_s, [])
        for key, gap_s in gaps.items()
        if gap_s <= max(WARNED_FOR_S, root.carry_over) and can_be_linked(decode_header(headers[key]))
    }
    if linked:
        for effect in shown_effects(connection, WITH_CONTENT.where(effects.c.task_key.in_(list(linked))), silent):
            linked[effect.task_key].effects.append(effect)
    return list(linked.values())


def _neighbours(connection: sa.Connection, root: RunHeader, silent: sa.ColumnElement[bool]) -> Sequence[Any]:
    in_session, is_root = runs.c.session == root.session, runs.c.parent_id.is_(None)
    own_numbers = connection.scalars(sa.select(runs.c.number).where(runs.c.task_key == root.task_key, is_root)).all()
    numbers = own_numbers or [connection.scalar(sa.select(sa.func.max(runs.c.number)).where(in_session)) or 0]
    query = sa.select(
        *runs.c["agent", "task_key", "header", "number", "heard_at_number", "lost_at_number"],
        *runs.c["started_at", "opened_at", "heartbeat_at", "ended_at", "dismissed_as", "dismissed_at"],
        state_now(silent).label("state"),
    )
    is_near = runs.c.number.between(min(numbers) - _NEAREST, max(numbers) + _NEAREST)
    rows = connection.execute(
        query.where(in_session, is_near, is_root, runs.c.source.is_(None)).order_by(runs.c.number)
    )
    return [row for row in rows if row.agent == root.agent]


def _as_root(row: Any, reset_times: Sequence[float]) -> RootRun:
    is_running = row.state == State.RUNNING
    dismissed_at = {row.dismissed_as: row.dismissed_at or 0}
    return RootRun(
        row.task_key,
        row.started_at,
        row.number,
        has_stopped=row.state in STOPPED_STATES,
        last_alive_at=math.inf if is_running else row.ended_at or row.heartbeat_at,
        heard_at_number=math.inf if is_running else row.heard_at_number or math.inf,
        lost_at_number=row.lost_at_number or math.inf,
        notice_gone_at=min([dismissed_at.get(row.state, math.inf), *(at for at in reset_times if at >= row.opened_at)]),
        dismissed_as_lost_at=dismissed_at.get(State.LOST, math.inf),
    )
