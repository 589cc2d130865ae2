"""Autonomous agents, in real worker processes."""

import itertools
import signal
import sys
import time
from pathlib import Path

import pytest

import lasthop
from lasthop._operations.access import open_store
from lasthop.testing import HttpError, Reply
from tests.support.outside import Outside
from tests.support.processes import LASTHOP, cli, cli_json, eventually, finish
from tests.support.samples import ROOT
from tests.support.workers import freeze, notes, start_workers, wake

BILLING = """
    from tests.support.outside import Biller

    @lasthop.agent("fleet", backoff=0)
    def fleet(run, wakes):
        def at(point, vendor):
            if (run.attempt, point, vendor) == (1, os.environ["POINT"], "Birch"):
                note(run, wakes, waits=True)
                wait_for("go")

        biller = Biller(os.environ["OUTSIDE"], os.environ.get("REMEDY", "reconcile"), at)
        try:
            for vendor in ("Acme", "Birch", f"Cedar {run.attempt}"):
                biller.bill(vendor)
        except lasthop.Halt as halt:
            note(run, halted=halt.cause)
            raise
        note(run, wakes, done=True)
"""


def dead_letters(count):
    eventually(lambda: len(open_store().agent_tasks.set_aside()) == count)
    return cli_json("dead-letters")


def test_a_burst_gives_a_few_runs_that_never_overlap_and_every_wake_is_in_one_task(store, processes):
    overdue = [wake("scheduled", at=time.time() - 3600 - number) for number in range(20)]
    source = """
        @lasthop.agent("fleet", debounce={"state": 1})
        def fleet(run, wakes):
            began = time.time()
            time.sleep(0.1)
            note(run, wakes, began=began)
    """
    start_workers(processes, source, 2)
    assert notes(1)[0]["wakes"] == overdue[::-1]
    started = time.time()
    burst = [wake(data={"n": number}) for number in range(1000)]
    windows = time.time() - started
    eventually(lambda: sum(len(seen["wakes"]) for seen in notes()) >= 1020)
    runs = notes()
    assert sorted(each for seen in runs for each in seen["wakes"]) == sorted(overdue + burst)
    assert len({seen["task"] for seen in runs}) == len(runs) <= windows + 5
    assert all(one["at"] <= other["began"] for one, other in itertools.pairwise(runs))
    assert [seen["number"] for seen in runs] == list(range(1, len(runs) + 1))
    assert max(len(seen["wakes"]) for seen in runs) <= 500


@pytest.mark.sqlite_only
def test_a_human_does_not_wait_for_the_state_window_and_a_later_wake_waits_for_its_time(store, processes):
    source = """
        @lasthop.agent("fleet", debounce={"state": 3600, "human": 1})
        async def fleet(run, wakes):
            await asyncio.sleep(0)
            note(run, wakes, data=[wake.data for wake in wakes])
    """
    start_workers(processes, source)
    assert wake("first", data={"é": [1]}, key="k") == wake("again", key="k")
    assert (notes(1)[0]["reasons"], notes(1)[0]["data"]) == (["first"], [{"é": [1]}])
    wake("held")
    wake("again", key="k")
    wake("tomorrow", priority="human", at=time.time() + 86400)
    wake("soon", priority="human", at=(soon := time.time() + 1.5))
    wake("elsewhere", session="other")
    assert notes(1, session="other")[0]["reasons"] == ["elsewhere"]
    second = notes(2, session="s")[1]
    assert (second["reasons"], second["at"] >= soon) == (["held", "soon"], True)


def test_of_three_workers_one_is_killed_in_mid_write_and_nothing_is_done_twice(store, processes):
    with Outside() as outside:
        workers = start_workers(processes, BILLING, 3, env={"OUTSIDE": outside.url, "POINT": "after_action"})
        wake()
        (first,) = notes(1, waits=True)
        later = wake("later", priority="human")
        next(worker for worker in workers if worker.pid == first["pid"]).kill()
        second = notes(1, done=True)[0]
        assert (second["task"], second["wakes"], second["attempt"]) == (first["task"], first["wakes"], 2)
        assert (second["pid"] != first["pid"], outside.called_for[:3]) == (True, ["Acme", "Birch", "Cedar 2"])
        assert lasthop.why(first["id"]).state == "lost"
        assert notes(2, waits=True)[1]["wakes"] == [later]


def test_a_write_that_nothing_can_reconcile_is_a_dead_letter_until_a_person_settles_it(processes):
    with Outside() as outside:
        env = {"OUTSIDE": outside.url, "POINT": "after_action", "REMEDY": "none"}
        workers = start_workers(processes, BILLING, 2, env=env)
        wake()
        (first,) = notes(1, waits=True)
        next(worker for worker in workers if worker.pid == first["pid"]).kill()
        (letter,) = dead_letters(1)
        assert (letter["cause"], letter["attempts"], outside.called_for) == ("effect_in_doubt", 2, ["Acme", "Birch"])
        (doubt,) = cli_json("effects", "--status", "in_doubt")
        lasthop.resolve(doubt["id"], happened=True, result={"bill": 2})
        cli("dead-letters", "requeue", letter["id"])
        notes(1, done=True)
        assert outside.called_for == ["Acme", "Birch", "Cedar 3"]


def test_a_frozen_worker_that_wakes_after_a_takeover_makes_no_new_write(store, processes):
    source = BILLING.replace('("Acme", "Birch", f"Cedar {run.attempt}")', '("Acme", "Birch")[: 3 - run.attempt]')
    with Outside() as outside:
        env = {"OUTSIDE": outside.url, "POINT": "before_intent", "LASTHOP_LOST_AFTER": "4"}
        workers = start_workers(processes, source, 2, env=env)
        wake()
        (first,) = notes(1, waits=True)
        freeze(frozen := next(worker for worker in workers if worker.pid == first["pid"]), store)
        (second,) = notes(1, done=True)
        Path("go").touch()
        frozen.send_signal(signal.SIGCONT)
        assert notes(1, halted="cancelled")[0]["id"] == first["id"]
        assert (second["attempt"], outside.called_for) == (2, ["Acme"])


def test_a_lost_claim_stops_the_next_write_though_the_ledger_has_not_changed(store, processes):
    source = """
        write = lasthop.tool(effect="write", name="write")(lambda number: note(None, wrote=number))

        @lasthop.agent("fleet")
        def fleet(run, wakes):
            write(1)
            write(2)
            note(None, waits=True)
            wait_for("go")
            try:
                write(3)
            except lasthop.Halt as halt:
                note(None, halted=halt.cause)
    """
    start_workers(processes, source)
    wake("work")
    notes(1, waits=True)
    store.sql("UPDATE lasthop_agent_tasks SET claim = NULL")
    Path("go").touch()
    notes(1, halted="cancelled")
    assert [seen["wrote"] for seen in notes() if "wrote" in seen] == [1, 2]


def test_after_a_reset_during_a_run_the_timer_and_run_now_work_and_numbers_rise(store, processes):
    source = """
        write = lasthop.tool(effect="write", name="write")(lambda: note(None, wrote=True))

        @lasthop.agent("fleet", session="s", every=1, on_reset=lambda session: note(None, cleared=session))
        def fleet(run, wakes):
            note(run, wakes, pins=run.pins())
            if run.number == 1:
                run.pin("Never restart node 1.")
                lasthop.flush()
                note(None, pinned=True)
                wait_for("go")
                note(None, may_save=run.epoch == lasthop.session("s").epoch())
                write()
    """
    start_workers(processes, source)
    notes(1, pinned=True)
    wake("stale")
    assert lasthop.session("s").reset() == 1
    Path("go").touch()
    ticked = notes(1, epoch=1)[0]
    wake("Run now", priority="human")
    eventually(lambda: any("Run now" in seen["reasons"] for seen in notes()))
    first, _, late, cleared, *runs = notes()
    assert (late["may_save"], cleared["cleared"], notes(wrote=True)) == (False, "s", [])
    assert (ticked["reasons"], ticked["pins"], lasthop.why(first["id"]).state) == (["timer"], [], "cancelled")
    assert [seen["number"] for seen in runs] == list(range(2, len(runs) + 2))
    assert all(notice.state == "running" for notice in lasthop.session("s").notices())


@pytest.mark.sqlite_only
def test_poison_tasks_are_dead_letters_after_exactly_max_attempts_and_the_session_goes_on(store, processes):
    source = """
        @lasthop.agent("fleet", max_attempts=4, backoff=0.01, debounce={"state": 0})
        def fleet(run, wakes):
            note(run, wakes)
            if wakes[0].reason == "fails" and not os.path.exists("fixed"):
                raise RuntimeError("broken")
            lasthop.outcome(run.id, ok=wakes[0].reason != "badly")
    """
    start_workers(processes, source)
    wake("fails", session="a")
    wake("badly", session="b")
    failed, bad = sorted(dead_letters(2), key=lambda letter: letter["session"])
    assert [(each["attempts"], each["cause"]) for each in (failed, bad)] == [
        (4, "application_error"),
        (4, "bad_outcome"),
    ]
    assert [[seen["attempt"] for seen in notes(session=session)] for session in "ab"] == [[1, 2, 3, 4]] * 2
    assert "RuntimeError" in failed["diagnosis"]
    wake("fine", session="a")
    notes(1, reasons=["fine"])
    Path("fixed").touch()
    cli("dead-letters", "requeue", failed["id"])
    cli("dead-letters", "discard", bad["id"][:20])
    assert notes(1, attempt=5)[0]["wakes"] == notes(session="a")[0]["wakes"]
    assert cli_json("dead-letters") == []
    assert "was discarded" in cli("dead-letters", "requeue", bad["id"], status=1).stderr
    cli("dead-letters", "restore", bad["id"])
    assert cli_json("dead-letters") == [bad]


@pytest.mark.sqlite_only
def test_a_crash_that_kills_the_worker_counts_as_an_attempt(store, processes):
    source = """
        @lasthop.agent("fleet", max_attempts=2, backoff=0)
        def fleet(run, wakes):
            note(run)
            os._exit(9)
    """
    start_workers(processes, source, 3)
    wake()
    (letter,) = dead_letters(1)
    assert (letter["attempts"], letter["cause"], len(notes())) == (2, "process_lost", 2)


def test_retry_after_is_kept_and_what_a_retry_cannot_fix_is_not_retried(processes, provider):
    source = """
        import openai
        client = openai.OpenAI(base_url=os.environ["MODEL"], api_key="none", max_retries=0)

        @lasthop.agent("fleet", backoff=0, max_attempts=9, budget=lasthop.Budget(model_calls=5))
        def fleet(run, wakes):
            try:
                while True:
                    client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Go."}])
            finally:
                note(run)
    """
    provider.play([HttpError.rate_limited(2), HttpError.out_of_credit(), Reply("More.")])
    start_workers(processes, source, env={"MODEL": provider.base_url, "LASTHOP_TRANSPORT_RETRIES": "0"})
    wake()
    assert [(each["attempts"], each["cause"]) for each in dead_letters(1)] == [(2, "quota_exhausted")]
    assert notes()[1]["at"] - notes()[0]["at"] >= 2
    assert "fleet stops at model: provider_dispatch:quota_exhausted" in cli("doctor").stdout
    wake(session="other")
    assert (dead_letters(2)[0]["attempts"], dead_letters(2)[0]["cause"]) == (1, "budget_exceeded")


def test_a_requeue_renews_the_budget_and_not_what_the_policy_counts(store, processes):
    source = """
        look = lasthop.tool(effect="read", name="look")(lambda: None)
        page = lasthop.tool(effect="write", name="page")(lambda attempt: note(None, paged=attempt))
        policy = lasthop.Policy(at_most={"page": 1, "look": 4})

        @lasthop.agent("fleet", backoff=0, budget=lasthop.Budget(tool_calls=3), policy=policy)
        def fleet(run, wakes):
            if run.session == "pages":
                page(1)
                page(run.attempt)
            look()
            note(run)
            assert run.attempt == 4 and run.session == "recovers"
    """
    start_workers(processes, source)
    for session in ("recovers", "looks", "pages"):
        wake(session=session)
    for letter in dead_letters(3):
        assert letter["if_requeued"] in cli("dead-letters", "requeue", letter["id"]).stdout
    notes(1, session="recovers", attempt=4)
    letters = {each["session"]: each for each in dead_letters(2)}
    assert (letters["looks"]["cause"], letters["looks"]["attempts"]) == ("policy_violation", 5)
    assert (letters["pages"]["cause"], len(notes(paged=1)), len(notes(paged=2))) == ("policy_violation", 1, 0)
    assert "policy still counts" in letters["pages"]["if_requeued"]


def test_a_reset_frees_the_worker_of_a_blocked_loop_and_of_a_hook_that_hangs(processes):
    source = """
        def clear(session):
            note(None, clears=True)
            if len(notes(clears=True)) == 1:
                time.sleep(600)

        from tests.support.workers import notes

        @lasthop.agent("fleet", on_reset=clear, debounce={"state": 0})
        async def fleet(run, wakes):
            note(run, wakes)
            if wakes[0].reason == "blocks":
                time.sleep(600)
    """
    start_workers(processes, source, env={"LASTHOP_SLOW_AFTER": "0.2"})
    wake("blocks")
    notes(1)
    wake("bystander", session="other")
    eventually(lambda: len(open_store().agent_tasks.running()) == 2)
    lasthop.session("s").reset()
    notes(1, reasons=["bystander"])
    notes(1, clears=True)
    lasthop.session("s").reset()
    wake("again")
    assert notes(1, reasons=["again"])[0]["epoch"] == 2


def test_an_agents_policy_and_deadline_end_its_tasks(processes):
    source = """
        @lasthop.tool(effect="read")
        def look():
            pass

        @lasthop.agent("fleet", max_attempts=1, deadline=2, policy=lasthop.Policy(allow=["look"]))
        def fleet(run, wakes):
            while run.session == "slow":
                look()
                time.sleep(0.05)
            lasthop.tool(effect="write", name="wipe")(lambda: note(run))()
    """
    start_workers(processes, source)
    wake(session="slow")
    wake(session="bold")
    causes = {each["session"]: each["cause"] for each in dead_letters(2)}
    assert (causes, notes()) == ({"slow": "deadline_exceeded", "bold": "policy_violation"}, [])


def test_sigterm_lets_a_run_end_and_hands_a_longer_one_on_at_no_cost(processes):
    source = """
        @lasthop.agent("fleet", max_attempts=1)
        async def fleet(run, wakes):
            note(run, began=True)
            while run.attempt == 1 and not os.path.exists(run.session):
                await asyncio.sleep(0.05)
            note(run, done=True)
    """
    (worker,) = start_workers(processes, source)
    wake(session="short")
    wake(session="long")
    notes(2, began=True)
    worker.terminate()
    assert worker.stdout.readline().startswith("Waiting up to")
    wake(session="new")
    Path("short").touch()
    notes(1, done=True)
    worker.terminate()
    assert (worker.wait(), notes(session="new")) == (0, [])
    start_workers(processes, source)
    assert [(seen["session"], seen["attempt"]) for seen in notes(2, done=True)] == [("short", 1), ("long", 2)]


def test_a_handler_that_outlasts_the_drain_is_resumed_at_no_cost(processes):
    source = """
        import lasthop._worker.worker
        lasthop._worker.worker.UNWIND_S = 0

        @lasthop.agent("fleet", max_attempts=1, backoff=0)
        def fleet(run, wakes):
            note(run)
            time.sleep(600 if run.attempt == 1 else 0)
    """
    (worker,) = start_workers(processes, source, 1, "--drain", "0")
    wake()
    notes(1)
    worker.terminate()
    assert worker.wait() == 1
    start_workers(processes, source)
    assert notes(2)[1]["attempt"] == 2


def test_one_agents_backlog_or_exit_does_not_stop_another(processes):
    source = """
        import sys, threading
        threading.Thread(target=time.sleep, args=(600,)).start()
        lasthop.agent("bulk")(lambda run, wakes: wait_for("go"))

        @lasthop.agent("fleet", backoff=0)
        async def fleet(run, wakes):
            async def leave():
                sys.exit(3)

            note(run)
            if run.attempt == 1:
                await asyncio.gather(leave())
    """
    for session in range(250):
        lasthop.wake("bulk", session=session, reason="backlog")
    (worker,) = start_workers(processes, source)
    wake()
    assert notes(2)[1]["attempt"] == 2
    worker.terminate()
    assert worker.stdout.readline()
    Path("go").touch()
    assert worker.wait() == 0
    assert "DBOS" not in Path("stderr_0.txt").read_text()


def test_a_slot_fires_once_among_workers(store, processes):
    source = """
        @lasthop.agent("fleet", every="* * * * * *", timezone="Asia/Kolkata")
        def fleet(run, wakes):
            note(run, slots=[wake.at.timestamp() for wake in wakes])
    """
    start_workers(processes, source, 2)
    slots = [slot for seen in notes(4) for slot in seen["slots"]]
    assert (slots, notes()[0]["session"]) == (sorted({round(slot) for slot in slots}), "fleet")


def test_a_failing_sweep_is_visible(store, processes):
    start_workers(processes, "lasthop.agent('fleet')(note)")
    store.sql("ALTER TABLE lasthop_agents RENAME COLUMN next_tick_at TO gone")
    eventually(lambda: "next_tick_at" in str(open_store().workers.alive_and_lost()[0][0].sweep_error))
    store.sql("ALTER TABLE lasthop_agents RENAME COLUMN gone TO next_tick_at")
    wake()
    assert notes(1)[0]["reasons"] == ["changed"]


def test_the_example_restarts_the_nodes_that_are_down(processes):
    example = str(ROOT / "examples" / "fleet" / "fleet.py")
    finish([sys.executable, example, "node-1", "node-2"])
    worker = processes.start([LASTHOP, "worker", example], {"PYTHONUNBUFFERED": "1"})
    assert any("fleet in eu-west, 2 wakes: done" in worker.stdout.readline() for _ in range(3))
    assert [(each["summary"], each["status"]) for each in cli_json("effects")] == [
        ("Restart node-2", "done"),
        ("Restart node-1", "done"),
    ]


@pytest.mark.sqlite_only
def test_a_takeover_just_before_the_handler_begins_does_not_lose_the_wakes(store, processes):
    source = """
        from lasthop._store.agents.tasks import AgentTasks

        def begin_too_late(self, task, run_id, begin=AgentTasks.begin):
            if task.attempts == 1:
                self.revoke(task)
            return begin(self, task, run_id)

        AgentTasks.begin = begin_too_late

        @lasthop.agent("fleet", backoff=0)
        def fleet(run, wakes):
            note(run, wakes)
    """
    start_workers(processes, source)
    sent = wake()
    [(state,)] = eventually(lambda: store.sql("SELECT state FROM lasthop_agent_tasks WHERE ended_at IS NOT NULL"))
    assert (state, [seen["wakes"] for seen in notes()]) == ("done", [[sent]])


@pytest.mark.sqlite_only
def test_a_run_that_cannot_be_stored_is_not_the_applications_fault(store, processes):
    source = """
        stored_in_time, numbers = iter([False]), lasthop.Run._numbers
        lasthop.Run._numbers = lambda run: numbers(run) if next(stored_in_time, True) else (None, None)

        @lasthop.agent("fleet", backoff=0)
        def fleet(run, wakes):
            note(run, wakes)
    """
    start_workers(processes, source)
    wake()
    assert notes(1)[0]["attempt"] == 2
    assert cli_json("why", "fleet#1")["cause"] == "ledger_unavailable"


@pytest.mark.sqlite_only
def test_a_timer_goes_on_though_the_queue_never_ends_the_calls_for_its_slot(store, processes):
    source = """
        from lasthop._store.agents.wakes import Wakes
        from lasthop._worker import worker

        # One call is made for the slot in advance, and one when it is due.
        worker._OFFER_AGAIN_S, tick, stuck = 1, Wakes.tick, iter([600, 600])
        Wakes.tick = lambda *given: time.sleep(next(stuck, 0)) or tick(*given)

        @lasthop.agent("fleet", every=1)
        def fleet(run, wakes):
            note(run, wakes)
    """
    start_workers(processes, source)
    assert notes(1)[0]["reasons"] == ["timer"]
