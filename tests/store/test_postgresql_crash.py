"""A crash of PostgreSQL loses the commits that were not synced."""

import os
import signal
from contextlib import contextmanager, suppress

import psycopg
import pytest

import lasthop
from tests.support.postgres import Postgres, find_binaries
from tests.support.processes import eventually
from tests.support.stores import StoreUnderTest


@pytest.fixture
def own_store(postgres):
    server = Postgres(find_binaries())
    server.start()
    yield StoreUnderTest(server.url("postgres"))
    server.destroy()


def wal_writer(store):
    with suppress(psycopg.OperationalError):
        for (pid,) in store.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"):
            return pid
    return None


@contextmanager
def then_a_crash(store):
    """The WAL writer is held, so that it saves nothing in time. Its death makes the server recover."""
    held = eventually(lambda: wal_writer(store))
    os.kill(held, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(held, signal.SIGKILL)
    eventually(lambda: wal_writer(store) not in (None, held))


def test_what_flush_confirmed_outlasts_a_crash(own_store):
    lasthop.init(own_store.url)
    assert lasthop.flush()
    with then_a_crash(own_store):
        with lasthop.run("app") as run:
            pass
        assert lasthop.flush()
    assert lasthop.why(run.id).state == "finished"
