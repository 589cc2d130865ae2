"""A retry is safe only after a run that Lasthop could see."""

import asyncio
import json
import os
import platform
import socket
import subprocess
from contextlib import suppress

import anthropic
import httpx2
import openai
import pytest

import lasthop
from lasthop.testing import Call, HttpError, RawResponse, Reply
from tests.support.agents import pydantic_ai_model
from tests.support.billing import Billing, attempt, model
from tests.support.processes import cli
from tests.support.service import LIBRARIES, send
from tests.support.talks import LIMITED, talk, try_once

pytestmark = pytest.mark.sqlite_only
MCP = {"type": "mcp", "server_label": "erp", "server_url": "https://erp.example/mcp", "require_approval": "never"}


def unseen(work):
    """What is not seen of a run that reads, does this, and stops."""
    with suppress(RuntimeError), lasthop.run("billing", session="chat") as run:
        lasthop.tool(effect="read", name="look")(lambda: "seen")()
        with suppress(Exception):
            work()
        raise RuntimeError
    verdict = lasthop.why(run.id)
    assert verdict.retry_safety == ("unknown" if verdict.not_seen else "safe")
    assert ("does no harm" in str(run.notice())) == (not verdict.not_seen)
    assert "127.0.0.1" not in json.dumps(run.notice().to_dict())
    return [(each.kind, each.name) for each in verdict.not_seen]


def test_having_seen_nothing_is_no_evidence(store):
    with suppress(RuntimeError), attempt() as run:
        raise RuntimeError
    notice = run.notice()
    assert (notice.retry_safety, notice.retry_gate, notice.not_seen) == ("unknown", "confirm", ["nothing"])


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_request_outside_declared_tools(store, service, library):
    for path in ("200", "dropped", "502"):
        assert unseen(lambda path=path: send(library, f"{service.url}/{path}")) == [("request", "POST 127.0.0.1")]
    for path, method in (("200", "GET"), ("422", "POST"), ("ok-false", "POST")):
        assert unseen(lambda path=path, method=method: send(library, f"{service.url}/{path}", method)) == []
    assert unseen(lasthop.tool(effect="read", name="search")(lambda: send(library, f"{service.url}/200"))) == []


def test_a_post_that_only_looks_like_a_model_request(store, service):
    assert unseen(lambda: httpx2.post(f"{service.url}/200/api/chat", json={})) == [("request", "POST 127.0.0.1")]


def test_a_connection_that_cannot_be_read(store, service):
    port = service.server_address[1]

    async def connect():
        (await asyncio.open_connection("localhost", port))[1].close()

    assert unseen(lambda: socket.create_connection(("localhost", port)).close()) == [
        ("connection", f"localhost:{port}")
    ]
    assert unseen(lambda: asyncio.run(connect())) == [("connection", f"localhost:{port}")]
    lasthop.init(harmless_hosts=f"*.example.com, localhost:{port}")
    assert unseen(lambda: asyncio.run(connect())) == []


@pytest.mark.starts_processes
def test_a_subprocess(store):
    assert unseen(lambda: subprocess.run(["true", "secret"])) == [("subprocess", "true")]
    assert "Not seen: A subprocess ran outside declared tools: true." in cli("why").stdout
    assert unseen(lambda: os.system("true")) == [("subprocess", None)]
    assert unseen(platform.architecture) == []
    assert unseen(lasthop.tool(effect="read", name="shell")(lambda: subprocess.run(["true"]).returncode)) == []


def test_a_subagent_is_not_covered_by_the_read_that_starts_it(store, service):
    @lasthop.tool(effect="read")
    def delegate():
        with lasthop.run("clerk"):
            send("requests", f"{service.url}/201")

    assert unseen(delegate) == [("request", "POST 127.0.0.1")]


def test_reconcile_may_search(store, service):
    def find(call):
        return {"found": len(send("requests", f"{service.url}/200"))}

    pay = lasthop.tool(effect="write", name="pay", reconcile=find)(lambda: 1 / 0)
    for _ in range(2):
        with suppress(ZeroDivisionError), attempt() as run:
            pay()
    assert (service.received, lasthop.why(run.id).retry_safety) == (["200"], "resumes")


def test_only_its_framework_can_say_that_a_tool_is_for_output(store, provider):
    from pydantic_ai import Agent, ToolOutput

    for name in ("final_result", "hand_in"):
        provider.play(model([Call(name, {"response": 3})]))
        with attempt(task=name) as run:
            Agent(pydantic_ai_model(provider), output_type=ToolOutput(int, name=name)).run_sync("Count.")
        assert lasthop.why(run.id).retry_safety == "safe"
    for name in ("final_result", "final_result_and_pay"):
        run = try_once(provider, model([Call(name)], then=LIMITED), {name: dict}, task=f"loop {name}")
        assert [(each.kind, each.name) for each in lasthop.why(run.id).not_seen] == [("undeclared_tool", name)]


def events(*items):
    return RawResponse(
        [f"data: {json.dumps(item)}\n\n".encode() for item in items], headers={"content-type": "text/event-stream"}
    )


def response_with(*output):
    return RawResponse(json.dumps({"id": "resp_1", "model": "m", "status": "completed", "output": output}))


USED_MCP = {"type": "mcp_call", "id": "mcp_1", "name": "create_bill", "status": "completed"}
WITH_NETWORK = {"type": "code_interpreter", "container": {"type": "auto", "network_policy": {"type": "allowlist"}}}
SANDBOXED = {"type": "code_interpreter", "container": {"type": "auto"}}


@pytest.mark.parametrize(
    ("tool", "step", "requests", "is_seen"),
    [
        (MCP, events({"type": "response.output_item.done", "output_index": 0, "item": USED_MCP}), 1, False),
        (MCP, events({"type": "response.created", "response": {}}), 1, False),
        (MCP, HttpError(500), 1, False),
        (MCP, response_with(USED_MCP), 1, False),
        (MCP, LIMITED, 1, True),
        (MCP, Reply("No need."), 1, True),
        (WITH_NETWORK, response_with({"type": "code_interpreter_call"}), 1, False),
        (SANDBOXED, response_with({"type": "code_interpreter_call"}), 1, True),
        (SANDBOXED, events({"type": "response.created", "response": {}}), 3, True),
    ],
)
def test_a_request_on_which_the_provider_may_have_acted_is_not_sent_again(
    store, provider, tool, step, requests, is_seen
):
    provider.play([step])
    client = openai.OpenAI(base_url=provider.base_url, api_key="none", max_retries=0)
    is_stream = isinstance(getattr(step, "body", ""), list)
    with suppress(Exception), attempt(generation_retries=2) as run:
        list(client.responses.create(model="m", input="Bill.", tools=[tool], stream=is_stream))
    verdict = lasthop.why(run.id)
    assert (len(provider.requests), verdict.retry_safety) == (requests, "safe" if is_seen else "unknown")
    assert [each.kind for each in verdict.not_seen] == ["hosted_tool"] * (not is_seen)


@pytest.mark.parametrize(("status", "requests"), [(504, 1), (429, 3)])
def test_gemini_with_mcp_servers_is_sent_again_only_if_it_was_turned_down(store, provider, status, requests):
    from google import genai

    provider.play([HttpError(status, headers={"retry-after": "0"})])
    client = genai.Client(api_key="none", http_options={"base_url": provider.url})
    servers = [{"name": "erp", "streamable_http_transport": {"url": "https://erp.example/mcp"}}]
    with pytest.raises(genai.errors.APIError), attempt() as run:
        client.models.generate_content(model="gemini", contents="Bill.", config={"tools": [{"mcp_servers": servers}]})
    assert (len(provider.requests), lasthop.why(run.id).retry_safety) == (
        requests,
        "safe" if status == 429 else "unknown",
    )


def test_the_providers_request_for_approval_is_a_pause(store, provider):
    provider.play([response_with({"type": "mcp_approval_request", "id": "mcpr_1", "name": "create_bill"})])
    with attempt() as run:
        openai.OpenAI(base_url=provider.base_url, api_key="none").responses.create(
            model="m", input="Bill.", tools=[MCP]
        )
    assert (lasthop.why(run.id).state, lasthop.why(run.id).retry_safety) == ("paused", "safe")


@pytest.mark.parametrize("stream", [False, True])
def test_calls_that_failed_their_schema_do_not_run(store, provider, stream):
    use, ending = (
        {"type": "tool_use", "id": "t", "name": "create_bill", "input": {}},
        {"stop_reason": "schema_enforcement_failed"},
    )
    whole = RawResponse(json.dumps({"type": "message", "content": [use], **ending}))
    parts = (
        {"type": "content_block_start", "index": 0, "content_block": use},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending},
        {"type": "message_stop"},
    )
    provider.play([events(*parts) if stream else whole])
    billing, client = Billing(), anthropic.Anthropic(base_url=provider.url, api_key="none")
    with pytest.raises(lasthop.BrokenTurn), attempt() as run:
        list(client.messages.create(model="claude", max_tokens=9, messages=[], stream=stream))
        billing.create_bill()
    assert (billing.bills, lasthop.why(run.id).cause) == ([], "schema_mismatch")


def test_an_ordinary_run_has_no_blind_spot(store, provider):
    assert unseen(lambda: talk(provider, {})) == []


def test_work_that_is_handed_straight_to_a_thread_is_noticed(store, service):
    assert unseen(lambda: asyncio.run(asyncio.to_thread(os.system, "true"))) == [("subprocess", None)]
    connect = asyncio.to_thread(socket.create_connection, service.server_address)
    assert [kind for kind, _ in unseen(lambda: asyncio.run(connect).close())] == ["connection"]
