"""A trace in, and out the facts that a live run would have recorded. The order of its spans makes no difference."""

from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase

from lasthop._diagnosis.verdicts.calls import UNLISTED
from lasthop._facts import facts as f
from lasthop._facts.records import RunFacts, RunHeader
from lasthop._facts.traces import TRANSCRIPT, TRANSCRIPTS, Generation, Kind, SeenSpan, Signal, Trace
from lasthop._facts.vocabulary import Cause, EffectStatus, Layer, Mode, Outcome, Stage
from lasthop._ingest.assembly.endings import end_of, own_failure
from lasthop._ingest.assembly.pairing import Pairs, ToolUse
from lasthop._ingest.assembly.tree import Tree
from lasthop._rules.tool_results import UNCERTAIN_CODES
from lasthop._runtime.base.frameworks import OUTPUT_TOOL_PREFIX

_TOOL_FAILED = f.Failure.of(Stage.TOOL_EXECUTION.value, Cause.TOOL_FAILED.value)
_MAX_UNREAD_TYPES = 20


def assemble(trace: Trace) -> RunFacts | None:
    """None for the traces that a service sends beside its agent's, such as a health check's."""
    if not (trace.is_imported or any(span.kind in (Kind.MODEL, Kind.TOOL, Kind.AGENT) for span in trace.spans)):
        return None
    tree = Tree(trace.spans)
    return RunFacts(_header(trace, tree), _Assembly(trace, tree).facts)


def _header(trace: Trace, tree: Tree) -> RunHeader:
    def first(values: Iterable[str | None]) -> str | None:
        return next(filter(None, values), None)

    spans = tree.outermost_first
    labels = (span.label for kinds in ((Kind.AGENT,), tuple(Kind)) for span in spans if span.kind in kinds)
    return RunHeader(
        id=trace.id,
        correlation_id=trace.id,
        root_id=trace.id,
        task_key=trace.id,
        agent=trace.agent or first(span.agent for span in spans) or first(labels) or "unnamed",
        started_at=trace.seen_at if trace.source in TRANSCRIPTS else tree.spans[0].start,
        mode=Mode.OBSERVE.value,
        lost_after=0,
        session=first(span.session for span in spans),
        tags=trace.tags,
        source=trace.source,
        place=trace.place,
        trace_id=None if trace.source in TRANSCRIPTS else trace.id,
    )


class _Assembly:
    def __init__(self, trace: Trace, tree: Tree) -> None:
        self._trace, self._tree = trace, tree
        self._is_transcript = trace.source in TRANSCRIPTS
        self._pairs = Pairs(tree.calls, tree.spans[0].results if self._is_transcript else None)
        self._requests: dict[str, int] = {}
        self._failures: dict[str, f.Failure] = {}
        self._failed_questions: dict[str | None, int] = {}
        self._has_unseen_work = self._pairs.has_strays or not any(call.generation for call in tree.calls)
        opening = f.Imported(0, self._time(tree.spans[0].start), unread=_unread_in(trace))
        opening.is_partial = trace.is_partial or any(span.stands_in for span in trace.spans)
        self.facts: list[f.AnyFact] = [opening]
        for call in tree.calls:
            if call.generation:
                self._add_turn(call, call.generation)
            else:
                self._add_tool_call(self._pairs.run_by[call.id], call.start, call.end)
        self._add_end(opening)

    def _time(self, at: float) -> float:
        return self._trace.seen_at if self._is_transcript else at

    def _next(self, at: float) -> tuple[int, float]:
        """The `seq` and the time of the next fact."""
        return len(self.facts), self._time(at)

    def _add_turn(self, span: SeenSpan, generation: Generation) -> None:
        traced, turn = self._tree.requests_of(span), len(self.facts)
        tries: list[SeenSpan | None] = [*traced[:-1]] or [None] * generation.resends
        for earlier in tries:
            request = self._add_request(earlier or span, generation, turn)
            if earlier is not None:
                self._add_response(request, earlier, earlier.status, earlier.fault.failure if earlier.fault else None)
        request_span = traced[-1] if traced else span
        last = self._add_request(request_span, generation, turn)
        self._requests[span.id] = last.seq
        last.results = tuple(map(self._shown, self._pairs.shown_to[span.id]))
        # A trace's messages may be cut short by the tracer's limits, and a framework mends what it
        # logs before sending it. So only messages in a provider's form prove a gap.
        last.orphans = self._pairs.orphans[span.id] if self._trace.source == TRANSCRIPT else 0
        first = self.facts[turn]
        assert isinstance(first, f.RequestSent)
        first.repeats = self._failed_questions.pop(generation.question, None)

        failure = self._turn_failure(span, generation, request_span)
        if failure is not None:
            self._failures[span.id] = failure
            if generation.question:
                self._failed_questions[generation.question] = turn
        ended = self._add_response(last, span, span.status or request_span.status, failure)
        uses = self._pairs.asked_by.get(span.id, [])
        ended.served_model, ended.usage = generation.served, generation.usage
        ended.calls = tuple(f.ProposedCall(use.asked.tool, by_provider=_runs_no_code(use)) for use in uses)
        ended.unseen_calls = generation.calls is None and not uses and not (failure and span.fault)
        self._has_unseen_work |= ended.unseen_calls
        if not failure:
            last.demands_a_call, ended.ignored_demand = generation.demands_a_call, generation.ignored_demand
            ended.call_as_text, ended.tokens_sent = generation.call_as_text, generation.tokens_sent
        for use in uses:
            if use.span is None and not _runs_no_code(use):
                self._add_tool_call(use, ended.at, ended.at if use.shown else None)

    def _add_request(self, span: SeenSpan, generation: Generation, turn: int) -> f.RequestSent:
        seq, at = self._next(span.start)
        layer = None if seq == turn else Layer.TRANSPORT.value
        sent = f.RequestSent(seq, at, turn, self._trace.source, generation.host, generation.requested, layer=layer)
        self.facts.append(sent)
        return sent

    def _add_response(
        self, sent: f.RequestSent, span: SeenSpan, status: int | None, failure: f.Failure | None
    ) -> f.RequestEnded:
        is_open = span.end is None or span.fault is not None
        outcome = Outcome.FAILED if failure else Outcome.UNKNOWN if is_open else Outcome.OK
        is_unanswered = outcome is Outcome.UNKNOWN or (failure and failure.inferred)
        if status or not is_unanswered:
            self.facts.append(f.ResponseBegan(*self._next(span.end or span.start), sent.seq, status))
        ended = f.RequestEnded(*self._next(span.end or span.start), sent.seq, outcome.value, failure)
        self.facts.append(ended)
        return ended

    def _turn_failure(self, span: SeenSpan, generation: Generation, request: SeenSpan) -> f.Failure | None:
        failure = span.fault and span.fault.failure
        if failure and failure.inferred and request.fault and request.fault.failure:
            failure = request.fault.failure
        has_begun = generation.served or generation.usage
        if failure and failure.inferred and failure.cause == Cause.CONNECTION_FAILED and has_begun:
            failure = f.Failure.of(Stage.STREAM_ASSEMBLY.value, Cause.STREAM_INTERRUPTED.value, inferred=True)
        if generation.bad_ending and not (failure and failure.cause != Cause.UNKNOWN):
            failure = f.Failure.of(Stage.RESPONSE_PARSE.value, generation.bad_ending)
        return own_failure(self._trace.id, span, failure) if failure else None

    def _origin(self, use: ToolUse) -> tuple[int, int] | None:
        return None if use.turn is None else (self._requests[use.turn], use.position)

    def _shown(self, use: ToolUse) -> f.ShownResult:
        assert use.shown is not None
        request, position = self._origin(use) or (None, 0)
        return f.ShownResult(use.shown.digest or "", use.shown.outcome, request, position, use.shown.is_raw_error)

    def _add_tool_call(self, use: ToolUse, start: float, end: float | None) -> None:
        tool, span = use.asked.tool, use.span
        is_write = any(fnmatchcase(tool, glob) for glob in self._trace.writes)
        is_read = not is_write and tool != UNLISTED and any(fnmatchcase(tool, glob) for glob in self._trace.reads)
        self._has_unseen_work |= not is_read
        seq, at = self._next(start)
        digest = use.asked.digest or (span.call.digest if span and span.call else None)
        effect_id = f.fact_id(self._trace.id, seq) if is_write else None
        self.facts.append(f.ToolStarted(seq, at, tool, effect_id, digest=digest, origin=self._origin(use)))
        fault = span and span.fault
        # A call that was paused, cancelled or left by a jump has no outcome.
        if end is not None and not (fault and fault.signal not in (None, Signal.OTHER_ARGUMENTS)):
            self._add_tool_end(use, seq, end, is_write)

    def _add_tool_end(self, use: ToolUse, started: int, at: float, is_write: bool) -> None:
        span = use.span
        fault = span.fault if span else None
        result = span.results[0] if span and span.results else use.shown
        ended = f.ToolEnded(*self._next(at), started, Outcome.OK.value)
        if result is not None:
            ended.outcome, ended.digest = result.outcome, result.digest or (use.shown.digest if use.shown else None)
            ended.timeless = result.timeless
            ended.code = result.code if is_write or result.outcome == Outcome.FAILED else None
        if fault:
            ended.code, ended.digest = "refused" if fault.signal else "crashed", ended.digest or fault.digest
        if ended.code:
            ended.outcome = Outcome.FAILED.value
            if not (fault and fault.signal):
                ended.failure = own_failure(self._trace.id, span, _TOOL_FAILED) if span else _TOOL_FAILED
            if span and ended.failure:
                self._failures[span.id] = ended.failure
        ended.effect = self._effect_status(use, ended.code).value if is_write else None
        self.facts.append(ended)

    def _effect_status(self, use: ToolUse, code: str | None) -> EffectStatus:
        if code:  # a write's error is only text here, which may not prove that nothing was written
            return EffectStatus.IN_DOUBT if code in UNCERTAIN_CODES else EffectStatus.FAILED
        # Where tools have spans, a result without one may be a framework's word that the call was not run.
        return EffectStatus.IN_DOUBT if use.span is None and self._pairs.run_by else EffectStatus.DONE

    def _add_end(self, opening: f.Imported) -> None:
        end = end_of(self._trace.id, self._tree, self._failures)
        opening.missing_parents = end.missing_parents
        at = end.at or self.facts[-1].at
        if opening.unread and not (end.failure or end.is_paused):
            end = end._replace(at=None)  # what was not understood may be a failure
        if self._has_unseen_work or end.at is None or end.missing_parents or opening.unread or opening.is_partial:
            self.facts.append(f.BlindSpot(*self._next(at)))
        if end.at is not None and self._failures:
            self.facts.append(f.Recovered(*self._next(at)))  # the end says whether a failure stood
        if end.is_paused:
            self.facts.append(f.Paused(*self._next(at)))
        if end.at is not None:
            self.facts.append(f.RunEnded(*self._next(at), end.failure))


def _unread_in(trace: Trace) -> dict[str, int]:
    kinds = Counter(trace.unread) + Counter(kind for span in trace.spans for kind in span.unread)
    named = dict(sorted(kinds.items(), key=lambda item: (-item[1], item[0]))[:_MAX_UNREAD_TYPES])
    return dict(Counter(named) + Counter(other=kinds.total() - sum(named.values())))


def _runs_no_code(use: ToolUse) -> bool:
    return use.span is None and use.asked.tool.startswith(OUTPUT_TOOL_PREFIX)
