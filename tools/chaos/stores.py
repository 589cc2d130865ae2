"""A throwaway store of each kind, with the handles that faults need."""

import socket
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from lasthop._store.db.location import Location
from lasthop._store.schema.tables import metadata
from lasthop._store.store import Store
from tests.support.pgbouncer import pooled
from tests.support.ports import free_port
from tests.support.postgres import Postgres, find_binaries
from tests.support.stores import StoreUnderTest
from tools.chaos.relay import LossyRelay

STORES = ("sqlite", "postgresql", "pgbouncer", "standby")
"""The last two are PostgreSQL behind a pooler, and with a synchronous standby."""
_REPLICATING = "-c synchronous_standby_names='*' -c wal_keep_size=256MB"
_FOR_THE_HARNESS = "?target_session_attrs=read-write&options=-c%20deadlock_timeout%3D400ms"
_POOLING = "ignore_startup_parameters = options\nserver_login_retry = 0.2"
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
    standby: Postgres | None = None
    pooler_port: int | None = None
    _pooler: ExitStack = field(default_factory=ExitStack)

    def restart(self, mode: str) -> None:
        self.postgres.stop(mode)
        self.postgres.start()

    def restart_pooler(self) -> None:
        self._pooler.close()
        self._pooler.enter_context(pooled(self.postgres, "", 30, _POOLING, self.pooler_port))

    def fail_over(self) -> None:
        """The primary crashes, the standby is promoted, and a new standby takes the old primary's port."""
        self.postgres.stop("immediate")
        self.standby.promote()
        self.postgres, self.standby = self.standby, self.postgres
        self.follow_the_primary()

    def follow_the_primary(self) -> None:
        self.standby.become_a_copy_of(self.postgres)
        self.standby.start(options=_REPLICATING)

    @contextmanager
    def refusing_rows(self) -> Iterator[None]:
        """On PostgreSQL only: SQLite's files are written by the victims themselves."""
        if self.postgres:
            self.direct.sql("SELECT setval('chaos_is_full', 1)")
        try:
            yield
        finally:
            if self.postgres:
                self.direct.sql("SELECT setval('chaos_is_full', 0)")

    def keep_in(self, folder: Path) -> None:
        """SQLite's file is there already."""
        if self.postgres:
            (folder / "lasthop.sql").write_text(self.postgres.dump(self.direct.url))

    def refused_statements(self) -> int:
        return self.direct.sql("SELECT last_value + is_called::int - 1 FROM chaos_refusals")[0][0]


@contextmanager
def new_store(kind: str, folder: Path, relay: LossyRelay) -> Iterator[ChaosStore]:
    if kind == "sqlite":
        url = f"sqlite:///{folder}/lasthop.db"
        yield ChaosStore(url, _migrated(url))
        return
    if (binaries := find_binaries()) is None:
        raise SystemExit("PostgreSQL is not installed. Install it, or pass --store sqlite.")
    with ExitStack() as stack:
        servers = [Postgres(binaries) for _ in range(2 if kind == "standby" else 1)]
        for server in servers:
            stack.callback(server.destroy)
        servers[0].start(options=_REPLICATING if kind == "standby" else "")
        # Locking all tables may deadlock with a victim. One of them gives way soon, usually the victim.
        direct = _url(f"127.0.0.1:{server.port}" for server in servers) + _FOR_THE_HARNESS
        store = ChaosStore(
            "", StoreUnderTest(direct), *servers, pooler_port=free_port() if kind == "pgbouncer" else None
        )
        if store.standby:
            store.follow_the_primary()
        if store.pooler_port:
            stack.push(store._pooler)
            store.restart_pooler()
        _migrated(direct).sql(_DISK_FULL + "".join(map(_TRIGGER.format, metadata.tables)))
        store.direct.sql("ALTER ROLE test SET deadlock_timeout = '100ms'")
        store.url = _url(relay.forward(store.pooler_port or server.port) for server in servers)
        yield store


def url_through(relay: LossyRelay, listener: socket.socket, store: ChaosStore) -> str:
    return _url([relay.forward(store.postgres.port, listener)])


def _url(addresses: Iterable[str]) -> str:
    return f"postgresql://test@{','.join(addresses)}/postgres"


def _migrated(url: str) -> StoreUnderTest:
    Store(Location.from_url(url)).close()
    return StoreUnderTest(url)
