"""The real SDKs and frameworks, over loopback HTTP."""

import asyncio
from contextlib import suppress

import pytest

import lasthop
from lasthop.testing import Call, HttpError, Reply
from tests.support.agents import AGENTS, EVERY_WAY, langchain_model, pydantic_ai_model
from tests.support.billing import RATE_LIMITED, Billing, asks_for, bill

pytestmark = pytest.mark.sqlite_only

CUT = '"amount": 12'


@pytest.mark.parametrize(("agent", "style"), EVERY_WAY)
def test_a_finished_run_is_recorded_whole(store, provider, agent, style):
    billing = Billing()
    provider.play([asks_for(bill()), Reply("Billed.", model="served-1")])
    with lasthop.run("billing") as run:
        assert AGENTS[agent](provider, [billing.tool_for(style)], "Bill Acme.", style) == "Billed."

    verdict = lasthop.why(run.id).to_dict()
    assert billing.bills == [("Acme", 1250)]
    assert (verdict["state"], verdict["contributing_failures"]) == ("finished", [])
    assert [finding["code"] for finding in verdict["findings"]] == ["model_changed"]
    assert [(turn["requests"], turn["tool_calls"]) for turn in verdict["turns"]] == [(1, 1), (1, 0)]
    assert verdict["turns"][1]["served_model"] == "served-1" != verdict["turns"][1]["requested_model"]
    assert (verdict["usage"]["input_tokens"], verdict["usage"]["output_tokens"]) == (240, 40)
    assert verdict["tool_calls"] == [
        {"tool": "create_bill", "status": "ok", "proposed_by_turn": 1, "consumed_by_turn": 2}
    ]
    assert [effect["status"] for effect in verdict["side_effects"]] == ["done"]


@pytest.mark.parametrize(("agent", "style"), EVERY_WAY)
def test_no_cut_call_runs_even_if_the_tool_is_undeclared(store, provider, agent, style):
    broken = [(asks_for(bill(), cut_after=CUT, out_of_tokens=True), "response_parse", "output_truncated")]
    if "stream" in style:
        for reply in (
            asks_for(bill(), cut_after=CUT),
            asks_for(bill(), cut_after=""),
            asks_for(bill("Birch"), bill(), cut_after=CUT),
        ):
            broken.append((reply, "stream_assembly", "partial_tool_call"))
    for reply, stage, cause in broken:
        billing, requests_before = Billing(), len(provider.requests)
        provider.play([reply, Reply("Billed.")])
        with pytest.raises(lasthop.BrokenTurn) as raised, lasthop.run("billing") as run:
            AGENTS[agent](provider, [billing.undeclared], "Bill Acme.", style)

        verdict = lasthop.why(run.id)
        assert billing.bills == []
        assert len(provider.requests) - requests_before == 1
        assert (verdict.state, verdict.terminal_blocker, verdict.cause, raised.value.cause) == (
            "stopped",
            stage,
            cause,
            cause,
        )
        assert (verdict.tool_calls, verdict.retry_safety) == ([], "safe")


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("style", ["sync", "async-stream"])
def test_refusals_are_retried_only_if_that_can_work(store, provider, agent, style):
    billing = Billing()
    provider.play([asks_for(bill()), RATE_LIMITED])
    with suppress(Exception), lasthop.run("billing") as limited:
        AGENTS[agent](provider, [billing.tool_for(style)], "Bill Acme.", style)
    provider.play([HttpError.out_of_credit()])
    with suppress(Exception), lasthop.run("billing") as broke:
        AGENTS[agent](provider, [billing.tool_for(style)], "Bill Acme.", style)

    verdict = lasthop.why(limited.id)
    assert (verdict.terminal_blocker, verdict.cause, verdict.retry) == ("provider_dispatch", "rate_limited", "later")
    assert [turn.requests for turn in verdict.turns] == [1, 3]
    assert (verdict.classification_confidence, verdict.contributing_failures) == ("confirmed", [])
    assert [effect.status for effect in verdict.side_effects] == ["done"]
    verdict = lasthop.why(broke.id)
    assert (verdict.cause, verdict.retry, verdict.turns[0].requests) == ("quota_exhausted", "never", 1)
    assert len(provider.requests) == 5


@pytest.mark.parametrize("agent", AGENTS)
def test_stop_ends_the_run_even_where_the_framework_swallows_errors(store, provider, agent):
    billing = Billing()

    @lasthop.tool(effect="read")
    def press_stop() -> str:
        run.cancel()
        return "pressed"

    provider.play([asks_for(Call("press_stop")), asks_for(bill())])
    with pytest.raises(lasthop.Halt) as raised, lasthop.run("billing") as run:
        AGENTS[agent](provider, [press_stop, billing.create_bill], "Bill Acme.", "sync")
    assert (raised.value.cause, billing.bills, len(provider.requests)) == ("cancelled", [], 1)
    assert lasthop.why(run.id).state == "cancelled"


@pytest.mark.parametrize("agent", ["openai", "pydantic-ai-chat", "agents-responses", "langchain-chat"])
def test_a_tools_exception_is_the_tools_failure(store, provider, agent):
    @lasthop.tool(effect="write")
    def create_bill(vendor: str, amount: int) -> dict:
        raise ConnectionError("the ERP hung up")

    provider.play([asks_for(bill()), Reply("That failed.")])
    with suppress(ConnectionError), lasthop.run("billing") as run:
        AGENTS[agent](provider, [create_bill], "Bill Acme.", "sync")

    verdict = lasthop.why(run.id)
    if agent.startswith("agents"):  # it tells the model and goes on
        assert (verdict.state, verdict.contributing_failures) == ("finished", ["tool_execution:tool_failed"])
    else:
        assert (verdict.state, verdict.terminal_blocker, verdict.cause) == ("stopped", "tool_execution", "tool_failed")
    assert (verdict.side_effects[0].status, verdict.retry_safety) == ("in_doubt", "needs_decision")


def test_without_the_guard_langchain_bills_12_and_observe_mode_says_so(store, provider):
    lasthop.init(mode="observe")
    billing = Billing()
    provider.play([asks_for(bill(), cut_after=CUT), Reply("Billed.")])
    with lasthop.run("billing") as run:
        AGENTS["langchain-chat"](provider, [billing.create_bill], "Bill Acme.", "stream")
    verdict = lasthop.why(run.id)
    assert billing.bills == [("Acme", 12)]
    assert (verdict.contributing_failures, verdict.retry_safety) == (
        ["stream_assembly:partial_tool_call"],
        "may_duplicate",
    )


def test_a_failure_that_langchain_turns_into_an_answer_is_still_a_stop(store, provider):
    from langchain.agents import create_agent
    from langchain.agents.middleware import ModelRetryMiddleware

    provider.play([HttpError.out_of_credit()])
    agent = create_agent(langchain_model(provider), middleware=[ModelRetryMiddleware(initial_delay=0)])
    with lasthop.run("billing") as run:
        agent.invoke({"messages": ["Hello"]})
    assert (lasthop.why(run.id).state, lasthop.why(run.id).cause) == ("stopped", "quota_exhausted")


def test_a_langgraph_interrupt_is_a_pause(store, provider):
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import interrupt

    @lasthop.tool(effect="write")
    def create_bill(vendor: str, amount: int) -> dict:
        """Create a bill."""
        return {"approved": interrupt("May I?")}

    provider.play([asks_for(bill())])
    agent = create_agent(langchain_model(provider), [create_bill], checkpointer=InMemorySaver())
    with lasthop.run("billing") as run:
        agent.invoke({"messages": ["Bill Acme."]}, {"configurable": {"thread_id": "1"}})
    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.contributing_failures, verdict.retry_safety) == ("paused", [], "safe")


def test_pydantic_ais_retry_signal_and_context_are_not_failures_or_arguments(store, provider):
    from pydantic_ai import Agent, ModelRetry, RunContext

    agent = Agent(pydantic_ai_model(provider), deps_type=str)

    @agent.tool
    @lasthop.tool(effect="write")
    def create_bill(context: RunContext[str], vendor: str, amount: int) -> str:
        if amount < 0:
            raise ModelRetry("The amount must be positive.")
        return f"billed with {len(context.deps)}"

    provider.play([asks_for(bill(amount=-1)), asks_for(bill()), Reply("Billed.")])
    with lasthop.run("billing") as run:
        agent.run_sync("Bill Acme.", deps="the-dependency")
    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.contributing_failures) == ("finished", [])
    assert [effect.status for effect in verdict.side_effects] == ["failed", "done"]
    assert "the-dependency" not in store.dump()


@pytest.mark.parametrize("style", ["sync", "async", "stream", "async-stream"])
def test_google_genai_is_seen_also_on_aiohttp(store, provider, style):
    import aiohttp  # noqa: F401
    from google import genai

    client = genai.Client(api_key="none", http_options={"base_url": provider.url})
    request = {"model": "gemini-2.5-flash", "contents": "Hello"}

    async def main():
        if style == "async":
            return [await client.aio.models.generate_content(**request)]
        return [chunk async for chunk in await client.aio.models.generate_content_stream(**request)]

    def ask():
        if "async" in style:
            return asyncio.run(main())
        return (
            list(client.models.generate_content_stream(**request))
            if style == "stream"
            else [client.models.generate_content(**request)]
        )

    provider.play([HttpError(429, "Resource exhausted.", code="RESOURCE_EXHAUSTED")])
    with pytest.raises(genai.errors.ClientError), lasthop.run("gemini") as limited:
        ask()
    client = genai.Client(api_key="none", http_options={"base_url": provider.url})
    provider.play([Reply("Hello there.")])
    with lasthop.run("gemini") as healthy:
        assert "".join(chunk.text or "" for chunk in ask()) == "Hello there."

    assert lasthop.why(limited.id).cause == "rate_limited"
    (turn,) = lasthop.why(healthy.id).turns
    assert (turn.requested_model, turn.input_tokens, turn.output_tokens) == ("gemini-2.5-flash", 120, 20)


def test_the_ollama_client_is_seen_and_its_model_has_no_price(store, provider):
    import ollama

    client = ollama.Client(host=provider.url)
    request = {"model": "deepseek-chat", "messages": [{"role": "user", "content": "Hello"}]}
    provider.play(
        [Reply("Hello."), asks_for(bill(), cut_after=CUT), HttpError(404, 'model "x" not found, try pulling it first')]
    )
    with lasthop.run("local") as healthy:
        client.chat(**request)
    with pytest.raises(lasthop.BrokenTurn), lasthop.run("local"):
        assert not any(chunk.message.tool_calls for chunk in client.chat(**request, stream=True))
    with pytest.raises(ollama.ResponseError), lasthop.run("local") as missing:
        client.chat(**request)

    assert lasthop.why(healthy.id).to_dict()["usage"] == {"input_tokens": 120, "output_tokens": 20, "cost_usd": None}
    assert lasthop.why(missing.id).cause == "model_not_found"
