"""Tells by its shape what a record of a file is, and gives its spans or conversations."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from operator import attrgetter
from typing import Any, NamedTuple

from lasthop._facts.traces import TRANSCRIPT
from lasthop._ingest.formats import jaeger, langfuse, otlp_json
from lasthop._ingest.formats.transcripts import Transcript, is_spoken, owner_of, transcripts_in
from lasthop._ingest.intake import MAX_SPANS
from lasthop._ingest.json_records import Layout, Record, Splits
from lasthop._ingest.spans import Broken, Span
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
    item: Span | Transcript | Broken


def items_in(records: Iterable[Record]) -> Iterator[Found]:
    """Messages that stand outside any list are one conversation, or one for each session that they name."""
    loose: dict[tuple[str, str] | None, tuple[int, list[Any]]] = {}
    held = 0
    for line, record in records:
        if isinstance(record, Broken):
            yield Found(line, "", record)
        elif is_spoken(record):
            owner = owner_of(record)
            loose[owner] = loose.pop(owner, (line, []))  # the one that has been quiet longest comes first
            if len(messages := loose[owner][1]) <= MAX_SPANS:
                messages.append(record)
                held += 1
            while held > MAX_SPANS and len(loose) > 1:
                oldest = next(iter(loose))
                held -= len(loose[oldest][1])
                yield _gathered(oldest, *loose.pop(oldest))
        elif (found := _items_of(record)) is not None:
            yield from (Found(line, *each) for each in found)
        elif not (loose and "type" in fields(record)):  # a chat's log has other events between its messages
            yield Found(line, "", Unrecognised())
    yield from sorted((_gathered(owner, *each) for owner, each in loose.items()), key=attrgetter("line"))


def _gathered(owner: tuple[str, str] | None, line: int, messages: list[Any]) -> Found:
    return Found(line, TRANSCRIPT, Transcript(messages, dict([owner] if owner else [])))


def _items_of(value: Any, depth: int = 0) -> Iterator[tuple[str, Span | Transcript | Broken]] | None:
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


LAYOUT = Layout({**_OTLP, "result": _OTLP}, lambda value: _items_of(value) is not None, is_spoken)
