"""Retries of real agents: resumed from the tape, or live behind the gate."""

import asyncio
import json
import uuid
from contextlib import suppress

import openai
import pydantic
import pytest

import lasthop
from lasthop.testing import Call, Reply
from tests.support.agents import AGENTS, EVERY_WAY, MODEL, agents_sdk_model, langchain_model, pydantic_ai_model
from tests.support.billing import RATE_LIMITED, Billing, asks_for, attempt, bill, model, results_in, statuses
from tests.support.sdk import ask
from tests.support.stores import StoreUnderTest

pytestmark = pytest.mark.usefixtures("short_catch_up")

FOUR = ["openai", "pydantic-ai-chat", "agents-responses", "langchain-chat"]


def fail_after(provider, tools, *turns, agent="openai", style="sync", **options):
    provider.play(model(*turns, then=RATE_LIMITED))
    with suppress(Exception), attempt(**options) as run:
        AGENTS[agent](provider, tools, "Bill them.", style)
    assert lasthop.why(run.id).cause == "rate_limited"
    provider.requests.clear()
    return run


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("agent", "style"), EVERY_WAY)
def test_write_429_retry_leaves_one_bill_even_if_the_model_would_choose_otherwise(store, provider, agent, style):
    billing = Billing()
    tools = [billing.tool_for(style)]
    fail_after(provider, tools, [bill()], agent=agent, style=style)
    provider.play(model([bill(amount=1300)]))
    with attempt() as retry:
        assert AGENTS[agent](provider, tools, "Bill them.", style) == "Billed."

    verdict = lasthop.why(retry.id).to_dict()
    assert (billing.bills, len(provider.requests)) == ([("Acme", 1250)], 1)
    assert (verdict["state"], verdict["findings"], verdict["tape"]) == ("finished", [], "complete")
    assert [(turn.get("served"), turn["requests"], turn["input_tokens"]) for turn in verdict["turns"]] == [
        (True, 0, 0),
        (None, 1, 120),
    ]


def test_a_retry_resumes_as_soon_as_a_store_that_hung_has_answered(provider, tmp_path, monkeypatch):
    monkeypatch.setattr("lasthop._runtime.state.attempt._PAST_WAIT_S", 0.5)
    monkeypatch.setattr("lasthop._runtime.journal.recorder._AFTER_A_HANG_S", 3600)
    billing, store = Billing(), StoreUnderTest(f"sqlite:///{tmp_path}/new.db")
    lasthop.init(store.url)
    lock = store.lock_out_writers()
    with suppress(openai.RateLimitError), attempt():
        AGENTS["openai"](provider, [], "Hello.", "sync")
        lock.close()
        provider.play(model([bill()], then=RATE_LIMITED))
        AGENTS["openai"](provider, [billing.create_bill], "Bill them.", "sync")
    provider.play(model([bill(amount=1300)]))
    with attempt():
        assert AGENTS["openai"](provider, [billing.create_bill], "Bill them.", "sync") == "Billed."
    assert billing.bills == [("Acme", 1250)]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("agent", FOUR)
@pytest.mark.parametrize("second_choice", [bill(amount=1300), Call("escalate")], ids=["arguments", "tool"])
@pytest.mark.parametrize("tape", [True, False])
def test_another_path_is_never_taken_and_halts_if_there_is_no_tape(store, provider, agent, second_choice, tape):
    billing = Billing()

    @lasthop.tool(effect="write")
    def escalate() -> str:
        pytest.fail("escalated")

    fail_after(provider, [billing.create_bill, escalate], [bill()], agent=agent, tape=tape)
    provider.play(model([second_choice]))
    with suppress(lasthop.Halt), attempt(tape=tape) as retry:
        AGENTS[agent](provider, [billing.create_bill, escalate], "Bill them.", "sync")
    assert (billing.bills, lasthop.why(retry.id).cause) == ([("Acme", 1250)], None if tape else "retry_diverged")


@pytest.mark.parametrize("agent", FOUR)
def test_without_a_tape_a_turn_that_proposes_the_old_write_too_is_not_halted(store, provider, agent):
    billing = Billing()
    fail_after(provider, [billing.create_bill], [bill()], agent=agent, tape=False)
    provider.play(model([bill("Birch"), bill(), bill("Cedar")]))
    with attempt():
        AGENTS[agent](provider, [billing.create_bill], "Bill them.", "sync")
    assert sorted(vendor for vendor, _ in billing.bills) == ["Acme", "Birch", "Cedar"]


@pytest.mark.parametrize("agent", FOUR)
def test_reads_and_a_corrected_refusal_before_the_last_write_are_served_and_later_reads_are_fresh(
    store, provider, agent
):
    reads, bills = [], []

    @lasthop.tool(effect="read")
    def balance() -> dict:
        reads.append(len(reads))
        return {"read": len(reads)}

    @lasthop.tool(effect="write")
    def create_bill(vendor: str, amount: int) -> dict:
        bills.append(amount)
        return {"error": "the amounts do not add up"} if amount < 0 else {"bill": 1}

    turns = ([Call("balance")], [bill(amount=-1)], [bill()], [Call("balance")])
    first = fail_after(provider, [balance, create_bill], *turns, agent=agent)
    assert statuses(first) == ["failed", "done"]
    for then in (RATE_LIMITED, None):
        provider.play(model(*turns, then=then))
        with suppress(Exception), attempt() as retry:
            AGENTS[agent](provider, [balance, create_bill], "Bill them.", "sync")
    verdict = lasthop.why(retry.id)
    assert (verdict.state, bills, len(reads)) == ("finished", [-1, 1250], 4)
    assert [turn.served for turn in verdict.turns] == [True, True, True, False, False]


def test_another_prompt_is_served_too_and_resume_false_is_live(store, provider):
    billing = Billing()
    provider.play([asks_for(bill())])
    for system, prompt, options, requests in [
        ("9:00", "Bill.", {}, 1),
        ("9:05", "Bill.", {}, 1),
        ("9:05", "Pay.", {}, 1),
        ("9:00", "Bill.", {"resume": False}, 2),
    ]:
        with attempt(**options):
            ask(provider, [{"role": "system", "content": system}, {"role": "user", "content": prompt}])
            billing.create_bill("Acme", 1250)
        assert (len(provider.requests), len(billing.bills)) == (requests, 1)


@pytest.mark.parametrize(("stale_after", "vendors"), [(900, ["Acme", "Birch"]), (0, ["Acme"])])
def test_a_call_that_never_ran_goes_stale(store, provider, stale_after, vendors):
    lasthop.init(stale_after=stale_after)
    billing = Billing()

    def dies_between(vendor: str, amount: int):
        billing.create_bill(vendor, amount)
        raise OSError

    dies_between.__name__ = "create_bill"
    provider.play(model([bill(), bill("Birch")]))
    for tool in (dies_between, billing.create_bill):
        with suppress(OSError), attempt() as run:
            AGENTS["openai"](provider, [tool], "Bill them.", "sync")
    assert (lasthop.why(run.id).state, [vendor for vendor, _ in billing.bills]) == ("finished", vendors)
    assert ("stale" in provider.requests[-1].json["messages"][-1]["content"]) == (stale_after == 0)


def test_a_failure_that_ended_the_run_is_not_served_to_its_retry(store, provider):
    billing, outages = Billing(), [OSError("down")]

    @lasthop.tool(effect="read")
    async def balance() -> int:
        if outages:
            raise outages.pop()
        return 5

    async def agent():
        await asyncio.to_thread(ask, provider, [{"role": "user", "content": "Bill."}])
        results = await asyncio.gather(balance(), billing.acreate_bill("Acme", 1250), return_exceptions=True)
        return results[0]

    provider.play([asks_for(Call("balance"), bill())])
    for expected in (OSError, int):
        with attempt():
            assert isinstance(asyncio.run(agent()), expected)


def test_a_reply_that_holds_a_secret_is_never_served_redacted(store, provider):
    passwords = []

    @lasthop.tool(effect="write")
    def set_password(user: str, password: str) -> str:
        passwords.append(password)
        return "set"

    turn = [Call("set_password", {"user": user, "password": f"open sesame {user}"}) for user in ("ann", "bob")]
    for style in ("sync", "stream"):
        fail_after(provider, [set_password], turn, style=style, task=style)
        provider.play(model(turn))
        with attempt(task=style) as retry:
            AGENTS["openai"](provider, [set_password], "Bill them.", style)
        assert not any(each.served for each in lasthop.why(retry.id).turns)
    assert passwords == ["open sesame ann", "open sesame bob"] * 2
    assert "sesame" not in store.dump()


def history(result, call_id="rebuilt_by_the_application"):
    call = {
        "id": call_id,
        "type": "function",
        "function": {"name": "create_bill", "arguments": json.dumps(dict(bill().arguments))},
    }
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call_id, "content": result}]


@pytest.mark.parametrize(
    ("result", "is_accounted"),
    [
        ('{"bill": 1}', True),
        ("{'bill': 1}", True),
        ("interrupted after 1 s", False),
        ('{"bill": 2}', False),
        ("Error: bill 1 failed", False),
        ("", False),
    ],
)
def test_a_history_accounts_for_a_write_only_with_its_recorded_result(store, provider, result, is_accounted):
    billing = Billing()
    fail_after(provider, [billing.create_bill], [bill()])
    provider.play([asks_for(bill("Birch"))])
    with suppress(lasthop.Halt), attempt():
        ask(provider, history(result))
        billing.create_bill("Birch", 1250)
    assert len(billing.bills) == 1 + is_accounted


def test_an_earlier_tasks_identical_call_in_the_history_does_not_repeat_a_repeatable_write(store, provider):
    billing = Billing(repeatable=True)
    fail_after(provider, [billing.create_bill], [bill()], tape=False)
    provider.play([asks_for(bill())])
    with attempt():
        ask(provider, history('{"bill": 1}', call_id="from_last_week"))
        billing.create_bill("Acme", 1250)
    assert len(billing.bills) == 1


def test_a_compacted_history_inherits_what_its_turns_knew(store, provider):
    billing, look = Billing(), lasthop.tool(effect="read", name="look")(lambda: "seen")
    look.__name__ = "look"
    fail_after(provider, [billing.create_bill, look], [bill()], [Call("look", id="call_look")])
    call = {"id": "call_look", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    provider.play([asks_for(bill("Birch"))])
    with attempt():
        ask(provider, [{"role": "user", "content": "Summary."}, {"role": "assistant", "tool_calls": [call]}])
        billing.create_bill("Birch", 1250)
    assert len(billing.bills) == 2


@pytest.mark.parametrize("has_seen_the_result", [False, True])
def test_previous_response_id(store, provider, has_seen_the_result):
    billing, client = Billing(), openai.OpenAI(base_url=provider.base_url, api_key="none")
    provider.play([asks_for(bill()), *([Reply("Next?")] if has_seen_the_result else []), asks_for(bill("Birch"))])
    with attempt():
        response = client.responses.create(model=MODEL, input="Bill them.")
        output = {"call_id": response.output[0].call_id, "output": json.dumps(billing.create_bill("Acme", 1250))}
        following = [{"type": "function_call_output", **output}]
        if has_seen_the_result:
            response, following = (
                client.responses.create(model=MODEL, input=following, previous_response_id=response.id),
                "Go on.",
            )
    with attempt():
        client.responses.create(model=MODEL, input=following, previous_response_id=response.id)
        billing.create_bill("Birch", 1250)
    assert len(billing.bills) == 2


def checkpointed_agent(provider, tool, **options):
    from langchain.agents import create_agent
    from langchain_core.tools import tool as as_tool
    from langgraph.checkpoint.memory import InMemorySaver

    agent = create_agent(
        langchain_model(provider), [as_tool(tool, description="A tool.")], checkpointer=InMemorySaver(), **options
    )
    return lambda given: agent.invoke(given, {"configurable": {"thread_id": "1"}})


@pytest.mark.parametrize("tape", [True, False])
def test_a_langgraph_checkpointer_resumes(store, provider, tape):
    billing = Billing()
    invoke = checkpointed_agent(provider, billing.create_bill)
    provider.play(model([bill()], then=RATE_LIMITED))
    with suppress(Exception), attempt(tape=tape):
        invoke({"messages": ["Bill them."]})
    provider.play(model([bill()], [bill("Birch")]))
    with attempt(tape=tape) as retry:
        invoke(None)
    assert (len(billing.bills), lasthop.why(retry.id).state) == (2, "finished")


def approving_with_langchain(provider, tool):
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langgraph.types import Command

    invoke = checkpointed_agent(provider, tool, middleware=[HumanInTheLoopMiddleware({"create_bill": True})])
    yield invoke({"messages": ["Bill them."]})
    while True:
        yield invoke(Command(resume={"decisions": [{"type": "approve"}]}))


def approving_with_pydantic_ai(provider, tool):
    from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, Tool

    agent = Agent(
        pydantic_ai_model(provider), tools=[Tool(tool, requires_approval=True)], output_type=[str, DeferredToolRequests]
    )
    result = agent.run_sync("Bill them.")
    while True:
        yield
        approvals = DeferredToolResults(approvals={call.tool_call_id: True for call in result.output.approvals})
        result = agent.run_sync(message_history=result.all_messages(), deferred_tool_results=approvals)


def approving_with_the_agents_sdk(provider, tool):
    import agents

    offered = agents.function_tool(tool, needs_approval=True, strict_mode=False)
    agent = agents.Agent(name="billing", model=agents_sdk_model(provider), tools=[offered])
    result = agents.Runner.run_sync(agent, "Bill them.")
    while True:
        yield
        state = result.to_state()
        state.approve(result.interruptions[0])
        result = agents.Runner.run_sync(agent, state)


@pytest.mark.parametrize(
    "approving", [approving_with_langchain, approving_with_pydantic_ai, approving_with_the_agents_sdk]
)
@pytest.mark.parametrize("second", [bill("Birch"), bill()], ids=["another", "a repeat"])
def test_approvals_pause_the_task_and_are_never_halted(store, provider, approving, second):
    billing = Billing(repeatable=second == bill())
    provider.play(model([bill()], [second]))
    steps, verdicts = approving(provider, billing.create_bill), []
    for _ in range(3):
        with attempt() as run:
            next(steps)
        verdicts.append(lasthop.why(run.id))
    assert [verdict.state for verdict in verdicts] == ["paused", "paused", "finished"]
    assert (len(billing.bills), len(provider.requests), verdicts[-1].retry_safety) == (2, 3, "resumes")


def test_a_subagent_inside_a_read_tool_resumes_with_its_writes(store, provider):
    billing = Billing()

    @lasthop.tool(effect="read")
    def delegate() -> str:
        with lasthop.run("helper"):
            return AGENTS["openai"](provider, [billing.create_bill], "Bill Acme.", "sync")

    def script(then):
        lead, helper = model([Call("delegate")], [bill("Birch")], then=then), model([bill()])
        return lambda request: (helper if b"Bill Acme." in request.body else lead)(request)

    for then in (RATE_LIMITED, None):
        provider.requests.clear()
        provider.play(script(then))
        with suppress(openai.RateLimitError), attempt() as run:
            AGENTS["openai"](provider, [delegate, billing.create_bill], "Bill them.", "sync")
    assert (lasthop.why(run.id).state, len(billing.bills), list(map(results_in, provider.requests))) == (
        "finished",
        2,
        [2],
    )


@pytest.mark.parametrize("tape", [True, False])
def test_a_generated_value_in_the_arguments_does_not_make_it_another_write(store, provider, tape):
    bills = []

    class Bill(pydantic.BaseModel):
        vendor: str
        amount: int
        reference: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)

    @lasthop.tool(effect="write")
    def create_bill(bill: Bill) -> str:
        bills.append(bill.vendor)
        return "billed"

    turn = [bill(), bill("Birch")]
    fail_after(provider, [create_bill], turn, agent="pydantic-ai-chat", tape=tape)
    provider.play(model(turn))
    with suppress(lasthop.Halt), attempt() as retry:
        AGENTS["pydantic-ai-chat"](provider, [create_bill], "Bill them.", "sync")
    assert (sorted(bills), lasthop.why(retry.id).cause) == (["Acme", "Birch"], None if tape else "retry_diverged")


@pytest.mark.parametrize("call_id", ["call_0", "another"])
def test_an_earlier_tasks_history_is_no_evidence(store, provider, call_id):
    billing, chat = Billing(), history('{"bill": 1}', "call_0")
    provider.play([asks_for(Call("create_bill", bill().arguments, call_id)), asks_for(bill(amount=1300))])
    for amount in (1250, 1300):
        with suppress(lasthop.Halt), attempt(tape=False) as run:
            ask(provider, chat)
            billing.create_bill("Acme", amount)
    assert (len(billing.bills), lasthop.why(run.id).cause) == (1, "retry_diverged")


def test_an_approval_may_edit_the_arguments(store, provider):
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langgraph.types import Command

    billing = Billing()
    invoke = checkpointed_agent(
        provider, billing.create_bill, middleware=[HumanInTheLoopMiddleware({"create_bill": True})]
    )
    provider.play(model([bill()], [bill("Birch")]))
    edit = {"type": "edit", "edited_action": {"name": "create_bill", "args": {"vendor": "Birch", "amount": 9}}}
    for given in (
        {"messages": ["Bill."]},
        *(Command(resume={"decisions": [each]}) for each in ({"type": "approve"}, edit)),
    ):
        with attempt():
            invoke(given)
    assert billing.bills == [("Acme", 1250), ("Birch", 9)]


@pytest.mark.parametrize(("second_time", "cause"), [("Birch", None), ("Cedar", "retry_diverged")])
def test_a_graph_goes_on_past_its_completed_nodes_but_a_node_that_runs_again_may_not_diverge(store, second_time, cause):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph

    billing, vendors = Billing(), ["Birch", second_time]

    def flaky(state):
        billing.create_bill(vendors.pop(0))
        if vendors:
            raise OSError
        return billing.create_bill("Dune")

    builder = StateGraph(dict).add_sequence([("first", lambda state: billing.create_bill("Acme")), flaky])
    graph = builder.add_edge(START, "first").compile(InMemorySaver())
    for given in ({"go": True}, None):
        with suppress(OSError, lasthop.Halt), attempt() as run:
            graph.invoke(given, {"configurable": {"thread_id": "1"}})
    assert (lasthop.why(run.id).cause, len(billing.bills)) == (cause, 2 if cause else 3)
