"""Records one HTTP request of a turn: its facts, its tape entry, and what it shows and proposes."""

import functools
import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from lasthop._diagnosis.verdicts.calls import UNLISTED
from lasthop._diagnosis.verdicts.trail import RecordedRequest
from lasthop._facts import facts as f
from lasthop._facts.effects import TurnKnowledge
from lasthop._facts.redaction import redact_text
from lasthop._facts.vocabulary import SUCCESSES, Cause, Layer, Outcome, Stage
from lasthop._rules import limits
from lasthop._rules.history import Reading
from lasthop._rules.outlines import Excerpt
from lasthop._rules.prompt_size import may_be_cut
from lasthop._rules.text_calls import tool_written_in
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.containment import contained
from lasthop._runtime.evaluation import evaluators
from lasthop._runtime.guards import metering
from lasthop._runtime.journal.outbox import Undigested
from lasthop._runtime.prompts import calibration, pins
from lasthop._runtime.state.conversations import OpenConversation
from lasthop._runtime.state.history import SeenRefusal, is_aside
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.state.publishing import SourceTurn
from lasthop._runtime.state.stops import Stop
from lasthop._runtime.state.write_evidence import AskedTurn
from lasthop._runtime.tape.writer import MAX_TAPED_BYTES
from lasthop._runtime.traffic.provider_actions import ProviderActions
from lasthop._runtime.traffic.unguarded import check_tools_that_ran
from lasthop._runtime.traffic.watching import HttpRequest
from lasthop._runtime.turns import joined_calls
from lasthop._runtime.turns.recorded_answers import RecordedAnswers
from lasthop._wire import endings
from lasthop._wire.reply import ModelReply, ReplyCall
from lasthop._wire.request import Api, ModelRequest, ignores
from lasthop._wire.values import TooComplex, name

_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id", "cf-ray")
# No other header is taped, so no cookie or credential is.
_TAPED_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-amzn-errortype", "cf-mitigated")
_MAX_RETRIABLE = 256
_PAUSED = f.Failure.of(Stage.RESPONSE_PARSE, Cause.OUTPUT_TRUNCATED)
_NOT_SENT_BACK = "The provider paused its turn (pause_turn), and the reply was not sent back for it to go on."
_JOINED = f.Failure.of(Stage.RESPONSE_PARSE, Cause.INVALID_JSON)
_MAYBE_JOINED = f.Failure.of(Stage.RESPONSE_PARSE, Cause.INVALID_JSON, inferred=True)
_ONE_INDEX = "The stream gave several tool calls one index, which many clients join into one broken call."
_TOOL_NAME = re.compile(r"[\w.:/-]{1,128}", re.ASCII)


class Sending(NamedTuple):
    model_request: ModelRequest
    request: HttpRequest
    turn: int | None
    """Set if this is known to send a turn again."""
    is_nested: bool
    layer: Layer | None = None
    is_poll: bool = False
    """Then `request` is the one that began the turn."""


class RequestEnd(NamedTuple):
    """How one request ended."""

    outcome: Outcome
    failure: f.Failure | None = None
    message: str = ""
    unseen_calls: bool = False
    error: str | None = None
    """The name of the exception that cut it."""
    was_resent: bool = False


class RequestLog:
    """Writes down one request of a turn. A turn is one question to the model, however often it is sent."""

    def __init__(self, run: LiveRun, sending: Sending, *, may_be_served: bool) -> None:
        """Raises Halt where a replay cannot go on."""
        self.status: int | None = None
        self.model_request = sending.model_request
        self._run = run
        self._sending = sending
        self._catalog = run.attempt.catalog
        self._headers: dict[str, str] = {}
        self._captured: bytearray | None = bytearray()
        self._knows: TurnKnowledge | None = None
        self._is_aside = is_aside.get() or sending.model_request.is_compaction
        self._actions: ProviderActions | None = None
        self._conversation: OpenConversation | None = None
        with contained:
            self._conversation = run.attempt.gate.conversations.of_request(
                self.model_request.tools, sending.request.body
            )
        if not self._is_aside:
            run.turns.conversation = self._conversation
        self._answers = RecordedAnswers(run, self.model_request, sending.request.body, self._conversation)
        self.served = self._answers.take(self._runs_no_code) if may_be_served else None

        request, self._retried = sending.request, self._turn_retried()
        self._host = request.host
        self._address = f"{request.scheme}://{self._host}/{request.path.split('/')[1]}"
        self._seq = self.turn = 0
        self._reading = Reading()
        self._result_texts: list[str] = []
        self._excerpt: Excerpt | None = None
        self._began: f.ResponseBegan | None = None
        self._undeclared: list[f.ProposedCall] = []
        self._has_usage_to_charge = False
        with contained, suppress(TooComplex, RecursionError):
            self._reading, self._result_texts, excerpt = run.turns.history.read(sending.request.body)
            self._excerpt = None if self._is_aside else excerpt
        if self._conversation is not None and self._conversation.is_starting_over:
            self._reading.lost = 0
        for place, result in enumerate(self._reading.results):
            if self._catalog.is_decorated(result.tool or ""):
                self._result_texts[place] = ""  # the call's own fact has its digests
            # Any other name is only something that the history says.
            is_undeclared = result.tool in self.model_request.tools and not self._catalog.find(result.tool or "")
            result.tool = redact_text(result.tool or "") if is_undeclared else None

    def charge_request(self) -> Stop | None:
        """Waits for the store."""
        run, layer = self._run, self._retried and self._retried[1]
        for result in self._reading.results:
            if result.tool and result.outcome in SUCCESSES:
                metering.note_success(run, result.tool)
        if self.served is not None:
            return None
        is_new = self._retried is None
        is_retry = layer is not None or (is_new and self._reading.repeats is not None)
        return metering.charge(run, limits.of_request(run.header.limits, is_new_turn=is_new, is_retry=is_retry))

    def sent(self) -> None:
        run, sending, asked, reading = self._run, self._sending, self.model_request, self._reading
        self._seq = run.next_seq()
        self.turn, layer = self._retried or (self._seq, None)
        fact = f.RequestSent(
            *(self._seq, run.now(), self.turn, asked.api, self._host),
            model=asked.model and redact_text(asked.model),
            offers_undeclared=any(not self._is_declared(tool) for tool in asked.tools),
            layer=layer,
            served=self.served is not None,
            repeats=None if self._retried else reading.repeats,
            results=tuple(reading.results),
            prompt_differed=self.served is not None and self.served.prompt_differed,
            is_poll=sending.is_poll,
            messages=reading.messages,
            demands_a_call=asked.demands is not None,
        )
        if not self._is_aside:
            fact.orphans, fact.lost, fact.context_limit = reading.orphans, reading.lost, run.turns.context_limit
            with contained, suppress(TooComplex, RecursionError):
                fact.pins_missing = (
                    pins.missing_from(run, sending.request.body) if reading.is_whole and not self.served else 0
                )
        with contained, suppress(TooComplex, RecursionError):
            fact.feedback = run.attempt.publishing.feedback_in(sending.request.body)
        if (joinable := run.turns.joinable) is not None:
            with contained, suppress(TooComplex, RecursionError):
                if joined_calls.shows_them_joined(sending.request.body, joinable):
                    fact.failure, run.turns.joinable = run.first_seen(_JOINED, fact.seq, _ONE_INDEX), None
        is_new_question = not self._retried and all(result.proposed_by is None for result in reading.results)
        may_go_on = is_new_question and bool(run.header.session or run.attempt.publishing.steps)
        run.put(Undigested(fact, self._complete_sent, may_go_on) if may_go_on or fact.results else fact)
        check_tools_that_ran(run, reading.ran)
        if self.served is None:
            self._actions = ProviderActions(run, asked, sending.request)
        run.attempt.content.saw_request(sending.request.body)
        with contained:
            self._knows = run.attempt.gate.evidence.turn_begins(sending.request.body)

    def _complete_sent(self, fact: f.RequestSent, may_go_on: bool) -> None:
        """In the writer's thread, as `_complete_ended` is."""
        history = self._run.turns.history
        for result, text in zip(fact.results, self._result_texts, strict=True):
            result.timeless = history.timeless(text)
        if may_go_on and self._excerpt and len((outline := history.outliner.outline(self._excerpt)).marks) > 1:
            fact.outline = outline

    def _complete_ended(self, fact: f.RequestEnded, reply: ModelReply) -> None:
        history, body = self._run.turns.history, self._sending.request.body
        if self._excerpt and self._run.header.session and not self._reading.has_open_calls:
            fact.outline = history.outliner.outline(self._excerpt, reply)
        if may_be_cut(len(body), fact.usage) and not self.model_request.is_compaction:
            with suppress(TooComplex, RecursionError):
                fact.tokens_sent = history.sizes.cut_from(body, fact.usage)

    def provider_may_have_acted(self, ending: RequestEnd, reply: ModelReply | None, *, is_a_turn: bool) -> bool:
        was_sent = ending.failure is None or ending.failure.cause != Cause.CONNECTION_FAILED
        return bool(self._actions and self._actions.ended(self.status, reply, was_sent=was_sent, is_a_turn=is_a_turn))

    @property
    def has_reply_to_charge(self) -> bool:
        return self._has_usage_to_charge or bool(self._undeclared)

    def charge_reply(self) -> Stop | None:
        """Waits for the store. Lasthop does not see an undeclared tool run, so its call is judged before it is seen."""
        run = self._run
        calls = [metering.asked_call(run, call.tool, call.digest) for call in self._undeclared]
        stop = metering.charge(run, (each for call in calls for each in limits.of_call(run.header.limits, call)))
        if stop is None or not calls:
            return None
        run.put(f.Withheld(run.next_seq(), run.now(), self._seq))
        return stop

    def _turn_retried(self) -> tuple[int, Layer | None] | None:
        """The turn that this request sends again. Some SDKs say whether there is one."""
        sending, waiting = self._sending, self._run.turns.retriable
        if sending.is_poll and sending.turn is not None:
            return sending.turn, None
        is_first_try = waiting and _says_first_try(sending.request.headers)
        for entry in reversed(list(waiting)):
            body_hash, turn, was_redirected = entry
            if turn == sending.turn or (
                sending.turn is None
                and body_hash == hash(sending.request.body)
                and (was_redirected or not is_first_try)
            ):
                try:
                    waiting.remove(entry)
                except ValueError:  # a parallel request took it
                    continue
                return turn, None if was_redirected else sending.layer or Layer.TRANSPORT
        return None if sending.turn is None else (sending.turn, sending.layer or Layer.TRANSPORT)

    def responded(self, status: int, headers: dict[str, str], reply: ModelReply | None) -> None:
        run, self.status = self._run, status
        self._headers = {header: headers[header][:200] for header in _TAPED_HEADERS if header in headers}
        request_id = next((name(headers[header]) for header in _REQUEST_ID_HEADERS if header in headers), None)
        request_id = request_id and redact_text(request_id)
        self._began = f.ResponseBegan(run.next_seq(), run.now(), self._seq, status, request_id)
        run.put(self._began)
        run.attempt.content.values.append(reply)
        if reply is not None and not self._is_aside:
            # From now, since a streaming chat may propose a block before the reply has ended.
            runs = [each.header.id for each in run.ancestry()]
            run.attempt.publishing.sources.append(
                SourceTurn(f.fact_id(run.header.id, self.turn), runs, reply, self._excerpt)
            )

    def capture(self, decoded: bytes) -> None:
        if self._captured is not None:
            self._captured += decoded
            if len(self._captured) > MAX_TAPED_BYTES:
                self._captured = None

    def ended(self, ending: RequestEnd, reply: ModelReply | None, *, streamed: bool) -> f.Failure | None:
        run, failure = self._run, ending.failure
        fact = f.RequestEnded(
            run.next_seq(),
            run.now(),
            self._seq,
            ending.outcome,
            failure,
            streamed,
            unseen_calls=ending.unseen_calls,
        )
        try:
            if reply is not None:
                self._add_reply(fact, reply)
            if failure is not None:
                if reply is not None and reply.error is None:
                    run.attempt.content.values.append(self._captured)
                fact.failure = run.first_seen(failure, fact.seq, ending.message)
        finally:
            is_healthy = reply is not None and fact.outcome == Outcome.OK
            run.put(Undigested(fact, self._complete_ended, reply) if is_healthy else fact)
        if failure is not None:
            run.turns.history.failed(self._reading, self.turn)
        if fact.failure is not None and self.status is not None and ending.error is None:
            run.turns.refusals.append(
                SeenRefusal(self._sending.request.path, self.status, ending.message, fact.failure)
            )
        if reply is not None and reply.deferred:
            run.turns.deferred[reply.response_id] = self._sending._replace(turn=self.turn, is_poll=True)
        elif run.has_limits and self.served is None and RecordedRequest(None, self._began, fact).may_have_cost:
            self._has_usage_to_charge = metering.note_usage(run, fact)
        if ending.outcome is not Outcome.UNKNOWN:
            run.turn_ended(fact.failure, self.status)
        is_redirect = self.status is not None and 300 <= self.status < 400
        if is_redirect or (failure and not streamed and failure.stage != Stage.RESPONSE_PARSE):
            run.turns.retriable.append((hash(self._sending.request.body), self.turn, is_redirect))
            del run.turns.retriable[:-_MAX_RETRIABLE]

        if self._sending.is_poll and reply is not None and reply.finished:
            run.turns.deferred[reply.response_id] = None

        if ending.outcome is Outcome.OK and self._captured is not None:
            self._answers.keep(self._headers, bytes(self._captured), self.served)

        self._note_proposals(reply if ending.outcome is Outcome.OK else None)
        if run.keeps_content:
            self._tape(fact, ending._replace(was_resent=ending.was_resent or is_redirect), reply)
        run.save_if_short_lived()
        return fact.failure

    def _note_proposals(self, healthy: ModelReply | None) -> None:
        run, served = self._run, self.served
        asked = AskedTurn(run.header.id, self._seq, self._sending.request.body, self._conversation)
        if served is not None:
            asked = asked._replace(is_served=True, is_stale=served.is_stale, prompt_differed=served.prompt_differed)
        if known := run.attempt.gate.evidence.turn_ended(self._knows, healthy, asked):
            run.put(known)
        if self._conversation is not None:
            self._conversation.ended(healthy)
        if healthy is not None and healthy.asks_for_approval:
            run.put(f.Awaiting(run.next_seq(), run.now()))

    def _tape(self, fact: f.RequestEnded, ending: RequestEnd, reply: ModelReply | None) -> None:
        run, asked, known = self._run, self.model_request, self._answers.question
        tape_writer, captured, self._captured = run.attempt.tape_writer, self._captured, None
        draft = tape_writer.draft_request(
            (lambda: known) if known else functools.partial(tape_writer.question, asked, self._sending.request.body),
            None if captured is None else bytes(captured),
            reply,
            run_id=run.header.id,
            seq=fact.seq,
            at=fact.at,
            nested=self._sending.is_nested,
            api=asked.api.value,
            model=asked.model,
            turn=self.turn,
            generated_at=self.served.entry.generated_at if self.served else time.time(),
            status=self.status,
            headers=self._headers,
            error=ending.error,
            is_healthy=ending.outcome is Outcome.OK,
            was_resent=ending.was_resent,
            conversation=self._conversation and self._conversation.id,
        )
        run.put(draft)

    def _add_reply(self, fact: f.RequestEnded, reply: ModelReply) -> None:
        fact.served_model = reply.model and redact_text(reply.model)
        fact.has_unknown_ending = reply.has_unknown_ending
        if self.served is None and (usage := reply.usage_at(self._address, self.model_request.model)):
            fact.usage = usage
            if self.model_request.api is not Api.OLLAMA:
                fact.price_as, fact.price_at = fact.served_model or self.model_request.model, self._address
        if fact.outcome == Outcome.OK:
            self._add_healthy_reply(fact, reply)

    def _add_healthy_reply(self, fact: f.RequestEnded, reply: ModelReply) -> None:
        run, body = self._run, self._sending.request.body
        fact.calls = tuple(
            map(self._proposed, reply.calls.values(), run.turns.history.replied(self._reading, self._seq, reply))
        )
        self._reading.has_open_calls = not all(
            call.by_provider or call.tool.startswith(frameworks.OUTPUT_TOOL_PREFIX) for call in fact.calls
        )
        run.turns.broken_calls.clear()
        fact.is_continued = reply.reason in endings.CONTINUED
        if reply.reason == endings.PAUSE:
            fact.unless_sent_back = run.first_seen(_PAUSED, fact.seq, _NOT_SENT_BACK)
        run.turns.joinable = reply if reply.merged_calls else None
        # A declared tool is seen to run. Of another, only the client can tell that it will not.
        if reply.merged_calls and (all(call.declared for call in fact.calls) or joined_calls.is_read_by_a_joiner()):
            fact.unless_called = run.first_seen(_MAYBE_JOINED, fact.seq, _ONE_INDEX)
        if self.model_request.tools and not (self._is_aside or fact.is_continued or fact.unless_sent_back):
            with contained:
                self._note_missing_call(fact, reply)
        if run.has_limits:
            self._undeclared = [call for call in fact.calls if not (call.by_provider or self._catalog.find(call.tool))]
        if evaluators and not self._is_aside:
            output = (
                json.dumps(call.values, ensure_ascii=False) for call in reply.calls.values() if self._runs_no_code(call)
            )
            run.turns.last_answer = body, "".join(reply.text) or next(output, "")
        if fact.usage and fact.usage.input_tokens and not self._is_aside:
            calibration.note_usage(run, body, fact.usage.input_tokens)

    def _note_missing_call(self, fact: f.RequestEnded, reply: ModelReply) -> None:
        asked, called = self.model_request, [call.name for call in reply.calls.values()]
        if reply.deferred or reply.asks_for_approval or (called and asked.demands is None):
            return
        text = "" if called else "".join(reply.text)
        written = tool_written_in(text, asked.tools)
        # A framework also takes its structured output from the text.
        is_output = text.lstrip().startswith(("{", "```")) and any(map(self._is_frameworks_own, asked.tools))
        if self._is_frameworks_own(written) if written else is_output:
            return
        fact.call_as_text = written and redact_text(written)
        if not (reply.has_content or reply.used_own_tool) and ignores(asked.demands, called):
            fact.ignored_demand = tuple(map(redact_text, asked.demands or ()))

    def _proposed(self, call: ReplyCall, digest: str) -> f.ProposedCall:
        """A name that the model made up is something that it said, and so content."""
        offered, is_declared = self.model_request.tools, self._catalog.find(call.name) is not None
        is_built_in = call.arguments is None and call.parsed is None
        is_real = _TOOL_NAME.fullmatch(call.name) and (
            call.name in offered
            or not offered
            or is_declared
            or is_built_in
            or limits.names(self._run.header.limits, call.name)
        )
        return f.ProposedCall(
            redact_text(call.name) if is_real else UNLISTED,
            self._catalog.is_decorated(call.name),
            self._runs_no_code(call),
            digest,
        )

    def _is_frameworks_own(self, tool: str) -> bool:
        is_offered_as_own = tool in self._run.attempt.output_tools or tool in frameworks.own_tools
        return is_offered_as_own and not self._catalog.is_declared_by_name(tool)

    def _runs_no_code(self, call: ReplyCall) -> bool:
        return call.by_provider or self._is_frameworks_own(call.name)

    def _is_declared(self, tool: str) -> bool:
        return self._catalog.find(tool) is not None or self._is_frameworks_own(tool)


def _says_first_try(headers: Mapping[str, str]) -> bool:
    return headers.get("x-stainless-retry-count") == "0" or "attempt=1" in headers.get("amz-sdk-request", "").split(
        "; "
    )
