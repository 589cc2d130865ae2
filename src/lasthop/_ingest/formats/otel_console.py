"""A span as the console exporter of OpenTelemetry for Python prints it, which is its `to_json()`."""

from lasthop._ingest.spans import SPAN_ID, TRACE_ID, TraceSpan, hex_id, parent_id, seconds_at
from lasthop._wire.values import Json, fields, objects, text

_ENTRY_KINDS = ("SpanKind.SERVER", "SpanKind.CONSUMER")


def is_span(record: Json) -> bool:
    return "span_id" in fields(record.get("context")) and "start_time" in record and "span_kind" not in record


def span_of(record: Json) -> TraceSpan:
    context, status = record["context"], fields(record.get("status"))
    resource = fields(record.get("resource"))
    return TraceSpan(
        trace_id=hex_id(context.get("trace_id"), TRACE_ID, "trace id"),
        id=hex_id(context.get("span_id"), SPAN_ID, "span id"),
        parent=parent_id(record.get("parent_id")),
        name=text(record.get("name")),
        start=seconds_at(record.get("start_time")),
        end=seconds_at(record.get("end_time")),
        attributes=fields(record.get("attributes")),
        events=[(text(event.get("name")), fields(event.get("attributes"))) for event in objects(record.get("events"))],
        error=text(status.get("description")) if status.get("status_code") == "ERROR" else None,
        is_entry=record.get("kind") in _ENTRY_KINDS,
        service=text((fields(resource.get("attributes")) or resource).get("service.name")),
    )
