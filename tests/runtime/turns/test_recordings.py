"""Public recordings of real providers, played over HTTP. They are not part of this repository."""

import json
from contextlib import suppress
from urllib.parse import urlsplit

import httpx2
import pytest
import yaml

import lasthop
from lasthop.testing import RawResponse
from tests.support.samples import RECORDINGS
from tests.support.wire import TLS, split

pytestmark = pytest.mark.sqlite_only

OUT_OF_TOKENS = ("length", "max_tokens", "MAX_TOKENS", 2)
NOT_FROM_A_MODEL = ("test_openai__test_text_response.yaml", "test_openai__test_invalid_response.yaml")
FINDINGS = {"test_openrouter__test_openrouter_stream_error.yaml": ["context_over_limit"]}


def body_of(message):
    if "parsed_body" in message:
        return json.dumps(message["parsed_body"]).encode()
    body = message.get("body") or message.get("content") or b""
    if isinstance(body, dict):
        body = body["string"] if "string" in body else json.dumps(body)
    return body.encode() if isinstance(body, str) else body


def play(provider, interaction):
    response, body = interaction["response"], body_of(interaction["response"])
    headers = {name.lower(): values[0] for name, values in response["headers"].items()}
    kept = ("content-type", "x-amzn-errortype", *(["content-encoding"] if body.startswith(b"\x1f\x8b") else []))
    headers = {name: headers[name] for name in kept if name in headers}
    provider.play([RawResponse(split(body, 97), status=response["status"]["code"], headers=headers)])
    url = urlsplit(interaction["request"]["uri"])
    with (
        lasthop.run(f"recording-{len(provider.requests)}") as run,
        httpx2.Client(verify=TLS) as client,
        suppress(lasthop.BrokenTurn),
    ):
        client.post(f"{provider.url}{url.path}?{url.query}", content=body_of(interaction["request"]))
    return lasthop.why(run.id)


@pytest.mark.parametrize("collection", ["otel-contrib-cassettes", "pydantic-ai-cassettes"])
def test_recordings_give_their_model_usage_and_tool_calls(store, provider, collection):
    folder = RECORDINGS / collection
    if not folder.is_dir():
        pytest.skip(f"NOT TESTED: the public recordings are not at {folder}")
    expectations = json.loads((folder / "expected.json").read_text())
    played = 0
    for name, replies in expectations["files"].items():
        interactions = yaml.load((folder / name).read_text(), yaml.CSafeLoader)["interactions"]
        for expected in replies:
            verdict = play(provider, interactions[expected["interaction"]])
            (turn,) = verdict.turns
            found = (turn.served_model, turn.input_tokens, turn.output_tokens, turn.tool_calls)
            assert found == tuple(expected[key] for key in ("model", "input_tokens", "output_tokens", "tool_calls")), (
                name
            )
            if expected.get("error") or name in NOT_FROM_A_MODEL:
                assert verdict.state == "stopped", name
            elif expected["finish_reason"] in OUT_OF_TOKENS:
                assert verdict.cause == "output_truncated", name
            else:
                assert (verdict.state, verdict.contributing_failures) == ("finished", []), name
            assert [finding.code for finding in verdict.findings] == FINDINGS.get(name, []), name
            played += 1
    assert played == expectations["totals"]["ALL"]["responses"]
