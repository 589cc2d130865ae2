"""Replies rebuilt from public bug reports and provider documents. The expectations are model-labelled."""

import gzip
from contextlib import suppress

import anthropic
import openai
import pytest

import lasthop
from lasthop.testing import RawResponse
from tests.support.samples import PROVIDER_FAILURES
from tests.support.wire import MESSAGES, split, verdict_on

pytestmark = pytest.mark.sqlite_only

SDK_CASES = [case for case in PROVIDER_FAILURES if case["api"].startswith(("openai", "anthropic"))]


def response_of(case, chunks, **headers):
    return RawResponse(
        chunks, status=case["status"], headers=case["headers"] | headers, reset=case["ending"] == "reset"
    )


def as_expectation(verdict):
    if verdict.state == "finished":
        return {"ok": not verdict.contributing_failures}
    wait = {} if verdict.retry_after_s is None else {"retry_after_s": verdict.retry_after_s}
    return {"ok": False, "stage": verdict.terminal_blocker, "cause": verdict.cause, "retry": verdict.retry, **wait}


@pytest.mark.parametrize("case", PROVIDER_FAILURES, ids=lambda case: case["id"])
def test_each_case_gives_its_verdict_however_the_bytes_are_split(store, provider, case):
    body = case["body"].encode()
    responses = [response_of(case, split(body, size)) for size in (1, 7, 64, len(body))]
    responses.append(response_of(case, split(gzip.compress(body), 11), **{"content-encoding": "gzip"}))
    responses.append(response_of(case, split(body.replace(b"\n", b"\r\n"), 3)))
    for response in responses:
        assert as_expectation(verdict_on(provider, response, case["api"], case["stream"])) == case["expect"]


def read_as_an_application_would(client, api, stream):
    if api == "openai-chat":
        reply = client.chat.completions.create(model="m-1", messages=MESSAGES, stream=stream)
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
            read_as_an_application_would(clients[case["api"].partition("-")[0]], case["api"], case["stream"])
        assert as_expectation(lasthop.why(run.id)) == case["expect"], case["id"]
