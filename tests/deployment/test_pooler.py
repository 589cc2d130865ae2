"""Behind PgBouncer in transaction mode, with a pool of two connections."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import lasthop
from lasthop._runtime.journal import process
from lasthop._store.db.database import driver_of
from tests.support.billing import Billing, attempt
from tests.support.pgbouncer import pooled

pytestmark = [pytest.mark.parametrize("store", ["postgresql"], indirect=True), pytest.mark.unmade_store]


@pytest.fixture
def pooled_url(store, postgres, monkeypatch):
    with pooled(postgres, store.url) as url:
        monkeypatch.setenv("LASTHOP_URL", f"{url}?pgbouncer=true&schema=agents")
        lasthop.init(ledger_timeout=60)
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


def test_statements_are_still_prepared_without_a_pooler(store):
    with process.recorder().connector.open()._database.read() as connection:
        assert driver_of(connection).prepare_threshold is not None
