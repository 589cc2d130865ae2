"""Picks the kind of database for a location, and imports only that one's driver."""

from lasthop._store.db.database import Database
from lasthop._store.db.location import Location
from lasthop._store.db.outages import lasting


def database_at(location: Location) -> Database:
    if location.path is not None:
        from lasthop._store.db.sqlite import SQLite

        return SQLite(location)
    try:
        from lasthop._store.db.postgresql import PostgreSQL
    except ImportError as error:
        missing = error.name or "a library that did not load"
        raise lasting(f"PostgreSQL needs {missing}", "run: pip install 'lasthop[postgres]'") from None
    return PostgreSQL(location)
