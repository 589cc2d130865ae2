"""Replies rebuilt from public bug reports and provider documents. The expectations are model-labelled."""

import gzip
import json
from contextlib import suppress

import anthropic
import openai
import pytest

import lasthop
from lasthop._store.schema import tables
from lasthop.testing import HttpError, RawResponse, Reply
from tests.support.samples import PROVIDER_FAILURES
from tests.support.wire import MESSAGES, SSE, post, split, verdict_on

pytestmark = pytest.mark.sqlite_only

SDK_CASES = [case for case in PROVIDER_FAILURES if case["api"].startswith(("openai", "anthropic"))]


def response_of(case, chunks, **headers):
    return RawResponse(
        chunks, status=case["status"], headers=case["headers"] | headers, reset=case["ending"] == "reset"
    )


def as_expectation(verdict):
    if verdict.state == "finished":
        # Each case names a model of its own.
        found = " ".join(each.code for each in verdict.findings if each.code != "model_changed")
        return {"ok": not verdict.contributing_failures} | ({"finding": found} if found else {})
    wait = {} if verdict.retry_after_s is None else {"retry_after_s": verdict.retry_after_s}
    return {"ok": False, "stage": verdict.terminal_blocker, "cause": verdict.cause, "retry": verdict.retry, **wait}


@pytest.mark.parametrize("case", PROVIDER_FAILURES, ids=lambda case: case["id"])
def test_each_case_gives_its_verdict_however_the_bytes_are_split(store, provider, case):
    body = case["body"].encode()
    responses = [response_of(case, split(body, size)) for size in (1, 7, 64, len(body))]
    responses.append(response_of(case, split(gzip.compress(body), 11), **{"content-encoding": "gzip"}))
    responses.append(response_of(case, split(body.replace(b"\n", b"\r\n"), 3)))
    for response in responses:
        verdict = verdict_on(provider, response, case["api"], case["stream"], case.get("request"))
        assert as_expectation(verdict) == case["expect"]


def read_as_an_application_would(client, api, stream, more):
    if api == "openai-chat":
        reply = client.chat.completions.create(model="m-1", messages=MESSAGES, stream=stream, **more)
        return list(reply) if stream else reply.choices[0].message.content.strip()
    if api == "openai-responses":
        reply = client.responses.create(model="m-1", input="Hello", stream=stream)
        return list(reply) if stream else reply.output_text
    reply = client.messages.create(model="m-1", messages=MESSAGES, max_tokens=50, stream=stream)
    return list(reply) if stream else reply.content[0].text


def test_each_case_gives_its_verdict_through_the_sdks_whatever_the_application_trips_over(store, provider):
    clients = {
        "openai": openai.OpenAI(base_url=provider.base_url, api_key="none", max_retries=0),
        "anthropic": anthropic.Anthropic(base_url=provider.url, api_key="none", max_retries=0),
    }
    for case in SDK_CASES:
        provider.play([response_of(case, split(case["body"].encode(), 50))])
        with suppress(Exception), lasthop.run("reader") as run:
            client = clients[case["api"].partition("-")[0]]
            read_as_an_application_would(client, case["api"], case["stream"], case.get("request", {}))
        assert as_expectation(lasthop.why(run.id)) == case["expect"], case["id"]


def claude_says(reason):
    return RawResponse(json.dumps({"content": [{"type": "text", "text": "Searching."}], "stop_reason": reason}))


@pytest.mark.parametrize(
    ("reasons", "state", "confidence"),
    [
        (["pause_turn", "end_turn"], "finished", "confirmed"),
        (["pause_turn", "pause_turn"], "stopped", "confirmed"),
        (["solar_flare"], "finished", "partial"),
        (["continuation", "end_turn"], "finished", "confirmed"),
        (["continuation"], "finished", "partial"),
    ],
)
def test_an_ending_that_is_open_or_unknown_is_not_confirmed_as_finished(store, provider, reasons, state, confidence):
    provider.play(list(map(claude_says, reasons)))
    with lasthop.run("reader") as run:
        for _ in reasons:
            post(provider, "anthropic-messages")
    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.classification_confidence, verdict.contributing_failures) == (state, confidence, [])
    assert store.sql(f"SELECT state FROM {tables.runs.name}") == [(state,)]


def calls_at_one_index():
    calls = [
        {
            "index": 0,
            "id": f"call_{to}",
            "type": "function",
            "function": {"name": "pay", "arguments": f'{{"to": {to}}}'},
        }
        for to in (1, 2)
    ]
    deltas = [({"role": "assistant"}, None), *(({"tool_calls": [call]}, None) for call in calls), ({}, "tool_calls")]
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m-1"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": why}]} for delta, why in deltas]
    return RawResponse("".join(f"data: {json.dumps(each)}\n\n" for each in events) + "data: [DONE]\n\n", headers=SSE)


@pytest.mark.parametrize(("parses", "cause"), [("the call", "invalid_json"), ("its own file", "application_error")])
def test_calls_that_the_sdk_joins_are_the_replys_fault(store, provider, parses, cause):
    provider.play([calls_at_one_index()])
    client = openai.OpenAI(base_url=provider.base_url, api_key="none")
    with pytest.raises(json.JSONDecodeError), lasthop.run("reader") as run:
        with client.chat.completions.stream(model="m-1", messages=MESSAGES) as stream:
            (call,) = stream.get_final_completion().choices[0].message.tool_calls
        json.loads(call.function.arguments if parses == "the call" else "{")
    assert lasthop.why(run.id).cause == cause


def test_joined_calls_are_the_replys_fault_though_the_application_swallows_its_error(store, provider):
    client = openai.OpenAI(base_url=provider.base_url, api_key="none")

    def joined():
        with client.chat.completions.stream(model="m-1", messages=MESSAGES) as stream:
            return stream.get_final_completion().choices[0].message.model_dump(exclude_none=True)

    def raw():
        return list(client.chat.completions.create(model="m-1", messages=MESSAGES, stream=True))

    def after(act):
        provider.play([calls_at_one_index(), Reply("Sorry.")])
        with lasthop.run("reader") as run:
            act(run)
        verdict = lasthop.why(run.id)
        assert store.sql(f"SELECT state FROM {tables.runs.name} WHERE id = '{run.id}'") == [(verdict.state,)]
        return verdict.cause, verdict.contributing_failures

    def sends_back(run):
        client.chat.completions.create(model="m-1", messages=[*MESSAGES, joined()])

    assert after(lambda run: joined()) == ("invalid_json", [])
    assert after(sends_back) == (None, ["response_parse:invalid_json"])
    assert after(lambda run: raw()) == after(lambda run: (joined(), run.finish())) == (None, [])
    pay = lasthop.tool(effect="read", name="pay")(lambda to: "paid")
    assert after(lambda run: raw()) == ("invalid_json", [])
    assert after(lambda run: (raw(), pay(1), pay(2))) == (None, [])


def test_the_sdk_may_wait_out_a_daily_limit_that_says_when_it_lifts(store, provider):
    daily = HttpError(429, "You have used up your daily quota.", headers={"retry-after-ms": "5"})
    provider.play([daily, Reply("Hello.")])
    with lasthop.run("reader") as run:
        openai.OpenAI(base_url=provider.base_url, api_key="none").chat.completions.create(model="m", messages=MESSAGES)
    assert lasthop.why(run.id).contributing_failures == ["provider_dispatch:rate_limited"]


def test_a_403_that_names_a_quota_and_a_wait_is_a_rate_limit(store, provider):
    provider.play([HttpError(403, "Quota exceeded for today.", headers={"retry-after": "60"})])
    with pytest.raises(openai.APIError), lasthop.run("reader") as run:
        openai.OpenAI(base_url=provider.base_url, api_key="none").chat.completions.create(model="m", messages=MESSAGES)
    assert (lasthop.why(run.id).cause, lasthop.why(run.id).retry_after_s) == ("rate_limited", 60)
