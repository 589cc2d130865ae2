"""Saved investigations. Retention leaves them alone."""

import msgspec
import sqlalchemy as sa
from msgspec.structs import asdict

from lasthop._facts.errors import NotFound
from lasthop._facts.operators.investigations import CaseFile, Evidence, Investigation, Note
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import evidence, investigations, notes

_NOTE = sa.select(*(notes.c[name] for name in Note.__struct_fields__))


class Investigations(Area):
    def save(self, investigation: Investigation, snapshot: list[Evidence]) -> None:
        rows = [
            {
                **asdict(item),
                "investigation_id": investigation.id,
                "position": position,
                "facts": msgspec.json.encode(item.facts).decode(),
                "content": msgspec.json.encode(item.content).decode(),
            }
            for position, item in enumerate(snapshot)
        ]
        with self._database.write(synced=True) as connection:
            connection.execute(sa.insert(investigations), asdict(investigation))
            connection.execute(sa.insert(evidence), rows)

    def find(self, status: str | None, before: str | None, limit: int) -> list[Investigation]:
        """Newest first, since ids sort by time."""
        query = sa.select(investigations).order_by(investigations.c.id.desc()).limit(limit)
        if status is not None:
            query = query.where(investigations.c.status == status)
        if before is not None:
            query = query.where(investigations.c.id < before)
        with self._database.read() as connection:
            return [Investigation(**row._mapping) for row in connection.execute(query)]

    def open(self, investigation_id: str) -> CaseFile:
        items = sa.select(evidence).where(evidence.c.investigation_id == investigation_id).order_by(evidence.c.position)
        said = _NOTE.where(notes.c.investigation_id == investigation_id).order_by(notes.c.id)
        with self._database.read() as connection:
            return CaseFile(
                **_existing(connection, investigation_id),
                evidence=[
                    Evidence(row.kind, row.session, *map(msgspec.json.decode, (row.facts, row.content or "null")))
                    for row in connection.execute(items)
                ],
                notes=[Note(**row._mapping) for row in connection.execute(said)],
            )

    def add_note(self, investigation_id: str, note: Note, *, status: str | None = None) -> None:
        with self._database.write(synced=True) as connection:
            before = _existing(connection, investigation_id)["status"]
            if status != before:
                connection.execute(sa.insert(notes), {**asdict(note), "investigation_id": investigation_id})
            if status is not None:
                it = investigations.c.id == investigation_id
                connection.execute(sa.update(investigations).where(it).values(status=status))

    def withdraw(self, investigation_id: str, note_id: str, by: str, at: str, because: str | None) -> None:
        """The first withdrawal stands."""
        it = (notes.c.investigation_id == investigation_id) & (notes.c.id == note_id)
        withdrawal = sa.update(notes).values(withdrawn_by=by, withdrawn_at=at, withdrawn_because=because)
        with self._database.write(synced=True) as connection:
            if connection.execute(_NOTE.where(it)).first() is None:
                raise NotFound(f"This diagnosis has no note {note_id!r}.")
            connection.execute(withdrawal.where(it, notes.c.withdrawn_at.is_(None)))

    def delete(self, investigation_id: str) -> None:
        with self._database.write(synced=True) as connection:
            _existing(connection, investigation_id)
            for column in (evidence.c.investigation_id, notes.c.investigation_id, investigations.c.id):
                connection.execute(sa.delete(column.table).where(column == investigation_id))


def forget(connection: sa.Connection, session: str) -> None:
    connection.execute(sa.update(evidence).where(evidence.c.session == session).values(content=None))


def _existing(connection: sa.Connection, investigation_id: str) -> sa.RowMapping:
    row = connection.execute(sa.select(investigations).where(investigations.c.id == investigation_id)).first()
    if row is None:
        raise NotFound(f"No diagnosis has the id {investigation_id!r}.")
    return row._mapping
