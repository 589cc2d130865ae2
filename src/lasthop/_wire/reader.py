"""Follows one successful response's body, and says how much of it a client may safely see."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import msgspec

from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause, Owner, Stage
from lasthop._wire.classify import classify
from lasthop._wire.formats import FORMATS
from lasthop._wire.framing import DONE, MALFORMED, AwsEventStream, Event, Framer, JsonLines, ServerSentEvents
from lasthop._wire.provider_error import carries_error, read_error
from lasthop._wire.reply import ModelReply
from lasthop._wire.request import Api, ModelRequest
from lasthop._wire.values import NOT_JSON, Json, TooComplex, objects, parse

_SSE_OPENINGS = (b"data:", b"event:", b"id:", b"retry:", b"error:", b":")
_ENDINGS_BY_THE_SERVER = (Cause.PROVIDER_ERROR, Cause.OVERLOADED, Cause.STREAM_INTERRUPTED, Cause.PROVIDER_TIMEOUT)
_LINES_TYPES = ("application/x-ndjson", "application/ndjson", "application/stream+json")
_PADDING = b" \t\r\n\xef\xbb\xbf"


class ReplyCheck(msgspec.Struct, frozen=True):
    """Whether a reply is healthy, and if not, why."""

    failure: Failure | None = None
    message: str = ""
    broken: bool = False
    """A client must not go on as if this reply were whole."""


class ReplyReader:
    """Feed it the decoded body. It raises TooComplex rather than hold more than `limit` bytes."""

    def __init__(self, request: ModelRequest, headers: Mapping[str, str], limit: int) -> None:
        self.reply = FORMATS[request.api]()
        self.reply.add_usage({"serviceTier": headers.get("x-gemini-service-tier")})
        self.received = 0
        self.hold_from: int | None = None
        """The offset from which bytes must wait for the judgement, because a client could run a tool on them."""
        self._calls_from: int | None = None
        self._request = request
        self._headers = headers
        self._limit = limit
        self._content_type = headers.get("content-type", "").lower()
        self._has_lines = request.api in (Api.OLLAMA, Api.COHERE)
        self._body = bytearray()
        self._framer: Framer | None = None
        self._is_one_document = False
        self._has_events = False
        self._malformed = False

    @property
    def streamed(self) -> bool:
        return self._framer is not None or self._has_events

    @property
    def free_of_calls_until(self) -> int:
        """Before this offset there are only whole events, and no piece of a tool call."""
        return (self._framer.whole_until if self._framer else 0) if self._calls_from is None else self._calls_from

    @property
    def may_be_other_traffic(self) -> bool:
        """Neither the request nor the reply has shown that this is a model call."""
        reply = self.reply
        is_shown = reply.model or reply.has_text or reply.has_answer or reply.error or reply.finished
        return not (self._request.is_certain or is_shown)

    @property
    def is_decided(self) -> bool:
        """No later byte can change the judgement."""
        return self.reply.ended or (self.reply.error is not None and (bool(self.reply.calls) or self._is_aws_stream))

    @property
    def _is_aws_stream(self) -> bool:
        """Its clients raise at an error, and neither read on nor close the body."""
        return isinstance(self._framer, AwsEventStream)

    def feed(self, data: bytes) -> None:
        self.received += len(data)
        if self._framer is None:
            self._body += data
            self._framer = None if self._is_one_document else self._choose_framer()
            if self._framer is not None:
                data, self._body = bytes(self._body), bytearray()
        if self._framer is not None:
            self._read_events(self._framer.feed(data))
        held = 0 if self.hold_from is None else self.received - self.hold_from
        if (self._framer.buffered if self._framer else len(self._body)) + max(held, self.reply.size) > self._limit:
            raise TooComplex

    def judge(self) -> ReplyCheck:
        """The judgement on a body that has ended in good order, or is decided."""
        if self._framer is not None:
            self._read_events(self._framer.close())
        elif problem := self._read_document():
            return problem
        reply = self.reply
        has_calls, has_end = bool(reply.calls), reply.ended or reply.finished
        if reply.error is not None:
            return self._judge_error(
                reply.error, broken=has_calls or (self.streamed and not has_end and not self._is_aws_stream)
            )
        if self.streamed and not has_end:
            return self.judge_cut()
        if reply.bad_ending is not None:
            stage = Stage.RESPONSE_PARSE
            if reply.bad_ending in _ENDINGS_BY_THE_SERVER:
                stage = Stage.STREAM_ASSEMBLY if self.streamed else Stage.PROVIDER_DISPATCH
            owner = Owner.PROVIDER if reply.bad_ending is Cause.PROVIDER_TIMEOUT else None
            return ReplyCheck(Failure.of(stage, reply.bad_ending, timeout_owner=owner), broken=has_calls)
        if self.streamed and not reply.finished and self._has_unfinished_call():
            return self.judge_cut()
        if self._malformed or self._resends_a_call() or not all(call.is_usable for call in reply.calls.values()):
            return ReplyCheck(Failure.of(Stage.RESPONSE_PARSE, Cause.INVALID_JSON), broken=has_calls)
        if not has_calls and not reply.deferred and (reply.promises_a_call or not reply.has_answer):
            return ReplyCheck(Failure.of(Stage.RESPONSE_PARSE, Cause.EMPTY_RESPONSE))
        return ReplyCheck()

    def judge_unfinished(self) -> ReplyCheck | None:
        """The judgement on a body that the client stopped reading, if what came so far allows one."""
        if self.reply.error is not None or self.reply.finished:
            return self.judge()
        if self._malformed:
            return ReplyCheck(Failure.of(Stage.RESPONSE_PARSE, Cause.INVALID_JSON), broken=True)
        return None

    def judge_cut(self) -> ReplyCheck:
        """The judgement on a body that broke off."""
        if self.reply.error is not None:
            return self._judge_error(self.reply.error, broken=True)
        cause = Cause.PARTIAL_TOOL_CALL if self.reply.calls else Cause.STREAM_INTERRUPTED
        return ReplyCheck(Failure.of(Stage.STREAM_ASSEMBLY, cause), broken=True)

    def _judge_error(self, document: Json, broken: bool) -> ReplyCheck:
        error = read_error(200, self._headers, document)
        stage = Stage.STREAM_ASSEMBLY if self.streamed else Stage.PROVIDER_DISPATCH
        return ReplyCheck(classify(error, stage), error.message, broken)

    def _resends_a_call(self) -> bool:
        """A client either joins the two into broken JSON, or makes the call twice."""
        pairs = (pair for group in self.reply.merged_calls for pair in pairwise(group))
        return any(a.id and (a.id, a.name, a.values) == (b.id, b.name, b.values) for a, b in pairs)

    def _has_unfinished_call(self) -> bool:
        # A gateway may close a cut stream with its own end marker, before the first byte of the arguments.
        return any(
            not call.is_usable or (call.lacks_arguments and self._request.tools.get(call.name, True))
            for call in self.reply.calls.values()
        )

    def _choose_framer(self) -> Framer | None:
        """Go by the first bytes, since gateways mislabel streams, and label errors as streams."""
        if "amazon.eventstream" in self._content_type:
            return AwsEventStream()
        opening = bytes(self._body[:4096]).lstrip(_PADDING)
        if opening.startswith(_SSE_OPENINGS):
            return ServerSentEvents()
        if opening.startswith(b"{") and self._has_lines and self._content_type.startswith(_LINES_TYPES):
            return JsonLines()
        if len(self._body) < 4096 and any(known.startswith(opening) for known in _SSE_OPENINGS):
            return None
        if "event-stream" in self._content_type and not opening.startswith((b"{", b"[", b"<")):
            return ServerSentEvents()
        self._is_one_document = True
        return None

    def _read_events(self, events: Iterator[Event]) -> None:
        reply = self.reply
        for event, start in events:
            if self.is_decided:
                return
            self._read_event(event)
            if (reply.calls or reply.asks_for_approval) and self._calls_from is None:
                self._calls_from = self.free_of_calls_until
            is_closing = reply.call_is_actionable or reply.ended or reply.bad_ending or reply.error
            if is_closing and reply.calls and self.hold_from is None:
                self.hold_from = start

    def _read_event(self, event: Json) -> None:
        self._has_events = True
        if event is DONE:
            # Only in Chat Completions is this the format's own end. Elsewhere a gateway added it.
            self.reply.ended = self._request.api is Api.OPENAI_CHAT or self.reply.finished
        elif event is MALFORMED:
            self._malformed = True
        else:
            self.reply.read_event(event)
            if self.reply.error is None and carries_error(event):
                self.reply.error = event

    def _read_document(self) -> ReplyCheck | None:
        body, self._body = self._body, bytearray()
        opening = bytes(body[:4096]).lstrip(_PADDING)[:1]
        expects_stream = self._request.streamed
        document = parse(body)
        if document is NOT_JSON and self._has_lines and expects_stream and opening == b"{":
            self._framer = JsonLines()
            self._read_events(self._framer.feed(bytes(body) + b"\n"))
            return None
        if document is NOT_JSON:
            if expects_stream and opening in (b"", b"[", b"{"):
                self._has_events = True
                return self.judge_cut()
            causes = {b"": Cause.EMPTY_RESPONSE, b"{": Cause.INVALID_JSON, b"[": Cause.INVALID_JSON}
            return self._unusable(causes.get(opening, Cause.UNEXPECTED_CONTENT))
        if type(document) is list and self._request.api is Api.GEMINI and expects_stream:
            for event in objects(document):
                self._read_event(event)
            self._has_events = True
            return None
        document = document[0] if type(document) is list and len(document) == 1 else document
        if document in ({}, [], None, ""):
            return self._unusable(Cause.EMPTY_RESPONSE)
        if type(document) is not dict:
            return self._unusable(Cause.UNEXPECTED_CONTENT)
        self.reply.read_body(document)
        if carries_error(document, has_answer=self.reply.has_answer):
            return self._judge_error(document, broken=expects_stream or bool(self.reply.calls))
        if not any(field in document for field in self.reply.body_fields):
            is_envelope = "usage" in document or "model" in document
            return self._unusable(Cause.EMPTY_RESPONSE if is_envelope else Cause.UNEXPECTED_CONTENT)
        if self._request.api is Api.OLLAMA and document.get("done") is False:
            return self.judge_cut()
        return None

    def _unusable(self, cause: Cause) -> ReplyCheck:
        # A client that waits for events finds none in such a body, and would end without a word.
        return ReplyCheck(Failure.of(Stage.RESPONSE_PARSE, cause), broken=self._request.streamed)


def whole_reply(request: ModelRequest, headers: Mapping[str, str], body: bytes) -> ModelReply:
    reader = ReplyReader(request, headers, len(body) * 4 + 1)
    reader.feed(body)
    reader.judge()
    return reader.reply
