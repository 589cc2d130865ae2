"""An application whose tools raise and return Lasthop's own classes. Every release's fixture is written with it.

A fingerprint holds the name of this file, and the function and text of the raising line, so those must stay.
"""

import json

import msgspec
import openai

import lasthop
from tests.support.agents import MODEL


def own_errors():
    plain = (lasthop.LasthopError, lasthop.SettingsError, lasthop.StoreError, lasthop.InvalidDecision)
    plain += (lasthop.InvalidReceipt, lasthop.RecordingError, lasthop.NotFound)
    failure = halt_of_a_deadline()._failure
    return [
        lasthop.ToolError("not_found", "No such vendor.", applied=False),
        lasthop.ContextTooLarge(2, 1),
        *(kind("It failed.", failure) for kind in (lasthop.Halt, lasthop.BrokenTurn)),
        *(kind("It failed.") for kind in plain),
    ]


def halt_of_a_deadline():
    try:
        with lasthop.run("late", deadline=0):
            lasthop.tool(effect="read", name="wait")(lambda: None)()
    except lasthop.Halt as halt:
        return halt


def own_values():
    with lasthop.run("inspected", session="inspected", task="bill", policy=lasthop.Policy(depth=1)) as run:
        with lasthop.run("helper"):
            lasthop.tool(effect="write", name="bill")(lambda: "Billed.")()
        run.block().propose("Billed.").validated()
        run.pause()
    lasthop.outcome(run.id, ok=True)
    violations = lasthop.check(run.id, lasthop.Policy(allow=[]))
    return [lasthop.why(run.id), run.notice(), *violations, lasthop.Budget(model_calls=1), lasthop.Policy(depth=1)]


def throw(error):
    raise error


def captured(error):
    """The id of its error record."""
    try:
        throw(error)
    except Exception:
        return lasthop.capture()


def through_a_tool(things):
    """What a tool that raises or returns each of them gives its caller."""

    @lasthop.tool(effect="read", detect_errors=False)
    def fetch(place):
        return throw(things[place]) if isinstance(things[place], Exception) else things[place]

    for place in range(len(things)):
        try:
            yield fetch(place)
        except Exception as error:
            yield error


def classes_in(value):
    """Its class, and those of all its parts."""
    parts = msgspec.structs.astuple(value) if isinstance(value, msgspec.Struct) else value
    inner = (kind for part in parts for kind in classes_in(part)) if isinstance(parts, list | tuple) else ()
    return {type(value), *inner}


def bill_an_unknown_vendor(provider, billing, looked_up):
    """The loop catches `ToolError`, and nothing else."""

    @lasthop.tool(effect="read")
    def find_vendor(vendor):
        looked_up.append(vendor)
        raise lasthop.ToolError("not_found", "No such vendor.")

    tools, messages = (
        {"find_vendor": find_vendor, "create_bill": billing.create_bill},
        [{"role": "user", "content": "Bill."}],
    )
    with openai.OpenAI(base_url=provider.base_url, api_key="none") as client:
        while (reply := client.chat.completions.create(model=MODEL, messages=messages).choices[0].message).tool_calls:
            messages.append(reply.model_dump(exclude_none=True))
            for call in reply.tool_calls:
                try:
                    result = tools[call.function.name](**json.loads(call.function.arguments))
                except lasthop.ToolError as error:
                    result = {"failed": error.code}
                messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
    return reply.content
