"""A billing agent on the openai SDK. Lasthop adds one decorator to it."""

import asyncio
import json
import time
from collections.abc import AsyncIterator

import books
import openai

import lasthop

MAX_TURNS = 6
CREATE_BILL = {
    "type": "function",
    "function": {
        "name": "create_bill",
        "description": "Draft a bill.",
        "parameters": {
            "type": "object",
            "properties": {"vendor": {"type": "string"}, "amount": {"type": "integer"}},
            "required": ["vendor", "amount"],
        },
    },
}


class BillingAgent:
    def __init__(self, client: openai.AsyncOpenAI, model: str, chat: str, trouble: str) -> None:
        self.client, self.model, self.chat, self.trouble = client, model, chat, trouble

    # The user may be asked whether this happened, so the summary says enough to check.
    @lasthop.tool(effect="write", summary="Draft bill for {vendor} ({amount})")
    def create_bill(self, vendor: str, amount: int) -> dict:
        if self.trouble == "billing-slow":
            time.sleep(4)
        (bill,) = books.sql("INSERT INTO bills VALUES (NULL, ?, ?, ?) RETURNING id", self.chat, vendor, amount)
        if self.trouble == "billing-timeout":
            raise TimeoutError("billing.internal did not answer")
        return {"bill": bill["id"]}

    async def answer(self, messages: list[dict]) -> AsyncIterator[str]:
        for _ in range(MAX_TURNS):
            async with self.client.chat.completions.stream(
                model=self.model,
                messages=messages,
                tools=[CREATE_BILL],
                stream_options={"include_usage": True},
                extra_headers={"x-trouble": self.trouble},
            ) as events:
                async for event in events:
                    if event.type == "content.delta":
                        yield event.delta
                reply = (await events.get_final_completion()).choices[0].message
            if not reply.tool_calls:
                messages.append({"role": "assistant", "content": reply.content})
                return
            calls = [
                call.model_dump(exclude={"index": True, "function": {"parsed_arguments"}}) for call in reply.tool_calls
            ]
            messages.append({"role": "assistant", "content": reply.content, "tool_calls": calls})
            for call in reply.tool_calls:
                # In a thread, or Stop could not be heard until all the bills are drafted.
                result = await asyncio.to_thread(self.create_bill, **json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
            if self.trouble == "bug":
                raise KeyError("ledger_account")
