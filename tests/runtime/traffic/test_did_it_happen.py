"""A failed write is judged by the fate of its requests, before its words."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import requests

import lasthop
from lasthop._rules.tool_results import failure_in
from lasthop._wire.harmless import is_harmless
from tests.support.billing import attempt
from tests.support.ports import free_port
from tests.support.samples import ROOT
from tests.support.service import LIBRARIES, REFUSALS, send

pytestmark = pytest.mark.sqlite_only
CASES = [json.loads(line) for line in (ROOT / "tests/data/tool-results.jsonl").read_text().splitlines()]
REFUSAL = {"error": "the order has no number"}


def judged(body, **options):
    """`done`, `failed`, `unproven` or `in_doubt`, with what the caller got."""
    given = None
    with suppress(Exception), lasthop.run("shop") as run:
        given = lasthop.tool(effect="write", name="order", **options)(body)()
    verdict = lasthop.why(run.id)
    (effect,) = verdict.side_effects
    status = "unproven" if effect.unproven else effect.status
    assert (verdict.retry_safety == "safe") == (status == "failed")
    assert given is None or ("Nothing was written" in str(given)) == (status == "failed")
    return status


def refuses_after(*request, **options):
    def body():
        with suppress(Exception):
            send(*request, **options)
        return REFUSAL

    return body


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_refusal_is_believed_only_as_far_as_the_requests_allow(store, service, library):
    expected = {
        **dict.fromkeys(("201", "202/chunked", "200/cut", "200/chunked/cut", "dropped", "500", "408"), "in_doubt"),
        **dict.fromkeys(("200", "200/chunked"), "unproven"),
        **dict.fromkeys(("422", "409", "429", "ok-false", "ok-false/chunked/gzip", "user-errors"), "failed"),
        "ok-false/cut": "in_doubt",
    }
    assert {path: judged(refuses_after(library, f"{service.url}/{path}")) for path in expected} == expected
    assert judged(refuses_after(library, f"{service.url}/409", headers={"Idempotency-Key": "k"})) == "in_doubt"
    assert judged(refuses_after(library, f"{service.url}/200", "PUT")) == "in_doubt"
    assert judged(refuses_after(library, f"{service.url}/500", "GET")) == "failed"
    assert judged(refuses_after(library, f"{service.url}/201", body=b"grant_type=client_credentials")) == "failed"
    assert judged(refuses_after(library, f"http://127.0.0.1:{free_port()}/orders")) == "failed"


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_error_of_a_request_that_was_turned_down_is_unproven(store, service, library):
    def after_an_order():
        send(library, f"{service.url}/201")
        send(library, f"{service.url}/422")

    def another_error():
        with suppress(Exception):
            send(library, f"{service.url}/422")
        raise KeyError("id")

    assert judged(lambda: send(library, f"{service.url}/422")) == "unproven"
    assert judged(lambda: send(library, f"{service.url}/404", "GET")) == "unproven"
    assert judged(lambda: send(library, f"http://127.0.0.1:{free_port()}/orders")) == "unproven"
    assert judged(lambda: send(library, f"{service.url}/503")) == "in_doubt"
    assert judged(lambda: send(library, f"{service.url}/dropped")) == "in_doubt"
    assert (judged(after_an_order), judged(another_error)) == ("in_doubt", "in_doubt")
    assert judged(after_an_order, not_applied=Exception) == "failed"


def test_an_error_of_the_tools_own_counts_if_it_quotes_the_reply(store, service):
    def body():
        raise ValueError(f"Rejected: {requests.post(f'{service.url}/422').json()['said']}")

    assert judged(body) == "unproven"


def test_a_request_in_another_thread_is_the_tools_too(store, service):
    def body():
        with ThreadPoolExecutor() as pool:
            pool.submit(send, "requests", f"{service.url}/201").result()
        return REFUSAL

    assert judged(body) == "in_doubt"


@pytest.mark.parametrize(("path", "status"), [("422", "failed"), ("500", "in_doubt"), ("201", "done")])
def test_the_body_of_an_error_is_no_result(store, service, path, status):
    assert judged(lambda: requests.post(f"{service.url}/{path}").json()) == status
    assert judged(lambda: requests.post(f"{service.url}/{path}").text) == status
    assert judged(lambda: requests.post(f"{service.url}/{path}").json(), detect_errors=False) == "done"
    assert judged(lambda: requests.post(f"{service.url}/{path}").text and "It was there already.") == "done"


@pytest.mark.parametrize(
    ("path", "reply", "status"),
    [
        ("207", {"ok": False}, "in_doubt"),
        ("200", {"success": False, "order_id": 17, "error": "no receipt"}, "unproven"),
    ],
)
def test_a_refusal_in_a_reply_counts_only_if_nothing_was_made(store, service, monkeypatch, path, reply, status):
    monkeypatch.setitem(REFUSALS, path, reply)
    assert judged(refuses_after("requests", f"{service.url}/{path}")) == status


def test_a_refusal_after_work_that_cannot_be_read_is_unproven(store, service):
    assert judged(lambda: os.system("true") or REFUSAL) == "unproven"
    assert judged(lambda: socket.create_connection(service.server_address).close() or REFUSAL) == "unproven"


def test_a_harmless_host_is_no_evidence(store, service):
    lasthop.init(harmless_hosts=[service.url.removeprefix("http://")])
    assert judged(refuses_after("requests", f"{service.url}/201")) == "failed"
    with pytest.raises(lasthop.LasthopError, match="harmless_hosts takes hosts"):
        lasthop.init(harmless_hosts=service.url)


@pytest.mark.parametrize(
    ("said", "status"),
    [
        ("Error creating invoice: customer is archived", "unproven"),
        ("Error while sending the email", "unproven"),
        ("❌ Failed to create the ticket: 'id'", "unproven"),
        ("Unable to charge the card.", "unproven"),
        ("Payment failed: card declined", "unproven"),
        ("KeyError: 'id'", "unproven"),
        ("Error: 'id'", "unproven"),
        ("Error: 'NoneType' object has no attribute 'id'", "unproven"),
        ({"error": "list index out of range"}, "unproven"),
        ("error creating invoice: closed", "unproven"),
        ("Failed sending email: bounced", "unproven"),
        ("There was an error creating the invoice", "unproven"),
        ("Sorry, I couldn't create the invoice", "unproven"),
        ("An exception occurred: closed", "unproven"),
        ("Error in create_invoice: closed", "unproven"),
        ("Database error: locked", "unproven"),
        ("HTTP error occurred: 500 Server Error", "in_doubt"),
        ("Request failed with status 500", "in_doubt"),
        ("Failed: 0, sent: 12", "done"),
        ("Could not find the contact, so created contact 7", "done"),
        ({"error": "Could not save the draft"}, "unproven"),
        ("Error creating invoice: the request timed out", "in_doubt"),
        ({"data": {"a": {"id": 1}, "b": None}, "errors": [{"message": "b is taken"}]}, "in_doubt"),
        ("Error: the amounts do not add up", "failed"),
        ("Error reporting enabled: 3 sinks", "done"),
        ("Marked as failed: job 7", "done"),
        ("Failed jobs were requeued", "done"),
    ],
)
def test_with_no_request_the_words_decide(store, said, status):
    assert judged(lambda: said) == status
    assert judged(lambda: said, detect_errors=False) == "done"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_the_sampled_results(store, case):
    with attempt() as run:
        lasthop.tool(effect=case["effect"], name="act")(lambda: case["value"])()
    verdict = lasthop.why(run.id)
    assert [call.status for call in verdict.tool_calls] == [case["expect"]]
    assert [effect.status for effect in verdict.side_effects] == ["failed"] * (case["effect"] == "write")


@pytest.mark.parametrize(
    "data",
    [
        "Unable to log in since Tuesday. Please help: it is urgent.",
        "Error handling in Python: a guide",
        "Failed to Launch: a novel",
        {"id": 7, "ok": False, "error": "disk full", "host": "db-1"},
        {"data": {"user": {"id": 1}, "team": None}, "errors": [{"message": "no team"}]},
    ],
)
def test_a_read_may_return_words_about_a_failure(data):
    assert failure_in(data, is_write=False) is None


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("/v1/chat/completions", {"model": "m", "messages": []}, True),
        ("/v1/chat/completions", {"model": "m", "tools": [{"type": "mcp"}]}, False),
        ("/v1/embeddings", {"model": "m", "input": "x"}, True),
        ("/collections/embeddings", {"ids": [1]}, False),
        ("/v1/messages/count_tokens", {}, True),
        ("/v1/messages", {"to": "+1555", "text": "Hi"}, False),
        ("/oauth/token", {"grant_type": "refresh_token"}, True),
        ("/v1/tokens", {"card": "4242"}, False),
        ("/v1/traces", {}, True),
        ("/v1/metrics", {"resourceMetrics": []}, True),
        ("/v1/metrics", {"name": "revenue"}, False),
        ("/alerts", {"name": "errors", "query": "{ status: 500 }"}, False),
        ("/mcp", {"jsonrpc": "2.0", "method": "tools/call"}, False),
        ("/graphql", {"query": "# who\nquery Me { viewer { id } }"}, True),
        ("/graphql", {"query": "{ viewer { id } }"}, True),
        ("/graphql", {"query": "fragment F on O { id } mutation { pay { ...F } }"}, False),
        ("/sql", {"query": "query the books and DELETE FROM bills"}, False),
        ("/mcp", {"jsonrpc": "2.0", "method": "initialize"}, True),
        ("/rpc", {"jsonrpc": "2.0", "method": "eth_sendTransaction"}, False),
    ],
)
def test_which_posts_are_harmless(path, body, expected):
    assert is_harmless("POST", path, {}, json.dumps(body).encode()) is expected
