"""Many tasks at once share commits and threads, and none of them pays for another."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import Mock

import pytest

import lasthop
from lasthop._runtime.base.batching import Batcher
from lasthop._runtime.base.threads import Pool
from lasthop._runtime.gate import committing
from lasthop._store.db.outages import no_answer
from lasthop._store.ledger import changing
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

    def change(self, changes, patience):
        seen.append((len(changes), set(threading.enumerate())))
        time.sleep(0.02)
        return plain(self, changes, patience)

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


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_many_held_tasks_share_one_wait_for_their_locks(store, monkeypatch):
    lasthop.init(ledger_timeout=1)
    billing, waits, plain = Billing(), [], Ledger.change
    all_at_once(billing, 40)

    def change(self, changes, patience):
        waits.append(patience.for_a_lock)
        return plain(self, changes, patience)

    monkeypatch.setattr(Ledger, "change", change)
    with closing(store.connect()) as frozen:
        frozen.execute("BEGIN; SELECT * FROM lasthop_counters WHERE name LIKE 'ledger:%' FOR UPDATE")
        results = all_at_once(billing, 45)
    assert [isinstance(result, lasthop.Halt) for result in results] == [True] * 40 + [False] * 5
    assert sum(waits) < 5  # each for itself would make it 10


def silent_for(monkeypatch, *tries):
    """Each try is silent for so many seconds, or healthy if that is 0. Gives the patience that each had."""
    had, plain = [], Ledger.change

    def change(self, changes, patience):
        had.append(patience)
        if len(had) <= len(tries) and (seconds := tries[len(had) - 1]):
            time.sleep(seconds)
            raise no_answer(self._database.location, seconds)
        return plain(self, changes, patience)

    monkeypatch.setattr(Ledger, "change", change)
    return had


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_a_write_with_little_time_left_does_not_shorten_the_transaction(store, monkeypatch):
    lasthop.init(ledger_timeout=4)
    billing, plain = Billing(), changing.save_changes
    all_at_once(billing, 1)
    had, pauses = silent_for(monkeypatch, 3), [1.5]

    def slowly(*arguments):
        time.sleep(pauses.pop() if pauses else 0)
        plain(*arguments)

    monkeypatch.setattr(changing, "save_changes", slowly)
    assert asyncio.run(in_a_task(billing, 1)) == {"bill": 2}
    assert (had[1].until_locked < 1, had[1].in_all) == (True, 4)


@pytest.mark.sqlite_only
def test_two_short_silences_do_not_count_the_healthy_time_between_them(store, monkeypatch):
    lasthop.init(ledger_timeout=1)
    billing, plain = Billing(), changing.save_changes
    silent_for(monkeypatch, 0.05, *[0] * 12, 0.05)
    monkeypatch.setattr(changing, "save_changes", lambda *arguments: (time.sleep(0.1), plain(*arguments)))

    async def main():
        async with attempt():
            await asyncio.gather(*(billing.acreate_bill("Acme", amount) for amount in range(14)))

    asyncio.run(main())
    assert statuses(store) == {"done": 14}


@pytest.mark.sqlite_only
def test_a_transaction_takes_a_bounded_amount_of_content(store, commits, monkeypatch):
    monkeypatch.setattr(committing, "_BATCH_BYTES", 30_000)
    write = lasthop.tool(effect="write", name="write")(_long_text)

    async def one(task):
        async with attempt(session=None, task=task):
            await write()

    async def main():
        await asyncio.gather(*map(one, range(30)))

    asyncio.run(main())
    assert statuses(store) == {"done": 30}
    assert len(commits) >= 10


async def _long_text():
    return "word " * 2_000


@pytest.mark.sqlite_only
def test_a_write_whose_wait_a_signal_has_ended_is_not_left_in_doubt(store, monkeypatch):
    billing, plain, has_halted = Billing(), Ledger.change, threading.Event()
    is_busy = threading.Event()

    def change(self, changes, patience):
        is_busy.set()
        assert has_halted.wait(20)
        return plain(self, changes, patience)

    def soft_time_limit(batcher, job):
        add(batcher, job)
        if isinstance(job, committing.IntentCommit) and threading.current_thread() is threading.main_thread():
            raise TimeoutError

    add = Batcher.add
    monkeypatch.setattr(Ledger, "change", change)
    monkeypatch.setattr(Batcher, "add", soft_time_limit)
    monkeypatch.setattr("lasthop._runtime.gate.admitting.contain", lambda error: None)
    other = threading.Thread(target=asyncio.run, args=[in_a_task(billing, 1)])
    other.start()
    assert is_busy.wait(20)
    with pytest.raises(lasthop.Halt), attempt():
        billing.create_bill("Birch")
    has_halted.set()
    other.join()
    eventually(lambda: lasthop.flush() and statuses(store) == {"done": 1, "refused": 1})


def test_a_pool_keeps_its_place_when_ctrl_c_meets_the_start_of_a_thread(monkeypatch):
    pool = Pool(1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(threading.Thread, "start", Mock(side_effect=KeyboardInterrupt))
        pool.start(int)
    assert pool.start(int, "7").result(20) == 7


@pytest.mark.unmade_store
@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_a_read_goes_on_while_the_store_is_making_its_tables(store, monkeypatch):
    plain, has_read = migrate.ScriptDirectory, threading.Event()
    monkeypatch.setattr(migrate, "ScriptDirectory", lambda folder: has_read.wait(30) and plain(folder))
    lasthop.init(ledger_timeout=1)
    billing = Billing()
    with attempt():
        lasthop.tool(effect="read", name="look")(has_read.set)()
        billing.create_bill("Acme")
    assert statuses(store) == {"done": 1}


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
