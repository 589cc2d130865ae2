"""When a run's heartbeat counts as ended, and when it has been told to stop."""

from typing import Any

import sqlalchemy as sa

from lasthop._facts.records import session_key
from lasthop._facts.vocabulary import State
from lasthop._store.db.database import Database
from lasthop._store.schema.tables import cancellations, counters, runs

TAKEN_OVER = 0.0
"""The `lost_after` of a run whose worker is known to be lost."""
MIN_READER_LOST_AFTER_S = 2.0
"""Runs beat at least once a second, so a reader that asked for less would call healthy runs lost."""


def is_silent(now: float, lost_after: float | None) -> sa.ColumnElement[bool]:
    """Whether a run's heartbeat is overdue, by its own limit or by the reader's if that is set."""
    limit: sa.ColumnElement[float] = runs.c.lost_after
    if lost_after is not None:
        patience = max(lost_after, MIN_READER_LOST_AFTER_S)
        limit = sa.case((runs.c.lost_after.in_((TAKEN_OVER, lost_after)), runs.c.lost_after), else_=patience)
    # One from the future was sent before the clock was set back. A live run's next one replaces it.
    is_dated_ahead = runs.c.heartbeat_at - limit > now
    return runs.c.ended_at.is_(None) & ((runs.c.heartbeat_at + limit < now) | is_dated_ahead)


def sign_of_life(database: Database) -> dict[str, sa.ColumnElement[Any]]:
    """What changes in a run's row, beside its heartbeat, when it is heard from."""
    series = sa.literal_column(f"'{session_key('')}'", sa.Text) + runs.c.session
    latest = sa.select(counters.c.value).where(counters.c.name == series).scalar_subquery()
    # Half the limit: one silence, as readers saw it, may be part a late statement and part its late commit.
    was_silent = sa.func.abs(database.clock() - runs.c.heartbeat_at) * sa.literal_column("2") > runs.c.lost_after
    is_revived = was_silent & runs.c.ended_at.is_(None) & runs.c.session.is_not(None) & runs.c.parent_id.is_(None)
    return {
        "heard_at_number": sa.case((runs.c.ended_at.is_(None), latest), else_=runs.c.heard_at_number),
        "lost_at_number": sa.func.coalesce(runs.c.lost_at_number, sa.case((is_revived, runs.c.heard_at_number))),
        "is_folded": sa.null(),
    }


def is_live(silent: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    return runs.c.ended_at.is_(None) & ~silent


def state_now(silent: sa.ColumnElement[bool]) -> sa.ColumnElement[str]:
    return sa.case(((runs.c.state == State.RUNNING.value) & silent, State.LOST.value), else_=runs.c.state)


def cancelled_among(database: Database, are_these: sa.ColumnElement[bool]) -> sa.Select[Any]:
    """Those of these runs whose session was told to stop after they began, each with who said so."""
    came_after_the_start = (cancellations.c.session == runs.c.session) & (cancellations.c.at >= runs.c.opened_at)
    return sa.select(database.gathered(runs.c.id, cancellations.c.by)).where(are_these, came_after_the_start)
