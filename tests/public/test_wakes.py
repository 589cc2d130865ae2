"""Wakes, timers, claims and the reasons for not running, with no worker process."""

import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

import lasthop
from lasthop._diagnosis.reports.waking import after_failure, due_at
from lasthop._facts.wakes import AgentInfo, Sequel, TaskState, WorkerRecord
from lasthop._operations.access import open_store
from lasthop._operations.agents import statuses
from lasthop._public.run import Run
from lasthop._runtime.base import timers
from lasthop._runtime.base.ids import new_id
from tests.support.billing import Billing
from tests.support.processes import cli, python, write_script
from tests.support.workers import wake

FLEET = AgentInfo("fleet", debounce={})


def claim(info=FLEET, session="s"):
    open_store().wakes.declare(info, timers.first_slot)
    return open_store().agent_tasks.claim(info, session, "worker", new_id())


def gap():
    (status,) = statuses(open_store(), 30)
    return status.first_gap and status.first_gap.stage


@pytest.mark.starts_processes
def test_a_wake_is_durable_with_no_worker_and_needs_no_dbos(store):
    source = """
        import os, sys, lasthop
        lasthop.agent("fleet", every="0 9 * * *")(lambda run, wakes: None)
        lasthop.wake("fleet", session="s", reason="node down", data={"node": 7, "password": "hunter2"})
        os._exit("dbos" in sys.modules)
    """
    assert "redacted" in python(source).stderr
    ((record, data),) = open_store().agent_tasks.wakes_of(claim())
    assert (record.reason, data) == ("node down", '{"node": 7, "password": "[redacted]"}')


def test_a_batch_is_bounded_puts_people_first_and_holds_the_session_against_other_agents(store):
    _, _, human = wake(), wake(), wake(priority="human")
    lasthop.wake("other", session="s", reason="too")
    task = claim(replace(FLEET, max_wakes=1))
    assert [record.id for record, _ in open_store().agent_tasks.wakes_of(task)] == [human]
    assert claim() is claim(AgentInfo("other")) is None
    open_store().agent_tasks.settle(task, Sequel(TaskState.DONE))
    assert claim().wakes == 2


def test_a_requeue_leaves_a_running_task_to_its_worker(store):
    wake()
    task, tasks = claim(), open_store().agent_tasks
    assert (tasks.requeue(task.id, "s"), tasks.requeue(task.id, "another"), tasks.running()[0].forgiven) == (
        True,
        False,
        0,
    )


def test_debounce_delays_from_the_last_start_and_backoff_grows():
    windows = {"human": 2, "state": 10}
    assert due_at({"state": 500}, {"state": 100}, windows) == 500
    assert due_at({"state": 101}, {"state": 100}, windows) == 110
    assert due_at({"state": 101, "human": 103}, {"state": 100}, windows) == 103
    assert due_at({"human": 101}, {"human": 100}, windows) == 102
    wake()
    task, info = claim(), AgentInfo("fleet", max_attempts=99)
    delays = [after_failure(replace(task, attempts=n), info, "c", "w", j).delay_s for n in (1, 3, 98) for j in (0, 1)]
    assert delays == [0.5, 1, 2, 4, 150, 300]


def test_a_run_whose_claim_was_revoked_cannot_write_even_through_a_child_or_another_task(store):
    wake()
    task, billing = claim(), Billing()
    create_bill = billing.tool_for("sync")
    options = lasthop.run("fleet", session="s", task=task.id)._life.options._replace(claim=task.claim)
    with pytest.raises(lasthop.Halt, match="another worker"), Run(options):
        create_bill("Acme", 1)
        open_store().agent_tasks.revoke(task)
        with pytest.raises(lasthop.Halt), lasthop.run("helper", task="own"):
            create_bill("Birch", 1)
        with lasthop.run("child"):
            create_bill("Cedar", 1)
    assert billing.bills == [("Acme", 1)]


def test_missed_slots_collapse_into_one_wake(store):
    info = replace(FLEET, timer=timers.checked_timer("s", "1h", "UTC"))
    claim(info)
    for _ in range(2):
        store.sql("UPDATE lasthop_agents SET next_tick_at = next_tick_at - 86400")
        claim(info, "restart")
        assert (gap(), lasthop.session("s").notice().state) == ("timer", "overdue")
        for _ in range(2):
            open_store().wakes.tick("fleet", new_id(), timers.slot_after)
    assert claim(info).wakes == 1
    assert time.time() < store.sql("SELECT next_tick_at FROM lasthop_agents")[0][0] <= time.time() + 3600


def test_a_cron_expression_keeps_its_hour_when_the_clocks_change():
    berlin, timer = ZoneInfo("Europe/Berlin"), timers.checked_timer("s", "0 9 * * *", "Europe/Berlin")
    for month, day in ((3, 27), (10, 30)):
        slot = datetime(2027, month, day, 9, tzinfo=berlin)
        assert timers.first_slot(timer, slot.timestamp()) == (slot + timedelta(days=1)).timestamp()
    first = datetime(2027, 10, 31, 2, 30, tzinfo=berlin).timestamp()
    for every, hours in (("30 2 * * *", 25), ("30 * * * *", 1)):
        assert timers.first_slot(timers.checked_timer("s", every, "Europe/Berlin"), first) == first + hours * 3600
    assert timers.checked_timer("s", timedelta(minutes=5), "UTC") == timers.checked_timer("s", "5m", "UTC")


@pytest.mark.starts_processes
def test_doctor_and_the_notice_say_why_it_is_not_running(store):
    wake(at=time.time() - 600)
    assert "fleet stops at worker: no live worker" in cli("doctor", status=1).stdout
    notice = lasthop.session("s").notice()
    assert (notice.state, notice.retry_gate, notice.title) == ("overdue", "closed", "The agent has not started")
    worker = WorkerRecord("w", ["fleet"], "host", "elsewhere 1 1", 0, 600)
    open_store().workers.beat(worker, 0)
    assert (gap(), lasthop.session("s").notice()) == (None, None)  # it has only just been asked for
    store.sql("UPDATE lasthop_wakes SET created_at = at")
    for record, swept_ago_s, said in (
        (worker, 0, "overdue"),
        (worker, 100, "hangs"),
        (replace(worker, sweep_error="disk full"), 0, "disk full"),
    ):
        open_store().workers.beat(record, swept_ago_s)
        assert (gap(), said in statuses(open_store(), 30)[0].first_gap.evidence) == ("queue", True)
    open_store().workers.beat(worker, 0)
    for _ in range(3):
        open_store().agent_tasks.settle(claim(replace(FLEET, too_often=2)), Sequel(TaskState.DONE))
        wake()
    assert (gap(), lasthop.session("s").notice()) == (None, None)
    assert "It runs too often" in cli("doctor").stdout


def test_a_reset_clears_a_chats_notice_pins_and_debounce_and_keeps_its_ledger(store):
    slow = AgentInfo("fleet", debounce={"state": 3600})
    wake()
    open_store().agent_tasks.settle(claim(slow), Sequel(TaskState.DONE))
    with pytest.raises(ZeroDivisionError), lasthop.run("chat", session="s", task="t") as before:
        before.pin("Be brief.")
        Billing().tool_for("sync")("Acme", 1)
        raise ZeroDivisionError
    wake(key="k")
    assert (claim(slow), lasthop.session("s").notice().state) == (None, "stopped")
    assert (lasthop.session("s").reset(), lasthop.session("s").notice(), claim(slow)) == (1, None, None)
    wake(key="k")
    assert claim(slow).epoch == 1
    with lasthop.run("chat", session="s") as after:
        assert (before.epoch, after.epoch, after.number, after.pins()) == (0, 1, 2, [])
    assert [effect.status for effect in lasthop.why(before.id).side_effects] == ["done"]


def test_nothing_runs_between_a_reset_and_its_hook(store):
    tasks, hooked = open_store().agent_tasks, replace(FLEET, has_reset_hook=True)
    wake()
    tasks.settle(dead := claim(hooked), Sequel(TaskState.DEAD))
    lasthop.session("s").reset()
    tasks.requeue(dead.id, "s")
    lasthop.wake("other", session="s", reason="too")
    assert claim(AgentInfo("other")) is None
    hook = claim(hooked)
    tasks.settle(hook, Sequel(TaskState.QUEUED, delay_s=600))
    assert (hook.is_reset, claim(hooked), claim(AgentInfo("other"))) == (True, None, None)


@pytest.mark.starts_processes
def test_a_backoff_is_named_and_a_wake_is_not_overdue_for_having_waited_on_a_long_run(store):
    open_store().workers.beat(WorkerRecord("w", ["fleet"], "host", "elsewhere 1 1", 0, 600), 0)
    wake()
    task = claim()
    wake()
    store.sql("UPDATE lasthop_wakes SET at = at - 600, created_at = created_at - 600")
    open_store().agent_tasks.settle(task, Sequel(TaskState.DONE))
    assert lasthop.session("s").notice() is None
    open_store().agent_tasks.settle(claim(), Sequel(TaskState.QUEUED, delay_s=590))
    assert "a task in s is retried in 10 min" in cli("doctor").stdout
    assert "still has fleet" in cli("retire", "fleet", status=1).stderr


@pytest.mark.starts_processes
def test_a_retired_agent_raises_no_more_alarms(store):
    claim(replace(FLEET, timer=timers.checked_timer("s", "1h", "UTC")))
    store.sql("UPDATE lasthop_agents SET next_tick_at = next_tick_at - 86400")
    cli("retire", "fleet")
    assert (statuses(open_store(), 30), lasthop.session("s").notice()) == ([], None)


@pytest.mark.starts_processes
def test_data_expires_only_once_its_task_has_ended_and_forget_deletes_it(store):
    wake(data="processed")
    open_store().agent_tasks.settle(claim(), Sequel(TaskState.DONE))
    wake(data="waiting")
    store.sql("UPDATE lasthop_wakes SET expires_at = 0")
    cli("prune")
    assert [word in store.dump("lasthop_wakes") for word in ("processed", "waiting")] == [False, True]
    lasthop.session("s").forget()
    assert "waiting" not in store.dump()
    list(open_store().retention.prune_steps(0))
    assert store.sql("SELECT task FROM lasthop_wakes") == [(None,)]


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"data": object()}, "must be JSON"),
        ({"data": float("nan")}, "must be JSON"),
        ({"data": "x" * 300_000}, "the limit is"),
        ({"data": b"bytes"}, "must be JSON"),
        ({"priority": "urgent"}, "priority"),
        ({"at": 30}, "since 1970"),
        ({"reason": " "}, "reason"),
        ({"session": None}, "session"),
    ],
)
def test_a_bad_wake_is_refused(given, named):
    with pytest.raises((TypeError, ValueError), match=named):
        wake(**given)


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"every": "often"}, "cron expression"),
        ({"every": "0 0 31 2 *"}, "ever fires"),
        ({"every": 0}, "at least"),
        ({"every": "0s"}, "every"),
        ({"every": "1h", "timezone": "Mars/Olympus"}, "timezone"),
        ({"max_attempts": 0}, "max_attempts"),
        ({"debounce": {"robot": 1}}, "debounce"),
        ({"debounce": {"human": -1}}, "debounce"),
        ({"on_reset": lambda: None}, "session"),
        ({"budget": 5}, "Budget"),
    ],
)
def test_a_bad_agent_is_refused(given, named):
    with pytest.raises((TypeError, ValueError), match=named):
        lasthop.agent("fleet", **given)


@pytest.mark.starts_processes
@pytest.mark.parametrize(
    ("source", "named"),
    [
        (None, "No module named 'nowhere'"),
        ("raise SystemExit(0)", "SystemExit"),
        ("import lasthop\nfor s in 'ab': lasthop.agent('a', session=s)(print)", "Two agents are named 'a'"),
        ("x = 1", "No agent is declared"),
        ("import lasthop\nlasthop.agent('a')(lambda run: None)", "takes (run, wakes)"),
    ],
)
def test_a_bad_module_is_named(source, named):
    assert named in cli("worker", write_script(source) if source else "nowhere", status=2).stderr
