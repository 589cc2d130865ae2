"""A model's reply as it is assembled, in terms that every format shares."""

from collections.abc import Hashable
from typing import ClassVar

from lasthop._facts.facts import Usage
from lasthop._facts.vocabulary import Cause
from lasthop._wire import endings
from lasthop._wire.billing.usage import UsageShape, read_usage
from lasthop._wire.values import Json, TooComplex, arguments_of, fields, name, parse

_MAX_CALLS = 4096
MAX_TEXT = 256 * 1024


class ReplyCall:
    """A tool call. `arguments` is None where the format gives them parsed, or as free text."""

    __slots__ = ("arguments", "by_provider", "id", "name", "parsed")

    def __init__(self) -> None:
        self.id = ""
        self.name = ""
        self.arguments: bytearray | None = None
        self.by_provider = False
        self.parsed: object = None

    @property
    def values(self) -> Json:
        """The arguments by name."""
        return arguments_of(self.parsed if self.arguments is None else self.arguments)

    @property
    def lacks_arguments(self) -> bool:
        return self.arguments is not None and not self.arguments.strip()

    @property
    def is_usable(self) -> bool:
        if not self.name:
            return False
        if self.arguments is None or self.lacks_arguments:
            return True
        arguments = parse(self.arguments)
        # Some servers send `null` for "no arguments", and some encode the object twice.
        return arguments is None or type(parse(arguments) if type(arguments) is str else arguments) is dict


class ModelReply:
    """A format's subclass fills this in from a whole body, or from a stream's events."""

    body_fields: ClassVar[tuple[str, ...]]
    """A body with none of these is not a reply in this format."""
    usage_shape: ClassVar[UsageShape] = UsageShape.CHAT

    def __init__(self) -> None:
        self.model: str | None = None
        self.response_id = ""
        self.stated_usage: Json = {}
        """In the provider's own words."""
        self.calls: dict[Hashable, ReplyCall] = {}
        self.text: list[str] = []
        self.size = 0
        """Bytes of tool calls held."""
        self.has_text = False
        self.has_content = False
        """It has something other than text and calls, or a reason to be empty."""
        self.reason = ""
        """Why the model stopped, in lower case."""
        self.has_unknown_ending = False
        self.merged_calls: list[list[ReplyCall]] = []
        """Calls that a stream gave one index. Many clients join each such group into one broken call."""
        self.finished = False
        """The provider said why the model stopped."""
        self.ended = False
        """The stream's last event has come."""
        self.call_is_actionable = False
        """A client could take a tool call as complete from here on."""
        self.promises_a_call = False
        self.deferred = False
        """The model is still working; the answer is to be fetched later."""
        self.reached_outside = False
        """The provider called an outside tool, such as an MCP server, itself."""
        self.used_own_tool = False
        """The provider ran code or a tool of some kind. Only the request tells whether that could act."""
        self.asks_for_approval = False
        self.bad_ending: Cause | None = None
        self.error: Json | None = None
        self.text_length = 0

    def read_body(self, body: Json) -> None:
        raise NotImplementedError

    def read_event(self, event: Json) -> None:
        raise NotImplementedError

    def set_model(self, value: object) -> None:
        if value and value != self.model:
            self.model = name(value) or self.model

    def add_text(self, value: object) -> None:
        if value and type(value) is str:
            self.has_text = self.has_text or not value.isspace()
            if self.text_length < MAX_TEXT:
                self.text.append(value[:MAX_TEXT])
                self.text_length += len(value)

    def call(self, key: Hashable, tool: object = None, call_id: object = None) -> ReplyCall:
        call = self.calls.get(key)
        if call is None:
            if len(self.calls) >= _MAX_CALLS:
                raise TooComplex
            call = self.calls[key] = ReplyCall()
        if tool and type(tool) is str:
            call.name = tool[:256]
        if call_id and type(call_id) is str:
            call.id = call_id[:256]
        return call

    def add_arguments(self, call: ReplyCall, piece: object) -> None:
        if type(piece) is str:
            if call.arguments is None:
                call.arguments = bytearray()
            call.arguments += piece.encode(errors="replace")
            self.size += len(piece)
        elif piece:
            call.parsed = piece

    @property
    def has_answer(self) -> bool:
        if self.has_content or self.calls:
            return True
        return self.has_text and (self.text_length >= MAX_TEXT or not endings.is_only_thinking("".join(self.text)))

    def finish(self, reason: object) -> None:
        if reason and type(reason) is str:
            self.finished, self.reason = True, reason.lower()
            self.has_unknown_ending = self.has_unknown_ending or self.reason not in endings.KNOWN_ENDINGS
            self.has_content = self.has_content or self.reason in endings.MAY_BE_EMPTY
            self.heed_reason(self.reason)

    def heed_reason(self, reason: str) -> None:
        self.bad_ending = self.bad_ending or endings.BAD_ENDINGS.get(reason)
        self.promises_a_call = self.promises_a_call or reason in endings.PROMISES_A_CALL

    def add_usage(self, stated: object) -> None:
        """A stream may restate any part of it."""
        if len(self.stated_usage) < 100:
            self.stated_usage |= {field: value for field, value in fields(stated).items() if value is not None}

    def usage_at(self, address: str | None, requested_model: str | None = None) -> Usage | None:
        usage = read_usage(self.usage_shape, self.stated_usage, self.model or requested_model, address)
        return None if usage == Usage(terms=usage.terms) else usage
