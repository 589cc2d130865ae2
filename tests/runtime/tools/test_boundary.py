"""Errors and data do not share a channel; and the retries of steps, generations and transports."""

import asyncio
import json
import urllib.error
from contextlib import suppress
from typing import TypedDict

import httpx2
import pydantic
import pytest

import lasthop
from lasthop._runtime.guards import backoff
from lasthop.testing import HttpError, RawResponse, Reply
from tests.support.agents import AGENTS
from tests.support.billing import RATE_LIMITED, Billing, asks_for, attempt, bill, statuses
from tests.support.ports import free_port
from tests.support.sdk import chat
from tests.support.wire import TLS, post

pytestmark = pytest.mark.sqlite_only

GATEWAY_PAGE = "<html><head><title>502 Bad Gateway</title></head><body>upstream db-7.internal</body></html>"
TRACEBACK = 'Traceback (most recent call last):\n  File "db-7.internal.py", line 1\nKeyError: 1'
FAILURES = [
    ({"error": "the amounts do not add up"}, "refused", "failed"),
    ("Error: the amounts do not add up", "refused", "failed"),
    ("Error: amount 500 exceeds the limit of 450", "refused", "failed"),
    ("Error: timeout must be positive", "refused", "failed"),
    ('{"error": {"code": 404, "message": "vendor not found"}}', "not_found", "failed"),
    ({"success": False, "error": "rate limited"}, "rate_limited", "failed"),
    ({"status": "error", "message": "Permission denied"}, "denied", "failed"),
    ({"data": None, "errors": [{"message": "bad field"}]}, "refused", "failed"),
    ({"isError": True, "content": [{"type": "text", "text": "closed period"}]}, "refused", "failed"),
    ({"error": "request to db-7.internal timed out"}, "timeout", "in_doubt"),
    ({"error": "oops db-7.internal", "status": 503}, "unavailable", "in_doubt"),
    ("Error: HTTP 502 from db-7.internal", "unavailable", "in_doubt"),
    ("Error: 500 Internal Server Error", "unavailable", "in_doubt"),
    ("ConnectionResetError: [Errno 104] Connection reset by peer", "unavailable", "in_doubt"),
    ("503 Service Unavailable", "unavailable", "in_doubt"),
    ("Error: 503 from db-7", "unavailable", "in_doubt"),
    ("Error: db-7 answered 502", "unavailable", "in_doubt"),
    ("Error: ", "unavailable", "in_doubt"),
    ("Error: socket hang up", "unavailable", "in_doubt"),
    ({"error": "timeout of 5000ms exceeded"}, "timeout", "in_doubt"),
    ("Error: timeout_days must be positive", "refused", "failed"),
    ("Error: HTTP 500\nserver: db-7\nvia: proxy\nage: 0\nbody", "unavailable", "in_doubt"),
    ("<title>Error</title><h1>504 Gateway Timeout - nginx</h1>db-7", "unavailable", "in_doubt"),
    (f"It broke.\n{TRACEBACK}", "crashed", "in_doubt"),
    (GATEWAY_PAGE, "unavailable", "in_doubt"),
    (TRACEBACK, "crashed", "in_doubt"),
]
DATA = [
    {"error": None, "rows": [1]},
    {"error": "", "errors": []},
    {"id": 7, "host": "web-1", "error": "disk full"},
    [{"error": "disk full"}],
    {"error_rate": 0.2, "errors": 14},
    {"error": 0.03},
    {"job_id": 9, "status": "failed"},
    "Error rates fell by 5%.",
    "Errors: none",
    "Error 404 is a band from Leeds",
    "<html><head><title>How to fix a 502 Bad Gateway</title></head><body>Error: see below</body></html>",
    "Invoice 503 was sent.",
]


def returning(value, effect="read", **options):
    return lasthop.tool(effect=effect, name="tool", **options)(lambda: value)


@pytest.mark.parametrize(("value", "code", "status"), FAILURES)
def test_an_error_shaped_result_becomes_a_typed_failure(store, value, code, status):
    with attempt() as run:
        read, written = returning(value)(), returning(value, "write")()
    assert (read.code, written.code, statuses(run)) == (code, code, [status])
    assert [call.status for call in lasthop.why(run.id).tool_calls] == ["failed", "failed"]
    assert "db-7" not in json.dumps([read, written])
    assert not any(word in written["advice"].replace("Do not repeat", "") for word in ("again", "etry", "repeat"))


def test_data_about_errors_is_data_and_detection_can_be_switched_off(store):
    log = "ERROR: disk full\nINFO: cleaning\nINFO: done\nINFO: idle"
    with attempt() as run:
        for value in [*DATA, log]:
            assert returning(value)() is value
        for value, _, _ in FAILURES:
            assert returning(value, detect_errors=False)() is value
    assert {call.status for call in lasthop.why(run.id).tool_calls} == {"ok"}


def test_a_refusal_keeps_a_short_redacted_reason(store):
    with attempt():
        failure = returning(f"Error: key sk-{'a1' * 20} may not bill Acme. {'More. ' * 99}\nstack", "write")()
    assert failure["reason"].startswith("key [redacted] may not bill Acme.")
    assert len(failure["reason"]) <= 200


class Row(TypedDict):
    id: int


class Model(pydantic.BaseModel):
    id: int


@pytest.mark.parametrize(
    ("annotation", "valid", "invalid"),
    [
        (dict, {"a": 1}, "text"),
        (list[Row], [{"id": 1}], [{"name": "x"}]),
        (Model, Model(id=1), {"id": "x"}),
        ("int | None", None, "many"),
    ],
)
def test_results_are_validated_against_the_annotation(store, annotation, valid, invalid):
    def echo(value):
        return value

    echo.__annotations__["return"] = annotation
    with attempt() as run:
        assert lasthop.tool(effect="read")(echo)(valid) is valid
        assert lasthop.tool(effect="write")(echo)(invalid).code == "invalid_result"
    assert statuses(run) == ["in_doubt"]


def test_a_failure_can_be_raised_instead_and_observe_mode_replaces_nothing(store):
    with pytest.raises(lasthop.ToolError) as raised, attempt() as run:
        returning("Error: closed period", "write", on_failure="raise")()
    assert (raised.value.code, raised.value.message, raised.value.applied) == ("refused", "closed period", False)
    assert (lasthop.why(run.id).cause, statuses(run)) == ("tool_failed", ["failed"])
    lasthop.init(mode="observe")
    with lasthop.run("app") as observed:
        assert returning(GATEWAY_PAGE)() is GATEWAY_PAGE
    assert lasthop.why(observed.id).tool_calls[0].status == "failed"


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (KeyError("x"), "failed"),
        (ValueError("x"), "in_doubt"),
        (lasthop.ToolError("closed", "x", applied=False), "failed"),
        (lasthop.ToolError("closed", "x"), "in_doubt"),
        (lasthop.ToolError("receipt", "x", applied=True), "done"),
    ],
)
def test_what_a_write_raised_says_whether_it_happened(store, error, status):
    @lasthop.tool(effect="write", not_applied=LookupError)
    def write():
        raise error

    with pytest.raises(type(error)) as raised, attempt() as run:
        write()
    assert (raised.value, statuses(run)) == (error, [status])


@pytest.mark.parametrize(("is_reachable", "status"), [(True, "in_doubt"), (False, "failed")])
def test_a_refusal_after_an_unanswered_request_is_in_doubt(store, provider, is_reachable, status):
    provider.play([RawResponse("{}", delay_s=3600)])

    @lasthop.tool(effect="write")
    def create_bill():
        try:
            httpx2.post(provider.url if is_reachable else f"http://127.0.0.1:{free_port()}", timeout=0.2, verify=TLS)
        except httpx2.HTTPError:
            return "Error: could not create the bill"

    with attempt() as run:
        create_bill()
    assert statuses(run) == [status]


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(backoff, "wait", lambda seconds, scope: iter(asked.append(seconds) or ()))
    return asked


def failing(outcomes, effect, **options):
    keys = []

    @lasthop.tool(effect=effect, retries=2, **options)
    async def step():
        keys.append(effect == "write" and lasthop.idempotency_key())
        outcome = outcomes[min(len(keys), len(outcomes)) - 1]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    with attempt() as run, suppress(Exception):
        asyncio.run(step())
    return keys, lasthop.why(run.id)


@pytest.mark.parametrize(
    ("outcomes", "effect", "options", "tries"),
    [
        ([ConnectionError(), GATEWAY_PAGE, "fine"], "read", {}, 3),
        ([ConnectionError()], "read", {}, 3),
        ([ValueError()], "read", {}, 1),
        ([{"error": "rate limited", "retry_after": 3600}], "read", {}, 1),
        ([TimeoutError(), "fine"], "write", {}, 1),
        ([TimeoutError(), "fine"], "write", {"accepts_key": True}, 2),
        ([TimeoutError(), "fine"], "write", {"reconcile": lambda call: None}, 1),
        ([{"error": "rate limited"}, "fine"], "write", {}, 2),
    ],
)
def test_a_step_is_retried_only_where_that_can_work_and_do_no_harm(store, waits, outcomes, effect, options, tries):
    keys, verdict = failing(outcomes, effect, **options)
    assert (len(keys), len(set(keys)), verdict.retries["step"], verdict.state) == (tries, 1, tries - 1, "finished")


def test_waits_grow_with_jitter_and_honour_retry_after(store, waits):
    failing([ConnectionError(), lasthop.ToolError("rate_limited", "slow down", retry_after_s=5), "fine"], "read")
    assert 0.125 <= waits[0] <= 0.25
    assert 5 <= waits[1] <= 5.5


@pytest.mark.parametrize("library", ["httpx2", "urllib"])
def test_a_retry_after_may_be_a_date(store, waits, library):
    headers = httpx2.Headers({"Date": "Tue, 05 May 2026 10:00:00 GMT", "Retry-After": "Tue, 05 May 2026 10:00:06 GMT"})
    errors = {
        "httpx2": httpx2.HTTPStatusError("busy", request=None, response=httpx2.Response(429, headers=headers)),
        "urllib": urllib.error.HTTPError("http://127.0.0.1/", 429, "busy", headers, None),
    }
    failing([errors[library], "fine"], "read")
    assert 6 <= waits[0] <= 6.6


def test_a_tool_may_pass_on_a_retry_after_as_it_came(store, waits):
    far_off = lasthop.ToolError("rate_limited", "slow down", retry_after_s="Fri, 01 Jan 2100 00:00:00 GMT")
    keys, _ = failing([lasthop.ToolError("rate_limited", "slow down", retry_after_s="5"), far_off], "read")
    assert (len(keys), 5 <= waits[0] <= 5.5) == (2, True)


@pytest.mark.parametrize("style", ["sync", "stream", "async-stream"])
def test_a_generation_is_retried_while_the_caller_has_seen_nothing(store, provider, waits, style):
    billing = Billing()
    provider.play([asks_for(bill(), cut_after="12"), Reply(""), asks_for(bill()), Reply("Billed.")])
    with attempt(generation_retries=2) as run:
        assert AGENTS["openai"](provider, [billing.tool_for(style)], "Bill.", style) == "Billed."
    verdict = lasthop.why(run.id)
    assert (billing.bills, [turn.requests for turn in verdict.turns]) == ([("Acme", 1250)], [3, 1])
    assert verdict.retries == {"transport": 0, "generation": 2, "step": 0}


def test_a_generation_is_not_retried_after_text_or_past_its_bound(store, provider, waits):
    for reply, requests in [(Reply("Half an answer", cut_after="Half"), 1), (asks_for(bill(), cut_after="12"), 2)]:
        provider.play([reply])
        with pytest.raises(lasthop.BrokenTurn), attempt(generation_retries=1) as run:
            list(chat(provider, stream=True))
        assert lasthop.why(run.id).turns[0].requests == requests


def test_the_transport_is_retried_only_for_clients_that_do_not(store, provider, waits):
    import ollama
    from google import genai

    twice = {"attempts": 2, "initial_delay": 0.01, "jitter": 0.01}

    def gemini(config=None, **options):
        client = genai.Client(api_key="none", http_options={"base_url": provider.url, **options})
        return client.models.generate_content(model="gemini-2.5-flash", contents="Hello", config=config)

    for call, refusal, requests in [
        (lambda: chat(provider), RATE_LIMITED, 3),
        (lambda: post(provider), RATE_LIMITED, 1),
        (lambda: ollama.Client(host=provider.url).chat(model="m", messages=[]), HttpError(503), 3),
        (gemini, RATE_LIMITED, 3),
        (gemini, HttpError.out_of_credit(), 1),
        (lambda: gemini(retry_options=twice), RATE_LIMITED, 2),
        (lambda: gemini({"http_options": {"retry_options": twice}}), RATE_LIMITED, 2),
    ]:
        provider.play([refusal])
        with suppress(Exception), lasthop.run("app") as run:
            call()
        verdict = lasthop.why(run.id)
        assert ([turn.requests for turn in verdict.turns], verdict.retries["transport"]) == ([requests], requests - 1)


class Outcome(pydantic.BaseModel):
    ok: bool
    error: str | None = None


@pytest.mark.parametrize(
    ("result", "status"),
    [
        ({"error": "the account is locked", "invoice_id": "I1"}, "failed"),
        ({"bill": 17, "error": "created, but the mail bounced"}, "in_doubt"),
        ({"status": "timeout"}, "in_doubt"),
        ({"id": 5, "error": "disk full"}, "done"),
        (Outcome(ok=False, error="closed period"), "failed"),
        (Outcome(ok=True), "done"),
    ],
)
def test_a_writes_result_is_judged_without_what_it_echoes(store, result, status):
    with attempt() as run:
        lasthop.tool(effect="write", name="write")(lambda invoice_id, note: result)("I1", "disk full")
    assert statuses(run) == [status]
