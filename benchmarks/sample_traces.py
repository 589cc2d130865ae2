"""OpenInference spans of about 1 KB, 20 to a trace: an agent, ten model calls and nine tool calls."""

import json
import random
from collections.abc import Iterator

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

SPANS_PER_TRACE, TURNS_PER_TRACE, SPANS_PER_REQUEST = 20, 10, 500
_WORDS = ("invoice", "vendor", "amount", "ledger", "approve", "draft", "total", "account", "month", "review")


def export_requests(spans: int, seed: int) -> Iterator[ExportTraceServiceRequest]:
    chance = random.Random(seed)
    for _ in range(spans // SPANS_PER_REQUEST):
        request = ExportTraceServiceRequest()
        resource = request.resource_spans.add()
        resource.resource.attributes.add(key="service.name").value.string_value = "billing"
        scope = resource.scope_spans.add()
        scope.scope.name = "openinference.instrumentation.openai_agents"
        for _ in range(SPANS_PER_REQUEST // SPANS_PER_TRACE):
            _add_trace(scope.spans, chance)
        yield request


def _add_trace(spans, chance: random.Random) -> None:
    trace_id, root_id = chance.randbytes(16), chance.randbytes(8)
    began = 1_790_000_000 * 10**9 + chance.randrange(10**14)

    def add(name, step, steps, attributes):
        span = spans.add(trace_id=trace_id, name=name, start_time_unix_nano=began + step * 10**9)
        span.end_time_unix_nano, span.status.code = span.start_time_unix_nano + steps * 10**9 - 1000, 1
        span.span_id, span.parent_span_id = (chance.randbytes(8), root_id) if step else (root_id, b"")
        for key, value in attributes.items():
            setattr(span.attributes.add(key=key).value, "int_value" if type(value) is int else "string_value", value)

    def prose(words):
        return " ".join(chance.choices(_WORDS, k=words))

    shown = {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": prose(50)}
    for turn in range(TURNS_PER_TRACE):
        call_id, arguments = f"call_{chance.getrandbits(64):x}", json.dumps({"query": prose(5)})
        call = "llm.output_messages.0.message.tool_calls.0.tool_call"
        asks = {f"{call}.id": call_id, f"{call}.function.name": "search", f"{call}.function.arguments": arguments}
        is_last = turn == TURNS_PER_TRACE - 1
        model_call = {
            "openinference.span.kind": "LLM",
            "llm.model_name": "gpt-4o-mini-2024-07-18",
            "llm.token_count.prompt": chance.randrange(100, 5000),
            "llm.token_count.completion": chance.randrange(10, 500),
            **shown,
            "llm.output_messages.0.message.role": "assistant",
            **({"llm.output_messages.0.message.content": prose(30)} if is_last else asks),
        }
        add("response", 2 * turn + 1, 1, model_call)
        if not is_last:
            result = json.dumps({"found": prose(50)})
            described = {"openinference.span.kind": "TOOL", "tool.name": "search", "tool.description": prose(40)}
            add("search", 2 * turn + 2, 1, {**described, "input.value": arguments, "output.value": result})
            message = "llm.input_messages.0.message"
            shown = {f"{message}.role": "tool", f"{message}.tool_call_id": call_id, f"{message}.content": result}
    run = {"openinference.span.kind": "AGENT", "agent.name": "billing", "session.id": f"chat-{trace_id.hex()[:8]}"}
    add("billing", 0, SPANS_PER_TRACE + 1, {**run, "input.value": prose(60), "output.value": prose(60)})
