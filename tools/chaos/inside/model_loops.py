"""Agents on the openai SDK, and the model that they talk to. Each returns whether the model said that all is done."""

import asyncio
import functools
import json
import os
from collections.abc import AsyncIterator, Iterator
from typing import Any

import openai

from lasthop.testing import Call, ReceivedRequest, Reply
from tests.support.outside import in_threads, tool_message
from tests.support.wire import TLS
from tools.chaos.inside.billing import Bill, abill, bill, tool_name

ALL_DONE = "All are billed."


def script(request: ReceivedRequest) -> Reply:
    """Asks for the bills that the prompt lists, two at a time, and gives up at a failure."""
    messages = request.json["messages"]
    results = [json.loads(message["content"]) for message in messages if message["role"] == "tool"]
    if not all("bill" in result for result in results):
        return Reply("I could not bill them all.")
    vendors = messages[0]["content"].split()[len(results) :][:2]
    return Reply("Billing." if vendors else ALL_DONE, [Call(request.json["user"], {"vendor": v}) for v in vendors])


class Chat:
    def __init__(self, tool: str, vendors: list[str]) -> None:
        self.request: dict[str, Any] = {"model": "m-1", "user": tool}
        self.request["messages"] = [{"role": "user", "content": " ".join(vendors)}]
        self.reply: dict[str, Any] = {}

    def hear(self, reply: dict[str, Any]) -> list[str]:
        """The vendors that the model asks to bill."""
        self.reply = reply
        return [json.loads(call["function"]["arguments"])["vendor"] for call in reply.get("tool_calls") or ()]

    def tell(self, bills: list[Bill]) -> None:
        ids = [call["id"] for call in self.reply["tool_calls"]]
        self.request["messages"] += [self.reply, *map(tool_message, ids, bills)]

    @property
    def is_done(self) -> bool:
        return self.reply["content"] == ALL_DONE


def bill_in_threads(remedy: str, vendors: list[str]) -> bool:
    chat = Chat(tool_name(remedy), vendors)
    while asked_for := chat.hear(_client().chat.completions.create(**chat.request).choices[0].message.to_dict()):
        chat.tell(in_threads(functools.partial(bill, remedy), asked_for))
    return chat.is_done


async def bill_in_tasks(remedy: str, vendors: list[str]) -> bool:
    chat = Chat(tool_name(remedy, is_async=True), vendors)
    async with _async_client() as client:
        while asked_for := chat.hear(
            (await client.chat.completions.create(**chat.request)).choices[0].message.to_dict()
        ):
            chat.tell(await _all_to_their_end(remedy, asked_for))
    return chat.is_done


def stream_and_bill(remedy: str, vendors: list[str]) -> Iterator[str]:
    chat = Chat(tool_name(remedy), vendors)
    while True:
        with _client().chat.completions.stream(**chat.request) as stream:
            yield from (event.delta for event in stream if event.type == "content.delta")
            reply = _as_sent(stream.get_final_completion())
        if not (asked_for := chat.hear(reply)):
            return
        chat.tell([bill(remedy, vendor) for vendor in asked_for])


async def astream_and_bill(remedy: str, vendors: list[str]) -> AsyncIterator[str]:
    chat = Chat(tool_name(remedy, is_async=True), vendors)
    async with _async_client() as client:
        while True:
            async with client.chat.completions.stream(**chat.request) as stream:
                async for event in stream:
                    if event.type == "content.delta":
                        yield event.delta
                reply = _as_sent(await stream.get_final_completion())
            if not (asked_for := chat.hear(reply)):
                return
            chat.tell(await _all_to_their_end(remedy, asked_for))


async def _all_to_their_end(remedy: str, vendors: list[str]) -> list[Bill]:
    results = await asyncio.gather(*(abill(remedy, vendor) for vendor in vendors), return_exceptions=True)
    if errors := [each for each in results if isinstance(each, BaseException)]:
        raise errors[0]
    return results


def _as_sent(completion: Any) -> dict[str, Any]:
    """Without the fields that the SDK's stream helper adds."""
    added = {"parsed": True, "tool_calls": {"__all__": {"index": True, "function": {"parsed_arguments"}}}}
    return completion.choices[0].message.model_dump(exclude=added, exclude_none=True)


@functools.cache
def _client() -> openai.OpenAI:
    http_client = openai.DefaultHttpxClient(verify=TLS)
    return openai.OpenAI(base_url=os.environ["CHAOS_PROVIDER"], api_key="unused", http_client=http_client)


def _async_client() -> openai.AsyncOpenAI:
    http_client = openai.DefaultAsyncHttpxClient(verify=TLS)
    return openai.AsyncOpenAI(base_url=os.environ["CHAOS_PROVIDER"], api_key="unused", http_client=http_client)
