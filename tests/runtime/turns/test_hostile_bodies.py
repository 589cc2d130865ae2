"""Garbage, huge and endless bodies."""

import itertools
import json
import zlib

import pytest
from hypothesis import given, settings, strategies as st

from lasthop._wire.classify import classify
from lasthop._wire.provider_error import read_error_body
from lasthop._wire.reader import ReplyReader
from lasthop._wire.request import Api, ModelRequest, read_request
from lasthop.testing import RawResponse
from tests.support.processes import python
from tests.support.samples import PROVIDER_FAILURES
from tests.support.wire import SSE, split, verdict_on

WORDS = {
    word
    for case in PROVIDER_FAILURES
    for word in case["body"].replace("\\", "").split('"')[1::2]
    if word.isidentifier()
}
KEYS = st.sampled_from(sorted(WORDS | {"toolUse", "functionCall", "messageStop", "function_call"}))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)
MEGABYTE = 1 << 20


def judged(api, body, size):
    reader = ReplyReader(ModelRequest(api, streamed=True), {}, MEGABYTE)
    for chunk in split(body, size):
        reader.feed(chunk)
    return reader.judge()


def with_one_value_replaced(document, path, value):
    if not path or not isinstance(document, dict | list) or not document:
        return value
    key = list(document if isinstance(document, dict) else range(len(document)))[path[0] % len(document)]
    document[key] = with_one_value_replaced(document[key], path[1:], value)
    return document


@settings(max_examples=400)
@given(
    st.sampled_from(PROVIDER_FAILURES), st.lists(st.integers(0, 30), min_size=1, max_size=7), JSON, st.integers(0, 8)
)
def test_no_value_in_any_field_breaks_a_reader(case, path, value, line_number):
    lines = case["body"].split("\n") if case["stream"] and case["status"] == 200 else [case["body"]]
    documents = [index for index, line in enumerate(lines) if line.removeprefix("data: ").startswith("{")]
    for index in documents[line_number % max(1, len(documents)) :][:1]:
        prefix, brace, rest = lines[index].partition("{")
        lines[index] = prefix + json.dumps(with_one_value_replaced(json.loads(brace + rest), path, value))
    body = "\n".join(lines).encode()
    assert judged(Api(case["api"]), body, 3) == judged(Api(case["api"]), body, len(body))
    assert classify(read_error_body(429, {}, body, 0), "provider_dispatch").cause


@given(
    st.sampled_from(list(Api)),
    st.lists(st.binary(max_size=9) | st.sampled_from([b"data: ", b"\n", b"\r", b"{", b"}", b"event: error"])),
)
def test_garbage_is_never_a_healthy_reply(api, pieces):
    body = b"".join(pieces)
    assert judged(api, body, 2).failure is not None
    assert read_request("/v1/chat/completions", body).model is None


def test_garbage_over_http_gives_a_verdict(store, provider):
    for response, cause in [
        (RawResponse(bytes(range(256)) * 50), "unexpected_content"),
        (RawResponse("[" * 100_000), "invalid_json"),
        (RawResponse("[" + "[]," * MEGABYTE + "[]]"), "unexpected_content"),
        (RawResponse("not gzip", headers={"content-encoding": "gzip"}), "unexpected_content"),
        (RawResponse(b"\xff\x00" * 999, status=500), "provider_error"),
        (RawResponse('{"error": {"message": "nul \\u0000 and \\ud800"}}', status=400), "invalid_request"),
    ]:
        assert verdict_on(provider, response).cause == cause


def endless(opening, piece):
    return itertools.chain([opening], itertools.repeat(piece * (65536 // len(piece) + 1), 8000))


def gzip_bomb():
    compressor = zlib.compressobj(wbits=31)
    return [b"".join(compressor.compress(bytes(MEGABYTE)) for _ in range(300)) + compressor.flush()]


ARGUMENTS = b'data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"%b"}}]}}]}\n\n' % (
    b"x" * 9000
)
TEXT = b'data: {"choices":[{"delta":{"content":"%b"}}]}\n\n' % (b"x" * 9000)
ENDLESS = {
    "body": lambda: RawResponse(endless(b'{"choices": "', b"x")),
    "blank lines": lambda: RawResponse(endless(b"\n", b"\n")),
    "line": lambda: RawResponse(endless(b"data: ", b"x"), headers=SSE),
    "arguments": lambda: RawResponse(endless(b"\n", ARGUMENTS), headers=SSE),
    "error": lambda: RawResponse(endless(b"<html>", b"x"), status=502),
    "gzip bomb": lambda: RawResponse(gzip_bomb(), headers={"content-encoding": "gzip"}),
}
MEASURED_CLIENT = """
    import resource, sys, httpx2, lasthop
    lasthop.init(mode=sys.argv[2])
    client = httpx2.Client()
    with lasthop.run("warm-up"):
        lasthop.flush()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    try:
        with lasthop.run("reader"), client.stream("POST", sys.argv[1] + "/chat/completions", json={}) as response:
            response.read() if sys.argv[3] == "whole" else sum(map(len, response.iter_raw()))
        print("returned")
    except lasthop.BrokenTurn:
        print("broken")
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(growth / (2**20 if sys.platform == "darwin" else 2**10))
"""
STATED_LIMIT_MIB = 4 * 32


@pytest.mark.starts_processes
@pytest.mark.parametrize("kind", ENDLESS)
def test_an_endless_body_is_cut_off_within_the_stated_memory(provider, kind):
    provider.play([ENDLESS[kind]()])
    ending, growth_mib = python(MEASURED_CLIENT, provider.url, "guard", "whole").stdout.split()
    assert ending == "broken"
    assert float(growth_mib) < STATED_LIMIT_MIB


@pytest.mark.starts_processes
@pytest.mark.parametrize(
    ("mode", "opening", "piece"), [("observe", b"data: ", b"x"), ("guard", b"\n", TEXT)], ids=["line", "text"]
)
def test_a_huge_stream_that_is_let_through_is_not_kept(provider, mode, opening, piece):
    provider.play(
        [
            RawResponse(
                itertools.chain(itertools.islice(endless(opening, piece), 3000), [b"data: [DONE]\n\n"]), headers=SSE
            )
        ]
    )
    ending, growth_mib = python(MEASURED_CLIENT, provider.url, mode, "pieces").stdout.split()
    assert ending == "returned"
    assert float(growth_mib) < STATED_LIMIT_MIB
