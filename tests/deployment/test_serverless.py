"""A process that is frozen or ended right after a run. The store is read by SQL, as no spool reaches another host."""

import asyncio
import signal
import time
from contextlib import closing
from pathlib import Path

import anyio
import pytest

import lasthop
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.journal import process
from lasthop._runtime.journal.recorder import Recorder
from lasthop._runtime.runs.stored_end import BRIEF_WAIT_S
from lasthop._store.db import postgresql
from tests.support.billing import Billing, attempt
from tests.support.relay import Relay

on_postgresql = pytest.mark.parametrize("store", ["postgresql"], indirect=True)


def states(store):
    return dict(store.sql("SELECT agent, state FROM lasthop_runs"))


@pytest.fixture
def waits(monkeypatch):
    """The time that each flush was allowed."""
    allowed, flush = [], Recorder.flush
    monkeypatch.setattr(Recorder, "flush", lambda self, timeout: allowed.append(timeout) or flush(self, timeout))
    return allowed


@on_postgresql
def test_the_end_is_stored_whatever_follows_it(store, processes):
    source = """
        import asyncio, contextlib, os, signal, sys, lasthop

        def sync():
            with lasthop.run("sync"):
                lasthop.tool(effect="write", name="write")(lambda: None)()
            os._exit(0)

        async def failing():
            with contextlib.suppress(ValueError):
                async with lasthop.run("async"):
                    lasthop.capture("trouble")
                    raise ValueError
            os.kill(os.getpid(), signal.SIGTERM)

        def child():
            list(lasthop.stream(iter("ab"), "child", parent=sys.argv[2]))
            print("frozen")
            os.kill(os.getpid(), signal.SIGSTOP)

        lasthop.init(ledger_timeout=60)
        asyncio.run(globals()[sys.argv[1]]())
    """
    lasthop.capture("This makes the error store.")
    with lasthop.run("parent") as parent:
        assert lasthop.flush(60)
        exits = processes.python(source, "sync", env={"AWS_LAMBDA_FUNCTION_NAME": "agent"})
        is_ended = processes.python(source, "failing", env={"K_SERVICE": "agent"})
        freezes = processes.python(source, "child", parent.id, env={"LASTHOP_SERVERLESS": "true"})
        assert (exits.wait(), is_ended.wait(), freezes.stdout.readline()) == (0, -signal.SIGTERM, "frozen\n")
        assert states(store) == {"parent": "running", "sync": "finished", "async": "stopped", "child": "finished"}
    assert store.sql("SELECT count(*) FROM lasthop_errors") == [(2,)]


@pytest.mark.sqlite_only
def test_only_the_outermost_run_waits_and_the_setting_overrides_the_platform(store, waits, monkeypatch):
    monkeypatch.setenv("VERCEL", "1")
    for setting, count in ((False, 0), (None, 1)):
        lasthop.init(serverless=setting)
        with lasthop.run("parent"), lasthop.run("child"):
            pass
        assert len(waits) == count


@pytest.mark.sqlite_only
def test_an_async_end_lets_the_loop_run_and_puts_a_cancellation_off(store):
    lasthop.init(serverless=True, ledger_timeout=60)
    lasthop.flush()

    async def handle(entered):
        async with lasthop.run("app"):
            entered.set()

    async def main():
        entered = asyncio.Event()
        with closing(store.lock_out_writers()):
            handler = asyncio.create_task(handle(entered))
            await entered.wait()
            for _ in range(3):
                handler.cancel()
                await asyncio.sleep(0.01)
            assert not handler.done()
        await asyncio.wait([handler])
        assert (handler.cancelled(), states(store)) == (True, {"app": "finished"})

    asyncio.run(main())


@pytest.mark.sqlite_only
def test_a_stream_whose_reader_has_gone_is_stored_too(store):
    lasthop.init(serverless=True, ledger_timeout=60)

    async def words():
        yield "first"
        await asyncio.sleep(60)

    async def main():
        with anyio.CancelScope() as request:  # as Starlette does it
            async for _ in lasthop.stream(words(), "app"):
                request.cancel()
        assert (request.cancelled_caught, states(store)) == (True, {"app": "cancelled"})

    asyncio.run(main())


@on_postgresql
def test_a_store_that_hangs_is_waited_for_in_full_only_once(store, waits):
    lasthop.init(serverless=True, ledger_timeout=2.5)
    process.recorder().connector.open()
    with closing(store.lock_out_writers()):
        for agent in "abc":
            with lasthop.run(agent):
                pass
        assert [allowed > BRIEF_WAIT_S for allowed in waits] == [True, False, False]
    assert lasthop.flush(60)
    with lasthop.run("d"):
        pass
    assert waits[-1] > BRIEF_WAIT_S
    assert lasthop.flush(60)
    assert states(store) == dict.fromkeys("abcd", "finished")


@on_postgresql
def test_after_a_thaw_no_write_waits_on_a_connection_that_was_dropped_in_silence(store, postgres, monkeypatch):
    billing = Billing()
    with Relay(postgres.port) as relay:
        lasthop.init(store.url.replace(str(postgres.port), str(relay.port), 1), serverless=True, ledger_timeout=30)
        process.recorder().prunes = False  # so that no connection is in use between the runs
        with attempt(task="before"):
            billing.create_bill()
        relay.forget_connections()
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + postgresql.MAX_IDLE_S)
        with attempt(task="after"):
            billing.create_bill()
        assert store.sql("SELECT state FROM lasthop_runs") == [("finished",)] * 2


def test_on_a_platform_the_spool_falls_back_on_the_temporary_folder(tmp_path, monkeypatch):
    Path("taken").touch()
    for name, value in {"VERCEL": "1", "XDG_STATE_HOME": "taken", "TMPDIR": str(tmp_path / "tmp")}.items():
        monkeypatch.setenv(name, value)
    lasthop.init("sqlite:///taken/lasthop.db")
    with lasthop.run("app"):
        pass
    assert list(Path("tmp").rglob("*.json"))
    monkeypatch.delenv("VERCEL")
    assert not any(root.startswith(str(tmp_path / "tmp")) for root in Settings.load().spool_roots)
