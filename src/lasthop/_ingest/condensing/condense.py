"""A span in, and out what may be kept of it."""

import re
from typing import Any

from lasthop._facts.traces import Asked, Kind, SeenSpan, ToolAnswer
from lasthop._ingest.condensing import dialects as names
from lasthop._ingest.condensing.faults import SpanError, error_of, fault_of
from lasthop._ingest.condensing.generations import generation_of
from lasthop._ingest.digests import Digests, identifier, short_name
from lasthop._ingest.messages import decoded
from lasthop._ingest.spans import TraceSpan
from lasthop._ingest.transcript import type_name
from lasthop._wire.conversation import ShownCall
from lasthop._wire.values import fields, text

_OPERATION = re.compile(
    r"^(?:execute_tool|running tool:|invoke_agent|agent_run \[|tool[.:]) ?|\.(?:tool|agent|workflow)$|\]$"
)
_STATUS = re.compile("[1-5][0-9][0-9]")
_ADK_WITHOUT_CONTENT = "{}"


def condensed(span: TraceSpan, digests: Digests) -> tuple[SeenSpan, str]:
    """With its error's message, which is content and is kept apart."""
    kind, error = names.kind_of(span), error_of(span)
    seen = SeenSpan(span.id, span.parent, span.start, span.end, kind, span.is_entry)
    is_a_model_call = kind is Kind.MODEL or kind is Kind.HTTP
    if is_a_model_call:
        seen.status = _http_status(span, error)
        if error is None and (seen.status or 0) >= 400:
            error = SpanError()
    if error is not None:
        seen.fault = fault_of(span, error, seen.status, is_a_model_call, digests)
    if kind is Kind.MODEL:
        seen.generation, seen.results = generation_of(span, error is not None, digests)
    elif kind is Kind.TOOL:
        seen.call, seen.results = _tool_call(span, digests)
    seen.agent, seen.label, seen.session = short_name(span.first(names.AGENT)), _label(span, kind), _session(span)
    seen.unread = list(map(type_name, span.unread))
    return seen, error.message if error else ""


def _http_status(span: TraceSpan, error: SpanError | None) -> int | None:
    if (stated := span.first(names.STATUS)) and _STATUS.fullmatch(str(stated)):
        return int(stated)
    return error.stated_status if error else None


def _session(span: TraceSpan) -> str | None:
    session = identifier(span.first(names.SESSION))
    # Microsoft's framework gives the id of the response before.
    return None if session and session.startswith("resp_") else session


def _label(span: TraceSpan, kind: Kind) -> str | None:
    service = None if span.service.startswith("unknown_service") else short_name(span.service)
    if kind is Kind.AGENT or (kind is Kind.CHAIN and span.parent is None):
        return short_name(_OPERATION.sub("", span.name)) or service
    if span.parent is None:
        return service or short_name(span.name)
    return service if span.is_entry or kind is not Kind.OTHER else None


def _tool_call(span: TraceSpan, digests: Digests) -> tuple[Asked, list[ToolAnswer]]:
    tool = text(span.first(names.TOOL)) or _OPERATION.sub("", span.name)
    arguments, result, call_id = span.first(names.ARGUMENTS), span.first(names.RESULT), text(span.first(names.CALL_ID))
    if span.attributes.get("gcp.vertex.agent.tool_response") == _ADK_WITHOUT_CONTENT:
        arguments = result = None
    is_flagged = False
    if (type(result) is not str or "tool_call_id" in result) and (message := _tool_message(decoded(result))):
        call_id, is_flagged = call_id or text(message["tool_call_id"]), message.get("status") == "error"
        result = None if is_flagged else message.get("content")
    results = [digests.answered(ShownCall("", "", None, result))] if result is not None or is_flagged else []
    return digests.asked(ShownCall(call_id, tool, arguments)), results


def _tool_message(result: Any) -> dict[str, Any] | None:
    """LangChain's tracers keep the whole message, whose ids differ from call to call."""
    for _ in range(3):
        if "tool_call_id" in fields(result):
            return fields(result)
        result = fields(result).get("output") or fields(result).get("data") or fields(result).get("kwargs")
    return None
