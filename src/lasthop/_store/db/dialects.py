"""Picks the kind of database for a location, and imports only that one's driver."""

from lasthop._facts.errors import StoreError, missing_extra
from lasthop._store.db.database import Database
from lasthop._store.db.location import Location


def database_at(location: Location) -> Database:
    if location.path is not None:
        from lasthop._store.db.sqlite import SQLite

        return SQLite(location)
    try:
        from lasthop._store.db.postgresql import PostgreSQL
    except ImportError as error:
        raise StoreError(str(missing_extra("PostgreSQL", "postgres", error))) from None
    return PostgreSQL(location)
