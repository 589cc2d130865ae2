"""The parsers that Lasthop has of its own, on damaged input. `make fuzz` runs these for much longer."""

import io
import json
import re

import msgspec
from hypothesis import example, given, settings, strategies as st

from lasthop._diagnosis.reports.report import report_of
from lasthop._diagnosis.verdicts.reducer import TaskReducer
from lasthop._facts import redaction
from lasthop._facts.facts import AnyFact, Usage
from lasthop._facts.records import RunRecord, TaskRecord
from lasthop._facts.traces import Trace as StoredTrace
from lasthop._ingest.detection import LAYOUT, items_in
from lasthop._ingest.files import Text
from lasthop._ingest.intake import Intake
from lasthop._ingest.json_records import JsonRecords
from lasthop._ingest.spans import Broken
from lasthop._runtime.base.settings import Settings
from lasthop._wire.billing.prices import cost_usd
from lasthop._wire.classify import classify
from lasthop._wire.framing import AwsEventStream, ServerSentEvents
from lasthop._wire.provider_error import read_error_body
from lasthop._wire.reader import ReplyReader
from lasthop._wire.request import read_request
from lasthop.testing import Call, ReceivedRequest, Reply
from lasthop.testing._aws_frames import frame_with
from lasthop.testing._formats import render
from tests.support.mutation import JSON, damaged, mutated
from tests.support.samples import IMPORTS, PROVIDER_FAILURES, records_of
from tests.support.traces import RATE_LIMIT, billing_trace, conversation, request_of
from tests.support.wire import SSE, model_request, split

STREAM_PIECES = [
    b"",
    b"\n",
    b"\r",
    b"\n\n",
    b"data: ",
    b"event: error\n",
    b"[DONE]",
    b'"',
    b"\\",
    b"\xff",
    b"}",
    b"null",
]
FILE_PIECES = [b"", b"\n", b"\r", b",", b'"', b"[", b"{", b"}", b"]", b"\\", b"\x00", b"\xff", b"\xef\xbb\xbf"]


def stream_of(api):
    path, body = model_request(api, stream=True)
    path = path.partition("?")[0]
    reply = Reply("One word after another. " * 6, [Call("refund", {"order": "A-1"})])
    sent = render(reply, ReceivedRequest(path, {}, json.dumps(body).encode()), 1).body
    return read_request(path, json.dumps(body).encode()), sent if isinstance(sent, bytes) else b"".join(sent)


STREAMS = [stream_of(api) for api in ("openai-chat", "openai-chat", "openai-responses", "anthropic-messages", "gemini")]


def read(request, chunks, headers=SSE):
    reader = ReplyReader(request, headers, 10**6)
    for chunk in chunks:
        reader.feed(chunk)
    judgement, reply = reader.judge(), reader.reply
    return (
        judgement,
        reader.hold_from,
        "".join(reply.text),
        reply.usage_at(None),
        [call.values for call in reply.calls.values()],
    )


@given(st.data(), st.sampled_from(STREAMS), st.integers(1, 900))
def test_a_stream_reads_the_same_however_it_is_cut(data, stream, size):
    request, body = stream[0], data.draw(damaged(stream[1], STREAM_PIECES))
    whole = read(request, [body])
    assert read(request, split(body, size)) == whole


AWS = {"content-type": "application/vnd.amazon.eventstream"}
CONVERSE, CONVERSE_FRAMES = stream_of("bedrock")


@given(damaged(CONVERSE_FRAMES, [b"", b"\0", b"\xff" * 4, b"\x07", b":event-type"]), st.integers(1, 300))
def test_a_binary_event_stream_is_judged_the_same_however_it_is_cut(body, size):
    assert read(CONVERSE, split(body, size), AWS)[0] == read(CONVERSE, [body], AWS)[0]


@given(st.data(), st.sampled_from(["openai-chat", "openai-responses", "anthropic-messages", "gemini", "bedrock"]))
def test_no_value_in_an_event_breaks_the_reader_or_the_price(data, api):
    request, body = stream_of(api)
    events = [event for event, _ in (AwsEventStream() if api == "bedrock" else ServerSentEvents()).feed(body)]
    events = [event for event in data.draw(mutated(events)) if type(event) is dict]
    if api == "bedrock":
        frames = (frame_with({":event-type": kind}, part) for event in events for kind, part in event.items())
        usage = read(request, frames, AWS)[3]
    else:
        usage = read(request, (b"data: %b\n\n" % json.dumps(event).encode() for event in events))[3]
    assert msgspec.json.decode(msgspec.json.encode(usage), type=Usage | None) == usage
    assert usage is None or (cost_usd(usage, "gpt-5", None, 1.8e9) or 0) >= 0


TEXT_EVENT = b'data: {"model":"m","choices":[{"index":0,"delta":{"content":"%b"%b},"finish_reason":null}]%b}\n\n'
CALL = b',"tool_calls":[{"function":{"name":"pay"}}]'
ODD_TEXTS = [
    b"",
    b"a",
    rb"\"",
    b"\\",
    b'"',
    rb"\ud83d",
    b"\xff",
    b"\n\n",
    b'a"' + CALL + b',"role":"',
    b'"},"finish_reason":null}]',
]
ODD_KEYS = [b"", b"", b"", CALL, b',"content":"b"', rb',"\u0063ontent":"b"', b"\n"]
ODD_ENDS = [b"", b',"obfuscation":"x"', b',"obfuscation":"yz"', b',"obfuscation":"x","error":"y"', b"}\n\ndata: {"]


@settings(max_examples=300)
@given(st.data(), st.sampled_from(ODD_KEYS), st.sampled_from(ODD_ENDS))
def test_events_that_look_alike_read_the_same_together_and_one_by_one(data, keys, end):
    parts = (st.sampled_from(choices) for choices in (ODD_TEXTS, [keys] * 9 + ODD_KEYS, [end] * 5 + ODD_ENDS))
    later = data.draw(st.lists(st.tuples(*parts), min_size=1, max_size=3))
    events = [TEXT_EVENT % each for each in [(b"Hi", b"", b""), (b"c", keys, end), *later]]
    request = STREAMS[0][0]
    assert read(request, events) == read(request, [b"".join(events)])


def test_bytes_that_a_client_cannot_decode_are_not_passed_over():
    request, body = STREAMS[0]
    events = body.split(b"\n\n")
    events[5] = events[5].replace(b"scripted", b"\xff")
    assert read(request, [b"\n\n".join(events)])[0].failure.cause == "invalid_json"


@given(st.data(), st.sampled_from(PROVIDER_FAILURES), st.sampled_from([400, 401, 404, 429, 500, 503]), JSON)
def test_any_refusal_has_a_cause_and_a_wait_that_can_be_stored(data, case, status, wait):
    body = data.draw(
        damaged(case["body"].encode(), STREAM_PIECES) | JSON.map(lambda error: json.dumps({"error": error}).encode())
    )
    failure = classify(read_error_body(status, {"retry-after": str(wait)}, body, 0), "provider_dispatch")
    assert msgspec.json.decode(msgspec.json.encode(failure), type=type(failure)) == failure
    assert (failure.retry_after_s or 0) >= 0


def documents():
    trace = billing_trace(RATE_LIMIT)
    spread = {"llm.input_messages.0.message.role": "tool", "llm.input_messages.0.message.content": "[]"}
    spread |= {"llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "a", "llm.token_count.prompt": 5}
    spread |= {
        "llm.invocation_parameters": "{}",
        "events": "[]",
        "gen_ai.openai.api_base": "http://a",
        "error.type": "x",
    }
    trace.chat(trace.spans[0], more=spread | {"http.status_code": 200, "http.request.resend_count": 1, "session.id": 1})
    times = {"startTime": "2026-01-01T00:00:00Z", "endTime": "2026-01-01T00:00:01Z"}
    observation = {"id": "1", "traceId": "t", "type": "GENERATION", "model": "gpt-4o", "metadata": {"attributes": {}}}
    observation |= {"input": conversation(), "output": conversation()[1], "usageDetails": {"input": 1, "output": 1}}
    span = {"traceID": "a" * 32, "spanID": "b" * 16, "startTime": 1.79e15, "duration": 5, "processID": "p"}
    span |= {
        "tags": [
            {"key": "tool.name", "value": "a"},
            {"key": "output.value", "value": "{}"},
            {"key": "error", "value": True},
        ]
    }
    span |= {"references": [{"refType": "CHILD_OF", "spanID": "c" * 16}], "logs": [{"fields": []}]}
    last = {"role": "assistant", "content": [], "stop_reason": "end_turn", "usage": {"input_tokens": 1}, "model": "m"}
    return [
        request_of(trace.spans),
        {"trace": {"id": "t", "name": "a", "sessionId": "s"}, "observations": [observation | times]},
        {"data": [{"spans": [span], "processes": {"p": {"serviceName": "shop"}}}]},
        {"id": 1, "agent": "a", "messages": [*conversation(), last], "response": {"choices": [{"message": last}]}},
    ]


class Diagnosing:
    """In the store's place: it encodes what would be stored, and puts it through the reducer."""

    def __init__(self):
        self.traces, self.secret, self.reports = self, self, []

    def keyed(self, name):
        return "key"

    def add(self, arrived, messages, merge, assemble, *options):
        texts = [msgspec.json.encode(messages)]
        for trace in arrived:
            run = assemble(msgspec.json.decode(msgspec.json.encode(merge(None, trace)), type=StoredTrace))
            facts = msgspec.json.decode(msgspec.json.encode(run.facts), type=list[AnyFact])
            task = TaskRecord({trace.id: RunRecord(run.header, facts)})
            self.reports.append(report_of(TaskReducer(task).diagnose(trace.id)))
            texts.append(msgspec.json.encode(self.reports[-1]))
        assert not any(b"\\u0000" in text for text in texts)  # PostgreSQL refuses it
        return len(arrived)


def imported(data):
    """The reports on its runs, and its problems."""
    store, problems = Diagnosing(), []
    intake = Intake(store, Settings.load(writes="create_*"), import_id="fuzz")
    for line, source, item in items_in(JsonRecords(Text(io.BytesIO(data), lambda size: None).read, LAYOUT)):
        assert 1 <= line <= data.count(b"\n") + 1
        try:
            intake.add(item, source)
        except Broken as broken:
            problems.append(broken)
    intake.flush()
    return store.reports, problems


DOCUMENTS = documents()


@given(st.sampled_from(DOCUMENTS).flatmap(mutated))
def test_no_value_in_a_trace_costs_the_records_beside_it(document):
    reports, _ = imported(
        "\n".join(map(json.dumps, (document, {"agent": "next", "messages": conversation(9)}))).encode()
    )
    assert "next" in [report["agent"] for report in reports]


@given(st.sampled_from([records_of(path.name) for path in sorted(IMPORTS.iterdir())]).flatmap(mutated))
def test_no_value_in_another_tools_file_is_a_crash(document):
    whole = {"agent": "next", "messages": conversation(9)}
    reports, _ = imported(f"{json.dumps(document)}\n{json.dumps(whole)}".encode())
    assert "next" in [report["agent"] for report in reports]


@given(st.data(), st.sampled_from([None, 0, 2]))
def test_a_damaged_file_gives_its_runs_or_says_why_not(data, indent):
    reports, problems = imported(data.draw(damaged(json.dumps(DOCUMENTS, indent=indent).encode(), FILE_PIECES)))
    assert reports or problems


WORDS = st.sampled_from(
    [
        *(
            "password",
            "PassWd",
            "api_key",
            "API-KEYS",
            "to\u212aen",
            "\u017fecret",
            "cook\u0131e",
            "Authorization",
            "cvv",
        ),
        *(
            "jwt",
            "auth",
            "credentials",
            "passphrase",
            "Bearer ",
            "basic ",
            "?sig=",
            "&X-Amz-Signature=",
            "?key=",
            "://",
        ),
        *(
            ":",
            "=",
            " ",
            '"',
            "'",
            "\\",
            "@",
            "\n",
            "user",
            "s3cr3t-value",
            "sk-abcdefghijklmnop",
            "\x00",
            "\ud800",
            "é",
        ),
    ]
)


@given(st.lists(WORDS, max_size=12).map("".join), st.sampled_from([0, 200]))
@example("BEARER abc123def456", 0)
def test_redaction_does_not_depend_on_the_length_of_a_text_and_its_result_can_be_stored(text, padding):
    redacted = redaction.redact_text(", " * padding + text)
    assert redacted == ", " * padding + redaction.redact_text(text)
    assert b"\0" not in redacted.encode()


# Without what the pattern looks behind at, what is no JWT, and possessive repeats, which Hypothesis cannot fill.
KEY_SHAPES = re.sub(r"\(\?<!.*?\)|\|\(\?P<no_jwt>\)|(?<=})\+", "", redaction._SECRET_VALUE.pattern)


@settings(max_examples=400)
@given(st.from_regex(KEY_SHAPES, fullmatch=True))
def test_every_shape_of_a_key_is_found_in_a_text_of_any_length(key):
    for padding in ("", " " * 200, ", " * 2000):
        assert redaction.redact_text(padding + key).removeprefix(padding).startswith(redaction.REDACTED)


@given(st.lists(WORDS, max_size=5).map("".join), st.sampled_from([" ", "\n", '"', "="]), st.lists(WORDS, max_size=3))
def test_a_key_is_redacted_whatever_stands_around_it(before, gap, after):
    assert "Zq8Zq8Zq8" not in redaction.redact_text(f"{before}{gap}sk-proj-Zq8Zq8Zq8Zq8Zq8{''.join(after)}")
