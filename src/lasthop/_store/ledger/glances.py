"""What attempts need to know as they begin. One statement answers for any number of them."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from lasthop._facts.records import RunHeader
from lasthop._store.db.database import Compiled, Database
from lasthop._store.schema.tables import effects, pins, runs


class Glance(NamedTuple):
    pins: list[str]
    """Those of its conversation, oldest first."""
    has_a_past: bool
    """Its task has effects or feedback."""


def glances_at(database: Database, connection: sa.Connection, roots: Sequence[RunHeader]) -> list[Glance]:
    wanted = database.listing({root.task_key for root in roots})
    wanted |= database.listing({root.conversation for root in roots}, "conversations")
    pinned, written, rejected = database.gather(connection, database.compiled(_statement), wanted)
    with_a_past = {task_key for (task_key,) in written + rejected}
    texts: dict[str, list[str]] = {}
    for _, conversation, text in sorted(pinned):
        texts.setdefault(conversation, []).append(text)
    return [Glance(texts.get(root.conversation, []), root.task_key in with_a_past) for root in roots]


def _statement(database: Database) -> Compiled:
    is_pinned = pins.c.text.is_not(None) & database.is_listed(pins.c.conversation, "conversations")
    # JSON would round the time, so its place in the order stands in for it.
    place = sa.func.row_number().over(order_by=pins.c.at).label("place")
    in_order = sa.select(place, pins.c.conversation, pins.c.text).where(is_pinned).subquery()
    queries = (
        sa.select(database.gathered(*in_order.c)),
        sa.select(database.gathered(effects.c.task_key)).where(database.is_listed(effects.c.task_key)),
        sa.select(database.gathered(runs.c.task_key)).where(
            database.is_listed(runs.c.task_key), runs.c.has_rejection.is_not(None)
        ),
    )
    return database.compile(sa.select(*(query.scalar_subquery() for query in queries)))
