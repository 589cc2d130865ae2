"""The URLs that hosts hand out, and the databases behind them. No test connects to a host that it names."""

import hashlib
from contextlib import closing, suppress
from pathlib import Path

import pytest

import lasthop
from lasthop._runtime.base.settings import Settings
from lasthop._store.db.location import Location
from lasthop._store.db.url_parameters import parameters_of
from lasthop._store.store import Store
from tests.support.billing import Billing, attempt
from tests.support.error_records import records
from tests.support.ports import free_port
from tests.support.processes import python
from tests.support.stores import StoreUnderTest
from tests.support.workers import notes, start_workers, wake

on_postgresql = pytest.mark.parametrize("store", ["postgresql"], indirect=True)
ANY_TEXT = "Müller 北京 🙂 \x1a01f642"


@pytest.mark.parametrize(
    ("query", "for_libpq"),
    [
        ("pgbouncer=true&connection_limit=1&pool_timeout=0&schema=public", {}),
        ("sslmode=require&supa=base-pooler.x", {"sslmode": "require"}),
        ("workaround=supabase-pooler.vercel&prepared_statement_cache_size=0", {}),
        ("sslmode=require&channel_binding=require", {"sslmode": "require", "channel_binding": "require"}),
        ("options=endpoint%3Dep-cool-1", {"options": "endpoint=ep-cool-1"}),
        ("options=endpoint=ep-cool-1&user=me@server", {"options": "endpoint=ep-cool-1", "user": "me@server"}),
        ("ssl=require", {"sslmode": "require"}),
        ("ssl=True", {"sslmode": "require"}),
        ("ssl=false", {"sslmode": "disable"}),
        ("sslmode=no-verify", {"sslmode": "require"}),
        ("sslmode=verify-full&ssl=true", {"sslmode": "verify-full"}),
        ("ssl=verify-full&sslmode=prefer", {"sslmode": "verify-full"}),
        ("ssl=true&sslmode=prefer", {"sslmode": "prefer"}),
        ("host=a:5432&host=b:6432", {"host": "a,b", "port": "5432,6432"}),
        ("host=a&host=b", {"host": "a,b"}),
        ("host=a&host=b:6432", {"host": "a,b", "port": ",6432"}),
        ("host=a&host=b:6432&port=7", {"host": "a,b", "port": "7,6432"}),
        ("host=/cloudsql/project:region:db", {"host": "/cloudsql/project:region:db"}),
    ],
)
def test_parameters_are_followed_or_ignored(query, for_libpq):
    location = Location.from_url(f"postgres+asyncpg://me:hun?ter2@db.invalid/app?{query}")
    assert parameters_of(location.url)[:2] == ("postgresql://me:hun?ter2@db.invalid/app", for_libpq)


def test_every_parameter_of_libpq_is_passed_on():
    from psycopg import pq

    for name in {option.keyword.decode() for option in pq.Conninfo.get_defaults()}:
        assert parameters_of(f"postgresql:///app?{name}=require").libpq == {name: "require"}


@pytest.mark.parametrize(
    ("url", "named"),
    [
        ("postgresql://me:hunter2@db.invalid/app?sslidentity=me.p12", "'sslidentity'"),
        ("postgresql://me:hunter2@db.invalid/app?sslaccept=strict", "sslmode=verify-full"),
        ("postgresql://me:hunter2@db.invalid/app?ssl=maybe", "'ssl' must be one of"),
        ("postgresql://me:hunter2@db.invalid/app?schema=a,b", "'schema'"),
        ("postgresql://me:hunter2@db.invalid/app?schema=a%22", "'schema'"),
        ("postgresql://me:a/b?hunter2=c@db.invalid/app", "percent-encoded"),
        ("postgresql://db.invalid/app?password=a&hunter2", "percent-encoded"),
        ("sqlite:///x.db?mode=ro", "'mode'"),
    ],
)
def test_any_other_is_named_at_init_without_the_password(url, named):
    with pytest.raises(lasthop.SettingsError, match=named) as refusal:
        lasthop.init(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.starts_processes
def test_init_reads_a_url_without_a_driver():
    python(
        """
        import sys, lasthop
        lasthop.init("postgresql+pg8000://127.0.0.1:1/app?pgbouncer=true")
        assert not {"psycopg", "sqlalchemy"} & sys.modules.keys()
        """
    )


def test_a_url_keeps_the_spool_that_it_had():
    location = Location.from_url("postgres://me:hunter2@db.invalid/app?ssl=true&options=-csearch_path%3Dx")
    before = "postgresql://me:[redacted]@db.invalid/app?ssl=true&options=-csearch_path%3Dx"
    assert location.fingerprint == hashlib.sha256(before.encode()).hexdigest()[:16]


def test_sqlite_parameters_are_no_part_of_the_name_unless_such_a_store_exists(tmp_path, monkeypatch):
    url = "sqlite:///x.db?check_same_thread=false"
    assert Location.from_url(url).path == Location.from_url("sqlite:///file:x.db?uri=true").path == f"{tmp_path}/x.db"
    Path("x.db?check_same_thread=false").touch()
    for name, value in Settings.load(url=url).as_environment().items():
        monkeypatch.setenv(name, value)
    assert Settings.load().url.path == f"{tmp_path}/x.db?check_same_thread=false"
    assert Settings.load().errors_location.path == f"{tmp_path}/x-errors.db?check_same_thread=false"


@on_postgresql
def test_tls_is_not_given_up_for_a_server_without_it(store):
    for query in ("ssl=require", "sslmode=no-verify"):
        with pytest.raises(lasthop.StoreError, match="turn TLS on"):
            Store(Location.from_url(f"{store.url}?{query}"))


@on_postgresql
def test_a_schema_holds_a_store_of_its_own(store):
    billing = Billing()
    for query in ("", "?schema=public", "?schema=Other-one"):
        lasthop.init(store.url + query, ledger_timeout=60)
        with attempt():
            billing.create_bill()
        assert lasthop.flush(60)
    counts = [store.sql(f"SELECT count(*) FROM {schema}.lasthop_runs") for schema in ("public", '"Other-one"')]
    assert (len(billing.bills), counts) == (2, [[(2,)], [(1,)]])


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_of_another_encoding_holds_any_text(postgres, encoding):
    url, billing = postgres.new_database(encoding=encoding), Billing()
    lasthop.init(url, ledger_timeout=60)
    pins = []
    for _ in range(2):
        with suppress(ValueError), attempt(session=ANY_TEXT, tags={"who": ANY_TEXT}) as run:
            pins.append(run.pins())
            run.pin(ANY_TEXT)
            billing.create_bill(ANY_TEXT)
            lasthop.capture(ANY_TEXT)
            raise ValueError(ANY_TEXT)
    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.session, len(billing.bills)) == ("stopped", ANY_TEXT, 1)
    assert pins == [[], [ANY_TEXT]]
    assert "Draft bill for Müller 北京 🙂" in str(run.notice())
    assert {record.session for record in records(text="北京")} == {ANY_TEXT}
    # As release 0.1.0 stored it, so that the same session is still found.
    assert StoreUnderTest(f"{url}?client_encoding=utf8").sql("SELECT session FROM lasthop_runs")[0][0][:6] == "Müller"


def test_a_worker_takes_several_hosts_and_another_encoding(postgres, processes, monkeypatch):
    hosts = f"127.0.0.1:{free_port()},127.0.0.1:{postgres.port}"
    url = postgres.new_database(encoding="LATIN1").replace(f"127.0.0.1:{postgres.port}", hosts)
    monkeypatch.setenv("LASTHOP_URL", url.replace("postgresql:", "postgresql+asyncpg:") + "?ssl=prefer")
    start_workers(processes, "lasthop.agent('fleet')(lambda run, wakes: note(run, wakes))")
    wake(session=ANY_TEXT)
    assert notes(1)[0]["session"] == ANY_TEXT


@on_postgresql
def test_of_several_hosts_one_that_only_reads_serves_if_none_writes(store, postgres):
    store.sql(f"ALTER DATABASE {store.url.rpartition('/')[2]} SET default_transaction_read_only = on")
    with (
        closing(Store(Location.from_url(store.url.replace("@", f"@127.0.0.1:{free_port()},")))) as opened,
        pytest.raises(lasthop.StoreError, match="point the URL at the primary"),
    ):
        opened.describe()
