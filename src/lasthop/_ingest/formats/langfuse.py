"""A trace as Langfuse's UI and API give it, or one of its observations."""

from collections.abc import Iterator
from typing import Any

from lasthop._ingest.messages import decoded
from lasthop._ingest.spans import SPAN_ID, TRACE_ID, Broken, TraceSpan, derived_id, or_broken, seconds_at
from lasthop._wire.values import Json, fields, objects, text


def is_trace(record: Json) -> bool:
    is_observation = "traceId" in record and "startTime" in record and "type" in record
    return is_observation or any(
        type(each.get("observations")) is list for each in (record, fields(record.get("trace")))
    )


def spans_in(record: Json) -> Iterator[TraceSpan | Broken]:
    trace = fields(record.get("trace")) or record
    observations: Any = [record] if "traceId" in record else record.get("observations", trace.get("observations"))
    if not objects(observations):
        yield Broken("this Langfuse trace holds no observations; download the trace itself, not the list of traces")
        return
    for observation in observations:
        yield or_broken(_span, fields(observation), trace)


def _span(seen: Json, trace: Json) -> TraceSpan:
    trace_id, own_id = text(seen.get("traceId") or trace.get("id")), text(seen.get("id"))
    if not (trace_id and own_id):
        raise Broken("an observation has no id, or no trace id")
    metadata, parent = fields(decoded(seen.get("metadata"))), text(seen.get("parentObservationId"))
    own = {
        "langfuse.observation.type": seen.get("type"),
        "langfuse.observation.input": seen.get("input"),
        "langfuse.observation.output": seen.get("output"),
        "langfuse.observation.model.name": seen.get("model") or seen.get("providedModelName"),
        "langfuse.observation.usage_details": seen.get("usageDetails") or seen.get("usage"),
        "langfuse.observation.cost_details": seen.get("costDetails"),
        "langfuse.session.id": trace.get("sessionId"),
    }
    start = seconds_at(seen.get("startTime"))
    return TraceSpan(
        trace_id=derived_id(trace_id, TRACE_ID),
        id=derived_id(own_id, SPAN_ID),
        parent=derived_id(parent, SPAN_ID) if parent else None,
        name=text(seen.get("name")),
        start=start,
        end=start if seen.get("type") == "EVENT" else seconds_at(seen.get("endTime")),
        attributes={**own, **fields(decoded(metadata.get("attributes")))},
        error=text(seen.get("statusMessage")) if seen.get("level") == "ERROR" else None,
        service=text(trace.get("name")),
        scope=text(fields(metadata.get("scope")).get("name")),
    )
