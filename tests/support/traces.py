"""Builds traces and transcripts, and imports them in this process."""

import itertools
import json
import os
from pathlib import Path

import lasthop
from lasthop._ingest.files import sources_in
from lasthop._ingest.importing import Importer
from lasthop._ingest.intake import Intake
from lasthop._operations import access
from lasthop._runtime.base.settings import Settings
from tests.support.verdicts import verdicts

TOOLS = {"writes": "create_*,send_*", "reads": "*"}
BEGAN_NS = 1_790_000_000 * 10**9
RATE_LIMIT = ("openai.RateLimitError", "Error code: 429 - Rate limit reached.")


def typed(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(typed, value))}}
    kinds = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}
    return {kinds[type(value)]: str(value) if type(value) is int else value}


def attributes(given):
    return [{"key": key, "value": typed(value)} for key, value in given.items()]


class Trace:
    """Each span starts a second after the one before. One that has children ends after them."""

    def __init__(self):
        self.id, self.spans, self._clock = os.urandom(16).hex(), [], itertools.count(BEGAN_NS, 10**9)

    def span(self, name, given=None, parent=None, error=None, scope="tracer", **fields):
        start = next(self._clock)
        span = {
            "traceId": self.id,
            "spanId": os.urandom(8).hex(),
            "parentSpanId": parent["spanId"] if parent else "",
            "name": name,
            "startTimeUnixNano": str(start),
            "endTimeUnixNano": str(start + 10**8),
            "attributes": attributes(given or {}),
            "scope": scope,
        }
        if error is not None:
            kind, message = error
            raised = [{"name": "exception", "attributes": attributes({"exception.type": kind})}] if kind else []
            span.update(status={"code": 2, "message": message}, events=raised)
        by_id = {each["spanId"]: each for each in self.spans}
        while parent:
            parent["endTimeUnixNano"], parent = span["endTimeUnixNano"], by_id.get(parent["parentSpanId"])
        self.spans.append(span | fields)
        return self.spans[-1]

    def agent(self, name="billing", parent=None, **options):
        given = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        return self.span(f"invoke_agent {name}", given, parent, **options)

    def chat(self, parent, *calls, more=None, **options):
        """`calls` are ids, tools and arguments."""
        given = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o-mini"}
        if "error" not in options:
            parts = [{"type": "tool_call", "id": id, "name": tool, "arguments": values} for id, tool, values in calls]
            reply = [{"role": "assistant", "parts": parts or [{"type": "text", "content": "Done."}]}]
            given["gen_ai.output.messages"] = json.dumps(reply)
            given |= {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}
        return self.span("chat", given | (more or {}), parent, **options)

    def tool(self, parent, name, result=None, call_id=None, more=None, **options):
        given = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        given |= {} if result is None else {"gen_ai.tool.call.result": result}
        given |= {} if call_id is None else {"gen_ai.tool.call.id": call_id}
        return self.span(f"execute_tool {name}", given | (more or {}), parent, **options)

    def without(self, span):
        self.spans.remove(span)
        return self

    def verdict(self, **settings):
        assert import_text(json.dumps(request_of(self.spans)), **settings) == []
        return lasthop.why(self.id)


def request_of(spans):
    scopes = [
        {"scope": {"name": scope}, "spans": [{key: span[key] for key in span if key != "scope"} for span in some]}
        for scope, some in itertools.groupby(spans, lambda span: span.get("scope"))
    ]
    return {"resourceSpans": [{"resource": {"attributes": attributes({"service.name": "shop"})}, "scopeSpans": scopes}]}


def billing_trace(last_error=None):
    trace = Trace()
    root = trace.agent(error=last_error)
    trace.chat(root, ("1", "create_bill", {"vendor": "Acme"}), more={"gen_ai.conversation.id": "chat-1"})
    trace.tool(root, "create_bill", '{"id": 7}', "1")
    trace.chat(root, **({"error": last_error} if last_error else {}))
    return trace


def calls(*called):
    listed = [
        {"id": id, "type": "function", "function": {"name": tool, "arguments": json.dumps(values)}}
        for id, tool, values in called
    ]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def conversation(number=0):
    question = {"role": "user", "content": f"Bill Müller, order {number}."}
    return [question, calls(("1", "create_bill", {})), result("1", "ok"), {"role": "assistant", "content": "Done."}]


def import_paths(*paths, **settings):
    """Gives the problems."""
    problems, intake = [], Intake(access.open_store(), Settings.load(**settings), import_id="test")
    importer = Importer(intake, problems.append, lambda size: None)
    for source in sources_in(list(map(str, paths))):
        importer.take(source)
    intake.flush()
    return problems


def import_text(text, **settings):
    Path("given.json").write_bytes(text if isinstance(text, bytes) else text.encode())
    return import_paths("given.json", **settings)


def lines_of(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def verdicts_on(texts):
    """Of files with one run each, in their order."""
    paths = [Path(f"{number}.json") for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text, encoding="utf-8")
    assert import_paths(*paths, **TOOLS) == []
    return verdicts()


def verdict_on(text):
    """Of a file with one run, in which `create_*` and `send_*` are the writes."""
    assert import_text(text if isinstance(text, str | bytes) else json.dumps(text), **TOOLS) == []
    (verdict,) = verdicts()
    return verdict
