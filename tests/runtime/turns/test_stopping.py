"""Timeouts, deadlines, Stop and disconnects, and whom each names."""

import asyncio
import threading
import time

import anthropic
import httpx2
import openai
import pytest
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

import lasthop
from lasthop.testing import HttpError, RawResponse, Reply
from tests.support.billing import Billing, attempt
from tests.support.processes import eventually
from tests.support.sdk import chat
from tests.support.servers import serving
from tests.support.wire import MESSAGES, SSE, TLS, post, rendered

NEVER = 3600


@pytest.fixture
def stalling_stream():
    is_over = threading.Event()

    def chunks():
        yield from rendered(Reply("Half an answer", cut_after="Half")).body
        is_over.wait()

    yield lambda: RawResponse(chunks(), headers=SSE)
    is_over.set()


def ending(run):
    verdict = lasthop.why(run.id)
    return verdict.state, verdict.terminal_blocker, verdict.cause, verdict.timeout_owner


def test_the_sdks_read_timeout_is_the_providers(store, provider, stalling_stream):
    provider.play([Reply("Late.", delay_s=NEVER), stalling_stream()])
    with pytest.raises(openai.APITimeoutError), lasthop.run("app", deadline=NEVER) as waiting:
        chat(provider, timeout=0.2, max_retries=0)
    with pytest.raises(openai.APITimeoutError), lasthop.run("app") as streaming:
        list(chat(provider, stream=True, timeout=1))
    assert ending(waiting) == ("stopped", "provider_dispatch", "provider_timeout", "provider")
    assert ending(streaming) == ("stopped", "stream_assembly", "provider_timeout", "provider")


def test_a_deadline_is_the_businesss_and_is_not_retried(store, provider, stalling_stream):
    provider.play([Reply("Late.", delay_s=NEVER), stalling_stream()])
    client = anthropic.Anthropic(base_url=provider.url, api_key="none")
    create, other = client.messages.create, openai.OpenAI(base_url=provider.base_url, api_key="none").chat.completions
    with pytest.raises(lasthop.Halt) as raised, lasthop.run("app", deadline=1.5) as waiting:
        create(model="m-1", max_tokens=9, messages=MESSAGES)
    with pytest.raises(lasthop.Halt), lasthop.run("app", deadline=1.5) as streaming:
        list(other.create(model="m-1", messages=MESSAGES, stream=True))
    assert (raised.value.cause, len(provider.requests)) == ("deadline_exceeded", 2)
    assert ending(waiting) == ("stopped", "provider_dispatch", "deadline_exceeded", "business")
    assert ending(streaming) == ("stopped", "stream_assembly", "deadline_exceeded", "business")
    assert lasthop.why(waiting.id).contributing_failures == []


def test_a_deadline_that_stopped_nothing_does_not_fail_the_run(store):
    with lasthop.run("app", deadline=0) as run:
        pass
    assert ending(run) == ("finished", None, None, None)


def test_a_swallowed_halt_is_raised_by_later_calls_and_by_the_exit(store, provider):
    billing = Billing()
    with pytest.raises(lasthop.Halt), lasthop.run("lead", deadline=0) as lead:
        with pytest.raises(lasthop.Halt), lasthop.run("helper") as child:
            post(provider)
        with pytest.raises(lasthop.Halt):
            billing.create_bill()
        lead.finish()
    assert (billing.bills, provider.requests) == ([], [])
    assert ending(lead) == ending(child) == ("stopped", "orchestration", "deadline_exceeded", "business")


def test_a_childs_deadline_does_not_halt_its_parent(store, provider):
    with lasthop.run("lead") as lead:
        with pytest.raises(lasthop.Halt), lasthop.run("helper", deadline=0):
            post(provider)
        post(provider)
    assert lasthop.why(lead.id).state == "finished"


def test_an_async_deadline_ends_any_wait_but_lets_a_write_finish(store):
    @lasthop.tool(effect="write")
    async def slow_write():
        await asyncio.sleep(1.5)

    async def main():
        await lasthop.aflush()
        with pytest.raises(lasthop.Halt):
            async with lasthop.run("app", deadline=1) as run:
                await slow_write()
                await asyncio.sleep(NEVER)
        assert asyncio.current_task().cancelling() == 0
        return run

    run = asyncio.run(main())
    assert ending(run) == ("stopped", "orchestration", "deadline_exceeded", "business")
    assert [effect.status for effect in lasthop.why(run.id).side_effects] == ["done"]


@pytest.mark.parametrize("is_async", [False, True])
def test_stop_cuts_a_wait_on_a_reused_connection(store, provider, is_async):
    def answer(request):
        if len(provider.requests) == 1:
            return Reply("Quick.")
        lasthop.session("chat").cancel()
        return Reply("Late.", delay_s=NEVER)

    async def main():
        async with run, openai.AsyncOpenAI(base_url=provider.base_url, api_key="none") as client:
            for _ in range(2):
                await client.chat.completions.create(model="m-1", messages=MESSAGES)

    provider.play(answer)
    run = lasthop.run("app", session="chat")
    with pytest.raises(lasthop.Halt):
        if is_async:
            asyncio.run(main())
        else:
            with run, openai.OpenAI(base_url=provider.base_url, api_key="none") as client:
                for _ in range(2):
                    client.chat.completions.create(model="m-1", messages=MESSAGES)
    assert ending(run) == ("cancelled", None, "cancelled", "user")
    assert len(provider.requests) == 2


def test_cancelling_ones_own_run_raises_nothing_by_itself(store):
    async def main():
        async with lasthop.run("app") as run:
            run.cancel()
            await asyncio.sleep(0.2)
        return run

    assert ending(asyncio.run(main())) == ("cancelled", None, "cancelled", "user")


def test_stop_reaches_another_process_even_before_its_run_is_stored_and_spares_later_runs(store, provider, processes):
    provider.play([Reply("Late.", delay_s=NEVER)])
    lasthop.flush()
    agent = processes.python(
        """
        import sys, time, httpx2, lasthop
        try:
            with lasthop.run("app", session="chat") as run:
                print(run.id)
                httpx2.post(sys.argv[1] + "/chat/completions", json={}, timeout=None)
        except lasthop.Halt as halt:
            print(halt.cause)
        with lasthop.run("app", session="chat"):
            lasthop.flush()
            time.sleep(0.6)
        """,
        provider.url,
    )
    run_id = agent.stdout.readline().strip()
    time.sleep(0.05)
    lasthop.session("chat").cancel(by="user")
    assert agent.communicate()[0] == "cancelled\n"
    assert (lasthop.why(run_id).state, lasthop.why(run_id).timeout_owner) == ("cancelled", "user")
    assert lasthop.session("chat").status().state == "finished"


def test_a_cancelled_task_is_not_the_user_pressing_stop(store):
    run = lasthop.run("app")

    async def work():
        async with run:
            await asyncio.sleep(NEVER)

    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(work(), 0.05))
    assert ending(run) == ("cancelled", None, "cancelled", "unknown")


def test_a_stream_binds_its_run_only_inside_its_steps(store, provider):
    def answer():
        yield lasthop.current_run()
        with lasthop.run("helper") as child:
            yield child
            post(provider)
        post(provider)

    items = lasthop.stream(answer(), "chat", session="s")
    run, child = next(items), next(items)
    with lasthop.run("bystander") as bystander:
        assert list(items) == []
        assert lasthop.current_run() is bystander
    assert [len(lasthop.why(each.id).turns) for each in (run, child, bystander)] == [1, 1, 0]
    assert (lasthop.why(run.id).state, lasthop.why(bystander.id).parent_id) == ("finished", None)


def test_a_streams_deadline_ends_its_wait(store):
    async def answer():
        yield lasthop.current_run()
        await asyncio.sleep(NEVER)

    async def main():
        items = lasthop.stream(answer(), "chat", deadline=0.1)
        run = await anext(items)
        with pytest.raises(lasthop.Halt):
            await anext(items)
        return run

    assert ending(asyncio.run(main()))[2:] == ("deadline_exceeded", "business")


@pytest.mark.parametrize("is_async", [False, True])
def test_a_browser_that_goes_away_is_a_disconnect(store, provider, is_async):
    def answer():
        post(provider)
        while True:
            yield "word "
            time.sleep(0.01)

    async def async_answer():
        await asyncio.to_thread(post, provider)
        yield "word "
        await asyncio.sleep(NEVER)

    def endpoint(request):
        return StreamingResponse(lasthop.stream(async_answer() if is_async else answer(), "chat", session="s"))

    with serving(Starlette(routes=[Route("/", endpoint)])) as origin:
        with httpx2.stream("GET", origin, verify=TLS) as response:
            next(response.iter_bytes())
        eventually(lambda: lasthop.session("s").status().state != "running", patience_s=20)
    verdict = lasthop.session("s").status()
    assert (verdict.state, verdict.cause, verdict.timeout_owner, len(verdict.turns)) == (
        "cancelled",
        "client_disconnected",
        None,
        1,
    )


@pytest.mark.parametrize("headers", [{"retry-after": "50"}, {"retry-after-ms": "50000"}])
def test_a_retry_that_would_come_after_the_deadline_is_not_waited_for(store, provider, headers):
    provider.play([HttpError(429, headers=headers)])
    with pytest.raises(openai.RateLimitError), lasthop.run("app", deadline=40):
        chat(provider)
    assert len(provider.requests) == 1


def test_a_deadline_ends_a_wait_even_if_a_subtask_swallowed_the_halt(store, provider):
    provider.play([Reply("Late.", delay_s=NEVER)])

    async def main():
        async with lasthop.run("app", deadline=0.5):
            await asyncio.gather(asyncio.to_thread(post, provider), asyncio.sleep(NEVER), return_exceptions=True)

    with pytest.raises(lasthop.Halt):
        asyncio.run(main())


def test_a_stop_from_another_process_holds_the_next_write_before_any_poll(store, monkeypatch):
    monkeypatch.setattr("lasthop._store.runs.journal.Journal.cancelled_runs", lambda *given: {})
    billing = Billing()
    with pytest.raises(lasthop.Halt), attempt() as run:
        billing.create_bill("Acme", 1)
        with monkeypatch.context() as elsewhere:
            elsewhere.setattr(lasthop.Session, "_cancel_here", lambda *given: None)
            lasthop.session("chat").cancel()
        billing.create_bill("Birch", 1)
    assert (billing.bills, run.notice().title) == ([("Acme", 1)], "You stopped this")
    assert (run.notice().retry_gate, len(run.notice().done), run.notice().held) == ("open", 1, [])
    with attempt():
        billing.create_bill("Acme", 1), billing.create_bill("Birch", 1)
    assert billing.bills == [("Acme", 1), ("Birch", 1)]
