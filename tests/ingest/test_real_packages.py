"""Files that Pydantic AI, LangSmith and OpenTelemetry write themselves. Only the provider is scripted."""

import io
import json
from contextlib import suppress

import langsmith
import openai
import pydantic_ai.messages
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langchain_core.tracers import LangChainTracer
from langgraph.checkpoint.memory import InMemorySaver
from langsmith.schemas import Run
from langsmith.wrappers import wrap_openai
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, Tool, ToolOutput
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models.instrumented import InstrumentationSettings

from lasthop.testing import Call, Reply
from tests.support.agents import langchain_model, pydantic_ai_model
from tests.support.billing import RATE_LIMITED, asks_for, bill
from tests.support.traces import lines_of, verdict_on
from tests.support.verdicts import codes, outline, statuses, unread, writes

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("store")]
FINISHED, LIMITED = ("finished", None, None), ("stopped", "provider_dispatch", "rate_limited")
BILLED = [asks_for(bill()), Reply("Billed.")]
REFUSED = [asks_for(bill()), *[RATE_LIMITED] * 3]


def create_bill(vendor: str, amount: int) -> dict:
    """Drafts a bill."""
    return {"bill": 1}


def send_email(to: str) -> str:
    raise ModelRetry("The mailbox is full.")


def test_pydantic_ais_messages(provider):
    mistaken = Call("create_bill", {"vendor": "Acme", "amount": "some"})
    provider.play([asks_for(mistaken), asks_for(bill(), Call("send_email", {"to": "a"})), Reply("Billed.")])
    agent = Agent(pydantic_ai_model(provider), tools=[create_bill, send_email], instructions="Be brief.")
    verdict = verdict_on(agent.run_sync("Bill Acme.").all_messages_json())
    assert (verdict.source, outline(verdict), codes(verdict)) == ("pydantic-ai", FINISHED, [])
    assert (statuses(verdict), writes(verdict)) == (["failed", "ok", "failed"], ["failed", "done", "in_doubt"])
    assert (verdict.usage.input_tokens, verdict.usage.output_tokens, verdict.not_seen) == (360, 60, [])


def test_pydantic_ais_denied_call_and_output_tool(provider):
    provider.play([asks_for(Call("create_bill", bill().arguments, "c1")), asks_for(Call("answer", {"response": 0}))])
    output = [ToolOutput(int, name="answer"), DeferredToolRequests]
    agent = Agent(pydantic_ai_model(provider), tools=[Tool(create_bill, requires_approval=True)], output_type=output)
    asked, denial = agent.run_sync("Bill Acme.").all_messages(), DeferredToolResults(approvals={"c1": False})
    verdict = verdict_on(agent.run_sync(message_history=asked, deferred_tool_results=denial).all_messages_json())
    assert (outline(verdict), statuses(verdict), writes(verdict)) == (FINISHED, ["failed"], ["failed"])


def test_every_part_that_pydantic_ai_has_is_known():
    classes = (each for each in vars(pydantic_ai.messages).values() if isinstance(each, type))
    kinds = {kind for each in classes if type(kind := getattr(each, "part_kind", None)) is str}
    assert len(kinds) > 15
    parts = [{"part_kind": kind, "tool_name": "find"} for kind in sorted(kinds)]
    assert unread(verdict_on([{"kind": "response", "parts": parts}])) == []


@pytest.mark.parametrize(("script", "ending"), [(BILLED, FINISHED), (REFUSED, LIMITED)])
def test_the_console_exporter_among_the_programs_own_output(provider, script, ending):
    provider.play(script)
    printed, tracing = io.StringIO(), TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=printed)))

    def create_bill(vendor: str, amount: int) -> str:
        print("[INFO] Billing", {"vendor": vendor}, '{"level": "info"}', "2026-01-01 done", sep="\n", file=printed)
        return "Drafted."

    agent = Agent(pydantic_ai_model(provider), name="billing", tools=[create_bill])
    agent.instrument = InstrumentationSettings(tracer_provider=tracing)
    print("Starting.", file=printed)
    with suppress(ModelHTTPError):
        print(agent.run_sync("Bill Acme.").output, file=printed)
    verdict = verdict_on(printed.getvalue())
    assert (verdict.source, verdict.agent, outline(verdict)) == ("otel-console", "billing", ending)
    assert (len(verdict.turns), writes(verdict), verdict.not_seen) == (2, ["done"], [])


class Keeping(langsmith.Client):
    """Keeps the runs that it would send, and gives them as `list_runs` does."""

    def __init__(self, url):
        super().__init__(api_url=url, api_key="none", auto_batch_tracing=False, info={})
        self.kept = {}

    def create_run(self, **run):
        self.kept[run["id"]] = run

    def update_run(self, run_id, **run):
        self.kept[run_id] |= {name: value for name, value in run.items() if value is not None}

    def runs(self):
        sent = json.loads(langsmith.client._dumps_json(list(self.kept.values())))
        return [Run(**run).model_dump(mode="json") for run in sent]


def traced_graph(provider, api="chat", **options):
    client = Keeping(provider.url)
    agent = create_agent(langchain_model(provider, api), [tool(create_bill)], **options)
    config = {"callbacks": [LangChainTracer(client=client)], "configurable": {"thread_id": "chat-1"}}
    with suppress(openai.RateLimitError):
        agent.invoke({"messages": [{"role": "user", "content": "Bill Acme."}]}, config)
    return client.runs()


@pytest.mark.parametrize(
    ("api", "script", "ending"),
    [*((api, BILLED, FINISHED) for api in ("chat", "responses", "anthropic")), ("chat", REFUSED, LIMITED)],
)
def test_langsmiths_runs_of_a_graph(provider, api, script, ending):
    provider.play(script)
    verdict = verdict_on(lines_of(traced_graph(provider, api)))
    assert (verdict.source, verdict.session, outline(verdict)) == ("langsmith", "chat-1", ending)
    assert (writes(verdict), codes(verdict), verdict.not_seen) == (["done"], [], [])
    assert (len(verdict.turns), verdict.turns[0].input_tokens, verdict.tool_calls[0].consumed_by_turn) == (2, 120, 2)


def test_langsmiths_runs_of_a_graph_that_waits_for_approval(provider):
    provider.play(BILLED)
    approval = HumanInTheLoopMiddleware({"create_bill": True})
    assert verdict_on(traced_graph(provider, middleware=[approval], checkpointer=InMemorySaver())).state == "paused"


def test_langsmiths_runs_of_a_plain_loop(provider):
    provider.play(BILLED)
    client, sdk = Keeping(provider.url), wrap_openai(openai.OpenAI(base_url=provider.base_url, api_key="none"))

    @langsmith.traceable
    def billing(messages):
        while (
            reply := sdk.chat.completions.create(model="gpt-4o-mini", messages=messages).choices[0].message
        ).tool_calls:
            (call,) = reply.tool_calls
            made = langsmith.traceable(run_type="tool")(create_bill)(**json.loads(call.function.arguments))
            messages = [*messages, reply, {"role": "tool", "tool_call_id": call.id, "content": json.dumps(made)}]
        return reply.content

    with langsmith.tracing_context(enabled=True, client=client):
        billing([{"role": "user", "content": "Bill Acme."}])
    verdict = verdict_on(client.runs())
    assert (verdict.agent, outline(verdict), writes(verdict), codes(verdict)) == ("billing", FINISHED, ["done"], [])
    assert ([turn.tool_calls for turn in verdict.turns], verdict.usage.input_tokens) == ([1, 0], 240)
