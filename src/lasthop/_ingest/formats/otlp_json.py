"""OTLP in JSON: by its specification, as protobuf prints it, and as Tempo exports it."""

import re
from collections.abc import Iterator
from typing import Any

from lasthop._ingest.spans import SPAN_ID, TRACE_ID, Broken, TraceSpan, hex_id, or_broken, parent_id
from lasthop._wire.values import Json, count, fields, objects, text

RESOURCES = ("resourceSpans", "resource_spans", "batches")
SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
REMOTE_PARENT = 0x200
ENTRY_KINDS = (2, 5, "SPAN_KIND_SERVER", "SPAN_KIND_CONSUMER")
ERROR_CODES = (2, "2", "STATUS_CODE_ERROR", "ERROR")
_INT64 = re.compile(r"-?[0-9]{1,20}")


def spans_in(request: Json) -> Iterator[TraceSpan | Broken]:
    for resource in _listed(request, RESOURCES):
        if isinstance(resource, Broken):
            yield resource
            continue
        service = text(_attributes(fields(resource.get("resource"))).get("service.name"))
        for scope in _listed(resource, SCOPES):
            if isinstance(scope, Broken):
                yield scope
                continue
            tracer = text(fields(scope.get("scope") or scope.get("instrumentationLibrary")).get("name"))
            for span in _listed(scope, ("spans",)):
                yield span if isinstance(span, Broken) else or_broken(_span, span, service, tracer)


def check_outline(request: Json) -> None:
    """Raises `Broken` if spans may be hidden in something that is no list, so that they cannot be counted."""
    level: list[Json] = [request]
    for names in (RESOURCES, SCOPES, ("spans",)):
        items = [item for holder in level for item in _listed(holder, names)]
        if broken := next((item for item in items if isinstance(item, Broken)), None):
            raise broken
        level = objects(items)
    if request and not any(name in request for name in RESOURCES):
        raise Broken("it has no `resourceSpans`")


def _listed(holder: Json, names: tuple[str, ...]) -> Iterator[Json | Broken]:
    for name in names:
        if (items := holder.get(name)) is None:
            continue
        for item in items if type(items) is list else [None]:
            yield item if type(item) is dict else Broken(f"`{name}` must be a list of objects")


def _span(span: Json, service: str, scope: str) -> TraceSpan:
    def either(camel: str, snake: str) -> Any:
        return span.get(camel) or span.get(snake)

    status = fields(span.get("status"))
    return TraceSpan(
        trace_id=hex_id(either("traceId", "trace_id"), TRACE_ID, "trace id"),
        id=hex_id(either("spanId", "span_id"), SPAN_ID, "span id"),
        parent=parent_id(either("parentSpanId", "parent_span_id")),
        name=text(span.get("name")),
        start=_seconds(either("startTimeUnixNano", "start_time_unix_nano")),
        end=_seconds(either("endTimeUnixNano", "end_time_unix_nano")),
        attributes=_attributes(span),
        events=[(text(event.get("name")), _attributes(event)) for event in objects(span.get("events"))],
        error=text(status.get("message")) if status.get("code") in ERROR_CODES else None,
        is_entry=span.get("kind") in ENTRY_KINDS or bool((count(span.get("flags")) or 0) & REMOTE_PARENT),
        service=service,
        scope=scope,
    )


def _seconds(nanoseconds: Any) -> float:
    try:
        return int(nanoseconds) / 1e9
    except (TypeError, ValueError, OverflowError):
        return 0


def _attributes(holder: Json, name: str = "attributes") -> Json:
    if type(pairs := holder.get(name)) is dict:
        return pairs
    return {text(pair.get("key")): _value(pair.get("value")) for pair in objects(pairs)}


def _value(typed: object) -> Any:
    if type(typed) is not dict:
        return typed
    for kind, value in typed.items():
        if kind in ("arrayValue", "array_value"):
            return list(map(_value, objects(fields(value).get("values"))))
        if kind in ("kvlistValue", "kvlist_value"):
            return _attributes(fields(value), "values")
        if kind in ("intValue", "int_value") and type(value) is str and _INT64.fullmatch(value):
            return int(value)
        return value
    return None
