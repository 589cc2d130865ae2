"""A turn is the same through every HTTP library."""

import asyncio
import gzip
import http.client
import http.server
import json
import threading
import time
import urllib.request
from contextlib import suppress

import aiohttp
import botocore.session
import httpx2
import pytest
import requests
import urllib3
from botocore.config import Config
from botocore.exceptions import ClientError

import lasthop
from lasthop.testing import HttpError, RawResponse, Reply
from lasthop.testing._aws_frames import aws_frame, frame_with
from tests.support.billing import RATE_LIMITED, Billing, asks_for, attempt, bill, model
from tests.support.outside import LoopbackServer
from tests.support.ports import free_port
from tests.support.service import LIBRARIES, send

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("store")]
CLAUDE = "us.anthropic.claude-sonnet-4-20250514-v1:0"
SSE = {"content-type": "text/event-stream"}
HELLO = b'data: {"choices": [{"delta": {"content": "Hel"}}]}\n\n'


def lines_by_requests(url, body):
    with requests.post(url, json=body, stream=body["stream"]) as response:
        response.raise_for_status()
        yield from response.iter_lines(chunk_size=None)


def lines_by_urllib3(url, body):
    response = urllib3.request("POST", url, json=body, retries=False, preload_content=not body["stream"])
    if response.status >= 400:
        raise RuntimeError(response.data.decode())
    yield from response if body["stream"] else [response.data]


def lines_by_urllib(url, body):
    with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
        yield from response


def lines_by_aiohttp(url, body):
    async def lines():
        async with aiohttp.ClientSession() as session, session.post(url, json=body, raise_for_status=True) as response:
            async for line in response.content:
                yield line

    async def step():
        return await anext(source, None)

    with asyncio.Runner() as runner:
        source = lines()
        while (line := runner.run(step())) is not None:
            yield line


READERS = [lines_by_requests, lines_by_urllib3, lines_by_urllib, lines_by_aiohttp]
each_library = pytest.mark.parametrize("read", READERS, ids=lambda read: read.__name__[9:])
each_form = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def chat(read, provider, messages=(), stream=False):
    """The lines of one reply."""
    body = {"model": "gpt-4.1-mini", "messages": list(messages), "stream": stream}
    return read(f"{provider.base_url}/chat/completions", body)


def agent(read, provider, billing):
    messages = [{"role": "user", "content": "Bill Acme."}]
    while (reply := json.loads(b"".join(chat(read, provider, messages)))["choices"][0]["message"]).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            result = billing.create_bill(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    return reply["content"]


def caught(opened, work):
    """The verdict, and what was raised."""
    raised = None
    try:
        with opened as run:
            work()
    except Exception as error:
        raised = error
    return lasthop.why(run.id), raised


@each_library
def test_a_429_is_the_providers_and_the_retry_and_the_replay_come_from_the_tape(read, provider):
    billing = Billing()
    lasthop.init(task_header="x-task-id")
    provider.play(model([bill()], then=RATE_LIMITED))
    stopped, error = caught(attempt(), lambda: agent(read, provider, billing))
    assert (stopped.terminal_blocker, stopped.cause, stopped.retry_safety) == (
        "provider_dispatch",
        "rate_limited",
        "resumes",
    )
    provider.play(model([bill()]))
    replayed, again = caught(lasthop.replay(stopped.run_id), lambda: agent(read, provider, billing))
    assert (replayed.cause, type(again), len(provider.requests)) == ("rate_limited", type(error), 2)
    with attempt() as retry:
        assert agent(read, provider, billing) == "Billed."
    assert (len(billing.bills), len(provider.requests), lasthop.why(retry.id).not_seen) == (1, 3, [])
    assert [request.headers["x-task-id"] for request in provider.requests] == [retry.task_correlation_id] * 3


@each_library
@pytest.mark.parametrize("reset", [False, True], ids=["ended", "reset"])
def test_a_cut_stream_is_a_broken_turn_also_in_its_replay(read, provider, reset):
    provider.play([RawResponse([HELLO], headers=SSE, reset=reset)])
    verdict, error = caught(attempt(), lambda: list(chat(read, provider, stream=True)))
    assert (verdict.cause, isinstance(error, lasthop.BrokenTurn)) == ("stream_interrupted", True)
    usual = (
        requests.exceptions.ChunkedEncodingError,
        urllib3.exceptions.ProtocolError,
        http.client.HTTPException,
        aiohttp.ClientPayloadError,
    )
    assert isinstance(error, usual[READERS.index(read)]) == reset
    replayed, error = caught(lasthop.replay(verdict.run_id), lambda: list(chat(read, provider, stream=True)))
    assert (replayed.cause, isinstance(error, lasthop.BrokenTurn)) == ("stream_interrupted", True)


@each_library
@each_form
def test_the_end_of_a_cut_call_never_reaches_the_caller(read, provider, stream):
    provider.play([asks_for(bill(), cut_after='"amount": 12', out_of_tokens=True)])
    got = []
    verdict, error = caught(attempt(), lambda: got.extend(chat(read, provider, stream=stream)))
    assert (verdict.cause, type(error).__name__) == ("output_truncated", "BrokenTurn")
    assert b'"length"' not in b"".join(got)


@each_library
def test_text_is_passed_on_as_it_comes_and_stop_cuts_the_wait_for_more(read, provider):
    release = threading.Event()

    def slowly():
        yield HELLO
        release.wait(60)

    provider.play([RawResponse(slowly(), headers=SSE)])
    with pytest.raises(lasthop.Halt), attempt() as run:
        lines = chat(read, provider, stream=True)
        assert b"Hel" in next(lines)
        threading.Timer(0.1, run.cancel).start()
        list(lines)
    assert lasthop.why(run.id).state == "cancelled"
    release.set()


@each_library
def test_a_deadline_ends_the_wait_for_a_first_byte_and_a_budget_keeps_a_request_back(read, provider):
    provider.play([Reply("Late.", delay_s=600), Reply("Done.")])
    verdict, error = caught(lasthop.run("slow", deadline=1), lambda: list(chat(read, provider)))
    assert (verdict.cause, isinstance(error, lasthop.Halt)) == ("deadline_exceeded", True)
    provider.play([Reply("Done.")])
    provider.requests.clear()
    limited = lasthop.run("endless", budget=lasthop.Budget(model_calls=2))
    verdict, error = caught(limited, lambda: [list(chat(read, provider)) for _ in range(3)])
    assert (verdict.cause, isinstance(error, lasthop.Halt), len(provider.requests)) == ("budget_exceeded", True, 2)


@each_library
def test_a_bad_reply_is_generated_again_and_a_compressed_one_is_read(read, provider):
    whole = json.dumps(
        {"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 7}}
    )
    zipped = RawResponse(gzip.compress(whole.encode()), headers={"content-encoding": "gzip"})
    provider.play([asks_for(bill(), cut_after="12"), zipped])
    with lasthop.run("chat", generation_retries=1) as run:
        assert b"".join(chat(read, provider))
    (turn,) = lasthop.why(run.id).turns
    assert (turn.requests, turn.tool_calls, lasthop.why(run.id).state) == (2, 0, "finished")


@each_library
def test_a_provider_that_is_away_is_not_the_applications_fault(read):
    url = f"http://127.0.0.1:{free_port()}/v1/chat/completions"

    def ask():
        list(read(url, {"model": "m", "messages": [], "stream": False}))

    verdict, error = caught(attempt(), ask)
    assert (verdict.cause, verdict.retry_safety) == ("connection_failed", "safe")
    replayed, again = caught(lasthop.replay(verdict.run_id), ask)
    assert (replayed.cause, type(again)) == ("connection_failed", type(error))


class _WithLength(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.clients.add(self.client_address)
        body = json.dumps({"choices": [{"message": {"content": "x" * 200_000}, "finish_reason": "stop"}]}).encode()
        self.send_response_only(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.close_connection = asked["model"] == "cut"
        self.wfile.write(body[:-9] if self.close_connection else body)


def test_a_body_with_a_length_keeps_its_connection_and_a_short_one_is_noticed():
    with LoopbackServer(("127.0.0.1", 0), _WithLength) as server, requests.Session() as session:
        server.clients, url = set(), f"http://127.0.0.1:{server.server_address[1]}/chat/completions"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with lasthop.run("chat") as run:
            assert [len(session.post(url, json={"model": "m"}).json()["choices"]) for _ in range(3)] == [1] * 3
            assert len(server.clients) == 1
            response = urllib.request.urlopen(url, b'{"model": "m"}')
            response.read(int(response.headers["content-length"]))
            pool = urllib3.PoolManager(maxsize=1, block=True)
            for _ in range(2):
                response = pool.request("POST", url, json={"model": "m"}, preload_content=False, pool_timeout=0)
                response.read(int(response.headers["content-length"]))
        assert (len(lasthop.why(run.id).turns), lasthop.why(run.id).tape) == (6, "complete")
        verdict, error = caught(attempt(), lambda: session.post(url, json={"model": "cut"}))
        assert (verdict.cause, type(error)) == ("stream_interrupted", requests.exceptions.ChunkedEncodingError)
        server.shutdown()


def test_a_request_through_two_libraries_is_one_request(provider):
    class OverRequests(httpx2.BaseTransport):
        def handle_request(self, request):
            reply = requests.post(str(request.url), request.content)
            return httpx2.Response(reply.status_code, content=reply.content)

    with lasthop.run("chat") as run:
        httpx2.Client(transport=OverRequests()).post(f"{provider.base_url}/chat/completions", json={"model": "m"})
    verdict = lasthop.why(run.id)
    assert ([turn.requests for turn in verdict.turns], verdict.not_seen) == ([1], [])


@pytest.mark.parametrize("library", [*LIBRARIES, "http.client"])
def test_no_library_reaches_the_network_in_a_replay(library, service):
    def fetch():
        if library == "http.client":
            return http.client.HTTPConnection(*service.server_address).request("GET", "/200")
        return send(library, f"{service.url}/200", "GET")

    with lasthop.run("app") as run:
        Billing().create_bill()
    verdict, error = caught(lasthop.replay(run.id), fetch)
    assert (verdict.cause, service.received, "a replay uses no network" in str(error)) == ("replay_diverged", [], True)


def test_telemetry_is_kept_back_in_a_replay_and_does_not_end_it(service):
    billing = Billing()
    with lasthop.run("app") as run:
        billing.create_bill()
    with lasthop.replay(run.id):
        with pytest.raises(requests.ConnectionError):
            requests.post(f"{service.url}/v1/traces")
        billing.create_bill()
    assert service.received == []


@pytest.mark.parametrize("came_first", [False, True])
def test_another_services_429_is_not_blamed_on_the_provider(provider, service, came_first):
    provider.play([RATE_LIMITED, Reply("Done.")])

    def work():
        early = requests.get(f"{service.url}/429")
        with suppress(requests.HTTPError):
            list(chat(lines_by_requests, provider))
        list(chat(lines_by_requests, provider))
        (early if came_first else requests.get(f"{service.url}/429")).raise_for_status()

    assert caught(attempt(), work)[0].cause == "application_error"


def bedrock(provider, attempts=1):
    config = Config(retries={"total_max_attempts": attempts, "mode": "standard"})
    keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none"}
    return _aws.create_client("bedrock-runtime", "us-east-1", endpoint_url=provider.url, config=config, **keys)


_aws = botocore.session.Session()
_CONVERSE = {"modelId": CLAUDE, "messages": [{"role": "user", "content": [{"text": "Bill."}]}]}
_INVOKE = {"modelId": CLAUDE, "body": json.dumps({"anthropic_version": "1", "messages": []})}
_NOVA = {"modelId": "amazon.nova-pro-v1:0", "body": json.dumps({"messages": []})}
BEDROCK_CALLS = {
    "converse": lambda client: client.converse(**_CONVERSE)["output"],
    "converse_stream": lambda client: list(client.converse_stream(**_CONVERSE)["stream"]),
    "invoke": lambda client: client.invoke_model(**_INVOKE)["body"].read(),
    "invoke_stream": lambda client: list(client.invoke_model_with_response_stream(**_INVOKE)["body"]),
    "nova_stream": lambda client: list(client.invoke_model_with_response_stream(**_NOVA)["body"]),
}


@pytest.mark.parametrize("operation", BEDROCK_CALLS)
def test_bedrock_through_botocore(operation, provider):
    client, call = bedrock(provider), BEDROCK_CALLS[operation]
    provider.play([Reply("Hello there.")])
    with lasthop.run("chat") as run:
        reply = call(client)
    with lasthop.replay(run.id):
        assert call(client) == reply
    (turn,) = lasthop.why(run.id).turns
    assert (lasthop.why(run.id).state, turn.input_tokens, len(provider.requests)) == ("finished", 120, 1)

    provider.play([HttpError(429, "Slow down.")])
    verdict, error = caught(lasthop.run("chat"), lambda: call(client))
    assert (verdict.cause, error.response["Error"]["Code"]) == ("rate_limited", "ThrottlingException")
    assert isinstance(caught(lasthop.replay(verdict.run_id), lambda: call(client))[1], ClientError)

    provider.play([asks_for(bill(), cut_after='"amount": 12', out_of_tokens="stream" not in operation)])
    verdict, error = caught(lasthop.run("chat"), lambda: call(client))
    assert (verdict.state, isinstance(error, lasthop.BrokenTurn)) == ("stopped", True)


def test_botocores_retries_are_one_turn_and_a_halt_is_not_retried(provider, monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda seconds, plain=time.sleep: plain(min(seconds, 0.01)))
    provider.play([HttpError(429, "Slow down."), Reply("Hello.")])
    client, once = bedrock(provider, attempts=3), lasthop.Budget(model_calls=1)
    with pytest.raises(lasthop.Halt), lasthop.run("chat", budget=once) as run:
        client.converse(**_CONVERSE)
        with pytest.raises(lasthop.Halt):
            client.converse(**_CONVERSE)
    assert [turn.requests for turn in lasthop.why(run.id).turns] == [2]


def test_a_throttle_inside_a_bedrock_stream_is_the_providers(provider):
    named = {":message-type": "exception", ":exception-type": "throttlingException"}
    frames = [
        aws_frame({"messageStart": {"role": "assistant"}}, is_converse=True),
        frame_with(named, {"message": "Wait."}),
    ]
    provider.play([RawResponse(frames, headers={"content-type": "application/vnd.amazon.eventstream"})])
    client = bedrock(provider)
    verdict, error = caught(attempt(), lambda: BEDROCK_CALLS["converse_stream"](client))
    replayed, _ = caught(lasthop.replay(verdict.run_id), lambda: BEDROCK_CALLS["converse_stream"](client))
    assert (verdict.cause, replayed.cause, type(error).__name__) == ("rate_limited", "rate_limited", "EventStreamError")


def test_an_aiohttp_stream_goes_on_after_a_read_that_timed_out(provider):
    go_on = threading.Event()

    def slowly():
        yield HELLO
        go_on.wait(60)
        yield b'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\n'

    async def main():
        async with aiohttp.request("POST", f"{provider.base_url}/chat/completions", json={"stream": True}) as response:
            assert await response.content.readany() == HELLO
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(response.content.readany(), 0.01)
            go_on.set()
            assert b"stop" in await response.read()

    provider.play([RawResponse(slowly(), headers=SSE)])
    with lasthop.run("chat") as run:
        asyncio.run(main())
    assert lasthop.why(run.id).state == "finished"
