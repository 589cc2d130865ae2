"""Behind PgBouncer in transaction mode, with a pool of a few connections."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import lasthop
import lasthop.web
from lasthop._runtime.journal import process
from lasthop._store.db.database import driver_of
from lasthop._store.db.location import Location
from lasthop._store.store import Store
from tests.support.billing import Billing, attempt
from tests.support.pgbouncer import pooled
from tests.support.processes import cli_json, eventually
from tests.support.servers import ADMIN_TOKEN, bearer, serving
from tests.support.stores import StoreUnderTest
from tests.support.workers import notes, start_workers, wake

pytestmark = [pytest.mark.parametrize("store", ["postgresql"], indirect=True), pytest.mark.unmade_store]


@pytest.fixture
def pooled_url(store, postgres, monkeypatch):
    with pooled(postgres, store.url, size=3) as url:
        monkeypatch.setenv("LASTHOP_URL", f"{url}?pgbouncer=true&schema=agents")
        lasthop.init(ledger_timeout=60, admin_token=ADMIN_TOKEN)
        yield url


def test_concurrent_runs_and_their_retries_write_once(store, pooled_url):
    billing = Billing()

    def work(number):
        for _ in range(2):
            with attempt(session=f"chat-{number}") as run:
                for amount in range(3):
                    billing.create_bill(f"vendor {number}", amount)
        return run.id

    with ThreadPoolExecutor(8) as threads:
        run_ids = list(threads.map(work, range(24)))
    assert len(billing.bills) == len(set(billing.bills)) == 72
    assert {lasthop.why(run_id).state for run_id in run_ids} == {"finished"}
    assert store.sql("SELECT status, count(*) FROM agents.lasthop_effects GROUP BY status") == [("done", 72)]


def test_the_error_store_the_server_and_a_command_work(pooled_url, processes):
    with attempt() as run:
        for number in range(10):
            lasthop.capture(f"trouble {'x' * number}")
    assert lasthop.flush(60)
    with serving(lasthop.web.create_app()) as origin, httpx.Client(base_url=origin, headers=bearer(ADMIN_TOKEN)) as api:
        for _ in range(10):
            assert run.id in api.get("/api/v1/runs").raise_for_status().text
            assert "trouble" in api.get("/api/v1/errors").raise_for_status().text
    checks = {check["name"]: check["detail"] for check in cli_json("doctor")}
    assert (checks["runs"], checks["errors"][:10]) == ("1 run, 0 running", "10 records")


def test_workers_start_together_do_each_task_once_and_leave_nothing_on_the_pool(store, pooled_url, processes):
    source = """
        @lasthop.agent("fleet")
        def fleet(run, wakes):
            lasthop.tool(effect="write", name="note")(lambda: note(run, wakes))()
    """
    wakes = [wake(session=f"s{number}") for number in range(20)]
    workers = start_workers(processes, source, 2, env={"LASTHOP_LEDGER_TIMEOUT": "60"})
    eventually(lambda: store.sql("SELECT count(*) FROM agents.lasthop_agent_tasks WHERE state = 'done'") == [(20,)])
    assert sorted(each for seen in notes() for each in seen["wakes"]) == sorted(wakes)
    assert store.sql("SELECT count(*) FROM lasthop_queue_agents.dbos_migrations") == [(1,)]
    for worker in workers:
        worker.terminate()
    assert [worker.wait() for worker in workers] == [0, 0]
    eventually(lambda: store.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == [(0,)], 10)
    left = (
        "SELECT name FROM pg_prepared_statements UNION SELECT name FROM pg_settings WHERE name ~ 'timeout|search_path'"
    )
    assert [StoreUnderTest(pooled_url).sql(f"{left} AND source = 'session'") for _ in range(3)] == [[]] * 3


def test_a_search_path_that_the_pooler_drops_is_not_silently_lost(store, postgres):
    for more in ("", "ignore_startup_parameters = options"):
        with pooled(postgres, store.url, more=more) as url, pytest.raises(lasthop.StoreError, match=r"\?schema= names"):
            Store(Location.from_url(f"{url}?options=-csearch_path%3Delsewhere"))
    assert store.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


def test_statements_are_still_prepared_without_a_pooler(store):
    with process.recorder().connector.open()._database.read() as connection:
        assert driver_of(connection).prepare_threshold is not None
