"""Many tasks at once share commits and threads, and none of them pays for another."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import lasthop
from lasthop._store.ledger.area import Ledger
from lasthop._store.schema import migrate
from tests.support.billing import Billing, attempt
from tests.support.processes import eventually


async def in_a_task(billing, task):
    async with attempt(session=f"chat-{task}", task=task):
        return await billing.acreate_bill("Acme", task)


def all_at_once(billing, count):
    async def main():
        return await asyncio.gather(*(in_a_task(billing, task) for task in range(count)), return_exceptions=True)

    return asyncio.run(main())


def statuses(store):
    return dict(store.sql("SELECT status, count(*) FROM lasthop_effects GROUP BY status"))


@pytest.fixture
def commits(monkeypatch):
    """The size of each, and the threads that were alive then. Each takes a moment, as on a slow disk."""
    seen, plain = [], Ledger.change

    def change(self, changes, timeout):
        seen.append((len(changes), set(threading.enumerate())))
        time.sleep(0.02)
        return plain(self, changes, timeout)

    monkeypatch.setattr(Ledger, "change", change)
    return seen


def test_500_tasks_share_their_commits_and_a_few_threads(store, commits):
    billing, before = Billing(), set(threading.enumerate())
    assert [type(result) for result in all_at_once(billing, 500)] == [dict] * 500
    assert statuses(store) == {"done": 500}
    assert len(commits) < 100
    assert max(len(threads - before) for _, threads in commits) <= 8

    assert [type(result) for result in all_at_once(billing, 30)] == [dict] * 30
    assert sorted(amount for _, amount in billing.bills) == list(range(500))


def test_threads_share_their_commits_too(store, commits):
    billing = Billing()

    def in_a_thread(task):
        with attempt(task=task):
            billing.create_bill("Acme", task)

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(in_a_thread, range(20)))
    assert statuses(store) == {"done": 20}
    assert max(size for size, _ in commits) > 1


@pytest.mark.sqlite_only
def test_a_wait_behind_commits_that_succeed_is_no_outage(store, commits):
    lasthop.init(ledger_timeout=1)
    billing = Billing()

    async def main():
        async with attempt():  # one task's writes cannot share a commit, so the last waits for 60
            await asyncio.gather(*(billing.acreate_bill("Acme", amount) for amount in range(60)))

    asyncio.run(main())
    assert statuses(store) == {"done": 60}


def test_in_an_outage_all_that_wait_halt_together(store, commits):
    lasthop.init(ledger_timeout=0.5)
    billing = Billing()
    all_at_once(billing, 1)
    commits.clear()
    with closing(store.lock_out_writers()):
        halts = all_at_once(billing, 300)
    assert {halt.cause for halt in halts} == {"ledger_unavailable"}
    assert len(billing.bills) == 1
    assert len(commits) < 30


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_a_task_whose_lock_is_held_elsewhere_halts_alone(store, commits):
    lasthop.init(ledger_timeout=2)
    billing = Billing()
    all_at_once(billing, 1)
    with closing(store.connect()) as frozen:
        frozen.execute("BEGIN; SELECT * FROM lasthop_counters WHERE name LIKE 'ledger:%' FOR UPDATE")

        async def main():
            held = asyncio.create_task(in_a_task(billing, 0))
            await asyncio.to_thread(eventually, lambda: len(commits) > 2)
            await asyncio.gather(*(in_a_task(billing, task) for task in range(1, 20)))
            return await held

        with pytest.raises(lasthop.Halt) as halt:
            asyncio.run(main())
    assert (halt.value.cause, statuses(store)) == ("ledger_unavailable", {"done": 20})


@pytest.mark.unmade_store
def test_a_store_that_is_still_making_its_tables_is_no_outage(store, monkeypatch):
    plain = migrate.ScriptDirectory

    def on_a_busy_machine(folder):
        time.sleep(2.5)
        return plain(folder)

    monkeypatch.setattr(migrate, "ScriptDirectory", on_a_busy_machine)
    lasthop.init(ledger_timeout=1)
    billing = Billing()
    with lasthop.run("billing") as run:
        billing.create_bill("Acme")
    assert (lasthop.why(run.id).state, statuses(store)) == ("finished", {"done": 1})
