"""For each finding, a run that has it and one that only nearly does."""

import json
from contextlib import suppress

import openai

import lasthop
from lasthop.testing import Call, HttpError, Reply, ScriptedProvider
from tests.support.billing import RATE_LIMITED, Billing, asks_for

SYSTEM = {"role": "system", "content": "You look things up."}
QUESTION = {"role": "user", "content": "Find them."}
OFFERED = [{"type": "function", "function": {"name": "look_up"}}]


class Chat:
    """A loop whose history the scene edits between turns."""

    def __init__(self, provider):
        self.provider, self.messages = provider, [SYSTEM, QUESTION]
        self.client = openai.OpenAI(base_url=provider.base_url, api_key="none")

    def turn(self, *steps, model="gpt-4.1-mini", **options):
        self.provider.play(steps or [Reply("Done.")])
        reply = self.client.chat.completions.create(model=model, messages=self.messages, **options).choices[0].message
        self.messages.append(reply.model_dump(exclude_none=True))
        return reply

    def look_up(self, name, result="found"):
        (call,) = self.turn(asks_for(Call("look_up", {"name": name}))).tool_calls
        self.messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def findings(run):
    return {finding.code: finding.detail for finding in lasthop.why(run.id).findings}


def tool_loop(chat, run, is_near):
    for result in ("pending", "pending", "ready" if is_near else "pending"):
        chat.look_up("Acme", result)
    chat.turn()


def write_repeated(chat, run, is_near):
    billing = Billing()
    billing.create_bill("Acme", 1), billing.create_bill("Acme", 2 if is_near else 1)


def tool_error_as_data(chat, run, is_near):
    chat.look_up("Acme", json.dumps({"id": 7, "error": "disk full"} if is_near else {"error": "rate limited"}))
    chat.turn()


def orphaned_tool_call(chat, run, is_near):
    chat.look_up("Acme")
    chat.messages[-1] = chat.messages[-1] if is_near else {"role": "user", "content": "Go on."}
    chat.turn()


def context_lost(chat, run, is_near):
    for name in ("Acme", "Birch", "Cedar"):
        chat.look_up(name)
    chat.messages[2:4] = [{"role": "user", "content": "Acme exists."}] if is_near else []
    chat.turn()


def pin_missing(chat, run, is_near):
    run.pin('Never e-mail "Zoë".\nAsk first.')
    chat.messages.append({"role": "user", "content": 'Mind: Never e-mail "Zoë".' + ("\nAsk first." if is_near else "")})
    chat.turn()


def context_over_limit(chat, run, is_near):
    chat.turn(Reply("Done.", input_tokens=1500 if is_near else 1501))


def retry_amplification(chat, run, is_near):
    with suppress(openai.RateLimitError):
        chat.turn(RATE_LIMITED)
    chat.turn(*([] if is_near else [RATE_LIMITED, RATE_LIMITED]), Reply("Done."))


def child_failed(chat, run, is_near):
    with suppress(openai.APIError), lasthop.run("helper"):
        chat.turn(Reply("Done.") if is_near else HttpError(400))


def model_changed(chat, run, is_near):
    chat.turn(Reply("Done.", model="gpt-4.1-2025-04-14" if is_near else "gpt-4.1-mini-2025-04-14"), model="gpt-4.1")


def cost_outlier(chat, run, is_near):
    chat.turn(Reply("Done.", input_tokens=1000, output_tokens=1100 if is_near else 9000))


SCENES = (
    *(tool_loop, write_repeated, tool_error_as_data, orphaned_tool_call, context_lost, pin_missing),
    *(context_over_limit, retry_amplification, child_failed, model_changed, cost_outlier),
)


def play(scene, is_near=False):
    if scene is cost_outlier:
        for _ in range(10):
            _as_a_run("cost_outlier", lambda chat, run: chat.turn(Reply("Done.", input_tokens=1000, output_tokens=200)))
    lasthop.init(mode="observe" if scene is write_repeated else "guard")
    return _as_a_run(scene.__name__, lambda chat, run: scene(chat, run, is_near))


def _as_a_run(agent, act):
    with ScriptedProvider([Reply("Done.")]) as provider, lasthop.run(agent, context_limit=1500) as run:
        act(Chat(provider), run)
    return run
