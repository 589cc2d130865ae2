"""What is, and is not, concluded from a trace's spans."""

import base64
import json

import pytest

import lasthop
from tests.support.traces import RATE_LIMIT, Trace, attributes, billing_trace, result
from tests.support.verdicts import codes, outline, statuses

FINISHED, UNKNOWN = ("finished", None, None), ("unknown", None, None)
LIMITED = ("stopped", "provider_dispatch", "rate_limited")
USAGE = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}


@pytest.mark.parametrize(
    ("error", "more", "cause", "status"),
    [
        (("", ""), {}, "unknown", None),
        (("ValueError", "The prompt has 152900 tokens, and 429.5 is a number"), {}, "unknown", None),
        (("openai.APIError", "boom"), {}, "unknown", None),
        (("FileNotFoundError", "[Errno 2] No such file or directory: 'scan.png'"), {}, "unknown", None),
        (("ModuleNotFoundError", "No module named 'tiktoken'"), {}, "unknown", None),
        (("PermissionError", "[Errno 13] Permission denied: 'scan.png'"), {}, "unknown", None),
        (("openai.NotFoundError", "There is no model of that name."), {}, "model_not_found", None),
        (("", ""), {"error.type": "RateLimitError"}, "rate_limited", None),
        (("", ""), {"error.type": "429"}, "rate_limited", 429),
        (("", ""), {"error.type": "overloaded_error", "http.response.status_code": 529}, "overloaded", 529),
        (("", "Error code: 429 - {'error': {'code': 'insufficient_quota'}}"), {}, "quota_exhausted", 429),
        (("ClientError", "429 RESOURCE_EXHAUSTED. Please retry in 7s"), {}, "rate_limited", 429),
        (("AuthenticationError", "Incorrect API key provided"), {}, "auth_invalid", None),
        (("PermissionDeniedError", "No."), {}, "permission_denied", None),
        (("BadRequestError", "This model's maximum context length is 8192 tokens"), {}, "context_overflow", None),
        (("InternalServerError", "Error code: 500"), {}, "provider_error", 500),
        (("APIConnectionError", "Connection error."), {}, "connection_failed", None),
        (("APITimeoutError", "Request timed out."), {}, "provider_timeout", None),
    ],
)
def test_a_failed_model_call_gets_the_cause_and_status_that_it_shows(error, more, cause, status):
    trace = Trace()
    trace.chat(trace.agent(), error=error, more=more)  # the root says nothing of it
    verdict = trace.verdict()
    assert outline(verdict) == ("stopped", "provider_dispatch", cause)
    assert [step.http_status for step in verdict.timeline] == [status]
    assert (verdict.retry_safety, verdict.usage.input_tokens) == ("safe", None)


@pytest.mark.parametrize(
    ("message", "more"),
    [
        ("peer closed connection without sending complete message body", {}),
        ("", {"gen_ai.response.model": "gpt-4o-mini"}),
    ],
)
def test_a_connection_error_after_the_reply_began_is_a_cut_stream(message, more):
    trace = Trace()
    trace.chat(trace.agent(), error=("openai.APIConnectionError", message), more=more)
    assert outline(trace.verdict()) == ("stopped", "stream_assembly", "stream_interrupted")


@pytest.mark.parametrize(
    ("provider", "findings"), [("azure.ai.openai", []), ("az.ai.inference", []), ("amazon-bedrock", ["model_changed"])]
)
def test_only_on_azure_is_the_requested_model_a_deployments_name(provider, findings):
    trace = Trace()
    trace.chat(trace.agent(), more={"gen_ai.provider.name": provider, "gen_ai.response.model": "claude-haiku-4-5"})
    assert codes(trace.verdict()) == findings


def test_a_healthy_call_has_no_status_that_its_span_lacks():
    assert {step.http_status for step in billing_trace().verdict().timeline} == {None}


@pytest.mark.parametrize(("reason", "cause"), [("length", "output_truncated"), ("content_filter", "content_filtered")])
def test_a_reply_that_ended_badly(reason, cause):
    trace = Trace()
    trace.chat(trace.agent(), more={"gen_ai.response.finish_reasons": [reason]})
    assert outline(trace.verdict()) == ("stopped", "response_parse", cause)


def test_failures_that_stopped_nothing():
    trace = Trace()
    root = trace.span("POST /chat", kind=2)
    trace.chat(trace.agent(parent=root, error=RATE_LIMIT), error=RATE_LIMIT)
    again = trace.agent(parent=root)
    trace.chat(again)
    trace.span("GET", {"http.method": "GET", "http.url": "http://a/b", "http.status_code": 404}, again, ("", ""))
    verdict = trace.verdict()
    assert (outline(verdict), verdict.contributing_failures) == (FINISHED, ["provider_dispatch:rate_limited"])


def test_a_tool_that_got_over_its_own_models_failure():
    trace = Trace()
    root = trace.agent()
    trace.chat(root, ("1", "summarise", {}))
    trace.chat(trace.agent("helper", trace.tool(root, "summarise", "short"), error=RATE_LIMIT), error=RATE_LIMIT)
    assert outline(trace.verdict()) == FINISHED


def test_the_applications_error_is_not_the_providers():
    trace = Trace()
    trace.chat(
        trace.agent(error=("httpx.HTTPStatusError", "Client error '429 Too Many Requests' for url 'http://erp'"))
    )
    assert outline(trace.verdict()) == ("stopped", "orchestration", "application_error")


def test_a_tools_error_that_passes_through_the_models_span_is_the_tools():
    trace, error = Trace(), ("RuntimeError", "HTTP 503 from the ledger")
    call = trace.span(
        "call_llm", {"gen_ai.request.model": "gemini-2.0-flash", **USAGE}, trace.agent(error=error), error
    )
    trace.tool(call, "create_bill", error=error)
    assert outline(trace.verdict()) == ("stopped", "tool_execution", "tool_failed")


@pytest.mark.parametrize(
    ("kind", "state", "status"),
    [
        ("langgraph.errors.GraphInterrupt", "paused", "unknown"),
        ("pydantic_ai.exceptions.ApprovalRequired", "paused", "unknown"),
        ("asyncio.exceptions.CancelledError", "cancelled", "unknown"),
        ("langgraph.errors.ParentCommand", "finished", "unknown"),
    ],
)
def test_signals_are_no_failures(kind, state, status):
    trace = Trace()
    root = trace.agent(error=(kind, ""))
    trace.chat(root, ("1", "create_bill", {}))
    trace.tool(root, "create_bill", error=(kind, ""))
    verdict = trace.verdict()
    assert (verdict.state, verdict.terminal_blocker, statuses(verdict)) == (state, None, [status])


def test_a_trace_is_unknown_until_its_root_comes():
    trace = billing_trace(RATE_LIMIT)
    root = trace.spans[0]
    early = trace.without(root).verdict()
    assert (outline(early), early.agent, early.ended_at) == (UNKNOWN, "shop", None)
    assert (early.contributing_failures, early.classification_confidence) == ([":".join(LIMITED[1:])], "unknown")
    trace.spans = [root]
    assert (outline(trace.verdict()), trace.verdict().agent) == (LIMITED, "billing")


def test_a_caller_that_never_sends_its_span_is_not_waited_for():
    trace = billing_trace()
    trace.spans[0]["parentSpanId"] = "ab" * 8
    verdict = trace.verdict()
    assert (outline(verdict), verdict.classification_confidence) == (FINISHED, "confirmed")


def test_a_missing_parent_or_a_cycle_lowers_the_confidence():
    for parent_of in (lambda span: "ab" * 8, lambda span: span["spanId"]):
        trace = billing_trace()
        trace.spans[2]["parentSpanId"] = parent_of(trace.spans[2])
        verdict = trace.verdict(reads="*")
        assert (outline(verdict), statuses(verdict)) == (FINISHED, ["ok"])
        assert (verdict.classification_confidence, verdict.retry_safety) == ("partial", "unknown")


def test_a_request_that_only_started_the_agent_is_not_its_end():
    trace = Trace()
    trace.span("POST /start", kind=2)
    trace.chat(None, ("1", "search", {}))
    trace.chat(None, ("2", "search", {}), parentSpanId="ab" * 8)
    trace.spans[1]["parentSpanId"] = "ab" * 8
    assert outline(trace.verdict()) == UNKNOWN


def test_ids_in_base64_name_the_same_spans():
    trace = billing_trace()
    in_hex = trace.verdict()
    for span in trace.spans:
        span |= {key: base64.b64encode(bytes.fromhex(span[key])).decode() for key in span if key.endswith("Id")}
    assert trace.verdict() == in_hex


def test_one_call_is_one_turn_however_many_spans_report_it():
    trace = Trace()
    root = trace.span("run", {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 400})
    trace.chat(trace.span("step", parent=trace.chat(trace.chat(root))))
    several = trace.chat(root, more={"gen_ai.usage.input_tokens": 200})
    trace.chat(several)
    trace.chat(several)
    beside = trace.chat(root, scope="framework")
    trace.chat(root, scope="sdk", startTimeUnixNano=beside["startTimeUnixNano"])
    trace.span("embed", {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "e", **USAGE}, root)
    verdict = trace.verdict()
    assert (len(verdict.turns), verdict.usage.input_tokens) == (4, 400)


def test_parallel_calls_that_look_alike_are_all_counted():
    trace = Trace()
    root = trace.agent()
    for _ in range(3):
        trace.chat(root, more={"gen_ai.response.id": "same"}, startTimeUnixNano=root["startTimeUnixNano"])
    assert trace.verdict().usage.input_tokens == 300


def test_traced_requests_give_a_turn_its_retries_and_status():
    trace = Trace()
    call = trace.chat(trace.agent(), error=("", ""))
    for _ in range(6):
        sent = {
            "http.method": "POST",
            "http.url": "https://api.openai.com/v1/chat/completions",
            "http.status_code": 429,
        }
        trace.span("POST", sent, call)
    verdict = trace.verdict()
    assert (outline(verdict), verdict.turns[0].requests, codes(verdict)) == (LIMITED, 6, ["retry_amplification"])


@pytest.mark.parametrize(
    ("answer", "error", "settings", "effects", "safety"),
    [
        ("ok", None, {}, [], "unknown"),
        ("ok", None, {"writes": "refund"}, [], "unknown"),
        ("ok", None, {"reads": "*"}, [], "safe"),
        (None, None, {"writes": "x, create_*", "reads": "*"}, ["done"], "may_duplicate"),
        ("Error: no such vendor", None, {"writes": "create_*"}, ["failed"], "unknown"),
        ('{"success": false, "vendor": "A"}', None, {"writes": "create_*"}, ["failed"], "unknown"),
        ("Error: the request timed out", None, {"writes": "create_*"}, ["in_doubt"], "unknown"),
        ("Error: KeyError('id')\n Please fix your mistakes.", None, {"writes": "create_*"}, ["in_doubt"], "unknown"),
        (None, ("KeyError", "id"), {"writes": "create_*"}, ["in_doubt"], "unknown"),
    ],
)
def test_what_a_retry_may_repeat(answer, error, settings, effects, safety):
    trace = Trace()
    root = trace.agent()
    trace.chat(root, ("1", "create_bill", {}))
    trace.tool(root, "create_bill", answer, "1", error=error)
    trace.chat(root, error=RATE_LIMIT)
    verdict = trace.verdict(**settings)
    assert ([effect.status for effect in verdict.side_effects], verdict.retry_safety) == (effects, safety)


def test_a_write_that_was_only_asked_for_is_in_doubt():
    trace = Trace()
    trace.chat(trace.agent(), ("1", "create_bill", {}))
    verdict = trace.verdict(writes="create_*")
    assert (statuses(verdict), verdict.side_effects[0].status, verdict.retry_safety) == (
        ["unknown"],
        "in_doubt",
        "unknown",
    )


@pytest.mark.parametrize(
    ("provider", "scope", "safety"),
    [("gemini", "tracer", "unknown"), ("openai", "gcp.vertex.agent", "unknown"), ("openai", "tracer", "safe")],
)
def test_a_reply_that_is_not_shown_may_have_called_anything(provider, scope, safety):
    trace = Trace()
    said = {"gen_ai.system": provider, "gen_ai.request.model": "g", "gen_ai.response.finish_reasons": ["STOP"]}
    trace.span("generate_content", said, trace.agent(), scope=scope)
    assert trace.verdict(reads="*").retry_safety == safety


def showing(call_id):
    return {"gen_ai.input.messages": json.dumps([result(call_id, "ok")])}


def test_a_loop_that_nothing_wraps_has_not_ended_and_is_not_safe_to_retry():
    first, second = Trace(), Trace()
    first.chat(None, ("1", "create_bill", {}))
    second.chat(None, more=showing("1"), error=RATE_LIMIT)
    assert outline(first.verdict()) == UNKNOWN
    assert (outline(second.verdict(reads="*")), second.verdict().retry_safety) == (LIMITED, "unknown")


def test_a_result_is_paired_by_order_where_the_tracer_gave_its_call_another_id():
    trace = Trace()
    root = trace.agent()
    trace.chat(root, ("fc_1", "search", {}))
    for _ in range(2):
        trace.chat(root, more=showing("call_1"), error=RATE_LIMIT)
    verdict = trace.verdict(reads="*")
    assert (statuses(verdict), verdict.retry_safety) == (["ok"], "safe")


@pytest.mark.parametrize(
    ("slow", "quick", "ending"), [({}, {"error": RATE_LIMIT}, FINISHED), ({"error": RATE_LIMIT}, {}, LIMITED)]
)
def test_of_parallel_calls_the_one_that_ends_last_decides(slow, quick, ending):
    trace = Trace()
    root = trace.agent()
    main = trace.chat(root, **slow)
    main["endTimeUnixNano"] = str(int(trace.chat(root, **quick)["endTimeUnixNano"]) + 1000)
    assert outline(trace.verdict()) == ending


def test_two_tracers_words_for_one_refusal_are_one_turn():
    trace = Trace()
    root = trace.agent()
    own = trace.chat(root, error=RATE_LIMIT)
    trace.chat(
        root,
        error=("", ""),
        more={"error.type": "rate_limit_exceeded"},
        scope="sdk",
        startTimeUnixNano=own["startTimeUnixNano"],
    )
    assert len(trace.verdict().turns) == 1


def test_two_tracers_faults_for_one_cut_reply_are_one_turn_with_the_surer_cause():
    trace = Trace()
    root = trace.agent(error=("IncompleteRead", "cut"))
    own = trace.chat(root, error=("IncompleteRead", "cut"))
    trace.chat(root, error=("APIConnectionError", "cut"), scope="sdk", startTimeUnixNano=own["startTimeUnixNano"])
    verdict = trace.verdict()
    assert (len(verdict.turns), verdict.cause) == (1, "stream_interrupted")


def looping(more_of):
    trace = Trace()
    root = trace.agent()
    for number in range(3):
        trace.tool(root, "refund", more=more_of(number))
    return codes(trace.verdict(writes="refund"))


def test_loops_are_found_in_content_and_not_in_what_stands_for_it():
    def langchains(number):
        message = {"type": "tool", "data": {"content": "ok", "id": number, "tool_call_id": f"c{number}"}}
        return {"input.value": '{"a": 1, "b": 2}' if number else '{"b":2,"a":1}', "output.value": json.dumps(message)}

    assert looping(langchains) == ["write_repeated", "tool_loop"]
    assert looping(lambda number: {"input.value": f"[{number}]", "output.value": "ok"}) == []
    assert looping(lambda _: {}) == []
    assert looping(lambda _: {"input.value": "__REDACTED__", "output.value": "__REDACTED__"}) == []
    assert looping(lambda _: {"gcp.vertex.agent.tool_call_args": "{}", "gcp.vertex.agent.tool_response": "{}"}) == []


OPENLLMETRY = (
    {
        "llm.request.type": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.completion.0.role": "assistant",
        "gen_ai.completion.0.tool_calls.0.id": "1",
        "gen_ai.completion.0.tool_calls.0.name": "search",
        "gen_ai.usage.prompt_tokens": 100,
        "gen_ai.usage.completion_tokens": 10,
    },
    {"traceloop.span.kind": "tool", "traceloop.entity.name": "search", "traceloop.entity.output": "[]"},
    {"gen_ai.prompt.0.role": "tool", "gen_ai.prompt.0.tool_call_id": "1", "gen_ai.prompt.0.content": "[]"},
)
ADK = (
    {
        "gen_ai.system": "gcp.vertex.agent",
        "gen_ai.request.model": "m",
        **USAGE,
        "gcp.vertex.agent.llm_response": '{"content": {"role": "model", "parts": '
        '[{"function_call": {"name": "search"}}]}}',
    },
    {"gen_ai.tool.name": "search", "gen_ai.tool.call.id": "adk-1", "gcp.vertex.agent.tool_response": "[]"},
    {
        "gcp.vertex.agent.llm_request": '{"contents": [{"role": "user", "parts": '
        '[{"function_response": {"name": "search", "response": []}}]}]}'
    },
)
VERCEL = (
    {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.model.id": "m",
        "ai.usage.promptTokens": 100,
        "ai.usage.completionTokens": 10,
        "ai.response.toolCalls": '[{"toolCallId": "1", "toolName": "search"}]',
    },
    {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "search", "ai.toolCall.id": "1", "ai.toolCall.result": "[]"},
    {"ai.prompt.messages": '[{"role": "tool", "content": [{"type": "tool-result", "toolCallId": "1", "result": []}]}]'},
)
OLD_PYDANTIC_AI = (
    {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        **USAGE,
        "events": '[{"event.name": "gen_ai.choice", "message": '
        '{"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "search"}}]}}]',
    },
    {"gen_ai.tool.name": "search", "gen_ai.tool.call.id": "1", "tool_response": "[]"},
    {"events": '[{"event.name": "gen_ai.tool.message", "id": "1", "content": "[]"}]'},
)


@pytest.mark.parametrize("has_tool_spans", [True, False])
@pytest.mark.parametrize(
    "dialect", [OPENLLMETRY, ADK, VERCEL, OLD_PYDANTIC_AI], ids=["llmetry", "adk", "vercel", "old"]
)
def test_other_dialects(dialect, has_tool_spans):
    trace, (asking, running, showing) = Trace(), dialect
    root = trace.span("main")
    trace.span("first", asking, root)
    if has_tool_spans:
        trace.span("tool", running, root)
    trace.span("second", {"gen_ai.request.model": "m", **showing}, root, RATE_LIMIT)
    verdict = trace.verdict()
    assert (outline(verdict), verdict.usage.input_tokens, verdict.usage.output_tokens) == (LIMITED, 100, 10)
    (call,) = verdict.tool_calls
    assert (call.tool, call.status, call.proposed_by_turn, call.consumed_by_turn) == ("search", "empty", 1, 2)


def test_messages_in_events():
    trace = Trace()
    choice = {"finish_reason": "length", "message": '{"content": "Once upon"}'}
    events = [{"name": "gen_ai.choice", "attributes": attributes(choice)}]
    trace.span("chat", {"gen_ai.request.model": "m"}, events=events)
    assert trace.verdict().cause == "output_truncated"


def test_an_imported_run_is_no_news_to_its_live_session(store):
    with lasthop.run("billing", session="chat-1") as live:
        pass
    lasthop.flush()
    assert billing_trace(RATE_LIMIT).verdict().session == "chat-1"
    assert (lasthop.session("chat-1").notice(), lasthop.session("chat-1").status().run_id) == (None, live.id)
    continued = billing_trace()
    continued.id = live.correlation_id
    for span in continued.spans:
        span["traceId"] = continued.id
    assert (continued.verdict().source, lasthop.why(live.id).source) == ("otlp", None)
