"""A trace as Jaeger's UI and its query API export it."""

from collections.abc import Iterator

from lasthop._ingest.spans import SPAN_ID, TRACE_ID, Broken, TraceSpan, hex_id, or_broken, parent_id
from lasthop._wire.values import Json, fields, objects, text


def is_trace(record: Json) -> bool:
    return type(record.get("spans")) is list and ("traceID" in record or "processes" in record)


def spans_in(trace: Json) -> Iterator[TraceSpan | Broken]:
    for span in trace["spans"]:
        yield or_broken(_span, fields(span), trace)


def _span(span: Json, trace: Json) -> TraceSpan:
    tags, trace_id = _tags(span.get("tags")), span.get("traceID") or trace.get("traceID")
    references = [each for each in objects(span.get("references")) if each.get("traceID", trace_id) == trace_id]
    references.sort(key=lambda each: each.get("refType") != "CHILD_OF")
    process = fields(span.get("process") or fields(trace.get("processes")).get(text(span.get("processID"))))
    start, length = _seconds(span.get("startTime")), _seconds(span.get("duration"))
    logs = [_tags(log.get("fields")) for log in objects(span.get("logs"))]
    has_failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    return TraceSpan(
        trace_id=hex_id(trace_id, TRACE_ID, "trace id"),
        id=hex_id(span.get("spanID"), SPAN_ID, "span id"),
        parent=parent_id(references[0].get("spanID") if references else span.get("parentSpanID")),
        name=text(span.get("operationName")),
        start=start,
        end=start + length,
        attributes=tags,
        events=[(text(log.get("event")), log) for log in logs],
        error=text(tags.get("otel.status_description")) if has_failed else None,
        is_entry=tags.get("span.kind") in ("server", "consumer"),
        service=text(process.get("serviceName")),
        scope=text(tags.get("otel.scope.name") or tags.get("otel.library.name")),
    )


def _tags(tags: object) -> Json:
    return {text(tag.get("key")): tag.get("value") for tag in objects(tags)}


def _seconds(microseconds: object) -> float:
    return microseconds / 1e6 if isinstance(microseconds, int | float) and 0 <= microseconds < 1e20 else 0
