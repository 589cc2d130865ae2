"""What gets into the feed of events, and what does not."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import lasthop
from lasthop._alerts import surges, sweeping
from lasthop._facts.operators.events import FeedEvent
from lasthop._facts.wakes import AgentInfo, Sequel, TaskState
from lasthop._operations.access import open_store
from lasthop._store.sweeps import Sweeps
from tests.support import scenes
from tests.support.billing import Billing, attempt
from tests.support.error_records import flushed_store
from tests.support.processes import eventually
from tests.support.traces import billing_trace

pytestmark = pytest.mark.usefixtures("short_catch_up")


def feed(api, **query):
    return api.get("/events", params={"limit": 1000, **query}).raise_for_status().json()


def kinds(api, **query):
    return [event["type"] for event in feed(api, **query)]


def test_a_doubt_and_its_decisions_are_in_the_feed_with_ids_and_no_content(store, api, console):
    run = scenes.in_doubt("Secret Vendor")
    doubt = lasthop.why(run.id).side_effects[0].id
    (needed,), (stopped,) = feed(api, type="decision.*"), feed(api, type="run.stopped")
    ids = {
        "agent": "billing",
        "session": "chat",
        "task": "message-1",
        "run_id": run.id,
        "url": f"{console}/runs/{run.id}",
    }
    about = {"effect_id": doubt, "version": 1, "tool": "pay", "status": "in_doubt", "cause": "effect_in_doubt"}
    assert (needed["type"], needed["data"], set(needed)) == (
        "decision.needed",
        ids | about,
        {"id", "type", "timestamp", "data"},
    )
    assert stopped["data"].items() >= (ids | {"cause": "tool_failed", "retry_safety": "needs_decision"}).items()

    lasthop.resolve(doubt, happened=False, by="Ana")
    lasthop.resolve(doubt, happened=False, by="Ana")
    lasthop.take_back(doubt)
    assert kinds(api, type="decision.*") == [
        "decision.needed",
        "decision.made",
        "decision.taken_back",
        "decision.needed",
    ]
    (made,) = feed(api, type="decision.made")
    assert made["data"].items() >= (ids | {"decision": "not_happened", "decided_by": "Ana", "can_retry": True}).items()
    everything = json.dumps(feed(api))
    assert ("Secret" in everything, "bank.internal" in everything) == (False, False)


@pytest.mark.sqlite_only
def test_can_retry_waits_for_the_last_question_and_is_false_where_a_retry_is_unwanted_or_unsafe(store, api):
    pay, both_began = scenes.payer(), threading.Barrier(2)

    @lasthop.tool(effect="write")
    def pay_together(vendor):
        both_began.wait(30)
        raise TimeoutError

    with suppress(TimeoutError), attempt() as run, ThreadPoolExecutor(2) as pool:
        list(pool.map(pay_together, ("Acme", "Birch")))
    with attempt(task="handled") as handled, suppress(TimeoutError):
        pay("Cedar")
    with suppress(lasthop.Halt), attempt(task="stopped by its user") as cancelled:
        with suppress(TimeoutError):
            pay("Dale")
        lasthop.session("chat").cancel()
    lasthop.flush()
    lasthop.init(mode="observe")
    for each in (run, handled, cancelled, scenes.in_doubt(task="unguarded")):
        for effect in lasthop.why(each.id).side_effects:
            lasthop.resolve(effect.id, happened=True)
    said = [(event["data"]["undecided"], event["data"]["can_retry"]) for event in feed(api, type="decision.made")]
    assert said == [(1, False), (0, True), *[(0, False)] * 3]


@pytest.mark.sqlite_only
def test_only_a_refusal_that_waits_for_a_person_is_a_question(store, api):
    scenes.diverged(task="held")
    scenes.in_doubt(task="doubt")
    scenes.crashed(writes=["Birch"], task="doubt")  # refused for the sake of that doubt
    asked = [(event["data"]["task"], event["data"]["cause"]) for event in feed(api, type="decision.needed")]
    assert sorted(asked) == [("doubt", "effect_in_doubt"), ("held", "retry_diverged")]


@pytest.mark.sqlite_only
def test_what_needs_no_attention_raises_no_event(store, api):
    scenes.finished()
    with suppress(lasthop.Halt), attempt(task="stopped by its user"):
        lasthop.session("chat").cancel()
        Billing().create_bill()
    with attempt(task="with a child"), suppress(OSError), lasthop.run("child"):
        raise OSError
    billing_trace().verdict()
    tries = []

    @lasthop.tool(effect="write", accepts_key=True)
    def pay():
        tries.append(1)
        if len(tries) == 1:
            raise TimeoutError

    with attempt(task="settles its own doubt"):
        with suppress(TimeoutError):
            pay()
        assert feed(api) == []
        pay()
    assert (feed(api), store.sql("SELECT count(*) FROM lasthop_runs WHERE is_swept IS NULL")) == ([], [(0,)])


def test_a_silent_run_is_lost_only_if_it_is_still_silent_at_a_second_look(store, api, monkeypatch):
    monkeypatch.setattr(sweeping, "SECOND_LOOK_S", 600)
    silenced, long_ago = threading.Event(), time.time() - 100
    with suppress(OSError), attempt() as run:
        monkeypatch.setattr(type(run._live), "sends_heartbeats", property(lambda _: not silenced.is_set()))
        lasthop.flush()
        silenced.set()

        def is_lost():
            store.sql(f"UPDATE lasthop_runs SET heartbeat_at = {long_ago}")
            return lasthop.why(run.id).state == "lost"

        eventually(is_lost)
        assert kinds(api) == []
        monkeypatch.setattr(sweeping, "SECOND_LOOK_S", 0.1)
        eventually(lambda: is_lost() and kinds(api))
        raise OSError
    assert kinds(api) == ["run.lost", "run.stopped"]


@pytest.mark.sqlite_only
def test_a_write_whose_run_revives_during_a_sweep_is_still_told_when_it_dies(store, monkeypatch):
    opened, read_ledgers = open_store(), Sweeps.ledgers_of
    monkeypatch.setattr(sweeping, "SECOND_LOOK_S", 0)
    monkeypatch.setattr("lasthop._runtime.state.live_run.LiveRun.sends_heartbeats", property(lambda _: False))

    def beat(ago):
        store.sql(f"UPDATE lasthop_runs SET heartbeat_at = {time.time() - ago}")

    def sweep_a_silent_run():
        sweep = sweeping.Sweep(opened, lambda: None)
        lasthop.flush(), beat(100), sweep.runs_and_writes(), sweep.runs_and_writes()
        return [event.type for _, event in opened.events.after(0, ["decision.needed"], None, 10)]

    @lasthop.tool(effect="write")
    def pay():
        with monkeypatch.context() as patched:
            patched.setattr(Sweeps, "ledgers_of", lambda *given: beat(0) or read_ledgers(*given))
            while_alive = sweep_a_silent_run()
        return while_alive, sweep_a_silent_run()

    with attempt():
        assert pay() == ([], ["decision.needed"])


def test_a_cursor_skips_nothing_and_filters_hold(store, api):
    opened = open_store()

    def add(agent):
        for number in range(20):
            opened.events.add([FeedEvent(f"{agent} {number}", "run.lost", time.time(), {"agent": agent}, "/")])

    writers = [threading.Thread(target=add, args=(agent,)) for agent in "abc"]
    for writer in writers:
        writer.start()
    seen, cursor = [], ""
    while True:
        has_ended = not any(writer.is_alive() for writer in writers)
        page = api.get("/events", params={"cursor": cursor, "limit": 7})
        seen, cursor = seen + page.json(), page.headers.get("x-next-cursor", cursor)
        if has_ended and not page.json():
            break
    assert (seen, len(seen)) == (feed(api), 60)
    add("a")
    scenes.crashed()
    assert kinds(api, cursor=cursor) == ["run.stopped"]
    assert (len(feed(api, agent="b")), len(feed(api, type="run.stopped, agent.overdue"))) == (20, 1)
    refused = api.get("/events", params={"type": "decision.neded"})
    assert (refused.status_code, "'decision.neded'" in refused.json()["detail"]) == (422, True)


def test_an_overdue_agent_and_a_dead_letter_are_each_told_once(store, api):
    lasthop.wake("fleet", session="eu", reason="Secret reason")
    assert kinds(api) == []
    store.sql("UPDATE lasthop_wakes SET at = at - 100, created_at = created_at - 100")
    (overdue,) = eventually(lambda: feed(api))
    assert overdue["data"].items() >= {"agent": "fleet", "session": "eu"}.items()

    tasks = open_store().agent_tasks
    task = tasks.claim(AgentInfo("fleet"), "eu", "worker", "task-1")
    for _ in range(2):
        tasks.settle(task, Sequel(TaskState.DEAD, cause="rate_limited", diagnosis="Secret"))
    assert kinds(api) == ["agent.overdue", "dead_letter.added"]
    assert feed(api)[1]["data"].items() >= {"task": "task-1", "cause": "rate_limited"}.items()
    assert "Secret" not in json.dumps(feed(api))


def test_an_error_is_told_only_if_its_group_is_new(store, api):
    for error in (KeyError("Secret"), KeyError("Secret"), OSError("Secret")):
        try:
            raise error
        except Exception as raised:
            lasthop.capture(raised)
        flushed_store()
        told = feed(api)
    assert [(event["type"], event["data"]["error_type"]) for event in told] == [
        ("error_group.added", "KeyError"),
        ("error_group.added", "OSError"),
    ]
    assert "Secret" not in json.dumps(told)


def test_a_surge_is_a_rise_and_is_told_once(store, api):
    def loop(agent):
        look = lasthop.tool(effect="read", name="look")(lambda: "same")
        with lasthop.run(agent):
            look(), look(), look()

    def stop(agent, times):
        for _ in range(times):
            with suppress(OSError), lasthop.run(agent):
                raise OSError

    stop("always failing", 30)
    lasthop.flush()
    store.sql(f"UPDATE lasthop_runs SET started_at = started_at - {2 * surges.WINDOW_S}")
    stop("always failing", surges.LEAST_RUNS)
    stop("billing", surges.LEAST_RUNS - 1)
    assert feed(api, type="surge.detected") == []
    for _ in range(surges.LEAST_RUNS):
        loop("search")
    stop("billing", 1)
    feed(api)
    stop("billing", 5)
    told = [event["data"] for event in feed(api, type="surge.detected")]
    assert sorted((data["agent"], data.get("cause") or data["finding"], data["runs"]) for data in told) == [
        ("billing", "application_error", 10),
        ("search", "tool_loop", 10),
    ]


@pytest.mark.sqlite_only
def test_after_an_upgrade_old_stops_are_no_news_and_open_questions_are(store, api):
    scenes.in_doubt()
    lasthop.flush()
    store.sql(f"UPDATE lasthop_settings SET value = '{time.time()}' WHERE name = 'events_since'")
    assert kinds(api) == ["decision.needed"]
