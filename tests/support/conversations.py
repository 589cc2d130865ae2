"""An agent that asks subagents in parallel, sees a file, makes writes, and meets a rate limit."""

import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import openai

import lasthop
from lasthop.testing import Call, HttpError, Reply, ScriptedProvider

VENDORS = ("Acme", "Birch", "Cedar", "Dale", "Elm", "Fir")
QUESTION = "Check this month's invoices, and draft a bill for each that matches its order."
CHILDS_QUESTION = "Does this invoice match its order?"
INVOICES = "data:application/pdf;base64," + base64.b64encode(b"%PDF" * 30_000).decode()


def converse(client, messages, tools, before_each=lambda messages: None):
    """A plain loop that runs a turn's calls side by side."""
    offered = [{"type": "function", "function": {"name": name}} for name in tools]
    while True:
        before_each(messages)
        reply = (
            client.chat.completions.create(model="gpt-4.1-mini", messages=messages, tools=offered).choices[0].message
        )
        if not reply.tool_calls:
            return reply.content
        with ThreadPoolExecutor(len(reply.tool_calls)) as pool:
            results = pool.map(
                lambda it: tools[it.function.name](**json.loads(it.function.arguments)), reply.tool_calls
            )
        messages.append(reply.model_dump(exclude_none=True))
        for call, result in zip(reply.tool_calls, results, strict=True):
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})


def month_end(*, is_limited, vendors=VENDORS, steps=3, agent="billing", session="chat", task="message-1"):
    """Each subagent takes `steps` turns, and all of them send the very same first question."""
    all_are_at_work = threading.Barrier(len(vendors))

    def script(request):
        messages = request.json["messages"]
        turn = sum(message["role"] == "assistant" for message in messages)
        if messages[1]["content"] == CHILDS_QUESTION:
            vendor = request.headers["x-vendor"]
            if turn < steps - 1:
                return Reply(calls=[Call("read_order", {"vendor": vendor, "page": turn + 1})])
            return Reply(f"The invoice of {vendor} matches its order.")
        if turn == 0:
            return Reply("I will check each invoice.", calls=[Call("check_invoice", {"vendor": it}) for it in vendors])
        if turn == 1:
            return Reply(calls=[Call("create_bill", {"vendor": vendors[0], "amount": 1250})])
        return HttpError.rate_limited(20) if is_limited else Reply(f"I have drafted the bill for {vendors[0]}.")

    @lasthop.tool(effect="read")
    def read_order(vendor: str, page: int) -> dict:
        return {"order": f"{vendor}-{page}", "amount": 1250}

    @lasthop.tool(effect="read")
    def check_invoice(vendor: str) -> str:
        all_are_at_work.wait(30)
        with lasthop.run(f"checker of {vendor}"):
            asked = [{"role": "system", "content": "You check invoices."}, {"role": "user", "content": CHILDS_QUESTION}]
            converse(client.with_options(default_headers={"x-vendor": vendor}), asked, {"read_order": read_order})
        return "matches"

    @lasthop.tool(effect="write", summary="Draft bill for {vendor}")
    def create_bill(vendor: str, amount: int) -> dict:
        return {"bill": 41}

    file = {"type": "file", "file": {"filename": "invoices.pdf", "file_data": INVOICES}}
    asked = [
        {"role": "system", "content": "You keep the books. " * 60},
        {"role": "user", "content": [{"type": "text", "text": QUESTION}, file]},
    ]
    run = lasthop.run(agent, session=session, task=task)
    with ScriptedProvider(script) as provider, suppress(openai.RateLimitError), run:
        client = openai.OpenAI(base_url=provider.base_url, api_key="none", max_retries=0)
        converse(client, asked, {"check_invoice": check_invoice, "create_bill": create_bill})
    return run
