"""Real SDKs against a real server and model. The model is tiny, so nothing here depends on its prose."""

import time

import anthropic
import openai
import pytest
from pydantic_core import from_json

import lasthop
from tests.live.llama import CONTEXT_TOKENS, MODEL
from tests.support.processes import cli, cli_json
from tests.support.verdicts import ending

pytestmark = pytest.mark.live

AMOUNT = 1250
ASK_FOR_A_BILL = [{"role": "user", "content": f"Create a bill for customer acme, amount {AMOUNT}."}]
# To most prompts the model goes on until the token limit, which is a stop. To this one it answers briefly.
GREETING = [{"role": "user", "content": "Hello!"}]
TOO_LONG = [{"role": "user", "content": "bill " * 2 * CONTEXT_TOKENS}]
BILL_TOOL = {
    "type": "function",
    "function": {
        "name": "create_bill",
        "description": "Create a bill.",
        "parameters": {
            "type": "object",
            "properties": {"customer": {"type": "string"}, "amount": {"type": "integer"}},
            "required": ["customer", "amount"],
        },
    },
}
BILL_REQUEST = {"model": MODEL, "messages": ASK_FOR_A_BILL, "tools": [BILL_TOOL], "stream": True}


class Accounts:
    def __init__(self):
        self.amounts = []

        @lasthop.tool(effect="write", summary="Draft bill for {customer}")
        def create_bill(customer: str, amount: int) -> dict:
            """Create a bill."""
            self.amounts.append(amount)
            return {"bill": len(self.amounts)}

        self.create_bill = create_bill


def assert_one_good_turn(run, input_tokens, output_tokens):
    assert ending(run) == ("finished", None, None)
    (turn,) = lasthop.why(run.id).turns
    assert (turn.requested_model, turn.served_model, turn.requests, turn.tool_calls) == (MODEL, MODEL, 1, 0)
    assert (turn.input_tokens, turn.output_tokens) == (input_tokens, output_tokens)
    assert min(input_tokens, output_tokens) > 0


def test_chat(client):
    with lasthop.run("chat") as run:
        reply = client.chat.completions.create(model=MODEL, messages=GREETING)
    assert reply.choices[0].message.content
    assert_one_good_turn(run, reply.usage.prompt_tokens, reply.usage.completion_tokens)


def test_streamed_chat(client):
    options = {"stream": True, "stream_options": {"include_usage": True}}
    with lasthop.run("chat") as run:
        chunks = list(client.chat.completions.create(model=MODEL, messages=GREETING, **options))
    assert any(choice.delta.content for chunk in chunks for choice in chunk.choices)
    assert_one_good_turn(run, chunks[-1].usage.prompt_tokens, chunks[-1].usage.completion_tokens)


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
def test_responses(client, stream):
    with lasthop.run("chat") as run:
        reply = client.responses.create(model=MODEL, input=GREETING, stream=stream)
        if stream:
            reply = list(reply)[-1].response
    assert reply.output_text
    assert_one_good_turn(run, reply.usage.input_tokens, reply.usage.output_tokens)


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
def test_anthropic_messages(anthropic_client, stream):
    request = {"model": MODEL, "messages": GREETING, "max_tokens": 64}
    with lasthop.run("chat") as run:
        if stream:
            with anthropic_client.messages.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = anthropic_client.messages.create(**request)
    assert reply.content[0].text
    # This API counts cached tokens apart, and Lasthop counts them as input.
    cached = reply.usage.cache_read_input_tokens or 0
    assert_one_good_turn(run, reply.usage.input_tokens + cached, reply.usage.output_tokens)


def test_a_langchain_agent_finishes_with_one_bill(llama):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    accounts = Accounts()
    agent = create_agent(ChatOpenAI(model=MODEL, base_url=llama.base_url, api_key="none"), [accounts.create_bill])
    with lasthop.run("billing") as run:
        agent.invoke({"messages": ASK_FOR_A_BILL}, {"recursion_limit": 6})
    verdict = lasthop.why(run.id)
    assert len(accounts.amounts) == 1
    assert ending(run) == ("finished", None, None)
    assert [turn.tool_calls for turn in verdict.turns] == [1, 0]
    assert [(call.tool, call.status) for call in verdict.tool_calls] == [("create_bill", "ok")]
    assert [(effect.tool, effect.status) for effect in verdict.side_effects] == [("create_bill", "done")]


def argument_text(chunk):
    calls = [call for choice in chunk.choices for call in choice.delta.tool_calls or ()]
    return "".join(call.function.arguments or "" for call in calls)


@pytest.fixture(scope="module")
def limit_inside_the_amount(llama):
    """The `max_tokens` at which the model has written the 12 of 1250."""
    text = ""
    with openai.OpenAI(base_url=llama.base_url, api_key="none") as client:
        with client.chat.completions.create(**BILL_REQUEST, extra_body={"timings_per_token": True}) as chunks:
            for chunk in chunks:
                text += argument_text(chunk)
                if text.endswith("12"):
                    return chunk.timings["predicted_n"]
    return pytest.fail(f"The model did not write the amount digit by digit, but {text!r}")


def bill_from_a_stream(client, accounts, max_tokens):
    """Like many agents, it checks no finish reason and forgives JSON that is not closed."""
    text = "".join(map(argument_text, client.chat.completions.create(**BILL_REQUEST, max_tokens=max_tokens)))
    accounts.create_bill(**from_json(text, allow_partial=True))


def test_a_tool_call_cut_by_max_tokens_bills_nothing(client, limit_inside_the_amount):
    accounts = Accounts()
    with pytest.raises(lasthop.BrokenTurn), lasthop.run("billing") as run:
        bill_from_a_stream(client, accounts, limit_inside_the_amount)
    verdict = lasthop.why(run.id)
    assert (accounts.amounts, verdict.side_effects, verdict.retry_safety) == ([], [], "safe")
    assert ending(run) == ("stopped", "response_parse", "output_truncated")


def test_the_same_cut_is_caught_in_a_responses_stream(client, limit_inside_the_amount):
    """Here llama.cpp may call the cut reply `completed`, and then only the arguments' JSON shows that it is broken."""
    request = {"model": MODEL, "input": ASK_FOR_A_BILL, "tools": [{"type": "function", **BILL_TOOL["function"]}]}
    with pytest.raises(lasthop.BrokenTurn) as raised, lasthop.run("billing") as run:
        list(client.responses.create(**request, max_output_tokens=limit_inside_the_amount, stream=True))
    assert raised.value.cause in ("invalid_json", "output_truncated")
    assert ending(run) == ("stopped", "response_parse", raised.value.cause)


def test_the_same_cut_bills_the_wrong_amount_without_the_guard(client, limit_inside_the_amount):
    lasthop.init(mode="observe")
    accounts = Accounts()
    with lasthop.run("billing") as run:
        bill_from_a_stream(client, accounts, limit_inside_the_amount)
    assert accounts.amounts == [12]
    assert [effect.status for effect in lasthop.why(run.id).side_effects] == ["done"]


@pytest.mark.parametrize("api", ["chat", "streamed-chat", "responses", "anthropic"])
def test_a_context_overflow(client, anthropic_client, api):
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError)), lasthop.run("chat") as run:
        if api == "anthropic":
            anthropic_client.messages.create(model=MODEL, messages=TOO_LONG, max_tokens=8)
        elif api == "responses":
            client.responses.create(model=MODEL, input=TOO_LONG)
        else:
            client.chat.completions.create(model=MODEL, messages=TOO_LONG, stream=api == "streamed-chat")
    assert ending(run) == ("stopped", "provider_dispatch", "context_overflow")
    assert lasthop.why(run.id).retry == "after_change"


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
def test_a_deadline_cuts_a_long_reply(client, stream):
    endless = {"max_tokens": CONTEXT_TOKENS, "extra_body": {"ignore_eos": True}}
    create, started = client.chat.completions.create, time.monotonic()
    with pytest.raises(lasthop.Halt) as raised, lasthop.run("chat", deadline=1.5) as run:
        list(create(model=MODEL, messages=GREETING, stream=stream, **endless))
    assert time.monotonic() - started < 5
    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.timeout_owner) == ("stopped", "business")
    assert verdict.cause == raised.value.cause == "deadline_exceeded"
    # On a slow machine the deadline comes before the stream's first byte.
    assert verdict.terminal_blocker in ({"provider_dispatch", "stream_assembly"} if stream else {"provider_dispatch"})
    assert [turn.requests for turn in verdict.turns] == [1]


def test_the_demo(llama):
    output = cli("demo", "--base-url", llama.base_url, "--model", MODEL).stdout
    print(output)
    runs = cli_json("runs", "--full")[::-1]
    assert [(run["state"], run["cause"]) for run in runs] == [
        ("finished", None),
        ("stopped", "output_truncated"),
        ("stopped", "deadline_exceeded"),
        ("stopped", "tool_failed"),
    ]
    assert [len(run["side_effects"]) for run in runs] == [1, 0, 0, 1]
    assert all(f"billing #{run['number']}" in output for run in runs)
