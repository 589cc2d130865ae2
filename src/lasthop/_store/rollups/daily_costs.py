"""The rollup of cost and outcomes by day and agent."""

import math
from collections.abc import Iterable

import msgspec
import sqlalchemy as sa

from lasthop._diagnosis.reports.cost_sheets import CostBook, CostSheet
from lasthop._facts.moments import DAY_S
from lasthop._facts.summaries import Change
from lasthop._store.db.database import in_chunks
from lasthop._store.rollups.summaries import summaries_of
from lasthop._store.schema.tables import cost_sheets, runs

_decode = msgspec.json.Decoder(CostSheet).decode


def save(connection: sa.Connection, changes: Iterable[Change]) -> None:
    book = CostBook()
    for change in changes:
        book.enter(*change)
    for chunk in in_chunks(list(book), 200):
        days = {day for day, _ in chunk}
        # SQLite would scan the table for the pairs alone.
        are_these = cost_sheets.c.day.in_(days), sa.tuple_(cost_sheets.c.day, cost_sheets.c.agent).in_(chunk)
        for day, agent, body in connection.execute(sa.delete(cost_sheets).where(*are_these).returning(cost_sheets)):
            book[day, agent].add(_decode(body))
    if rows := [
        {"day": day, "agent": agent, "body": msgspec.json.encode(kept).decode()}
        for (day, agent), sheet in book.items()
        if (kept := sheet.without_zeros()) != CostSheet()
    ]:
        connection.execute(sa.insert(cost_sheets), rows)


def sheets_since(
    connection: sa.Connection,
    since: float,
    agent: str | None,
    changes: Iterable[Change],
    silent: sa.ColumnElement[bool],
) -> dict[tuple[int, str], CostSheet]:
    """A part of a day is scanned."""
    first_day = math.ceil(since / DAY_S)
    midnight = first_day * DAY_S
    query = sa.select(cost_sheets).where(cost_sheets.c.day >= first_day)
    rows = connection.execute(query if agent is None else query.where(cost_sheets.c.agent == agent))
    book = CostBook({(day, name): _decode(body) for day, name, body in rows})
    for change in changes:
        book.enter(*change, since=midnight)
    if since < midnight:
        earlier = sa.select(runs.c.task_key).where(runs.c.started_at >= since, runs.c.started_at < midnight)
        for keys in in_chunks(list(set(connection.scalars(earlier)))):
            for task in summaries_of(connection, keys, silent).values():
                book.enter(task, since=since, until=midnight)
    return {(day, name): sheet for (day, name), sheet in book.items() if agent in (None, name)}
