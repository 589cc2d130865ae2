"""An agent on the openai SDK, and the model that it talks to."""

import functools
import json
import os

import openai

from lasthop.testing import Call, ReceivedRequest, Reply
from tests.support.outside import in_threads, tool_message
from tests.support.wire import TLS
from tools.chaos.inside.billing import bill


def script(request: ReceivedRequest) -> Reply:
    """Asks for the bills that the prompt lists, two at a time."""
    messages = request.json["messages"]
    billed = sum(message["role"] == "tool" for message in messages)
    vendors = messages[0]["content"].split()[billed:][:2]
    return Reply("" if vendors else "Done.", [Call(request.json["user"], {"vendor": each}) for each in vendors])


def bill_as_the_model_asks(remedy: str, vendors: list[str]) -> None:
    messages = [{"role": "user", "content": " ".join(vendors)}]
    while True:
        completion = _client().chat.completions.create(model="m-1", messages=messages, user=f"bill_with_{remedy}")
        message = completion.choices[0].message
        if not (calls := message.tool_calls):
            return
        asked_for = [json.loads(call.function.arguments)["vendor"] for call in calls]
        bills = in_threads(functools.partial(bill, remedy), asked_for)
        messages += [message.to_dict(), *map(tool_message, [call.id for call in calls], bills)]


@functools.cache
def _client() -> openai.OpenAI:
    http_client = openai.DefaultHttpxClient(verify=TLS)
    return openai.OpenAI(base_url=os.environ["CHAOS_PROVIDER"], api_key="unused", http_client=http_client)
