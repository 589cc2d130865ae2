"""What real MCP servers' errors, names and task handles prove about a write."""

import asyncio
import json
from contextlib import suppress
from typing import Literal

import fastmcp
import mcp
import pytest
from mcp.client.extension import ClientExtension, ResultClaim
from mcp.server import MCPServer
from mcp.types import INVALID_PARAMS, CallToolResult, Result, TextContent, ToolAnnotations

import lasthop
from tests.support.billing import attempt

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("store", "short_catch_up")]
WRITES, READS = ToolAnnotations(read_only_hint=False), ToolAnnotations(read_only_hint=True)


def effects(run):
    return ["unproven" if each.unproven else each.status for each in lasthop.why(run.id).side_effects]


def call_each(server, *calls, connect=mcp.Client, **options):
    """One attempt. Gives its run."""

    async def main():
        async with connect(server) as client:
            await client.list_tools()
            with suppress(lasthop.Halt):
                async with attempt(**options) as run:
                    for arguments in calls:
                        with suppress(mcp.MCPError):
                            await client.session.call_tool("create_bill", arguments)
        return run

    return asyncio.run(main())


def erp(kind, bills, **options):
    server = kind("erp", **options)

    @server.tool(annotations=WRITES)
    def create_bill(amount: int, timeout: int = 0) -> str:
        if amount < 0:
            raise mcp.MCPError(INVALID_PARAMS, "The amount must be positive.")
        bills.append(amount)
        return f"bill {100 // amount}"

    return server


@pytest.mark.parametrize(
    ("kind", "options", "status"),
    [
        (fastmcp.FastMCP, {}, "unproven"),
        (fastmcp.FastMCP, {"mask_error_details": True}, "in_doubt"),
        (MCPServer, {}, "in_doubt"),
    ],
)
def test_a_tool_that_writes_and_then_crashes_bills_once(kind, options, status):
    bills = []
    server, connect = erp(kind, bills, **options), fastmcp.Client if kind is fastmcp.FastMCP else mcp.Client
    first = call_each(server, {"amount": 0}, connect=connect)
    assert (effects(first), lasthop.why(first.id).retry_safety != "safe") == ([status], True)
    retry = call_each(server, {"amount": 0}, connect=connect)
    assert (bills, lasthop.why(retry.id).cause) == ([0], "effect_in_doubt")


@pytest.mark.parametrize(
    ("kind", "wrong"),
    [
        (fastmcp.FastMCP, {"amount": 1, "timeout": "soon"}),
        (MCPServer, {"amount": 1, "timeout": "soon"}),
        (MCPServer, {"amount": -1}),
    ],
)
def test_rejected_parameters_may_be_corrected(kind, wrong):
    connect = fastmcp.Client if kind is fastmcp.FastMCP else mcp.Client
    run = call_each(erp(kind, []), wrong, {"amount": 5}, connect=connect)
    assert (effects(run), lasthop.why(run.id).retry_safety) == (["failed", "done"], "resumes")


@pytest.mark.parametrize(
    ("hint", "writes", "safety"), [(WRITES, 2, "resumes"), (READS, 1, "resumes"), (None, 1, "unknown")]
)
def test_two_servers_with_one_tool_name_are_kept_apart(hint, writes, safety):
    def tracker(name, annotations):
        server = MCPServer(name)
        server.add_tool(lambda title: f"{name} has {title}", name="create_issue", annotations=annotations)
        return server

    async def main():
        async with mcp.Client(tracker("github", WRITES)) as one, mcp.Client(tracker("jira", hint)) as other:
            await one.list_tools(), await other.list_tools()
            async with attempt() as run:
                said = [
                    (await each.call_tool("create_issue", {"title": "it"})).content[0].text for each in (one, other)
                ]
        return run, said

    run, said = asyncio.run(main())
    assert (said, effects(run), lasthop.why(run.id).retry_safety) == (
        ["github has it", "jira has it"],
        ["done"] * writes,
        safety,
    )


class Handle(Result):
    result_type: Literal["task"] = "task"
    task_id: str


class Tasks(ClientExtension):
    identifier = "com.example/tasks"

    def claims(self):
        async def resolve(handle, context):
            return CallToolResult(content=[TextContent(type="text", text=json.dumps({"bill": handle.task_id}))])

        return [ResultClaim(result_type="task", model=Handle, resolve=resolve)]


def test_a_task_handle_is_no_result():
    started = []

    async def as_a_task(context, call_next):
        if context.method != "tools/call":
            return await call_next(context)
        started.append(1)
        return {"resultType": "task", "taskId": "t-1"}

    server = MCPServer("erp", middleware=[as_a_task])
    server.add_tool(lambda: None, name="create_bill", annotations=WRITES, structured_output=False)

    async def main():
        async with mcp.Client(server, extensions=[Tasks()]) as client:
            await client.list_tools()
            async with attempt(task="by hand") as by_hand:
                assert await client.session.call_tool("create_bill", allow_claimed=True) == Handle(task_id="t-1")
            for _ in range(2):
                async with attempt() as followed:
                    assert (await client.call_tool("create_bill")).content[0].text == '{"bill": "t-1"}'
        return by_hand, followed

    assert (list(map(effects, asyncio.run(main()))), len(started)) == ([["in_doubt"], ["done"]], 2)
