"""A trace's spans as a tree, and its model and tool calls, each once however many spans report it."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from lasthop._facts.traces import Fault, Generation, Kind, SeenSpan

_HOLDERS = (Kind.MODEL, Kind.TOOL, Kind.AGENT)
_LOOK_BACK = 8
_AT_ONCE_S = 0.1


class Tree:
    def __init__(self, spans: list[SeenSpan]) -> None:
        self.spans = sorted(spans, key=lambda span: (span.start, span.end or span.start, span.id))
        self.by_id = {span.id: span for span in spans}
        self.tops = [span for span in self.spans if span.parent not in self.by_id]
        self.outermost_first: list[SeenSpan] = list(self.tops)
        self._inside: dict[str | None, list[SeenSpan]] = defaultdict(list)
        """By the id of the nearest model, tool or agent span above them."""
        self._holder: dict[str, str | None] = dict.fromkeys(span.id for span in self.tops)
        self.inside_a_tool: set[str] = set()
        self._descend()
        self.calls = self._calls()

    def _descend(self) -> None:
        children: dict[str | None, list[SeenSpan]] = defaultdict(list)
        for span in self.spans:
            children[span.parent].append(span)
        for span in self.outermost_first:
            holder = span.id if span.kind in _HOLDERS else self._holder[span.id]
            for child in children.get(span.id, ()):
                self._holder[child.id] = holder
                self._inside[holder].append(child)
                if span.kind == Kind.TOOL or span.id in self.inside_a_tool:
                    self.inside_a_tool.add(child.id)
                self.outermost_first.append(child)

    @property
    def has_cycle(self) -> bool:
        return len(self._holder) < len(self.spans)

    def above(self, span: SeenSpan) -> Iterator[SeenSpan]:
        while span.id in self._holder and span.parent in self.by_id:
            span = self.by_id[span.parent or ""]
            yield span

    def replied_at(self, call: SeenSpan) -> float:
        """Google's ADK runs tools and agents inside the model's span, which so ends long after the reply."""
        after = (each.start for each in self._inside.get(call.id, ()) if each.kind in (Kind.TOOL, Kind.AGENT))
        return min(after, default=call.end or call.start)

    def requests_of(self, call: SeenSpan) -> list[SeenSpan]:
        """Its HTTP requests, where those were traced too."""
        return [span for span in self._inside.get(call.id, ()) if span.kind == Kind.HTTP]

    def _calls(self) -> list[SeenSpan]:
        """In the order of their starts."""
        calls = {span.id: span for span in self.spans if span.generation or span.call}
        for span in self.outermost_first:
            if (outer := calls.get(span.id)) is None or not (inside := self._inside.get(span.id)):
                continue
            if outer.generation:
                if any(each.fault for each in inside if each.kind in (Kind.TOOL, Kind.AGENT)):
                    # Google's ADK runs tools inside the model's span, which so gets their exceptions.
                    outer = calls[span.id] = replace(outer, fault=None, status=None)
                inner = [each for each in inside if each.generation]
                if len(inner) == 1 and _are_two_calls(outer, inner[0]):
                    continue
            else:
                inner = [each for each in inside if each.call and outer.call and each.call.tool == outer.call.tool]
                inner = inner if len(inner) == 1 else []
            if len(inner) == 1:
                calls[inner[0].id] = _merged(inner[0], outer)
            if inner:
                del calls[span.id]
        return _without_echoes(list(calls.values()))


def _are_two_calls(outer: SeenSpan, inner: SeenSpan) -> bool:
    one, other = outer.generation or Generation(), inner.generation or Generation()
    if not (one.response_id and other.response_id and one.usage and other.usage):
        return False
    return one.response_id != other.response_id and one.usage.output_tokens != other.usage.output_tokens


def _merged(inner: SeenSpan, outer: SeenSpan) -> SeenSpan:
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


def _without_echoes(calls: list[SeenSpan]) -> list[SeenSpan]:
    """Two tracers that do not know of each other report one model call side by side."""
    kept: list[SeenSpan] = []
    for call in calls:
        for place in range(max(0, len(kept) - _LOOK_BACK), len(kept)) if call.generation else ():
            if _is_echo(kept[place], call):
                kept[place] = _merged(call, kept[place])
                break
        else:
            kept.append(call)
    return kept


def _is_echo(earlier: SeenSpan, later: SeenSpan) -> bool:
    one, other = earlier.generation, later.generation
    if not (one and other and one.scope != other.scope and later.start < (earlier.end or 0)):
        return False
    if one.response_id and other.response_id:
        return one.response_id == other.response_id
    if one.usage and other.usage:
        return (one.usage.input_tokens, one.usage.output_tokens) == (
            other.usage.input_tokens,
            other.usage.output_tokens,
        )
    # One tracer's span may end with the headers and the other's with the body, so they see other faults or none.
    is_at_once = abs(later.start - earlier.start) < _AT_ONCE_S and one.requested == other.requested
    if is_at_once and (earlier.fault or later.fault):
        return True
    causes = {span.fault.failure.cause if span.fault and span.fault.failure else None for span in (earlier, later)}
    return bool(earlier.fault and later.fault and (earlier.fault.is_like(later.fault) or len(causes) == 1))
