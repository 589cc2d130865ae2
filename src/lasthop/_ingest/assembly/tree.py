"""A trace's spans as a tree, and its model and tool calls, each once however many spans report it."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from lasthop._facts.traces import Kind, SeenSpan
from lasthop._ingest.assembly.merging import are_two_calls, merged, without_twins

_HOLDERS = (Kind.MODEL, Kind.TOOL, Kind.AGENT)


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
                if len(inner) == 1 and are_two_calls(outer, inner[0]):
                    continue
            else:
                inner = [each for each in inside if each.call and outer.call and each.call.tool == outer.call.tool]
                inner = inner if len(inner) == 1 else []
            if len(inner) == 1:
                calls[inner[0].id] = merged(inner[0], outer)
            if inner:
                del calls[span.id]
        return without_twins(list(calls.values()))
