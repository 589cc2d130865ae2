"""Tells by its marks what a record of a file is, and gives its spans or conversations."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat
from typing import Any, NamedTuple

from lasthop._facts.traces import TRANSCRIPT
from lasthop._ingest.conversations import atif, gemini_cli
from lasthop._ingest.conversations.gathering import OpenLogs, log_marked_by
from lasthop._ingest.conversations.histories import is_spoken, transcripts_in
from lasthop._ingest.formats import jaeger, langfuse, langsmith, otel_console, otlp_json, phoenix
from lasthop._ingest.json_records import JsonLayout, Record, Splits
from lasthop._ingest.spans import Broken, LostSpan, Stray, TraceSpan, or_broken
from lasthop._ingest.transcript import Transcript
from lasthop._wire.values import Json, fields

EXPECTED = (
    "Expected JSON or JSON Lines: OTLP (`resourceSpans`); spans from Tempo, Jaeger, Langfuse, LangSmith, Phoenix or "
    "OpenTelemetry's console exporter for Python; a session of Claude Code, Codex, Gemini CLI or pi; ATIF; or the "
    "messages of a provider, Pydantic AI or the AI SDK, bare or under a key such as `messages`"
)
CONSOLE = "otel-console"
"""It shares its file with whatever else the program prints."""
_SPAN_BY_SPAN = (CONSOLE, "phoenix", "langsmith")
_OTLP: Splits = {
    resources: {scopes: {"spans": None} for scopes in otlp_json.SCOPES} for resources in otlp_json.RESOURCES
}
_SPAN_FIELDS = ("span_id", "spanId", "parent_span_id", "parentSpanId", "span_parents", "parent_run_id")
_MAX_DEPTH = 3
_MAX_PREAMBLE = 100
_FIRST_ENTRIES = 20

Item = TraceSpan | Transcript | LostSpan | Broken
_Items = Iterator[tuple[str, Item]]


class Unrecognised(Stray):
    def __init__(self) -> None:
        super().__init__("this record is not a trace or a conversation")


class Found(NamedTuple):
    line: int
    source: str
    item: Item


def items_in(records: Iterable[Record]) -> Iterator[Found]:
    return _with_losses(_gathered(records))


def _gathered(records: Iterable[Record]) -> Iterator[Found]:
    sessions = OpenLogs()
    early: list[Record] = []
    """Entries that may belong to a session whose first mark is still to come."""
    for line, record in records:
        if isinstance(record, Broken):
            sessions.note_damage()
            yield Found(line, "", record)
        elif form := sessions.form_of(record):
            sessions.add(form, line, record, [entry for _, entry in early])
            early.clear()
            yield from map(Found._make, sessions.overflow())
        elif (found := _items_of(record)) is not None:
            yield from (Found(line, *each) for each in found)
        elif sessions.add_unknown(line, record):
            continue
        elif "type" in fields(record) and len(early) < _MAX_PREAMBLE:
            early.append((line, record))
        else:
            yield Found(line, "", Unrecognised())
    yield from (Found(line, "", Unrecognised()) for line, _ in early)
    yield from map(Found._make, sessions.rest())


def _with_losses(found: Iterable[Found]) -> Iterator[Found]:
    """Tells the traces around a broken record that it may have been one of their spans."""
    before: tuple[str, str] | None = None
    lost: list[Found] = []
    for each in chain(found, [None]):
        item = each.item if each else None
        if each and isinstance(item, Broken):
            if item.trace_id:
                yield each._replace(item=LostSpan(item.trace_id))
            elif len(lost) < _MAX_PREAMBLE:
                lost.append(each)
        elif each is None or isinstance(item, TraceSpan):
            after = (each.source, item.trace_id) if each and isinstance(item, TraceSpan) else None
            for loss in lost:
                for source, trace_id in filter(None, {before, after}):
                    is_noise = source == CONSOLE and isinstance(loss.item, Stray)
                    # Where a record holds whole traces, a broken one says nothing of those beside it.
                    if not is_noise and (source in _SPAN_BY_SPAN or loss.source or before == after):
                        yield Found(loss.line, source, LostSpan(trace_id))
            before, lost = after, []
        if each:
            yield each


def _items_of(value: Any, depth: int = 0) -> _Items | None:
    """None if it is of no known format."""
    record = fields(value)
    if (spans := _spans_of(record)) is not None:
        return spans
    if atif.is_marked(record):
        return _by_form([atif.transcript_of(record)])
    if gemini_cli.is_header(record) or _is_log(value):
        return (each[1:] for each in _gathered(zip(repeat(0), [record] if record else value)))
    if not any(map(_is_log, record.values())) and (transcripts := transcripts_in(value)):
        return _by_form(transcripts)
    # An unknown tracer's spans hold messages too, and each would pass for a run.
    if depth >= _MAX_DEPTH or not record.keys().isdisjoint(_SPAN_FIELDS):
        return None
    found = [_items_of(each, depth + 1) for each in (value if type(value) is list else record.values())]
    if not any(found):
        return None
    # An export's other fields, such as a count, are no records. The items of its list all are.
    missing = [("", Unrecognised())] if type(value) is list else []
    return chain.from_iterable(each or missing for each in found)


def _is_log(value: object) -> bool:
    return type(value) is list and any(map(log_marked_by, value[:_FIRST_ENTRIES]))


def _spans_of(record: Json) -> _Items | None:
    if any(key in record for key in otlp_json.RESOURCES):
        return zip(repeat("tempo" if "batches" in record else "otlp"), otlp_json.spans_in(record))
    if any(key in record for key in otlp_json.SCOPES):
        return zip(repeat("otlp"), otlp_json.spans_in({"resourceSpans": [record]}))
    for source, is_marked, spans_in in _SPAN_FORMATS:
        if is_marked(record):
            return zip(repeat(source), spans_in(record))
    return None


def _by_form(transcripts: list[Transcript | Broken]) -> _Items:
    return ((each.form if isinstance(each, Transcript) else TRANSCRIPT, each) for each in transcripts)


def _single(span_of: Callable[[Json], TraceSpan]) -> Callable[[Json], Iterator[TraceSpan | Broken]]:
    def spans_in(record: Json) -> Iterator[TraceSpan | Broken]:
        yield or_broken(span_of, record)

    return spans_in


_SPAN_FORMATS = (
    ("jaeger", jaeger.is_trace, jaeger.spans_in),
    ("langfuse", langfuse.is_trace, langfuse.spans_in),
    ("langsmith", langsmith.is_run, langsmith.spans_in),
    ("phoenix", phoenix.is_span, _single(phoenix.span_of)),
    (CONSOLE, otel_console.is_span, _single(otel_console.span_of)),
)
LAYOUT = JsonLayout(
    {**_OTLP, "result": _OTLP},
    is_document=lambda value: not is_spoken(value) and _items_of(value) is not None,
    is_message=lambda value: is_spoken(value) and not log_marked_by(value),
    kept_whole=("child_runs", "subagent_trajectories"),
    envelopes=("result",),
)
