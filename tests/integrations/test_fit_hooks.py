"""Each framework's `fit`, with the real framework."""

import asyncio
import itertools

import pytest

import lasthop
from lasthop.integrations import langchain, openai_agents, pydantic_ai
from lasthop.testing import Call, HttpError, Reply
from tests.support.agents import agents_sdk_model, langchain_model, pydantic_ai_model
from tests.support.billing import Billing, asks_for, attempt, bill
from tests.support.histories import assert_valid, removed_counts, rough_tokens, said, turn, user, words

# Pins are waited for only briefly, and a busy disk can take longer to create a store.
pytestmark = [pytest.mark.usefixtures("store"), pytest.mark.sqlite_only]
LIMIT = 2500
PIN = "Never bill Birch."
PROMPT = "Read every page."
SYSTEM = f"You are a clerk. {words(300)}"


def with_pydantic_ai(provider, api, tools, **options):
    from pydantic_ai import Agent

    hooks = [pydantic_ai.fit(LIMIT, **options)]
    prompts = {"system_prompt" if api == "chat" else "instructions": SYSTEM}
    return Agent(pydantic_ai_model(provider, api), tools=tools, capabilities=hooks, **prompts).run_sync(PROMPT).output


def with_agents_sdk(provider, api, tools, **options):
    import agents

    offered = [agents.function_tool(tool, strict_mode=False) for tool in tools]
    agent = agents.Agent(name="billing", instructions=SYSTEM, model=agents_sdk_model(provider, api), tools=offered)
    config = agents.RunConfig(call_model_input_filter=openai_agents.fit(LIMIT, **options))
    return asyncio.run(agents.Runner.run(agent, PROMPT, run_config=config, max_turns=30)).final_output


def with_langchain(provider, api, tools, **options):
    from langchain.agents import create_agent
    from langchain_core.tools import tool

    offered, hooks = [tool(each, description="A tool.") for each in tools], [langchain.fit(LIMIT, **options)]
    agent = create_agent(langchain_model(provider, api), offered, system_prompt=SYSTEM, middleware=hooks)
    question = {"messages": [{"role": "user", "content": PROMPT}]}
    state = asyncio.run(agent.ainvoke(question)) if api == "responses" else agent.invoke(question)
    return state["messages"][-1].text


every_framework = pytest.mark.parametrize("ask", [with_pydantic_ai, with_agents_sdk, with_langchain])
EVERY_API = [
    *itertools.product([with_pydantic_ai, with_langchain], ["chat", "responses", "anthropic"]),
    *itertools.product([with_agents_sdk], ["chat", "responses"]),
]


@pytest.fixture
def look():
    @lasthop.tool(effect="read")
    def look(page: int) -> dict:
        return {"page": page, "text": words(20_000 if page == 9 else 200)}

    return look


def pages(*numbers):
    return [asks_for(Call("look", {"page": n}), Call("look", {"page": 100 + n})) for n in numbers]


@pytest.mark.parametrize(("ask", "api"), EVERY_API)
def test_every_request_of_a_long_loop_fits_and_holds_the_pin(provider, look, ask, api):
    provider.play([*pages(*range(14)), Reply("Read.")])
    with attempt() as run:
        run.pin(PIN)
        assert ask(provider, api, [look]) == "Read."

    assert len(provider.requests) == 15
    for request in (each.json for each in provider.requests):
        assert rough_tokens(request) <= LIMIT
        assert [said(request).count(text) for text in (PIN, PROMPT, SYSTEM)] == [1, 1, 1]
        assert_valid(api, request.get("messages") or request["input"])
    assert "omitted" in said(provider.requests[10].json)
    assert removed_counts(provider.requests[-1].json)[0] >= 10
    assert lasthop.why(run.id).findings == []


@every_framework
def test_a_retry_resumes_with_its_summaries(provider, look, ask):
    billing, given = Billing(), []
    tools = [look, billing.create_bill]

    def summarise(messages):
        given.append(messages)
        return f"Summary {len(given)}."

    provider.play([*pages(*range(5)), asks_for(bill()), HttpError(400)])
    with pytest.raises(Exception, match="Scripted error"), attempt():
        ask(provider, "chat", tools, summarise=summarise)
    summaries = len(given)
    provider.play([asks_for(bill("Cedar")), Reply("Billed.")])
    provider.requests.clear()
    with attempt():
        assert ask(provider, "chat", tools, summarise=summarise) == "Billed."

    assert [vendor for vendor, _ in billing.bills] == ["Acme", "Cedar"]
    assert f"Summary {summaries}." in said(provider.requests[0].json)
    assert "Draft bill for Acme" in said(provider.requests[0].json)


@every_framework
def test_outside_a_run_it_still_trims(provider, look, ask):
    provider.play([*pages(*range(6)), Reply("Read.")])
    ask(provider, "chat", [look])
    assert removed_counts(provider.requests[-1].json)


@pytest.mark.parametrize("module", [pydantic_ai, openai_agents, langchain])
def test_a_bad_limit_is_refused_at_once(module):
    with pytest.raises(ValueError, match="1 or more"):
        module.fit(0)


@pytest.mark.parametrize(
    ("ask", "api"),
    [
        (with_pydantic_ai, "chat"),
        (with_pydantic_ai, "anthropic"),
        (with_agents_sdk, "responses"),
        (with_langchain, "anthropic"),
    ],
)
def test_a_hook_restates_writes_and_puts_pins_in_the_system_prompt_on_request(provider, ask, api):
    provider.play([asks_for(bill("Acme")), asks_for(bill("Birch")), Reply("Done.")])
    with attempt() as run:
        run.pin(PIN)
        ask(provider, api, [Billing().create_bill], restate=True, pins_in_system=True)
    last = provider.requests[-1].json
    instructions = said([last.get("system"), last.get("instructions"), *filter(is_system, last.get("messages", ()))])
    assert (SYSTEM in instructions, PIN in instructions, said(last).count(PIN)) == (True, True, 1)
    assert said(last).count("Already done:\n- Draft bill for Acme\n- Draft bill for Birch") == 1
    assert lasthop.why(run.id).findings == []


def is_system(message):
    return message["role"] in ("system", "developer")


def test_each_hook_sends_a_valid_history_in_the_place_of_a_broken_one(provider):
    import agents
    from langchain.agents import create_agent
    from pydantic_ai import Agent, messages as m

    def broken(form):
        return [user("Go."), turn(form, [("lost", "")])[0], user("Well?"), turn(form, [("stray", "")])[1], user("Hm?")]

    def with_own_messages():
        history = [
            m.ModelRequest([m.UserPromptPart("Go.")]),
            m.ModelResponse([m.ToolCallPart("look", {}, "lost")]),
            m.ModelRequest([m.UserPromptPart("Well?"), m.ToolReturnPart("look", "", "stray")]),
            m.ModelResponse([m.TextPart("Yes.")]),
        ]
        Agent(pydantic_ai_model(provider), capabilities=[pydantic_ai.fit(LIMIT)]).run_sync(
            "Hm?", message_history=history
        )

    graph = create_agent(langchain_model(provider, "chat"), [], middleware=[langchain.fit(LIMIT)])
    agent = agents.Agent(name="billing", model=agents_sdk_model(provider, "responses"))
    config = agents.RunConfig(call_model_input_filter=openai_agents.fit(LIMIT))
    provider.play([Reply("Done.")])
    for form, ask in (
        ("chat", lambda: graph.invoke({"messages": broken("chat")})),
        ("responses", lambda: asyncio.run(agents.Runner.run(agent, broken("responses"), run_config=config))),
        ("chat", with_own_messages),
    ):
        with lasthop.run("billing") as run:
            ask()
        sent = provider.requests[-1].json
        assert_valid(form, sent.get("messages") or sent["input"])
        assert "orphaned_tool_call" not in [finding.code for finding in lasthop.why(run.id).findings]
