"""What the tap passes on, holds back and records."""

import asyncio
import gzip
import json
import pickle
import threading
import zlib
from contextlib import suppress

import anthropic
import brotli
import httpx
import httpx2
import openai
import pytest
import zstandard

import lasthop
from lasthop.testing import HttpError, RawResponse, Reply
from tests.support.billing import RATE_LIMITED, Billing, asks_for, bill
from tests.support.ports import free_port
from tests.support.sdk import chat
from tests.support.wire import MESSAGES, SSE, TLS, model_request, post, rendered, split, verdict_on

pytestmark = pytest.mark.sqlite_only

APIS = ("openai-chat", "openai-responses", "anthropic-messages", "gemini", "ollama")
COMPRESSORS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstandard.compress}


@pytest.mark.parametrize("library", [httpx2, httpx])
@pytest.mark.parametrize("encoding", [None, *COMPRESSORS])
def test_every_format_is_read_and_reaches_the_caller_unchanged(store, provider, library, encoding):
    for api in APIS:
        for stream in (False, True):
            plain = rendered(Reply("Grüße 🙂 twice.", [bill(), bill("Birch")]), api, stream)
            body = b"".join(plain.body) if stream else plain.body.encode()
            headers = plain.headers | ({"content-encoding": encoding} if encoding else {})
            provider.play([RawResponse(split(COMPRESSORS[encoding](body) if encoding else body, 5), headers=headers)])
            with lasthop.run("reader") as run:
                assert post(provider, api, stream, library).content == body
            (turn,) = lasthop.why(run.id).to_dict()["turns"]
            counts = {"requests": 1, "input_tokens": 120, "output_tokens": 20, "tool_calls": 2}
            assert turn == {"requested_model": "m-1", "served_model": "m-1", **counts}, (api, stream)


@pytest.mark.parametrize("api", APIS)
def test_text_is_passed_on_before_the_provider_sends_more(store, provider, api):
    plain, was_read = rendered(Reply("First second."), api), threading.Event()
    first = next(index for index, chunk in enumerate(plain.body) if b"First" in chunk)

    def only_after_the_first_was_read():
        yield from plain.body[: first + 1]
        if was_read.wait(30):
            yield from plain.body[first + 1 :]

    provider.play([RawResponse(only_after_the_first_was_read(), headers=plain.headers)])
    path, body = model_request(api, stream=True)
    with lasthop.run("reader") as run, httpx2.stream("POST", provider.url + path, json=body, verify=TLS) as response:
        for chunk in response.iter_bytes():
            if b"First" in chunk:
                was_read.set()
    assert lasthop.why(run.id).state == "finished"


def test_a_loop_that_runs_each_call_as_it_closes_gets_none_from_a_broken_turn(store, provider):
    provider.play([Reply("Billing.", [bill("Birch"), bill()], cut_after='"amount": 12', out_of_tokens=True)])
    client, seen = anthropic.Anthropic(base_url=provider.url, api_key="none"), []
    with pytest.raises(lasthop.BrokenTurn), lasthop.run("eager"):
        with client.messages.stream(model="m-1", max_tokens=9, messages=MESSAGES) as events:
            seen.extend(event.content_block.type for event in events if event.type == "content_block_stop")
    assert seen == ["text"]


def test_a_caller_that_swallows_a_broken_turn_cannot_run_its_call_but_may_generate_again(store, provider):
    billing = Billing()
    provider.play([asks_for(bill(), cut_after='"amount": 12'), asks_for(bill())])
    with lasthop.run("billing") as run:
        with pytest.raises(lasthop.BrokenTurn):
            list(chat(provider, stream=True))
        with pytest.raises(lasthop.BrokenTurn):
            billing.create_bill("Acme", 12)
        list(chat(provider, stream=True))
        billing.create_bill("Acme", 1250)
    verdict = lasthop.why(run.id)
    assert billing.bills == [("Acme", 1250)]
    assert (verdict.state, verdict.contributing_failures) == ("finished", ["stream_assembly:partial_tool_call"])
    assert verdict.usage.input_tokens is None, "the cut turn's usage is unknown, so the total is"


def test_a_gateways_end_marker_does_not_make_a_cut_call_whole(store, provider):
    for cut_after in ("", '"amount": 12'):
        chunks = [*rendered(asks_for(bill(), cut_after=cut_after)).body, b"data: [DONE]\n\n"]
        assert verdict_on(provider, RawResponse(chunks, headers=SSE), stream=True).cause == "partial_tool_call"


def test_a_reset_stream_is_a_broken_turn_and_still_the_sdks_connection_error(store, provider):
    provider.play([RawResponse(rendered(Reply("Half an answer", cut_after="Half")).body, headers=SSE, reset=True)])
    with pytest.raises(lasthop.BrokenTurn) as through_sdk, lasthop.run("reader"):
        list(chat(provider, stream=True))
    with pytest.raises(lasthop.BrokenTurn) as plain, lasthop.run("reader"):
        post(provider, stream=True)
    assert isinstance(through_sdk.value, openai.APIConnectionError)
    assert isinstance(plain.value, httpx2.RemoteProtocolError)
    assert pickle.loads(pickle.dumps(through_sdk.value)).cause == "stream_interrupted"


def test_a_reader_that_stops_early_is_no_failure(store, provider):
    first, *_ = rendered(Reply("One two three.")).body
    provider.play([RawResponse(iter(lambda: first, None), headers=SSE)])
    with lasthop.run("reader") as run, chat(provider, stream=True) as chunks:
        next(chunks)
    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.contributing_failures, verdict.usage.output_tokens) == ("finished", [], None)


def test_observe_mode_changes_nothing(store, provider):
    lasthop.init(mode="observe")
    provider.play(
        [
            asks_for(bill(), cut_after='"amount": 12'),
            HttpError(429, code="insufficient_quota", headers={"retry-after-ms": "1"}),
        ]
    )
    with lasthop.run("watcher", deadline=0) as run:
        list(chat(provider, stream=True))
        with pytest.raises(openai.RateLimitError):
            chat(provider)
    verdict = lasthop.why(run.id)
    assert (verdict.cause, [turn.requests for turn in verdict.turns]) == ("quota_exhausted", [1, 3])
    assert verdict.retry_safety == "unknown", "the cut call may have run"


def test_other_traffic_and_requests_outside_a_run_are_untouched(store, provider):
    provider.play(
        [RawResponse("nope", status=500), RawResponse("nope", status=500), HttpError(429, code="insufficient_quota")]
    )
    with lasthop.run("app") as run, httpx2.Client(base_url=provider.url, verify=TLS) as client:
        responses = [
            client.post("/surveys/7/responses", json={"answer": 3}),
            client.post("/api/chat", json={"messages": ["hi"], "room": 1}),
            client.get("/v1/chat/completions"),
            client.post("/v1/embeddings", json={"model": "m-1"}),
        ]
    responses.append(post(provider))
    assert not any(
        "x-should-retry" in response.headers or "Tapped" in repr(vars(response.stream)) for response in responses
    )
    assert (lasthop.why(run.id).state, lasthop.why(run.id).turns) == ("finished", [])


def test_a_recovered_failure_is_contributing(store, provider):
    provider.play([RATE_LIMITED, Reply("Hello.")])
    with lasthop.run("app") as run:
        chat(provider)
    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.terminal_blocker, verdict.turns[0].requests) == ("finished", None, 2)
    assert verdict.contributing_failures == ["provider_dispatch:rate_limited"]
    assert verdict.usage.cost_usd == pytest.approx(120 * 0.4e-6 + 20 * 1.6e-6)


def test_parallel_turns_keep_their_own_retries(store, provider):
    provider.play(lambda request: Reply("Hi.") if request.headers["x-stainless-retry-count"] == "1" else RATE_LIMITED)

    async def main():
        async with lasthop.run("app") as run, openai.AsyncOpenAI(base_url=provider.base_url, api_key="none") as client:
            await asyncio.gather(*(client.chat.completions.create(model="m-1", messages=MESSAGES) for _ in range(5)))
        return await lasthop.awhy(run.id)

    assert [turn.requests for turn in asyncio.run(main()).turns] == [2] * 5


def test_a_followed_redirect_is_no_failure(store, provider):
    provider.play([RawResponse("", status=307, headers={"location": "/v2/chat/completions"}), Reply("Hello.")])
    with lasthop.run("app") as run:
        chat(provider)
    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.contributing_failures, len(verdict.turns)) == ("finished", [], 1)


def test_a_refused_connection_was_never_dispatched(store):
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{free_port()}/v1", api_key="none", max_retries=0)
    with pytest.raises(openai.APIConnectionError), lasthop.run("app") as run:
        client.chat.completions.create(model="m-1", messages=MESSAGES)
    verdict = lasthop.why(run.id)
    assert (verdict.terminal_blocker, verdict.cause, verdict.timeout_owner) == (
        "provider_dispatch",
        "connection_failed",
        None,
    )


def test_cached_tokens_count_as_input(store, provider):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 90, "output_tokens": 5}
    body = {
        "model": "claude-haiku-4-5",
        "content": [{"type": "text", "text": "Hi."}],
        "stop_reason": "end_turn",
        "usage": usage,
    }
    verdict = verdict_on(provider, RawResponse(json.dumps(body)), "anthropic-messages")
    assert verdict.usage.input_tokens == 1000
    assert verdict.usage.cost_usd == pytest.approx((10 * 1 + 900 * 0.1 + 90 * 1.25 + 5 * 5) / 1e6)


def test_transports_of_the_users_own_are_seen_once_for_each_request(store, provider):
    class SendsTwice(httpx2.BaseTransport):
        inner = httpx2.HTTPTransport(verify=TLS)

        def handle_request(self, request):
            self.inner.handle_request(request).close()
            return self.inner.handle_request(request)

    provider.play([RATE_LIMITED, Reply("Hello.")])
    with lasthop.run("app") as wrapped:
        post(provider, transport=SendsTwice())
    cut = json.loads(rendered(asks_for(bill(), cut_after="12", out_of_tokens=True), stream=False).body)
    with suppress(lasthop.BrokenTurn), lasthop.run("app") as mocked:
        post(provider, transport=httpx2.MockTransport(lambda request: httpx2.Response(200, json=cut)))
        pytest.fail("the cut call reached the caller")
    assert [turn.requests for turn in lasthop.why(wrapped.id).turns] == [2]
    assert lasthop.why(mocked.id).cause == "output_truncated"


def test_a_call_of_an_undeclared_tool_makes_the_retry_unknown(store, provider):
    Billing()  # a tool of the same name is declared, and is not the one that runs
    provider.play([asks_for(bill()), RATE_LIMITED])
    with suppress(openai.RateLimitError), lasthop.run("app") as run:
        chat(provider)
        chat(provider)
    verdict = lasthop.why(run.id).to_dict()
    assert (verdict["retry_safety"], verdict["tool_calls"]) == (
        "unknown",
        [{"tool": "create_bill", "status": "unknown", "proposed_by_turn": 1}],
    )


def test_empty_error_fields_beside_an_answer_are_no_failure(store, provider):
    choice = {"message": {"content": "Hi."}, "finish_reason": "stop", "error": {"code": 0, "message": ""}}
    candidate = {"content": {"parts": [{"text": "Hi."}]}, "finishReason": "STOP"}
    for api, body in [
        ("openai-chat", {"choices": [choice], "error": None}),
        ("gemini", {"candidates": [candidate], "promptFeedback": {"blockReason": "BLOCKED_REASON_UNSPECIFIED"}}),
    ]:
        assert verdict_on(provider, RawResponse(json.dumps(body)), api).state == "finished"


@pytest.mark.parametrize("body", [{}, {"model": "m-1", "messages": MESSAGES}])
@pytest.mark.parametrize(
    "reply", [RawResponse('{"saved": true}'), RawResponse('data: {"word": "hi"}\n\n', headers=SSE)]
)
def test_an_applications_own_chat_route_is_left_to_work(store, provider, body, reply):
    provider.play([reply])
    with lasthop.run("app") as run:
        assert httpx2.post(f"{provider.url}/api/chat", json=body, verify=TLS).text == reply.body
    assert (lasthop.why(run.id).state, lasthop.why(run.id).contributing_failures) == ("finished", [])


def test_a_transport_that_rebuilds_the_request_is_one_turn(store, provider):
    class Rewrites(httpx2.BaseTransport):
        def handle_request(self, request):
            return httpx2.HTTPTransport(verify=TLS).handle_request(
                httpx2.Request("POST", request.url, content=request.content)
            )

    with lasthop.run("app") as run:
        post(provider, transport=Rewrites())
    assert (len(lasthop.why(run.id).turns), lasthop.why(run.id).usage.input_tokens) == (1, 120)
