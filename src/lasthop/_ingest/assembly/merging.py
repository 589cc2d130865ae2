"""Makes one call of the spans in which several tracers report it."""

from msgspec.structs import replace

from lasthop._facts.traces import Fault, Generation, SeenSpan

_LOOK_BACK = 8
_AT_ONCE_S = 0.1


def are_two_calls(outer: SeenSpan, inner: SeenSpan) -> bool:
    one, other = outer.generation or Generation(), inner.generation or Generation()
    if not (one.response_id and other.response_id and one.usage and other.usage):
        return False
    return one.response_id != other.response_id and one.usage.output_tokens != other.usage.output_tokens


def merged(inner: SeenSpan, outer: SeenSpan) -> SeenSpan:
    """The inner span is closer to the wire, and the outer fills in what it lacks."""
    whole = replace(inner, results=inner.results or outer.results)
    if inner.generation and outer.generation:
        own, others = inner.generation, outer.generation
        filled = {name: getattr(own, name) or getattr(others, name) for name in own.__struct_fields__}
        whole.generation = Generation(**filled)
        whole.generation.calls = own.calls if others.calls is None else filled["calls"]
        whole.fault, whole.status = _surer(inner.fault, outer.fault), inner.status or outer.status
    elif inner.call and outer.call:
        whole.call = replace(
            inner.call, id=outer.call.id or inner.call.id, digest=outer.call.digest or inner.call.digest
        )
        whole.fault = inner.fault or outer.fault
    return whole


def _surer(one: Fault | None, other: Fault | None) -> Fault | None:
    if one and one.failure and one.failure.inferred and other and other.failure and not other.failure.inferred:
        return other
    return one or other


def without_twins(calls: list[SeenSpan]) -> list[SeenSpan]:
    """Two tracers that do not know of each other report one model call side by side."""
    kept: list[SeenSpan] = []
    for call in calls:
        for place in range(max(0, len(kept) - _LOOK_BACK), len(kept)) if call.generation else ():
            if _are_twins(kept[place], call):
                kept[place] = merged(call, kept[place])
                break
        else:
            kept.append(call)
    return kept


def _are_twins(earlier: SeenSpan, later: SeenSpan) -> bool:
    one, other = earlier.generation, later.generation
    if not (one and other and one.scope != other.scope and later.start < (earlier.end or 0)):
        return False
    if one.response_id and other.response_id:
        return one.response_id == other.response_id
    if one.usage and other.usage:
        return (
            one.usage.input_tokens == other.usage.input_tokens and one.usage.output_tokens == other.usage.output_tokens
        )
    # One tracer's span may end with the headers and the other's with the body, so they see other faults or none.
    is_at_once = abs(later.start - earlier.start) < _AT_ONCE_S and one.requested == other.requested
    if is_at_once and (earlier.fault or later.fault):
        return True
    causes = {span.fault.failure.cause if span.fault and span.fault.failure else None for span in (earlier, later)}
    return bool(earlier.fault and later.fault and (earlier.fault.is_like(later.fault) or len(causes) == 1))
