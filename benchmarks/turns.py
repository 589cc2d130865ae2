"""A task in which each model turn asks for one write. The model is a function, so only Lasthop takes time."""

import json
import time
from typing import NamedTuple

import httpx

import lasthop

RESULT = "Refunded. " + "More words. " * 15 + "r" * 10


class Seconds(NamedTuple):
    """Wall time for each turn."""

    writing: float
    asking: float


@lasthop.tool(effect="write")
def refund(order: str) -> str:
    return RESULT


def take_turns(turns: int) -> Seconds:
    """Inside a run. Each request holds the whole history."""
    messages, writing, asking = [{"role": "user", "content": "Refund them all."}], 0.0, 0.0
    with httpx.Client(transport=httpx.MockTransport(_reply)) as client:
        for turn in range(turns):
            body = json.dumps({"model": "m", "messages": messages})
            started = time.perf_counter()
            response = client.post("http://model/v1/chat/completions", content=body, headers={"x-turn": str(turn)})
            asking += time.perf_counter() - started
            message = response.json()["choices"][0]["message"]
            (call,) = message["tool_calls"]
            started = time.perf_counter()
            result = refund(**json.loads(call["function"]["arguments"]))
            writing += time.perf_counter() - started
            messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": result}]
    return Seconds(writing / turns, asking / turns)


def _reply(request: httpx.Request) -> httpx.Response:
    number = request.headers["x-turn"]
    function = {"name": "refund", "arguments": json.dumps({"order": f"order-{number}"})}
    message = {"role": "assistant", "tool_calls": [{"id": f"call_{number}", "type": "function", "function": function}]}
    choice = {"message": message, "finish_reason": "tool_calls"}
    return httpx.Response(200, json={"id": f"reply-{number}", "model": "m", "choices": [choice]})
