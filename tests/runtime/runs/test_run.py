"""A run's identity, its children, and how its end is judged."""

import asyncio
import contextvars
import multiprocessing.pool
import os
import queue
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import openai
import pytest

import lasthop
from lasthop.testing import Call, RawResponse, Reply
from tests.support.billing import RATE_LIMITED, Billing
from tests.support.ports import free_port
from tests.support.processes import cli_json, python
from tests.support.sdk import chat
from tests.support.verdicts import ending
from tests.support.wire import post


def test_numbers_rise_within_a_session_and_attempts_within_a_task(store):
    opened = []
    for agent, session, task in [
        ("a", "s", 1),
        ("a", "s", "1"),
        ("b", "s", 1),
        ("a", "t", 1),
        ("a", "s", None),
        ("a", None, None),
    ]:
        with lasthop.run(agent, session=session, task=task) as run:
            opened.append(run)
    assert [(run.number, run.attempt) for run in opened] == [(1, 1), (2, 2), (3, 1), (1, 1), (4, 1), (1, 1)]
    assert lasthop.session("s").status().run_id == opened[4].id
    assert lasthop.session("never used").status() is None


def test_a_write_does_not_number_its_run_before_an_earlier_attempt(store):
    with lasthop.run("billing", session="s", task="t") as first:
        pass
    with lasthop.run("billing", session="s", task="t") as second:
        Billing().create_bill()
    assert (first.attempt, second.attempt) == (1, 2)


def test_a_child_shares_its_attempt_and_a_run_with_a_task_does_not(store):
    with lasthop.run("lead", session="s", task="t"):
        pass
    with lasthop.run("lead", session="s", task="t", tags={"workspace": "w1"}) as parent:
        with lasthop.run("helper", tags={"node": 3}) as child, child.stage("orchestration"):
            assert lasthop.current_run() is child
        with lasthop.run("other", task="u") as independent:
            pass
        assert lasthop.current_run() is parent
    with lasthop.run("late", parent=parent) as late:
        pass

    verdict = lasthop.why(child.id)
    assert (verdict.parent_id, verdict.session, verdict.task, verdict.attempt) == (parent.id, "s", "t", 2)
    assert verdict.tags == {"workspace": "w1", "node": 3}
    assert lasthop.why(independent.id).parent_id is lasthop.why(late.id).parent_id is lasthop.current_run() is None
    stored = store.sql(f"SELECT correlation_id FROM lasthop_facts WHERE run_id IN ('{parent.id}', '{child.id}')")
    assert stored == [(parent.correlation_id,)] * 5
    assert lasthop.why(parent.id).retry_safety == "unknown", "the inner task's writes are not in its ledger"
    assert independent.correlation_id != parent.correlation_id


def test_a_failed_child_shows_in_its_parent(store, provider):
    provider.play([RATE_LIMITED])
    with lasthop.run("lead") as recovered, suppress(openai.RateLimitError), lasthop.run("helper") as child:
        chat(provider)
    with suppress(openai.RateLimitError), lasthop.run("lead") as stopped, lasthop.run("helper"):
        chat(provider)

    verdict = lasthop.why(recovered.id)
    assert (verdict.state, verdict.contributing_failures) == ("finished", ["provider_dispatch:rate_limited"])
    assert [(each.run_id, each.state) for each in verdict.children] == [(child.id, "stopped")]
    assert [finding.code for finding in verdict.findings] == ["child_failed"]
    assert ending(stopped) == ("stopped", "provider_dispatch", "rate_limited")


def test_a_swallowed_failure_stops_the_run_unless_the_application_finishes_it(store, provider):
    provider.play([RATE_LIMITED])
    with lasthop.run("app") as swallowed:
        post(provider)
    with lasthop.run("app") as handled:
        post(provider)
        handled.finish()
    with lasthop.run("app") as failed_again:
        failed_again.finish()
        post(provider)
    assert ending(swallowed) == ending(failed_again) == ("stopped", "provider_dispatch", "rate_limited")
    assert ending(handled) == ("finished", None, None)
    assert lasthop.why(handled.id).contributing_failures == ["provider_dispatch:rate_limited"]


@pytest.mark.parametrize(
    "reply", [Reply("Fine."), RATE_LIMITED, Reply("Cut sh", out_of_tokens=True), RawResponse("{}")]
)
def test_an_applications_exception_is_its_own_and_is_raised_unchanged(store, provider, reply):
    provider.play([reply])
    for error in (ValueError("429 rate limit: overloaded"), KeyError("vendor"), ConnectionResetError("db")):
        with pytest.raises(type(error)) as raised, lasthop.run("app") as run:
            try:
                chat(provider, max_retries=0)
            finally:
                raise error
        assert raised.value is error
        assert not vars(error)
        assert ending(run) == ("stopped", "orchestration", "application_error")


def test_an_applications_own_socket_error_is_not_the_providers(store, provider):
    provider.play([RATE_LIMITED])
    with pytest.raises(httpx2.ConnectError), lasthop.run("app") as run:
        post(provider)
        httpx2.get(f"http://127.0.0.1:{free_port()}/crm")
    assert ending(run) == ("stopped", "orchestration", "application_error")


def test_an_error_raised_from_the_providers_stays_the_providers(store, provider):
    provider.play([RATE_LIMITED])

    async def main():
        async with lasthop.run("app") as run, asyncio.TaskGroup() as group:
            opened.append(run)
            group.create_task(asyncio.to_thread(chat, provider))

    opened = []
    with pytest.raises(ExceptionGroup):
        asyncio.run(main())
    with pytest.raises(RuntimeError), lasthop.run("app") as wrapped:
        try:
            chat(provider)
        except openai.RateLimitError as error:
            raise RuntimeError("busy") from error
    assert ending(opened[0]) == ending(wrapped) == ("stopped", "provider_dispatch", "rate_limited")


def test_tripping_over_a_silent_failure_is_marked_as_inferred(store, provider):
    provider.play([RawResponse('{"choices": []}')])
    with pytest.raises(IndexError), lasthop.run("app") as run:
        chat(provider).choices[0]
    verdict = lasthop.why(run.id)
    assert (verdict.cause, verdict.classification_confidence) == ("empty_response", "partial")
    assert verdict.contributing_failures == ["orchestration:application_error"]


def test_a_failure_is_placed_at_the_innermost_stage_that_owns_it(store, provider):
    provider.play([RATE_LIMITED])
    with suppress(OSError), lasthop.run("app") as own, own.stage("load_order"), own.stage("publication_commit"):
        raise OSError("disk full")
    with suppress(openai.RateLimitError), lasthop.run("app") as passing, passing.stage("delivery"):
        chat(provider)
    with lasthop.run("app") as caught, suppress(ValueError), caught.stage("schema_validation"):
        raise ValueError
    assert ending(own) == ("stopped", "publication_commit", "application_error")
    assert ending(passing) == ("stopped", "provider_dispatch", "rate_limited")
    assert lasthop.why(own.id).contributing_failures == lasthop.why(passing.id).contributing_failures == []
    assert lasthop.why(caught.id).contributing_failures == ["schema_validation:application_error"]


def test_a_pause_is_not_a_failure(store):
    with lasthop.run("app") as paused:
        paused.pause("waiting for approval")
        assert ending(paused) == ("paused", None, None)
    with lasthop.run("app") as resumed:
        resumed.pause("waiting for approval")
        resumed.finish()
    paused.cancel()
    paused.finish()
    assert (ending(paused), ending(resumed)) == (("paused", None, None), ("finished", None, None))


@pytest.mark.parametrize(
    ("error", "state"), [(SystemExit(0), "finished"), (SystemExit(3), "stopped"), (KeyboardInterrupt(), "cancelled")]
)
def test_exits_and_interrupts(store, error, state):
    with pytest.raises(type(error)), lasthop.run("app") as run:
        raise error
    assert lasthop.why(run.id).state == state


def test_a_run_follows_its_work_into_threads_and_no_further(store, provider):
    jobs = queue.SimpleQueue()
    earlier_worker = threading.Thread(target=lambda: jobs.get()())
    earlier_worker.start()
    children = []

    def helper():
        with lasthop.run("helper", parent=run) as child:
            children.append(child)

    with ThreadPoolExecutor(1) as pool:
        with lasthop.run("app") as run:
            pool.submit(post, provider).result()
            thread = threading.Thread(target=post, args=(provider,))
            thread.start()
            thread.join()
            assert contextvars.Context().run(lambda: pool.submit(lasthop.current_run).result()) is None
            jobs.put(helper)
            earlier_worker.join()
        pool.submit(post, provider).result()
    assert len(lasthop.why(run.id).turns) == 2
    assert lasthop.why(children[0].id).parent_id == run.id


def test_a_shared_pool_that_one_users_run_started_serves_the_next_users_run(store):
    billing = Billing()
    with lasthop.run("app", session="alice") as alice:
        pool = multiprocessing.pool.ThreadPool(1)
        pool.apply(billing.create_bill, ("Acme",))
        alice.cancel()
    with pool, lasthop.run("app", session="bob") as bob:
        pool.map(billing.create_bill, ["Birch"])
    assert [len(lasthop.why(run.id).side_effects) for run in (alice, bob)] == [1, 1]
    assert lasthop.why(bob.id).state == "finished"


def test_a_childs_answer_recovers_its_parents_failed_turn(store, provider):
    provider.play([RATE_LIMITED, Reply("Hello.")])
    with lasthop.run("lead") as lead:
        post(provider)
        with lasthop.run("fallback"):
            post(provider)
    assert ending(lead) == ("finished", None, None)


def test_an_exception_from_a_package_that_shares_a_frameworks_name_is_the_applications(store, provider):
    provider.play([Reply("Cut sh", out_of_tokens=True)])
    with pytest.raises(Exception, match="mine"), lasthop.run("app") as run:
        post(provider)
        raise type("PlannerError", (Exception,), {"__module__": "agents.planner"})("mine")
    assert ending(run) == ("stopped", "orchestration", "application_error")


@pytest.mark.starts_processes
def test_a_pools_workers_leave_their_facts_although_they_are_killed(store, provider):
    provider.play([Reply(calls=[Call("send_money")])])
    python(
        """
        import multiprocessing, sys, httpx2, lasthop

        def ask(_):
            httpx2.post(sys.argv[1] + "/chat/completions", json={"model": "m-1"})

        with lasthop.run("lead"), multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(ask, range(4))
        """,
        provider.url,
    )
    verdict = cli_json("why")
    assert (len(verdict["turns"]), verdict["retry_safety"]) == (4, "unknown")


def test_concurrent_runs_keep_their_own_facts(store, provider):
    def work(turns):
        with lasthop.run("app", session="s") as run:
            for _ in range(turns):
                post(provider)
        return run

    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(work, range(6)))
    assert [len(lasthop.why(run.id).turns) for run in runs] == list(range(6))
    assert sorted(run.number for run in runs) == [1, 2, 3, 4, 5, 6]


def test_a_write_by_a_task_that_outlives_its_failed_run_is_still_recorded(store):
    billing, has_failed = Billing(), asyncio.Event()

    async def straggler():
        await has_failed.wait()
        await billing.acreate_bill()

    async def main():
        with suppress(ValueError):
            async with lasthop.run("app") as run:
                task = asyncio.create_task(straggler())
                raise ValueError
        has_failed.set()
        await task
        return run

    verdict = lasthop.why(asyncio.run(main()).id)
    assert (verdict.state, [effect.status for effect in verdict.side_effects]) == ("stopped", ["done"])


@pytest.mark.starts_processes
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("store_is_open", [False, True])
def test_forks_record_into_the_run_and_never_end_it(store, store_is_open):
    python(
        """
        import multiprocessing, os, sys, lasthop

        @lasthop.tool(effect="write")
        def create_bill(number): ...

        def work(name):
            with lasthop.run(name):
                create_bill(name)

        with lasthop.run("lead") as run:
            if sys.argv[1] == "True":
                lasthop.flush()
            if (pid := os.fork()) == 0:
                create_bill(0)
                raise SystemExit(7)
            os.waitpid(pid, 0)
            pool = multiprocessing.get_context("fork").Pool(2)
            pool.map(work, ["helper-1", "helper-2"])
            assert lasthop.why(run.id).state == "running"
        pool.map(work, ["after"])
        pool.close()
        pool.join()
        """,
        store_is_open,
    )
    runs = {run["agent"]: run for run in cli_json("runs", "--full")}
    assert {name: run["state"] for name, run in runs.items()} == dict.fromkeys(
        ["lead", "helper-1", "helper-2", "after"], "finished"
    )
    assert (runs["helper-1"]["parent_id"], runs["after"]["parent_id"]) == (runs["lead"]["run_id"], None)
    assert (len(runs["lead"]["side_effects"]), len(runs["lead"]["tool_calls"]), runs["lead"]["facts_missing"]) == (
        3,
        1,
        0,
    )


@pytest.mark.starts_processes
def test_off_records_nothing_and_starts_nothing(provider):
    done = python(
        """
        import os, sys, threading, lasthop
        lasthop.init(mode="off")
        write = lasthop.tool(effect="write", name="write")(lambda: "written")
        with lasthop.run("app", session="s", deadline=0) as run, run.stage("delivery"):
            run.pause("x"), run.cancel(), run.finish()
            print(write(), run.number, lasthop.flush(), *lasthop.stream(iter("ab"), "app"))
        print(threading.active_count(), os.path.exists(".lasthop"), "sqlalchemy" in sys.modules)
        """
    )
    assert (done.stdout, done.stderr) == ("written None True a b\n1 False False\n", "")


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"agent": ""}, "agent is empty"),
        ({"agent": sys}, "agent must be"),
        ({"session": object()}, "session must be a string"),
        ({"task": "x" * 999}, "the limit is 500"),
        ({"deadline": -1}, "0 or more seconds"),
        ({"deadline": "5s"}, "number of seconds"),
        ({"tags": ["a"]}, "tags must map"),
        ({"parent": 7}, "parent must be"),
    ],
)
def test_bad_arguments_name_their_fault(arguments, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        lasthop.run(**{"agent": "app", **arguments})


def test_any_text_is_a_usable_id(store):
    for session in ("'; DROP TABLE lasthop_runs; --", "50%_\\", "nul\x00", "lone\ud800", "会話 🙂", uuid.uuid4()):
        with lasthop.run("app", session=session, tags={"note": session}) as run:
            pass
        assert lasthop.session(session).status().run_id == run.id
