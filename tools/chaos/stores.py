"""A throwaway store of each kind, with the handles that faults need."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lasthop._store.db.location import Location
from lasthop._store.schema.tables import metadata
from lasthop._store.store import Store
from tests.support.postgres import Postgres, find_binaries
from tests.support.stores import StoreUnderTest
from tools.chaos.relay import LossyRelay

STORES = ("sqlite", "postgresql")
# A real full disk needs a mount, so a trigger raises its error. Sequences, since no transaction undoes or hides them.
_DISK_FULL = """
CREATE SEQUENCE chaos_is_full MINVALUE 0;
CREATE SEQUENCE chaos_refusals;
CREATE FUNCTION chaos_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF (SELECT last_value FROM chaos_is_full) = 1 THEN
        PERFORM nextval('chaos_refusals');
        RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device';
    END IF;
    RETURN NULL;
END $$;
"""
_TRIGGER = "CREATE TRIGGER refuse BEFORE INSERT OR UPDATE ON {} EXECUTE FUNCTION chaos_refuse();"


@dataclass
class ChaosStore:
    url: str
    """What the victims connect to."""
    direct: StoreUnderTest
    postgres: Postgres | None = None
    relay: LossyRelay | None = None

    @contextmanager
    def refusing_rows(self) -> Iterator[None]:
        """On PostgreSQL only: SQLite's files are written by the victims themselves."""
        if self.postgres:
            self.direct.sql("SELECT setval('chaos_is_full', 1)")
        yield
        if self.postgres:
            self.direct.sql("SELECT setval('chaos_is_full', 0)")

    def refused_statements(self) -> int:
        return self.direct.sql("SELECT last_value + is_called::int - 1 FROM chaos_refusals")[0][0]


@contextmanager
def new_store(kind: str, folder: Path) -> Iterator[ChaosStore]:
    if kind == "sqlite":
        url = f"sqlite:///{folder}/lasthop.db"
        yield ChaosStore(url, _migrated(url))
        return
    if (binaries := find_binaries()) is None:
        raise SystemExit("PostgreSQL is not installed. Install it, or pass --store sqlite.")
    postgres = Postgres(binaries)
    postgres.start()
    try:
        url = postgres.new_database()
        # Locking all tables may deadlock with a victim. One of them gives way soon, usually the victim.
        direct = _migrated(f"{url}?options=-c%20deadlock_timeout%3D400ms")
        direct.sql("ALTER ROLE test SET deadlock_timeout = '100ms'")
        direct.sql(_DISK_FULL + "".join(map(_TRIGGER.format, metadata.tables)))
        with LossyRelay(postgres.port) as relay:
            yield ChaosStore(url.replace(f":{postgres.port}/", f":{relay.port}/"), direct, postgres, relay)
    finally:
        postgres.destroy()


def _migrated(url: str) -> StoreUnderTest:
    Store(Location.from_url(url)).close()
    return StoreUnderTest(url)
