"""Model requests through the gateway, as their SDKs send them."""

import gzip
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import anthropic
import httpx
import openai
import pytest
from google import genai

import lasthop
from lasthop._gateway.upstreams import USUAL, upstreams_from
from lasthop.testing import HttpError, RawResponse, Reply
from tests.support.billing import RATE_LIMITED, asks_for, bill
from tests.support.gateways import RemoteRun, gateway_in_a_thread, upstreams_of
from tests.support.ports import free_port
from tests.support.processes import eventually
from tests.support.streams import ASKED, EVENTS, REQUESTS, events_of, opened, pausing

pytestmark = pytest.mark.sqlite_only
each_api = pytest.mark.parametrize("api", REQUESTS)


def read_with_its_sdk(run, api):
    upstream, _, body = REQUESTS[api]
    url = run.base_urls[upstream]
    if api == "gemini":
        with genai.Client(api_key="none", http_options={"base_url": url}) as client:
            return list(client.models.generate_content_stream(model="m", contents="Hi"))
    if api == "anthropic":
        return list(anthropic.Anthropic(base_url=url, api_key="none").messages.create(**body))
    client = openai.OpenAI(base_url=url, api_key="none")
    return list((client.responses if api == "responses" else client.chat.completions).create(**body))


@each_api
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_healthy_stream_arrives_unchanged_however_it_is_split(store, gateway, provider, api, line_end):
    whole = b"".join(events_of(api, asks_for(bill(), text="One moment."))).replace(b"\n", line_end)
    provider.play([RawResponse([whole[at : at + 7] for at in range(0, len(whole), 7)], headers=EVENTS)])
    run = RemoteRun(gateway)
    with opened(run, api) as response:
        assert response.read() == whole
    verdict = run.end()
    assert (verdict["state"], verdict["tape"], verdict["usage"]["output_tokens"]) == ("finished", "complete", 20)


@each_api
def test_text_is_passed_on_at_once_and_no_piece_of_a_call_before_the_end(store, gateway, provider, api):
    events, may_end = events_of(api, asks_for(bill(), text="Wait", cut_after="1250}")), threading.Event()
    if api == "gemini":
        events = events_of(api, Reply("Wait.", cut_after="Wait")) + events_of(api, asks_for(bill(), cut_after="1250}"))
    provider.play([pausing([b"".join(events) + b'event: more\ndata: {"Acme'], may_end)])
    run, seen = RemoteRun(gateway), b""
    with opened(run, api) as response:
        for chunk in response.iter_bytes():
            if b"Wait" in (seen := seen + chunk):
                may_end.set()
    assert may_end.is_set()
    assert b"create_bill" not in seen
    assert b"Acme" not in seen
    assert all(json.loads(line[5:]) for line in seen.splitlines() if line.startswith(b"data:"))
    assert b"error" in seen.rsplit(b"data:")[-1]


@each_api
@pytest.mark.parametrize("text", ["", "One moment."])
@pytest.mark.parametrize("how", ["ends", "resets", "is out of tokens"])
def test_an_sdk_raises_for_a_cut_call_and_does_not_ask_again(store, gateway, provider, api, text, how):
    reply = asks_for(bill(), text=text, cut_after='"Ac', out_of_tokens=how == "is out of tokens")
    provider.play([RawResponse(events_of(api, reply), headers=EVENTS, reset=how == "resets")])
    run = RemoteRun(gateway)
    with pytest.raises((openai.APIError, anthropic.APIError, genai.errors.APIError), match=r"(?i)tool call|output"):
        read_with_its_sdk(run, api)
    verdict = run.end(error={"of_model": True})
    cause = "output_truncated" if reply.out_of_tokens else "partial_tool_call"
    assert (verdict["cause"], verdict["retry_safety"], len(provider.requests)) == (cause, "safe", 1)


def test_a_plain_reply_with_a_broken_call_is_refused(store, gateway, provider):
    provider.play([asks_for(bill(), cut_after='"Ac', out_of_tokens=True)])
    response = RemoteRun(gateway).chat()
    assert (response.status_code, response.json()["error"]["code"]) == (400, "broken_turn")
    assert "create_bill" not in response.text


def test_a_broken_reply_can_be_generated_again_unseen(store, gateway, provider):
    provider.play([asks_for(bill(), cut_after='"Ac'), asks_for(bill())])
    run = RemoteRun(gateway, generation_retries=1)
    assert read_with_its_sdk(run, "chat")[-1].id != ""
    assert (run.end()["state"], len(provider.requests)) == ("finished", 2)


def test_a_long_call_that_is_held_back_gives_signs_of_life(store, gateway, provider, monkeypatch):
    monkeypatch.setattr("lasthop._gateway.proxy._SIGN_OF_LIFE_S", 0.02)
    events, may_end = events_of("chat", asks_for(bill())), threading.Event()
    provider.play([pausing(events[:2], may_end, events[2:])])
    seen = b""
    with opened(RemoteRun(gateway), "chat") as response:
        for chunk in response.iter_bytes():
            if (seen := seen + chunk).count(b":\n\n") > 2:
                may_end.set()
    assert may_end.is_set()
    assert seen.replace(b":\n\n", b"") == b"".join(events)


def test_a_providers_refusal_passes_with_its_headers(store, gateway, provider):
    provider.play([RATE_LIMITED, HttpError.out_of_credit()])
    run = RemoteRun(gateway)
    limited, broke = run.chat(), run.chat()
    assert (limited.status_code, limited.headers["retry-after-ms"]) == (429, "1")
    assert (limited.json()["error"]["message"], broke.headers["x-should-retry"]) == ("Rate limit reached.", "false")
    assert run.end(disconnected=True)["cause"] == "quota_exhausted"


def test_safe_needs_every_proposed_call_to_be_declared(store, gateway, provider):
    provider.play([asks_for(bill())])
    declared, undeclared = RemoteRun(gateway), RemoteRun(gateway, task="other", tools=[])
    for run in (declared, undeclared):
        run.chat()
    assert [run.end(error={})["retry_safety"] for run in (declared, undeclared)] == ["safe", "unknown"]


@pytest.mark.parametrize("is_streaming", [False, True])
@pytest.mark.parametrize("cause", ["cancelled", "deadline_exceeded"])
def test_stop_and_the_deadline_cut_a_request(store, gateway, provider, cause, is_streaming):
    never = threading.Event()
    streaming = pausing(events_of("chat", Reply("Well"))[:2], never)
    provider.play([streaming if is_streaming else Reply("Late.", delay_s=100)])
    run = RemoteRun(gateway, deadline=1.5 if cause == "deadline_exceeded" else None)
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read_with_its_sdk, run, "chat")
        if cause == "cancelled":
            eventually(lambda: provider.requests and lasthop.flush())
            lasthop.session("chat").cancel()
        assert reading.exception(30).code == cause
    never.set()
    assert (run.end(error={"of_model": True})["cause"], len(provider.requests) <= 1) == (cause, True)


def test_an_open_request_holds_the_lease(store, provider):
    lasthop.init(lost_after=2)
    provider.play([Reply("Late.", delay_s=100)])
    with gateway_in_a_thread(upstreams_of(provider)) as gateway, ThreadPoolExecutor(1) as pool:
        waiting = RemoteRun(gateway)
        reply = pool.submit(waiting.chat)
        silent = RemoteRun(gateway, task="other")
        eventually(lambda: lasthop.why(silent.id).state == "lost")
        assert lasthop.why(waiting.id).state == "running"
        lasthop.session("chat").cancel()
        assert reply.result().json()["error"]["code"] == "cancelled"


def test_the_key_passes_and_is_kept_nowhere(store, provider, caplog):
    key, dead = "correct-horse-battery", f"dead=http://127.0.0.1:{free_port()}/v1"
    provider.play([RawResponse(b"{}", headers={"set-cookie": "user=1"})])
    with gateway_in_a_thread([*upstreams_of(provider), dead]) as gateway:
        run = RemoteRun(gateway)
        sent = {"json": REQUESTS["chat"][2], "headers": {"authorization": f"Bearer {key}", "lasthop-run": run.token}}
        answers = [
            httpx.post(f"{gateway}/upstreams/{name}/chat/completions?key={key}", **sent)
            for name in ("openai", "openai", "dead")
        ]
        assert (answers[2].status_code, run.end()["cause"]) == (502, "connection_failed")
    received = provider.requests[1]
    assert (received.path, received.headers["authorization"]) == (f"/v1/chat/completions?key={key}", f"Bearer {key}")
    assert received.headers.keys().isdisjoint({"lasthop-run", "cookie"})
    assert key not in store.dump() + caplog.text + answers[2].text


def raw_answer(gateway, request):
    with socket.create_connection(("127.0.0.1", urlsplit(gateway).port), timeout=30) as link:
        link.sendall(request.encode())
        return link.recv(65536).decode()


@pytest.mark.parametrize(
    "path", ["/../admin", "/%2e%2E/admin", "/a/..%2F..%2Fadmin", "/..\\admin", "/%252e%252e/admin", "/..;/admin"]
)
def test_no_request_leaves_the_upstreams_path(store, gateway, provider, path):
    head = f"GET /upstreams/openai{path} HTTP/1.1\r\nhost: x\r\nlasthop-run: {RemoteRun(gateway).token}\r\n\r\n"
    assert (raw_answer(gateway, head).split()[1], provider.requests) == ("400", [])


def test_what_cannot_be_forwarded_is_refused_by_name(store, gateway, provider):
    run = RemoteRun(gateway)
    provider.play([RawResponse(b"", status=307, headers={"location": f"{provider.url}/elsewhere"})])
    redirected = run.chat()
    assert (redirected.status_code, "location" in redirected.headers, len(provider.requests)) == (422, False, 1)
    refusals = {
        "no_run": httpx.post(f"{gateway}/upstreams/openai/chat/completions"),
        "no_such_upstream": httpx.post(f"{gateway}/runs/{run.token}/nobody/chat/completions"),
        "signed_request": httpx.post(run.base_urls["others"], headers={"authorization": "AWS4-HMAC-SHA256 x"}),
    }
    assert {code: each.json()["error"]["code"] for code, each in refusals.items()} == {code: code for code in refusals}
    assert {each.status_code for each in refusals.values()} == {400, 403}


def test_a_large_body_is_refused_before_it_is_read(store, provider):
    with gateway_in_a_thread(upstreams_of(provider), max_body_mb=1) as gateway:
        run = RemoteRun(gateway)
        for path in ("/upstreams/openai/chat/completions", f"/v1/runs/{run.id}/calls"):
            head = (
                f"POST {path} HTTP/1.1\r\nhost: x\r\nlasthop-run: {run.token}\r\nauthorization: Bearer {run.token}\r\n"
            )
            assert raw_answer(gateway, f"{head}content-length: {2**40}\r\n\r\n").split()[1] == "413"
        url, packed = f"{run.base_urls['openai']}/chat/completions", {"content-encoding": "gzip"}
        assert httpx.post(url, content=gzip.compress(b" " * 2**21), headers=packed).status_code == 413
        body = json.dumps({"model": "m", "messages": ASKED}).encode()
        assert httpx.post(url, content=gzip.compress(body), headers=packed).status_code == 200
    assert [request.body for request in provider.requests] == [body]


def test_another_request_passes_and_one_that_may_write_is_a_blind_spot(store, gateway, provider):
    provider.play([RawResponse(b'{"id": "batch_1"}')])
    run = RemoteRun(gateway)
    assert httpx.get(f"{run.base_urls['openai']}/models").json() == {"id": "batch_1"}
    assert httpx.post(f"{run.base_urls['openai']}/batches", json={}).status_code == 200
    assert "POST 127.0.0.1" in [each["name"] for each in run.end(error={})["not_seen"]]


def test_observe_mode_holds_nothing_back(store, provider):
    lasthop.init(mode="observe")
    events = events_of("chat", asks_for(bill(), cut_after='"Ac'))
    provider.play([RawResponse(events, headers=EVENTS)])
    with gateway_in_a_thread(upstreams_of(provider)) as gateway:
        run = RemoteRun(gateway)
        with opened(run, "chat") as response:
            assert response.read() == b"".join(events)
        assert run.end()["cause"] == "partial_tool_call"


@pytest.mark.parametrize(
    "given", ["openai", "a b=http://x", "a=ftp://x", "a=http://me:secret@x", "a=http://x?key=secret"]
)
def test_a_bad_upstream_is_named_without_its_secret(given):
    with pytest.raises(lasthop.SettingsError, match="upstream") as error:
        upstreams_from([given])
    assert "secret" not in str(error.value)


def test_anthropics_own_url_suits_sdks_with_and_without_the_version():
    upstream = upstreams_from([f"a={USUAL['anthropic']}"])["a"]
    assert {upstream.below(path) for path in ("/messages", "/v1/messages")} == {f"{USUAL['anthropic']}/v1/messages"}


def test_a_clients_run_gets_the_findings_on_missing_calls_and_cut_prompts(store, gateway, provider):
    provider.play([Reply('create_bill(vendor="Acme")', input_tokens=2048)])
    run = RemoteRun(gateway, policy={"require": ["create_bill"]})
    tools = [{"type": "function", "function": {"name": "create_bill"}}]
    run.chat(messages=[{"role": "user", "content": "Bill Acme now. " * 3000}], tools=tools)
    assert [each["code"] for each in run.end()["findings"]] == ["call_as_text", "action_missing", "prompt_truncated"]
    billed = RemoteRun(gateway, policy={"require": ["create_bill"]}, task="message-2")
    billed.write([])
    assert billed.end()["findings"] == []
