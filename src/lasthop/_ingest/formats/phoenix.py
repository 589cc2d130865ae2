"""A span as Arize Phoenix's API and client give it, or as a row of its data frame."""

from lasthop._ingest.messages import decoded
from lasthop._ingest.spans import SPAN_ID, TRACE_ID, TraceSpan, hex_id, parent_id, seconds_at
from lasthop._wire.values import Json, fields, objects, text

_COLUMN = "attributes."
_WHOLE_VALUES = (
    ".value",
    ".arguments",
    ".invocation_parameters",
    "put.messages",
    "metadata",
    "gen_ai.tool.call.result",
)
_MAX_DEPTH = 12


def is_span(record: Json) -> bool:
    return "span_kind" in record and ("span_id" in fields(record.get("context")) or "context.span_id" in record)


def span_of(record: Json) -> TraceSpan:
    context = fields(record.get("context"))
    attributes: Json = {"openinference.span.kind": record["span_kind"]}
    columns = {name.removeprefix(_COLUMN): value for name, value in record.items() if name.startswith(_COLUMN)}
    for name, value in (fields(decoded(record.get("attributes"))) | columns).items():
        _spread(name, value, attributes)
    return TraceSpan(
        trace_id=hex_id(context.get("trace_id") or record.get("context.trace_id"), TRACE_ID, "trace id"),
        id=hex_id(context.get("span_id") or record.get("context.span_id"), SPAN_ID, "span id"),
        parent=parent_id(record.get("parent_id")),
        name=text(record.get("name")),
        start=seconds_at(record.get("start_time")),
        end=seconds_at(record.get("end_time")),
        attributes=attributes,
        events=[(text(event.get("name")), fields(event.get("attributes"))) for event in objects(record.get("events"))],
        error=text(record.get("status_message")) if record.get("status_code") == "ERROR" else None,
    )


def _spread(name: str, value: object, into: Json, depth: int = 0) -> None:
    """Phoenix nests the attributes that it was sent with dots in their names. An empty cell is null."""
    is_whole = name.endswith(_WHOLE_VALUES) or depth > _MAX_DEPTH
    if type(value) is dict and not is_whole:
        for key, inner in value.items():
            _spread(f"{name}.{key}", inner, into, depth + 1)
    elif objects(value) and not is_whole:
        for number, inner in enumerate(objects(value)):
            _spread(f"{name}.{number}", inner, into, depth + 1)
    elif value is not None:
        into[name] = value
