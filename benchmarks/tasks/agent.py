"""One async agent on the openai SDK: bare, and under each contender in the way that its manual shows."""

import functools
import json
import logging
import os
import sys
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import openai

PARAMETERS = {"type": "object", "properties": {"vendor": {"type": "string"}, "amount": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "create_bill", "parameters": PARAMETERS}}]
TASKS_OF_A_CLIENT = 100
receipts: dict[str, str] = {}
"""What the tool will return, by the task's name and the amount."""


class Agent(NamedTuple):
    do_task: Callable[[str, str], Awaitable[str]]
    """Takes the task's name, which is ROUND-NUMBER-TASKS, and its prompt, and gives the answer."""
    flush: Callable[[], object] = lambda: True


class Addresses(NamedTuple):
    provider: str
    store: str
    sink: str


async def create_bill(task: str, vendor: str, amount: int) -> dict:
    return {"bill": f"B-{amount}", "vendor": vendor, "receipt": receipts.pop(f"{task} {amount}")}


def asker(addresses: Addresses):
    @functools.cache
    def client_of(tasks: str, group: int) -> openai.AsyncOpenAI:
        return openai.AsyncOpenAI(base_url=addresses.provider, api_key="none", timeout=600)

    async def ask(task: str, messages: list[dict]) -> dict:
        # One client's cost for each request grows with its open connections, and would hide ours.
        _, number, tasks = task.split("-")
        client = client_of(tasks, int(number) // TASKS_OF_A_CLIENT)
        text, call = [], {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
        stream = await client.chat.completions.create(
            model="gpt-4o", messages=messages, tools=TOOLS, stream=True, stream_options={"include_usage": True}
        )
        async for chunk in stream:
            for choice in chunk.choices:
                text.append(choice.delta.content or "")
                for piece in choice.delta.tool_calls or ():
                    call["id"] += piece.id or ""
                    call["function"]["name"] += piece.function.name or ""
                    call["function"]["arguments"] += piece.function.arguments or ""
        return {"role": "assistant", **({"tool_calls": [call]} if call["id"] else {"content": "".join(text)})}

    return ask


def looping(ask, tool):
    async def do_task(task: str, prompt: str) -> str:
        messages = [{"role": "system", "content": "You draft bills."}, {"role": "user", "content": prompt}]
        while "tool_calls" in (reply := await ask(task, messages)):
            (call,) = reply["tool_calls"]
            result = await tool(task, **json.loads(call["function"]["arguments"]))
            messages = [*messages, reply, {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}]
        return reply["content"]

    return do_task


def bare(addresses: Addresses) -> Agent:
    return Agent(looping(asker(addresses), create_bill))


def under_lasthop(addresses: Addresses) -> Agent:
    import lasthop

    lasthop.init(addresses.store)
    tool = lasthop.tool(effect="write", summary="Draft bill for {vendor}")(create_bill)
    loop = looping(asker(addresses), tool)

    async def do_task(task: str, prompt: str) -> str:
        async with lasthop.run("billing", session=f"chat-{task}", task=task):
            return await loop(task, prompt)

    return Agent(do_task, lambda: lasthop.flush(120) or sys.exit("Lasthop's store did not take the facts."))


def under_langfuse(addresses: Addresses) -> Agent:
    import langfuse
    import langfuse.openai  # it patches the SDK

    tracer = langfuse.Langfuse(public_key="pk-lf-none", secret_key="sk-lf-none", base_url=addresses.sink)
    tool = langfuse.observe(as_type="tool")(create_bill)
    return Agent(langfuse.observe(as_type="agent")(looping(asker(addresses), tool)), tracer.flush)


def under_logfire(addresses: Addresses) -> Agent:
    import logfire

    os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = f"{addresses.sink}/v1/traces"
    logfire.configure(send_to_logfire=False, console=False, metrics=False)
    logfire.instrument_openai()
    tool = logfire.instrument(record_return=True)(create_bill)
    return Agent(logfire.instrument(record_return=True)(looping(asker(addresses), tool)), logfire.force_flush)


def under_dbos(addresses: Addresses) -> Agent:
    from dbos import DBOS

    logging.disable(logging.WARNING)
    # This version has no admin server, and reaches for Conductor only when it is given a key.
    DBOS(config={"name": "billing", "system_database_url": addresses.store, "enable_otlp": False})
    do_task = DBOS.workflow()(looping(DBOS.step()(asker(addresses)), DBOS.step()(create_bill)))
    DBOS.launch()
    return Agent(do_task)


AGENTS = {
    "bare": bare,
    "lasthop": under_lasthop,
    "langfuse": under_langfuse,
    "logfire": under_logfire,
    "dbos": under_dbos,
}
