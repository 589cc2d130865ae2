"""`store.events`. Events are numbered under one lock, in the order of their commits, so a cursor skips none."""

from collections.abc import Iterable, Sequence

import msgspec
import sqlalchemy as sa

from lasthop._facts.operators.events import FeedEvent
from lasthop._store.db.database import Database, in_chunks
from lasthop._store.schema.area import Area, Secret
from lasthop._store.schema.tables import counters, events

decode_event = msgspec.json.Decoder(FeedEvent).decode
Placed = tuple[int, FeedEvent]
"""An event, after its position in the feed."""

_COUNTER = "events"
LATEST_POSITION = sa.select(counters.c.value).where(counters.c.name == _COUNTER)


class Feed(Area):
    def add(self, noticed: Sequence[FeedEvent]) -> None:
        if noticed:
            with self._database.write() as connection:
                append(self._database, connection, self._secret, noticed)

    def not_stored(self, noticed: Sequence[FeedEvent]) -> list[FeedEvent]:
        if not noticed:
            return []
        with self._database.read() as connection:
            return list(_not_stored(connection, self._secret, noticed).values())

    def after(self, position: int, types: Sequence[str], agent: str | None, limit: int) -> list[Placed]:
        """Oldest first."""
        with self._database.read() as connection:
            return placed(connection, _chosen(types, agent).where(events.c.position > position), limit)

    def before(self, position: int | None, types: Sequence[str], agent: str | None, limit: int) -> list[Placed]:
        """Newest first."""
        query = _chosen(types, agent).order_by(None).order_by(events.c.position.desc())
        with self._database.read() as connection:
            return placed(connection, query if position is None else query.where(events.c.position < position), limit)


def take_turn(database: Database, connection: sa.Connection) -> None:
    """Until the transaction ends. Take it before locking any run or effect, or two transactions could deadlock."""
    database.lock(connection, [_COUNTER])


def append(database: Database, connection: sa.Connection, secret: Secret, noticed: Iterable[FeedEvent]) -> None:
    """Takes the turn, and leaves out those that are stored already."""
    take_turn(database, connection)
    if not (new := _not_stored(connection, secret, noticed)):
        return
    latest, now = connection.scalar(LATEST_POSITION) or 0, database.now(connection)
    rows = [
        {
            "position": position,
            "id": event_id,
            "type": event.type,
            "agent": event.data.get("agent"),
            "added_at": now,
            "body": msgspec.json.encode(msgspec.structs.replace(event, id=event_id)).decode(),
        }
        for position, (event_id, event) in enumerate(sorted(new.items(), key=lambda each: each[1].at), latest + 1)
    ]
    connection.execute(sa.insert(events), rows)
    database.upsert(connection, counters, name=_COUNTER, value=latest + len(rows))


def placed(connection: sa.Connection, query: sa.Select[int, str], limit: int) -> list[Placed]:
    return [(position, decode_event(body)) for position, body in connection.execute(query.limit(limit))]


def all_after(position: int) -> sa.Select[int, str]:
    return sa.select(events.c.position, events.c.body).where(events.c.position > position).order_by(events.c.position)


def _chosen(types: Sequence[str], agent: str | None) -> sa.Select[int, str]:
    query = all_after(0).where(events.c.type.in_(types)) if types else all_after(0)
    return query if agent is None else query.where(events.c.agent == agent)


def _not_stored(connection: sa.Connection, secret: Secret, noticed: Iterable[FeedEvent]) -> dict[str, FeedEvent]:
    """By the id that each will have."""
    found = {f"evt_{secret.keyed(f'{event.type} {event.id}')}": event for event in noticed}
    for chunk in in_chunks(list(found)):
        for event_id in connection.scalars(sa.select(events.c.id).where(events.c.id.in_(chunk))):
            del found[event_id]
    return found
