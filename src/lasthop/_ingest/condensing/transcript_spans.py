"""A conversation in, and out condensed spans. Each of the assistant's replies stands for a model call."""

import itertools

from msgspec.structs import replace

from lasthop._facts.facts import Failure
from lasthop._facts.traces import SESSION_LOGS, Fault, Generation, Kind, SeenSpan, ToolAnswer
from lasthop._facts.vocabulary import Outcome, Stage
from lasthop._ingest.condensing.faults import MAX_MESSAGE, logged_failure
from lasthop._ingest.condensing.generations import PLAIN_ENDINGS, note_missing_call
from lasthop._ingest.condensing.usage import usage_of_message
from lasthop._ingest.digests import Digests, short_name
from lasthop._ingest.spans import SPAN_ID, derived_id
from lasthop._ingest.transcript import Closing, Delegated, LoggedReply, LoggedResult, LoggedStep, Prompt, Transcript
from lasthop._wire.endings import BAD_ENDINGS

_ROOT = f"{1:016x}"
_TICK_S = 1e-6


class TranscriptSpans:
    """Their times are places in the conversation, which has no clock. The root has place 1."""

    def __init__(self, transcript: Transcript, digests: Digests, now: float) -> None:
        self._digests, self._now, self._tools = digests, now, transcript.tools
        self._holds_many_tasks = transcript.form in SESSION_LOGS
        self._places, self._tasks = itertools.count(2), itertools.count()
        root = SeenSpan(_ROOT, None, 1, None, Kind.AGENT.value, label=short_name(transcript.agent) or transcript.form)
        self.spans = [root]
        self.messages: dict[str, str] = {}
        """The errors' messages, by span. They are content."""
        closing, root.results = self._add(transcript.steps, next(self._tasks))
        if closing is not None:
            root.end = next(self._places)
            if closing.signal or closing.cause:
                failure = Failure.of(Stage.ORCHESTRATION, closing.cause) if closing.cause else None
                root.fault, self.messages[_ROOT] = Fault(signal=closing.signal, failure=failure), closing.message

    def inside(self, holder: SeenSpan) -> list[SeenSpan]:
        """The model calls, to stand in for the spans that an export has left out of a trace."""
        return [
            replace(
                span, id=derived_id(span.id + holder.id, SPAN_ID), parent=holder.id, start=at, end=at, stands_in=True
            )
            for span in self.spans[1:]
            if (at := holder.start + span.start * _TICK_S)
        ]

    def _add(self, steps: list[LoggedStep], task: int) -> tuple[Closing | None, list[ToolAnswer]]:
        """Gives how the steps ended, and the results that no reply came after."""
        closing: Closing | None = None
        results: list[ToolAnswer] = []
        has_answered = False
        for step in steps:
            match step:
                case LoggedReply():
                    span = self._add_reply(step, results, task)
                    is_cut = bool(span.fault or (span.generation and span.generation.bad_ending))
                    has_answered = not (is_cut or step.calls)
                    is_last = is_cut or (has_answered and _reason_of(step) in PLAIN_ENDINGS)
                    closing, results = Closing() if is_last else None, []
                case LoggedResult():
                    results.append(self._answer(step))
                    closing = closing if closing and closing.signal else None
                case Prompt():
                    closing = None
                    if has_answered and self._holds_many_tasks:
                        task = next(self._tasks)
                case Closing():
                    closing = closing if closing and step == Closing() else step
                case Delegated():
                    results += self._add(step.steps, next(self._tasks))[1]
        return closing, results

    def _add_reply(self, reply: LoggedReply, results: list[ToolAnswer], task: int) -> SeenSpan:
        place, calls = next(self._places), list(map(self._digests.asked, reply.calls))
        # The same call for another question, or by another subagent, is no loop and no repeated write.
        for call in calls if task else ():
            call.digest = call.digest and self._digests.of([task, call.digest])
        generation = Generation(short_name(reply.requested), short_name(reply.served))
        span = SeenSpan(f"{place:016x}", _ROOT, place, place, Kind.MODEL.value, generation=generation, results=results)
        generation.usage = usage_of_message(reply.usage, generation.served or generation.requested, self._now)
        if reply.error is None:
            generation.calls, generation.bad_ending = calls, BAD_ENDINGS.get(_reason_of(reply))
            if self._tools:
                note_missing_call(generation, {"tools": self._tools}, reply.text)
        else:
            self.messages[span.id] = message = reply.error.message[:MAX_MESSAGE]
            span.status, failure = logged_failure(message, reply.error.status, reply.error.code)
            span.fault, generation.requested = Fault(failure=failure), generation.requested or generation.served
            generation.served = generation.served if generation.usage else None
        self.spans.append(span)
        return span

    def _answer(self, result: LoggedResult) -> ToolAnswer:
        answer = self._digests.answered(result.shown)
        return replace(answer, outcome=Outcome.FAILED.value, code="refused") if result.was_not_run else answer


def _reason_of(reply: LoggedReply) -> str:
    return reply.reason.lower()
