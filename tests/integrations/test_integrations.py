"""Tools that cannot be decorated: `declare`, and MCP's hints."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import lasthop
from lasthop.testing import Call
from tests.support import scenes
from tests.support.agents import AGENTS, agents_sdk_model, langchain_model, pydantic_ai_model
from tests.support.billing import RATE_LIMITED, Billing, attempt, bill, model, statuses
from tests.support.processes import write_script

pytestmark = pytest.mark.sqlite_only

FRAMEWORKS = ["pydantic-ai-chat", "agents-responses", "langchain-chat"]


@pytest.mark.parametrize("agent", FRAMEWORKS)
@pytest.mark.parametrize("style", ["sync", "async"])
@pytest.mark.parametrize("pattern", ["create_bill", "create_*"])
def test_a_declared_tool_is_gated_resumed_and_replayed(store, provider, agent, style, pattern):
    bills = []

    def create_bill(vendor: str, amount: int) -> dict:
        bills.append(amount)
        return {"bill": len(bills)} if amount > 0 else {"error": "the amount must be positive"}

    lasthop.declare(pattern, effect="write", summary="Draft bill for {vendor}")
    for script in (model([bill(amount=0)], [bill()], then=RATE_LIMITED), model([bill(amount=1300)])):
        provider.play(script)
        with suppress(Exception), attempt() as run:
            AGENTS[agent](provider, [create_bill], "Bill.", style)
    assert "Nothing was written" in provider.requests[-1].body.decode()
    with lasthop.replay(run.id):
        assert AGENTS[agent](provider, [create_bill], "Bill.", style) == "Billed."
    verdict = lasthop.why(run.id)
    assert (bills, statuses(run), verdict.state, verdict.retry_safety) == (
        [0, 1250],
        ["failed", "done"],
        "finished",
        "resumes",
    )


@pytest.mark.parametrize("agent", FRAMEWORKS)
def test_a_pattern_does_not_override_a_decorator_and_bad_arguments_leave_no_doubt(store, provider, agent):
    billing, notes = Billing(), []

    def add_note(number: int) -> str:
        notes.append(number)
        return "added"

    lasthop.declare("*", effect="read")
    lasthop.declare("add_*", effect="write")
    provider.play(model([bill()], [Call("add_note", {"number": "many"})], [Call("add_note", {"number": 1})]))
    with attempt() as run:
        AGENTS[agent](provider, [billing.create_bill, add_note], "Bill.", "sync")
    assert (notes, [status for status in statuses(run) if status != "failed"]) == ([1], ["done", "done"])


@pytest.mark.usefixtures("short_catch_up")
@pytest.mark.parametrize("agent", FRAMEWORKS)
def test_a_frameworks_model_is_told_of_a_declined_call(store, provider, agent):
    billing = Billing()
    lasthop.decline(lasthop.why(scenes.diverged().id).side_effects[-1].id)
    provider.play(model([bill("Cedar", 1)]))
    with attempt() as run:
        AGENTS[agent](provider, [billing.create_bill], "Bill.", "sync")
    assert "A person declined" in provider.requests[-1].body.decode()
    assert (billing.bills, lasthop.why(run.id).state) == ([], "finished")


def test_the_decorator_keeps_schemas_and_injected_context(store, provider):
    import agents
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime, tool

    seen = []

    def with_agents(context: agents.RunContextWrapper[str], vendor: str, amount: int) -> str:
        """Create a bill."""
        seen.append(context.context)
        return "billed"

    def with_langchain(vendor: str, amount: int, runtime: ToolRuntime) -> str:
        """Create a bill."""
        seen.append(runtime.tool_call_id)
        return "billed"

    declare = lasthop.tool(effect="write", name="create_bill")
    offered = agents.function_tool(declare(with_agents), name_override="create_bill")
    assert (
        offered.params_json_schema == agents.function_tool(with_agents, name_override="create_bill").params_json_schema
    )
    assert tool(declare(with_langchain)).args == tool(with_langchain).args
    provider.play(model([bill()]))
    for number in range(2):
        with attempt(task="agents", tape=False):
            agents.Runner.run_sync(
                agents.Agent(name="a", model=agents_sdk_model(provider), tools=[offered]),
                "Bill.",
                context=f"user {number}",
            )
        with attempt(task="langchain", tape=False):
            create_agent(langchain_model(provider), [tool("create_bill")(declare(with_langchain))]).invoke(
                {"messages": ["Bill."]}
            )
    assert (len(seen), seen[0], seen[1][:5]) == (2, "user 0", "call_")


def test_a_handoff_is_not_an_undeclared_tool(store, provider):
    import agents

    specialist = agents.Agent(name="billing", model=agents_sdk_model(provider))
    provider.play(model([Call("transfer_to_billing")]))
    with attempt() as run:
        agents.Runner.run_sync(
            agents.Agent(name="triage", model=agents_sdk_model(provider), handoffs=[specialist]), "Bill."
        )
    assert lasthop.why(run.id).retry_safety == "safe"


SERVER = """
    from mcp.server import MCPServer
    from mcp.types import CallToolResult, TextContent, ToolAnnotations

    server = MCPServer("erp")

    @server.tool(annotations=ToolAnnotations(read_only_hint=False))
    def create_bill(vendor: str, amount: int) -> dict[str, int]:
        print(vendor, amount, file=open("bills.txt", "a"))
        return {"bill": 1}

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def find_vendor(name: str) -> CallToolResult:
        return CallToolResult(content=[TextContent(type="text", text="502 Bad Gateway from db-7")], is_error=True)

    @server.tool()
    def archive() -> str:
        raise OSError("disk full")

    server.run()
"""


async def with_pydantic_ai(provider, script):
    from fastmcp.client.transports import StdioTransport
    from pydantic_ai import Agent
    from pydantic_ai.mcp import MCPToolset

    async with Agent(
        pydantic_ai_model(provider), toolsets=[MCPToolset(StdioTransport(sys.executable, [script], keep_alive=False))]
    ) as agent:
        yield lambda: agent.run("Bill.")


async def with_the_agents_sdk(provider, script):
    import agents.mcp

    async with agents.mcp.MCPServerStdio(
        {"command": sys.executable, "args": [script]}, client_session_timeout_seconds=120
    ) as server:
        agent = agents.Agent(name="billing", model=agents_sdk_model(provider), mcp_servers=[server])
        yield lambda: agents.Runner.run(agent, "Bill.")


@pytest.mark.starts_processes
@pytest.mark.parametrize("connect", [with_pydantic_ai, with_the_agents_sdk])
@pytest.mark.parametrize("tape", [True, False])
def test_mcp_hints_declare_tools_and_is_error_is_a_failure(provider, connect, tape):
    lasthop.init()
    turns = ([Call("find_vendor", {"name": "Acme"})], [bill()])

    async def main():
        async for ask in connect(provider, write_script(SERVER, "server.py")):
            for then in (RATE_LIMITED, None):
                provider.play(model(*turns, then=then))
                with suppress(Exception):
                    async with attempt(tape=tape) as run:
                        await ask()
        return run

    verdict = lasthop.why(asyncio.run(main()).id).to_dict()
    assert (verdict["state"], verdict["retry_safety"], Path("bills.txt").read_text()) == (
        "finished",
        "resumes",
        "Acme 1250\n",
    )
    assert [call["status"] for call in verdict["tool_calls"]] == ["failed", "ok"]
    assert [turn.get("served", False) for turn in verdict["turns"]] == [tape, tape, False]
    assert b"db-7" not in provider.requests[-1].body


@pytest.mark.starts_processes
def test_an_mcp_tool_without_hints_is_left_alone_until_it_is_declared(store):
    import mcp

    async def main():
        parameters = mcp.StdioServerParameters(command=sys.executable, args=[write_script(SERVER, "server.py")])
        async with mcp.Client(parameters) as client:
            await client.list_tools()
            async with attempt() as run:
                assert (await client.call_tool("archive")).is_error
                lasthop.declare("archive", effect="write")
                assert "unknown whether" in (await client.call_tool("archive")).content[0].text
        return run

    assert statuses(asyncio.run(main())) == ["in_doubt"]


@pytest.mark.parametrize(("is_answered", "state"), [(False, "paused"), (True, "finished")])
def test_an_interrupt_that_is_answered_within_the_run_is_over(store, is_answered, state):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, interrupt

    builder = StateGraph(dict).add_node("ask", lambda _: {"answer": interrupt("May I?")}).add_edge(START, "ask")
    graph, thread = builder.compile(InMemorySaver()), {"configurable": {"thread_id": "1"}}
    with attempt() as run:
        graph.invoke({"answer": None}, thread)
        if is_answered:
            graph.invoke(Command(resume="yes"), thread)
    assert lasthop.why(run.id).state == state
