"""Runs that end in each of the ways that a notice or the console must show."""

import json
from contextlib import suppress

import openai

import lasthop
from lasthop.testing import HttpError, ScriptedProvider
from tests.support.billing import Billing, attempt, bill, model

TWO_BILLS = [bill("Acme"), bill("Birch", 480)]


def play(script, billing=None, tool=None, prompt="Bill them.", **options):
    """One attempt of a plain SDK loop."""
    tool = tool or (billing or Billing()).create_bill
    messages, run = [{"role": "user", "content": prompt}], attempt(**options)
    with ScriptedProvider(script) as provider, suppress(Exception), run:
        client = openai.OpenAI(base_url=provider.base_url, api_key="none", max_retries=0)
        while (
            reply := client.chat.completions.create(model="gpt-4.1-mini", messages=messages).choices[0].message
        ).tool_calls:
            messages.append(reply.model_dump(exclude_none=True))
            for call in reply.tool_calls:
                result = tool(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
    return run


def rate_limited(billing=None, wait_s=None, **options):
    """After two bills."""
    return play(model(TWO_BILLS, then=HttpError.rate_limited(wait_s)), billing, **options)


def finished(**options):
    with attempt(**options) as run:
        pass
    return run


def crashed(error=None, writes=(), **options):
    run, billing = attempt(**options), Billing()
    with suppress(Exception), run:
        for vendor in writes:
            billing.create_bill(vendor, 1)
        raise error or RuntimeError("db-7.internal refused the login")
    return run


def payer(scope="task"):
    @lasthop.tool(effect="write", summary="Pay {vendor}", scope=scope)
    def pay(vendor: str) -> dict:
        raise TimeoutError("bank.internal did not answer")

    return pay


def in_doubt(vendor="Acme", scope="task", **options):
    pay, run = payer(scope), attempt(**options)
    with suppress(TimeoutError), run:
        pay(vendor)
    return run


def diverged(vendor="Cedar", **options):
    crashed(writes=["Acme"], **options)
    return crashed(writes=[vendor], **options)
