"""Saved investigations. Retention leaves them alone."""

from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import asdict

from lasthop._facts.errors import NotFound
from lasthop._facts.operators.investigations import CaseFile, Evidence, Investigation, InvestigationFilter, Note
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import evidence, investigations, notes

_MOST_RUNS = 10_000
_NOTE = sa.select(*(notes.c[name] for name in Note.__struct_fields__))


class Investigations(Area):
    def save(self, investigation: Investigation, snapshot: list[Evidence], unless_since: str | None) -> str:
        """Gives its id, or that of the equal one which was saved since that time."""
        rows = [
            {
                **asdict(item),
                **_subjects_of(item),
                "investigation_id": investigation.id,
                "position": position,
                "facts": msgspec.json.encode(item.facts).decode(),
                "content": msgspec.json.encode(item.content).decode(),
            }
            for position, item in enumerate(snapshot)
        ]
        with self._database.write(synced=True) as connection:
            same = {name: getattr(investigation, name) for name in ("title", "source", "query", "created_by")}
            if unless_since and (twin := self._twin(connection, investigations.c.created_at, unless_since, same)):
                return twin
            connection.execute(sa.insert(investigations), asdict(investigation))
            connection.execute(sa.insert(evidence), rows)
        return investigation.id

    def find(self, wanted: InvestigationFilter) -> list[Investigation]:
        """Newest first, since ids sort by time."""
        query = sa.select(investigations).order_by(investigations.c.id.desc()).limit(wanted.limit)
        if wanted.status is not None:
            query = query.where(investigations.c.status == wanted.status)
        if wanted.before is not None:
            query = query.where(investigations.c.id < wanted.before)
        given = {name: getattr(wanted, name) for name in ("task", "session", "error_id", "fingerprint")}
        about = [evidence.c[name] == value for name, value in given.items() if value is not None]
        about += [] if wanted.run_ids is None else [evidence.c.run_id.in_(wanted.run_ids[-_MOST_RUNS:])]
        if about:
            query = query.where(investigations.c.id.in_(sa.select(evidence.c.investigation_id).where(*about)))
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

    def add_note(self, investigation_id: str, note: Note, *, status: str | None, unless_since: str | None) -> None:
        with self._database.write(synced=True) as connection:
            same = {"investigation_id": investigation_id, "kind": note.kind, "text": note.text, "by": note.by}
            if unless_since and self._twin(connection, notes.c.at, unless_since, same | {"withdrawn_at": None}):
                return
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

    def _twin(
        self, connection: sa.Connection, at: sa.ColumnElement[str], since: str, same: dict[str, Any]
    ) -> str | None:
        self._database.lock(connection, ["investigations"])
        twin: str | None = connection.scalar(sa.select(at.table.c.id).filter_by(**same).where(at >= since))
        return twin


def _subjects_of(item: Evidence) -> dict[str, Any]:
    about = item.facts.get("verdict", item.facts)
    return {"error_id": about.get("id"), **{name: about.get(name) for name in ("run_id", "task", "fingerprint")}}


def forget(connection: sa.Connection, session: str) -> None:
    connection.execute(sa.update(evidence).where(evidence.c.session == session).values(content=None))


def _existing(connection: sa.Connection, investigation_id: str) -> sa.RowMapping:
    row = connection.execute(sa.select(investigations).where(investigations.c.id == investigation_id)).first()
    if row is None:
        raise NotFound(f"No diagnosis has the id {investigation_id!r}.")
    return row._mapping
