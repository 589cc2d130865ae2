"""Condenses spans and conversations, and stores them a few traces at a time."""

import time
from collections import Counter
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from lasthop._facts.echoes import one_line
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import Message
from lasthop._facts.traces import TRANSCRIPTS, SeenSpan, Trace, message_seq
from lasthop._ingest.assembly.assemble import assemble
from lasthop._ingest.condensing.condense import condensed
from lasthop._ingest.condensing.transcript_spans import TranscriptSpans
from lasthop._ingest.conversations.histories import transcript_of
from lasthop._ingest.digests import Digests
from lasthop._ingest.spans import MAX_SPANS, UNREADABLE, Broken, LostSpan, TraceSpan
from lasthop._ingest.transcript import Transcript
from lasthop._runtime.base.settings import Settings
from lasthop._wire.values import TooComplex

if TYPE_CHECKING:
    from lasthop._store.store import Store

TOO_MANY_SPANS = f"a trace has more than {MAX_SPANS:,} spans"
# On SQLite a guarded write waits for the transaction, so it is kept short.
_SPANS_AT_ONCE = 2000
_TICK_S = 1e-6


class Intake:
    def __init__(
        self,
        store: "Store",
        settings: Settings,
        *,
        import_id: str | None = None,
        agent: str | None = None,
        patience_s: float = 30,
    ) -> None:
        self.new_runs = 0
        self.rejected: Counter[str] = Counter()
        """Spans that the store did not take, by reason."""
        self._store, self._settings, self._import_id, self._agent = store, settings, import_id, agent
        self._patience_s = patience_s
        self._key = store.secret.keyed("traces").encode()
        self._waiting: dict[str, tuple[Trace, Digests]] = {}
        self._messages: list[Message] = []
        self._lost: Counter[str] = Counter()
        """The spans that could not be read, by trace."""
        self._imported: set[str] = set()
        self._size = self._largest = 0
        self._seen_at = 0.0

    def add(self, item: TraceSpan | Transcript | LostSpan | Broken, source: str, place: str | None = None) -> None:
        """Raises `Broken`."""
        if isinstance(item, Broken):
            raise item
        try:
            if isinstance(item, TraceSpan):
                self._add_span(item, source, place)
            elif isinstance(item, LostSpan):
                self._add_loss(item.trace_id, source)
            else:
                self._add_transcript(item, place)
        except (RecursionError, TooComplex):
            if isinstance(item, TraceSpan):
                self._add_loss(item.trace_id, source)
            raise Broken("it holds JSON that is nested too deeply or has too many values") from None
        # A long trace is rebuilt with every part of it, so its parts grow with it.
        if self._size >= max(_SPANS_AT_ONCE, self._largest):
            self.flush()

    def _add_span(self, span: TraceSpan, source: str, place: str | None) -> None:
        trace, digests = self._waiting.get(span.trace_id) or self._new_trace(span.trace_id, source, place)
        seen, message = condensed(span, digests)
        self._keep(trace, digests, [seen])
        self._keep_message(trace, span.id, message)
        if span.history:
            told = transcript_of(span.history, {})
            self._keep(trace, digests, TranscriptSpans(told, digests, span.start).inside(seen))
        if self._import_id:
            self._imported.add(trace.id)

    def _add_loss(self, trace_id: str, source: str) -> None:
        self._lost[trace_id] += 1
        if trace_id in self._imported and trace_id not in self._waiting:
            self._waiting[trace_id] = self._new_trace(trace_id, source, None)

    def _keep_message(self, trace: Trace, span_id: str, message: str) -> None:
        if message and (days := self._settings.tape_days):
            # None of it goes into a report: which of its words are the user's cannot be told here.
            kept = Message(trace.id, message_seq(span_id), one_line(message), "", time.time() + days * DAY_S)
            self._messages.append(kept)

    def _add_transcript(self, transcript: Transcript, place: str | None) -> None:
        if len(transcript.steps) > MAX_SPANS:
            raise Broken(f"a conversation has more than {MAX_SPANS:,} messages")
        if (trace_id := transcript.id) not in self._waiting:
            trace, digests = self._new_trace(trace_id, transcript.form, place)
            trace.tags, trace.unread, trace.is_partial = transcript.tags, dict(transcript.unread), transcript.is_partial
            made = TranscriptSpans(transcript, digests, trace.seen_at)
            self._keep(trace, digests, made.spans)
            for span_id, message in made.messages.items():
                self._keep_message(trace, span_id, message)

    def _new_trace(self, trace_id: str, source: str, place: str | None) -> tuple[Trace, Digests]:
        self._seen_at = max(time.time(), self._seen_at + _TICK_S)
        tools, is_imported = (self._settings.writes, self._settings.reads), self._import_id is not None
        trace = Trace(trace_id, source, [], self._seen_at, *tools, is_imported, self._agent, place)
        return trace, Digests(self._key, trace_id)

    def _keep(self, trace: Trace, digests: Digests, spans: list[SeenSpan]) -> None:
        self._waiting[trace.id] = trace, digests
        trace.spans += spans
        self._size += len(spans)

    def flush(self) -> None:
        """Returns when all that was added is committed."""
        if self._waiting:
            self._largest = 0
            arrived = [trace for trace, _ in self._waiting.values()]
            self.new_runs += self._store.traces.add(
                arrived, self._messages, self._merged, assemble, self._import_id, self._patience_s
            )
        self._waiting, self._messages, self._size = {}, [], 0

    def _merged(self, stored: Trace | None, arrived: Trace) -> Trace:
        before = stored or arrived
        # A conversation comes whole, and what an earlier version made of it must not mix with that.
        whole = arrived if arrived.source in TRANSCRIPTS else self._with_spans(stored, arrived)
        return replace(
            whole,
            seen_at=before.seen_at,
            place=before.place,
            writes=arrived.writes or before.writes,
            reads=arrived.reads or before.reads,
            agent=arrived.agent or before.agent,
            is_imported=arrived.is_imported or before.is_imported,
        )

    def _with_spans(self, stored: Trace | None, arrived: Trace) -> Trace:
        spans = {span.id: span for span in stored.spans} if stored else {}
        known_before = set(spans)
        for span in arrived.spans:
            if known := spans.get(span.id):
                spans[span.id] = known if known == span else max(known, span, key=_completeness)
            elif len(spans) < MAX_SPANS:
                spans[span.id] = span
            else:
                self.rejected[TOO_MANY_SPANS] += 1
                self._lost[arrived.id] += 1
        self._largest = max(self._largest, len(spans))
        kept = list(spans.values())
        if any((span.generation or span.call) and not span.stands_in for span in kept):
            kept = [span for span in kept if not span.stands_in]
        # What an earlier import lost counts until a new span comes, as from the mended file.
        unread = stored.unread if stored and not {span.id for span in kept} - known_before else {}
        lost = self._lost[arrived.id]
        return replace(stored or arrived, spans=kept, unread={UNREADABLE: lost} if lost else unread)


def _completeness(span: SeenSpan) -> tuple[float, int, bytes]:
    """Of two reports of one span, the same wins whichever came first."""
    encoded = msgspec.json.encode(span)
    return span.end or 0, len(encoded), encoded
