"""Tells by its shape what a record of a file is, and gives its spans or conversations."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from operator import attrgetter
from typing import Any, NamedTuple

from lasthop._facts.traces import TRANSCRIPT
from lasthop._ingest.formats import jaeger, langfuse, otlp_json
from lasthop._ingest.formats.transcripts import Owner, Transcript, as_fields, is_spoken, owner_of, transcripts_in
from lasthop._ingest.intake import MAX_SPANS
from lasthop._ingest.json_records import JsonLayout, Record, Splits
from lasthop._ingest.spans import Broken, TraceSpan
from lasthop._wire.values import fields

EXPECTED = (
    "Expected JSON or JSON Lines: OTLP (`resourceSpans`), a Tempo (`batches`) or Jaeger (`data`) export, a Langfuse "
    "download (`observations`), or chat messages with a `role`, bare or under a key such as `messages`"
)
_OTLP: Splits = {
    resources: {scopes: {"spans": None} for scopes in otlp_json.SCOPES} for resources in otlp_json.RESOURCES
}
_MAX_DEPTH = 3


class Unrecognised(Broken):
    def __init__(self) -> None:
        super().__init__("this record is not a trace or a conversation")


class Found(NamedTuple):
    line: int
    source: str
    item: TraceSpan | Transcript | Broken


def items_in(records: Iterable[Record]) -> Iterator[Found]:
    loose = _LooseMessages()
    for line, record in records:
        if isinstance(record, Broken):
            yield Found(line, "", record)
        elif is_spoken(record):
            loose.add(line, record)
            yield from loose.overflow()
        elif (found := _items_of(record)) is not None:
            yield from (Found(line, *each) for each in found)
        elif not (loose.held and "type" in fields(record)):  # a chat's log has other events between its messages
            yield Found(line, "", Unrecognised())
    yield from loose.rest()


class _LooseMessages:
    """Messages that stand outside any list are one conversation, or one for each session that they name."""

    def __init__(self) -> None:
        self.held = 0
        self._by_owner: dict[Owner | None, tuple[int, list[Any]]] = {}
        """Each conversation with its first line. The one that has been quiet longest comes first."""

    def add(self, line: int, message: Any) -> None:
        owner = owner_of(message)
        _, messages = self._by_owner[owner] = self._by_owner.pop(owner, (line, []))
        if len(messages) <= MAX_SPANS:  # one too many is kept, for the intake to refuse the whole
            messages.append(message)
            self.held += 1

    def overflow(self) -> Iterator[Found]:
        while self.held > MAX_SPANS and len(self._by_owner) > 1:
            yield self._take(next(iter(self._by_owner)))

    def rest(self) -> list[Found]:
        return sorted(map(self._take, list(self._by_owner)), key=attrgetter("line"))

    def _take(self, owner: Owner | None) -> Found:
        line, messages = self._by_owner.pop(owner)
        self.held -= len(messages)
        return Found(line, TRANSCRIPT, Transcript(messages, as_fields(owner)))


def _items_of(value: Any, depth: int = 0) -> Iterator[tuple[str, TraceSpan | Transcript | Broken]] | None:
    """None if it is of no known format. Nothing is read until the first item is asked for."""
    record = fields(value)
    if any(key in record for key in otlp_json.RESOURCES):
        return zip(repeat("tempo" if "batches" in record else "otlp"), otlp_json.spans_in(record))
    if any(key in record for key in otlp_json.SCOPES):
        return zip(repeat("otlp"), otlp_json.spans_in({"resourceSpans": [record]}))
    if jaeger.is_trace(record):
        return zip(repeat("jaeger"), jaeger.spans_in(record))
    if langfuse.is_trace(record):
        return zip(repeat("langfuse"), langfuse.spans_in(record))
    if transcripts := transcripts_in(value):
        return zip(repeat(TRANSCRIPT), transcripts)
    inside = value if type(value) is list else record.values()
    found = [_items_of(each, depth + 1) for each in inside] if depth < _MAX_DEPTH else []
    if not any(found):
        return None
    # An export's other fields, such as a count, are no records. The items of its list all are.
    missing = [("", Unrecognised())] if type(value) is list else []
    return chain.from_iterable(each or missing for each in found)


LAYOUT = JsonLayout({**_OTLP, "result": _OTLP}, lambda value: _items_of(value) is not None, is_spoken)
