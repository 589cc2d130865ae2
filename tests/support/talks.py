"""A plain agent loop, and a model that makes the calls that it is told to."""

import json
from contextlib import suppress

import httpx2

from lasthop.testing import Call, HttpError, Reply
from tests.support.billing import attempt, results_in

LIMITED = HttpError.rate_limited()


def talk(provider, tools, prompt="Bill them.", messages=None, caught=()):
    """Gives the history. `caught` are the exceptions that the loop shows to the model, as frameworks do."""
    messages = [] if messages is None else messages
    messages.append({"role": "user", "content": prompt})
    offers = [{"type": "function", "function": {"name": name}} for name in tools]
    with httpx2.Client() as client:
        while True:
            asked = {"model": "m-1", "messages": messages, "tools": offers}
            response = client.post(f"{provider.base_url}/chat/completions", json=asked).raise_for_status()
            messages.append(message := response.json()["choices"][0]["message"])
            if not message.get("tool_calls"):
                return messages
            for call in message["tool_calls"]:
                try:
                    result = tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
                except caught as error:
                    result = f"The tool raised {type(error).__name__}."
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})


def one_by_one(*calls, then=None, after=0):
    """A script that makes each call in a turn of its own. `after` is how many results the history starts with."""

    def answer(request):
        left = calls[results_in(request) - after :]
        return Reply(calls=left[:1]) if left else then or Reply("Done.")

    return answer


def bills(*vendors, **options):
    return one_by_one(*(Call("create_bill", {"vendor": vendor}) for vendor in vendors), **options)


def try_once(provider, script, tools, prompt="Bill them.", messages=None, caught=(), **options):
    """One attempt, which may stop in any way. Gives its run."""
    provider.play(script)
    with suppress(Exception), attempt(**options) as run:
        talk(provider, tools, prompt, messages, caught)
    return run


def last_result(provider):
    return json.loads(provider.requests[-1].json["messages"][-1]["content"])
