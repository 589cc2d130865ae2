"""The journal never blocks or breaks its host, and never loses a fact without counting it."""

import signal
import socket
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import openai
import pytest

import lasthop
from lasthop._facts.errors import StoreError
from lasthop._runtime.journal import outbox, process, recorder, spool
from lasthop._store.runs.journal import Journal
from lasthop.testing import Call, Reply
from tests.support.agents import plain_openai
from tests.support.billing import RATE_LIMITED, Billing, asks_for, bill
from tests.support.ports import free_port
from tests.support.postgres import Postgres, find_binaries
from tests.support.processes import cli, cli_json, eventually, python
from tests.support.relay import Relay


def spool_files():
    return process.recorder().spool.waiting()


def play_the_agent(provider):
    """Everything that the agent did and got, in order."""
    billing, first_request = Billing(), len(provider.requests)
    actions = billing.bills

    @lasthop.tool(effect="read")
    def find_vendor(name: str) -> list:
        actions.append(("find", name))
        return [name]

    calls = [Call("find_vendor", {"name": "Acme"}, "c1"), Call("create_bill", bill().arguments, "c2")]
    provider.play([asks_for(calls[0]), RATE_LIMITED, asks_for(calls[1]), Reply("Billed.")])
    with lasthop.run("billing", session="s") as run, run.stage("orchestration"):
        answer = plain_openai(provider, [find_vendor, billing.create_bill], "Bill Acme.", "stream")
    return run, (answer, actions, [request.body for request in provider.requests[first_request:]])


@pytest.mark.parametrize("condition", ["on", "slow", "hung", "failing"])
def test_an_agent_does_the_same_as_with_the_journal_off(store, provider, monkeypatch, condition):
    lasthop.init(mode="off")
    _, without_journal = play_the_agent(provider)
    lasthop.init()
    is_mended, append = threading.Event(), Journal.append

    def troubled_append(*arguments):
        if condition == "failing" and not is_mended.is_set():
            raise StoreError("disk I/O error")
        is_mended.wait({"slow": 0.5, "hung": None}.get(condition, 0))
        return append(*arguments)

    monkeypatch.setattr(Journal, "append", troubled_append)
    run, with_journal = play_the_agent(provider)
    assert with_journal == without_journal
    if condition in ("hung", "failing"):
        eventually(spool_files)
    is_mended.set()

    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.classification_confidence, len(verdict.turns)) == ("finished", "confirmed", 3)
    assert spool_files() == []


def test_a_locked_store_halts_writes_only_and_gets_the_facts_later(store, provider):
    lasthop.init(ledger_timeout=0.3)
    lasthop.flush()
    billing, read = Billing(), lasthop.tool(effect="read", name="read")(lambda: "data")
    with closing(store.lock_out_writers()), pytest.raises(lasthop.Halt) as raised, lasthop.run("billing") as run:
        with suppress(lasthop.Halt):
            billing.create_bill()
        assert (read(), plain_openai(provider, [], "Hello", "sync")) == ("data", "Done.")
    assert (raised.value.cause, billing.bills) == ("ledger_unavailable", [])
    verdict = lasthop.why(run.id)
    assert (verdict.terminal_blocker, verdict.cause, verdict.retry_safety) == (
        "tool_execution",
        "ledger_unavailable",
        "safe",
    )
    assert len(verdict.turns) == 1


def test_a_result_that_the_store_cannot_take_reaches_the_caller_and_the_ledger_later(store):
    lasthop.init(ledger_timeout=1)
    locks = []

    @lasthop.tool(effect="write")
    def create_bill():
        locks.append(store.lock_out_writers())
        return "bill 1"

    lasthop.flush()
    with lasthop.run("billing") as run:
        assert create_bill() == "bill 1"
    locks[0].close()
    assert [effect.status for effect in lasthop.why(run.id).side_effects] == ["done"]


def test_observe_mode_writes_without_the_ledger_and_says_that_a_retry_may_duplicate(store):
    lasthop.init(mode="observe", ledger_timeout=0.2)
    lasthop.flush()
    billing = Billing()
    with closing(store.lock_out_writers()), lasthop.run("billing") as run:
        billing.create_bill()
    assert (len(billing.bills), lasthop.why(run.id).retry_safety) == (1, "may_duplicate")


ONE_RUN = """
    import lasthop
    with lasthop.run("app") as run, run.stage("delivery"):
        print(run.id)
"""


@pytest.mark.starts_processes
def test_a_process_exits_while_the_store_hangs_and_another_delivers_its_facts(store):
    cli("demo")
    with closing(store.lock_out_writers()):
        run_id = python(ONE_RUN).stdout.strip()
        assert spool_files()
    verdict = cli_json("why", run_id)
    assert (verdict["state"], verdict["facts_missing"], len(verdict["timeline"])) == ("finished", 0, 1)
    assert spool_files() == []


def test_the_wait_at_exit_is_bounded_by_its_limit(monkeypatch):
    waits = []
    monkeypatch.setattr(recorder.Recorder, "flush", lambda self, timeout: waits.append(timeout))
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        lasthop.init(f"postgresql://test@127.0.0.1:{silent_server.getsockname()[1]}/test")
        with lasthop.run("app"):
            pass
        process.close_all()
    assert 0 < sum(waits) <= process.EXIT_WAIT_S < 2
    assert spool_files()


def test_facts_outlast_a_postgresql_that_is_down_and_restarts(postgres):
    server = Postgres(find_binaries())
    lasthop.init(server.url("postgres"))
    with lasthop.run("app", session="s") as while_down:
        pass
    assert (lasthop.flush(), while_down.number) == (False, None)
    server.start()
    try:
        assert lasthop.why(while_down.id).state == "finished"
        server.stop()
        server.start()
        with lasthop.run("app", session="s") as after_restart:
            Billing().create_bill()
        assert (while_down.number, after_restart.number) == (1, 2)
    finally:
        server.destroy()


def test_a_postgresql_that_stops_answering_cannot_hold_a_write_for_ever(postgres):
    billing = Billing()
    with Relay(postgres.port) as relay:
        lasthop.init(postgres.new_database().replace(str(postgres.port), str(relay.port)), ledger_timeout=0.5)
        lasthop.flush()
        relay.flowing.clear()
        with pytest.raises(lasthop.Halt, match="no answer within"), lasthop.run("billing") as run:
            billing.create_bill()
        relay.flowing.set()
        assert (billing.bills, lasthop.why(run.id).cause) == ([], "ledger_unavailable")


@pytest.mark.starts_processes
def test_dropped_facts_are_counted_and_lower_that_runs_confidence(store, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_QUEUED", 20)
    monkeypatch.setattr(spool, "MAX_BYTES", 0)
    with lasthop.run("app") as untouched:
        lasthop.flush()
    lasthop.flush()
    with closing(store.lock_out_writers()), lasthop.run("app") as flooded:
        for _ in range(500):
            with flooded.stage("orchestration"):
                pass

    verdict = lasthop.why(flooded.id)
    ((stored,),) = store.sql(f"SELECT count(*) FROM lasthop_facts WHERE run_id = '{flooded.id}'")
    assert 0 < verdict.facts_missing == 1001 - stored
    assert (verdict.state, verdict.classification_confidence, verdict.retry_safety) == (
        "finished",
        "partial",
        "unknown",
    )
    assert lasthop.why(untouched.id).classification_confidence == "confirmed"
    assert f"{verdict.facts_missing:,} records dropped" in cli("doctor").stdout


def test_with_no_store_and_no_spool_memory_stays_bounded_and_the_loss_is_reported(monkeypatch, caplog):
    monkeypatch.setattr(outbox, "MAX_QUEUED", 100)
    monkeypatch.setattr(spool, "MAX_BYTES", 0)
    lasthop.init(f"postgresql://test@127.0.0.1:{free_port()}/test")
    for _ in range(5):
        with lasthop.run("app") as run:
            for _ in range(40):
                with run.stage("orchestration"):
                    pass
        assert not lasthop.flush()
        assert process.recorder().outbox.in_memory <= 100
    process.close_all()
    assert "dropped 405 records" in caplog.text


@pytest.mark.starts_processes
def test_a_damaged_spool_file_is_kept_and_holds_nothing_up(store):
    folder = Path(process.recorder().spool.folders[0])
    folder.mkdir(parents=True)
    (folder / "0.v1.json").write_text('{"id": "0", "at": 1, "runs": [{"hea')
    (folder / "1.v2.json").write_text("from a later release")
    run_id = python(ONE_RUN).stdout.strip()
    assert cli_json("why", run_id)["state"] == "finished"
    assert sorted(path.name for path in folder.iterdir()) == ["0.v1.json.damaged", "1.v2.json"]
    assert "1 damaged" in cli("doctor").stdout


WAITS_TO_BE_KILLED = """
    import sys, lasthop

    @lasthop.tool(effect="write", summary="Pay {vendor}")
    def pay(vendor):
        if vendor == "Birch":
            print(run.id)
            sys.stdin.readline()

    with lasthop.run("payments") as run:
        pay("Acme")
        pay("Birch")
"""


def test_kill_9_gives_lost_with_its_writes(store, processes):
    agent = processes.python(WAITS_TO_BE_KILLED, env={"LASTHOP_LOST_AFTER": "0.5"})
    run_id = agent.stdout.readline().strip()
    agent.kill()
    eventually(lambda: lasthop.why(run_id).state == "lost")
    verdict = lasthop.why(run_id)
    assert (verdict.cause, verdict.terminal_blocker, verdict.classification_confidence) == (
        "process_lost",
        "unknown",
        "partial",
    )
    assert ([effect.status for effect in verdict.side_effects], verdict.retry_safety) == (
        ["done", "in_doubt"],
        "needs_decision",
    )
    assert [run["run_id"] for run in cli_json("runs", "--state", "lost")] == [run_id]
    assert cli_json("runs", "--state", "running") == []
    assert "Already done: Pay Acme\nMay or may not have happened: Pay Birch\n" in cli("why").stdout


def test_a_slow_run_is_not_lost_and_a_frozen_ones_own_word_replaces_lost(store, processes):
    agent = processes.python(WAITS_TO_BE_KILLED, env={"LASTHOP_LOST_AFTER": "3"})
    run_id = agent.stdout.readline().strip()
    time.sleep(4)
    assert (lasthop.why(run_id).state, lasthop.why(run_id).side_effects[1].status) == ("running", "in_flight")
    agent.send_signal(signal.SIGSTOP)
    eventually(lambda: lasthop.why(run_id).state == "lost")
    agent.send_signal(signal.SIGCONT)
    agent.communicate("\n")
    assert (lasthop.why(run_id).state, lasthop.why(run_id).side_effects[1].status) == ("finished", "done")


def test_an_error_in_the_tap_is_contained_and_leaves_the_call_alone(store, provider, monkeypatch):
    from lasthop._runtime.base.containment import contained_errors
    from lasthop._wire.reader import ReplyReader

    monkeypatch.setattr(ReplyReader, "feed", lambda self, data: 1 / 0)
    with lasthop.run("app") as run:
        reply = openai.OpenAI(base_url=provider.base_url, api_key="none").chat.completions.create(
            model="m", messages=[]
        )
    assert reply.choices[0].message.content == "Done."
    assert isinstance(contained_errors.pop(), ZeroDivisionError)
    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.classification_confidence, verdict.retry_safety) == (
        "finished",
        "partial",
        "unknown",
    )
