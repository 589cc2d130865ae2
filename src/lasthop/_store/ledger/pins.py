"""The constraints that are pinned to a conversation. They are content, kept for as long as it is."""

import hashlib
from collections.abc import Sequence

import sqlalchemy as sa

from lasthop._facts.records import Pin
from lasthop._store.db.database import Database
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import pins

_PINNED = (
    sa.select(pins.c.text)
    .where(pins.c.conversation == sa.bindparam("conversation"), pins.c.text.is_not(None))
    .order_by(pins.c.at)
)


def save(database: Database, connection: sa.Connection, changes: Sequence[Pin]) -> None:
    """An unpinned text leaves its digest, so that a batch which arrives twice cannot bring it back."""
    for pin in sorted(changes, key=lambda pin: (pin.conversation, pin.text, pin.at)):
        state = {"text": None if pin.is_removed else pin.text, "at": pin.at}
        digest = hashlib.sha256(f"{pin.conversation}\0{pin.text}".encode()).hexdigest()[:32]
        insert = database.insert(pins).values(conversation=pin.conversation, digest=digest, **state)
        connection.execute(
            insert.on_conflict_do_update(
                index_elements=["conversation", "digest"], set_=state, where=pins.c.at <= pin.at
            )
        )


class Pins(Area):
    def of(self, conversation: str, timeout: float) -> list[str]:
        with self._database.read(timeout) as connection:
            return list(connection.scalars(_PINNED, {"conversation": conversation}))
