"""The store of error records. It shares no table, connection or lock with the ledger, even in one database."""

import os
import time
from collections.abc import Iterator
from contextlib import closing

import msgspec
import sqlalchemy as sa

from lasthop._facts.error_records import ErrorBatch, ErrorFilter, ErrorGroup, ErrorRecord, ErrorTally
from lasthop._facts.moments import DAY_S
from lasthop._store.db.database import DEFAULT_TIMEOUT_S, Database
from lasthop._store.db.dialects import database_at
from lasthop._store.db.fork_barrier import fork_barrier
from lasthop._store.db.location import Location
from lasthop._store.errors import queries
from lasthop._store.errors.tables import HISTORY, bodies, errors, tags, tallies, writers
from lasthop._store.schema.migrate import migrate, stored_revision

_STEP = 500
_WRITERS_KEPT_S = 7 * DAY_S


class ErrorStore:
    """Every method raises `StoreError` in an outage."""

    def __init__(self, location: Location) -> None:
        self._database = _database_at(location)
        try:
            migrate(self._database, HISTORY)
        except BaseException:
            self._database.close()
            raise

    @staticmethod
    def exists(location: Location) -> bool:
        """Finds out without creating anything."""
        if location.path is not None:
            return os.path.exists(location.path)
        with closing(_database_at(location)) as database:
            return stored_revision(database, HISTORY) is not None

    def close(self) -> None:
        self._database.close()

    def records(self, wanted: ErrorFilter) -> list[ErrorRecord]:
        """Newest first."""
        with self._database.read(DEFAULT_TIMEOUT_S) as connection:
            return queries.find_records(connection, wanted)

    def groups(self, wanted: ErrorFilter) -> list[ErrorGroup]:
        """The group with the newest matching record first."""
        with self._database.read(DEFAULT_TIMEOUT_S) as connection:
            return queries.find_groups(connection, wanted)

    def first_of_new_groups(self, since: float) -> list[ErrorRecord]:
        with self._database.read(DEFAULT_TIMEOUT_S) as connection:
            return queries.first_of_new_groups(connection, since)

    def totals(self) -> dict[str, int]:
        """How many unexpired errors were `stored`, `suppressed` by a rate limit, and `dropped` from a full queue."""
        with self._database.read(DEFAULT_TIMEOUT_S) as connection:
            return queries.totals(connection)

    def append(self, batch: ErrorBatch) -> None:
        with self._database.write() as connection:
            if not self._is_new(connection, batch):
                return
            _insert(connection, batch.records)
            for amendment in batch.amendments:
                amend = sa.update(errors).where(errors.c.id == amendment.id)
                connection.execute(amend.values(level=amendment.level, status=amendment.status))
                if amendment.request_id is not None:
                    connection.execute(
                        amend.where(errors.c.request_id.is_(None)).values(request_id=amendment.request_id)
                    )
            self._add_up(connection, batch.tallies)

    def forget(self, session: str) -> None:
        if sum(self._delete_in_steps(errors.c.session == session, synced=True)):
            self._database.compact()

    def prune_steps(self) -> Iterator[int]:
        """Each step is one transaction, and says how many expired records it deleted."""
        now, deleted = time.time(), 0
        for deleted in self._delete_in_steps(errors.c.expires_at <= now):
            yield deleted
        with self._database.write() as connection:
            for table in (tallies, writers):
                connection.execute(sa.delete(table).where(table.c.expires_at <= now))
        if deleted:
            self._database.compact()

    def _is_new(self, connection: sa.Connection, batch: ErrorBatch) -> bool:
        latest = {"batch": batch.number, "expires_at": time.time() + _WRITERS_KEPT_S}
        note = self._database.insert(writers).values(id=batch.writer, **latest)
        note = note.on_conflict_do_update(index_elements=["id"], set_=latest, where=writers.c.batch < batch.number)
        return bool(connection.execute(note.execution_options(preserve_rowcount=True)).rowcount)

    def _add_up(self, connection: sa.Connection, counted: dict[str, ErrorTally]) -> None:
        # Always in one order, so that two writers cannot deadlock.
        rows = [
            {"fingerprint": fingerprint, "minute": int(tally.at // 60), **msgspec.structs.asdict(tally)}
            for fingerprint, tally in sorted(counted.items())
        ]
        if rows:
            insert = self._database.insert(tallies)
            sums = {name: tallies.c[name] + insert.excluded[name] for name in ("suppressed", "dropped")}
            changes = {**sums, "expires_at": insert.excluded.expires_at}
            connection.execute(insert.on_conflict_do_update(index_elements=tallies.primary_key, set_=changes), rows)

    def _delete_in_steps(self, condition: sa.ColumnElement[bool], *, synced: bool = False) -> Iterator[int]:
        while True:
            with self._database.write(synced=synced) as connection:
                self._database.lock(connection, ["error deletion"])
                ids = list(connection.scalars(sa.select(errors.c.id).where(condition).limit(_STEP)))
                if not ids:
                    return
                for column in (tags.c.error_id, bodies.c.error_id, errors.c.id):
                    connection.execute(sa.delete(column.table).where(column.in_(ids)))
            yield len(ids)


def _database_at(location: Location) -> Database:
    with fork_barrier:
        return database_at(location)


def _insert(connection: sa.Connection, records: list[ErrorRecord]) -> None:
    rows_by_table = {
        errors: [{column.name: getattr(record, column.name) for column in errors.c} for record in records],
        bodies: [
            {"error_id": record.id, "folded": _folded(record), "body": msgspec.json.encode(record).decode()}
            for record in records
        ],
        tags: [
            {"error_id": record.id, "name": name, "value": value}
            for record in records
            for name, value in record.tags.items()
        ],
    }
    for table, rows in rows_by_table.items():
        if rows:
            connection.execute(sa.insert(table), rows)


def _folded(record: ErrorRecord) -> str:
    return "\n".join(filter(None, (record.error_type, record.message, record.traceback))).casefold()
