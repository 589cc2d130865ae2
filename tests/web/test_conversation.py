"""A tape as a tree: what stands where, and that nothing stands twice."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anthropic
import openai
import pytest
import requests

import lasthop
from lasthop._wire.attachments import with_attachments_named
from lasthop.testing import Call, HttpError, Reply
from tests.support import scenes
from tests.support.billing import RATE_LIMITED, Billing, asks_for, attempt, bill, model
from tests.support.conversations import CHILDS_QUESTION, QUESTION, VENDORS, converse, month_end

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("store", "short_catch_up")]


def steps_of(api, run):
    return api.post(f"/runs/{run.id}/conversation", json={}).raise_for_status().json()["steps"]


def said(turn, field="new"):
    return [(each["role"], each["text"]) for each in turn[field]]


def user(text):
    return {"role": "user", "content": text}


@pytest.fixture
def client(provider):
    return openai.OpenAI(base_url=provider.base_url, api_key="none", max_retries=1)


def test_parallel_subagents_stand_each_under_its_call_with_its_own_prompt(api):
    run = month_end(is_limited=True)
    first, second, third = steps = steps_of(api, run)
    assert said(first)[1] == ("user", f"{QUESTION}\n[Attachment: invoices.pdf, application/pdf, 120 kB]")
    for vendor, call in zip(VENDORS, first["calls"], strict=True):
        (child,) = call["steps"]
        assert (call["arguments"], call["result"]) == (json.dumps({"vendor": vendor}), "matches")
        assert (child["name"], [turn["number"] for turn in child["steps"]]) == (f"checker of {vendor}", [1, 2, 3])
        assert said(child["steps"][0]) == [("system", "You check invoices."), ("user", CHILDS_QUESTION)]
        assert child["steps"][2]["reply"] == f"The invoice of {vendor} matches its order."
    assert [(turn["new"], turn["vanished"], turn["tools"]) for turn in (second, third)] == [([], [], None)] * 2
    assert (second["calls"][0]["effect"], third["cause"]) == ("done", "rate_limited")
    everything = json.dumps(steps)
    assert [everything.count(text) for text in (QUESTION, "I will check each", "Cedar-2", "JVBER")] == [1, 1, 1, 0]
    lines = api.post(f"/runs/{run.id}/tape", json={}).json()
    assert sum(line["text"] == CHILDS_QUESTION for line in lines) == len(VENDORS)


def test_what_is_new_and_what_vanished_and_what_the_model_got_instead(api, provider, client):
    @lasthop.tool(effect="read")
    def look(page: int) -> str:
        return f"all of page {page}"

    def meddle(messages):
        if len(messages) == 7:
            messages[-1]["content"] = '"cut short"'
            messages[0] = {"role": "system", "content": "Be brief."}
            messages[3:5] = [user("Earlier steps were removed.")]

    looks = [asks_for(Call("look", {"page": page})) for page in (1, 2)]
    provider.play([looks[0], RATE_LIMITED, looks[1], Reply("Done.")])
    with attempt() as run:
        history = [{"role": "system", "content": "Be kind."}, user("An old question"), user("Read it.")]
        converse(client, history, {"look": look}, meddle)
    first, second, third = steps_of(api, run)
    assert [each["is_history"] for each in first["new"]] == [False, True, False]
    assert [each["outcome"] for each in second["failed_tries"]] == ["rate limited"]
    assert (second["calls"][0]["result"], second["calls"][0]["shown_instead"]) == ("all of page 2", '"cut short"')
    assert (third["follows"], said(third)) == (2, [("system", "Be brief."), ("user", "Earlier steps were removed.")])
    assert said(third, "vanished") == [
        ("system", "Be kind."),
        ("assistant", '→ look {"page": 1}'),
        ("tool", '"all of page 1"'),
    ]


@pytest.mark.parametrize("prompts", ["abc", "aaa"])
def test_conversations_that_share_one_run_are_not_interleaved(api, provider, client, prompts):
    provider.play(model([Call("look", {})], [Call("look", {})]))
    with attempt() as run, ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: converse(client, [user(prompts[name])], {"look": lambda: name}), range(3)))
    steps = steps_of(api, run)
    for turns in ([step for step in steps if step["type"] == "turn"], *(s["steps"] for s in steps if "steps" in s)):
        first, second = (int(call["result"]) for turn in turns for call in turn["calls"])
        assert (said(turns[0]), first) == ([("user", prompts[first])], second)
        assert [turn["new"] + turn["vanished"] for turn in turns[1:]] == [[], []]
    assert len(steps) == 5


def test_results_in_another_order_an_error_and_an_image_find_their_calls(api, provider):
    provider.play([asks_for(Call("photo", {}), Call("photo", {"of": "nothing"})), Reply("Seen.")])
    create, messages = anthropic.Anthropic(base_url=provider.url, api_key="none").messages.create, [user("Look.")]
    with attempt() as run:
        uses = create(model="claude-sonnet-4-5", max_tokens=9, messages=messages).content
        image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD" * 500}}
        results = [
            {"type": "tool_result", "tool_use_id": uses[1].id, "content": "No such thing", "is_error": True},
            {"type": "tool_result", "tool_use_id": uses[0].id, "content": [image]},
        ]
        messages += [{"role": "assistant", "content": uses}, user([*results, {"type": "text", "text": "Go on."}])]
        create(model="claude-sonnet-4-5", max_tokens=9, messages=messages)
    first, second = steps_of(api, run)
    assert [call["result"] for call in first["calls"]] == ["[Attachment: image/png, 2 kB]", "No such thing"]
    assert said(second) == [("user", "Go on.")]


def test_nothing_vanishes_from_a_history_that_the_provider_keeps(api, provider, client):
    provider.play([asks_for(bill()), Reply("Billed.")])
    with attempt() as run:
        first = client.responses.create(model="m", instructions="Bill.", input="Bill Acme.")
        output = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": "bill-41"}
        client.responses.create(model="m", previous_response_id=first.id, input=[output])
    first, second = steps_of(api, run)
    assert (first["calls"][0]["result"], second["new"], second["vanished"]) == ("bill-41", [], [])


def test_plain_codes_calls_a_held_call_and_a_run_whose_facts_were_lost(api, store):
    billing = Billing()
    stopped = scenes.play(model([bill("Acme")], then=HttpError.rate_limited()), billing)
    held = scenes.play(model([bill("Birch")]), billing, resume=False)
    ((call,),) = [turn["calls"] for turn in steps_of(api, held)]
    assert (call["effect"], call["note"].startswith("Held back: "), call["result"]) == ("refused", True, None)
    (doubt,) = steps_of(api, scenes.in_doubt(task="plain"))
    assert (doubt["effect"], doubt["result"]) == ("in_doubt", "TimeoutError: bank.internal did not answer")

    store.sql(f"DELETE FROM lasthop_facts WHERE run_id = '{stopped.id}'")
    first, _ = steps_of(api, stopped)
    assert (said(first), first["calls"][0]["effect"]) == ([("user", "Bill them.")], "done")


@pytest.mark.parametrize(
    ("part", "named"),
    [
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}, "image/png, 3 bytes"),
        ({"type": "input_image", "image_url": "https://a.test/b.png?signed=1"}, "https://a.test/b.png, image"),
        ({"type": "input_file", "file_id": "file-1"}, "file-1, file"),
        ({"type": "input_audio", "input_audio": {"data": "QUJD", "format": "wav"}}, "wav, 3 bytes"),
        (
            {"type": "document", "title": "Terms", "source": {"media_type": "text/plain", "data": "QUJD"}},
            "Terms, text/plain, 3 bytes",
        ),
        ({"inlineData": {"mimeType": "video/mp4", "data": "QUJD"}}, "video/mp4, 3 bytes"),
        ({"fileData": {"fileUri": "gs://a/b.pdf"}}, "gs://a/b.pdf, file"),
        ({"document": {"name": "bill", "format": "pdf", "source": {"bytes": "QUJD"}}}, "bill, pdf, 3 bytes"),
        ({"type": "file", "name": "notes.txt", "size": 12}, None),
    ],
)
def test_an_attachment_is_named_in_every_format(part, named):
    assert with_attachments_named(part) == ({"type": "text", "text": f"[Attachment: {named}]"} if named else part)


def test_one_id_finds_a_tasks_attempts_and_goes_with_their_requests(api, provider, client):
    lasthop.init(task_header="X-Task-Id")
    runs = []
    for task in ("message-1", "message-1", "message-2"):
        with suppress(OSError), attempt(task=task) as run:
            converse(client, [user("Hello")], {})
            requests.post(f"{provider.base_url}/chat/completions", json={"model": "m", "messages": [user("Hi")]})
            runs.append(run)
            raise OSError
    shared = runs[0].task_correlation_id
    assert [request.headers["x-task-id"] == shared for request in provider.requests] == [True] * 4 + [False] * 2
    found = api.get("/runs", params={"task_correlation_id": shared}).json()
    assert [(each["run_id"], each["task_correlation_id"]) for each in found] == [
        (runs[1].id, shared),
        (runs[0].id, shared),
    ]


def test_an_agent_that_is_used_as_a_tool_stands_in_its_call_and_a_changed_reply_is_new(api, provider, client):
    def script(request):
        _, question, *later = request.json["messages"]
        if question["content"] != "Check both.":
            return Reply(f"{question['content']} is fine.")
        return (
            Reply("Done.") if later else Reply("The total is 1250.", calls=[Call("ask", {"input": it}) for it in "AB"])
        )

    def ask(input):
        return converse(client, [{"role": "system", "content": "Check one."}, user(input)], {})

    def cut(messages):
        for message in messages[2:3]:
            message["content"] = "The total is 12"

    provider.play(script)
    with attempt() as run:
        converse(client, [{"role": "system", "content": "Lead."}, user("Check both.")], {"ask": ask}, cut)
    first, last = steps_of(api, run)
    inner = [step for call in first["calls"] for step in call["steps"]]
    assert [step["reply"] for step in inner] == ["A is fine.", "B is fine."]
    assert {step["instructions_as_in"] for step in inner} == {None, 2}
    assert said(last)[0][1].startswith("The total is 12\n")
