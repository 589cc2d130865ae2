"""OTLP in protobuf."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from lasthop._ingest.formats.otlp_json import ENTRY_KINDS, ERROR_CODES, REMOTE_PARENT
from lasthop._ingest.spans import SPAN_ID, TRACE_ID, Broken, TraceSpan, hex_id, or_broken, parent_id
from lasthop._wire.values import Json, text


def spans_in(body: bytes) -> Iterator[TraceSpan | Broken]:
    """Raises `Broken` at once if the body is no export request."""
    try:
        return _spans(ExportTraceServiceRequest.FromString(body))
    except DecodeError:
        raise Broken("it is not an ExportTraceServiceRequest in protobuf") from None


def _spans(request: ExportTraceServiceRequest) -> Iterator[TraceSpan | Broken]:
    for resource in request.resource_spans:
        service = text(_attributes(resource.resource.attributes).get("service.name"))
        for scope in resource.scope_spans:
            tracer = scope.scope.name
            for span in scope.spans:
                yield or_broken(_span, span, service, tracer)


def _span(span: Any, service: str, tracer: str) -> TraceSpan:
    return TraceSpan(
        hex_id(span.trace_id, TRACE_ID, "trace id"),
        hex_id(span.span_id, SPAN_ID, "span id"),
        parent_id(span.parent_span_id),
        span.name,
        span.start_time_unix_nano / 1e9,
        span.end_time_unix_nano / 1e9,
        _attributes(span.attributes),
        [(event.name, _attributes(event.attributes)) for event in events] if (events := span.events) else [],
        span.status.message if span.status.code in ERROR_CODES else None,
        span.kind in ENTRY_KINDS or bool(span.flags & REMOTE_PARENT),
        service,
        tracer,
    )


def _attributes(pairs: Iterable[Any]) -> Json:
    return {pair.key: (typed := pair.value).string_value or typed.int_value or _value(typed) for pair in pairs}


def _value(typed: Any) -> Any:
    kind = typed.WhichOneof("value")
    if kind == "array_value":
        return list(map(_value, typed.array_value.values))
    if kind == "kvlist_value":
        return _attributes(typed.kvlist_value.values)
    if kind == "bytes_value":
        return typed.bytes_value.decode(errors="replace")
    return kind and getattr(typed, kind)
