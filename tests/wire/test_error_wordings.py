"""Other wordings and shapes of each kind of failure, and healthy replies that look like failures.

The cases are rebuilt with invented ids and numbers, none is a live capture, and the expectations are model-labelled.
A `source` is a public report that shows the kind; a case without one was written from a model's memory of such errors.
`events` are served as a stream and `body` as one document. `expect` is the cause and the retry, or "ok".
"""

import json

import pytest

from lasthop._facts.vocabulary import Stage
from lasthop._wire.classify import classify
from lasthop._wire.provider_error import read_error_body
from lasthop._wire.reader import ReplyReader
from lasthop._wire.request import Api, ModelRequest
from tests.support.samples import ROOT

LINES = (ROOT / "tests" / "data/error-wordings.jsonl").read_text(encoding="utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def failure_of(case):
    api, streamed, headers = Api(case.get("api", "openai-chat")), "events" in case, case.get("headers", {})
    frame = "{}\n" if api is Api.OLLAMA else "data: {}\n\n"
    body = "".join(frame.format(as_text(event)) for event in case["events"]) if streamed else as_text(case["body"])
    if case["status"] != 200:
        return classify(read_error_body(case["status"], headers, body.encode(), 0), Stage.PROVIDER_DISPATCH)
    reader = ReplyReader(ModelRequest(api, streamed=streamed), headers, limit=2**20)
    reader.feed(body.encode())
    return reader.judge().failure


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_each_wording_gives_its_cause_retry_and_wait(case):
    failure = failure_of(case)
    found = ("ok", None) if failure is None else (f"{failure.cause} {failure.retry}", failure.retry_after_s)
    assert found == (case["expect"], case.get("wait"))


@pytest.mark.parametrize("status", [400, 403, 429, 500])
@pytest.mark.parametrize("piece", ["model ", "model/", "input tokens ", "tool_call ", "no ", "wait 1", "api key ", "{"])
def test_a_long_repetitive_message_still_gets_a_cause(status, piece):
    errors = [{"message": f"{number} {piece * (4000 // len(piece))}"} for number in range(10)]
    assert failure_of({"status": status, "body": {"errors": errors}}).stage == "provider_dispatch"
