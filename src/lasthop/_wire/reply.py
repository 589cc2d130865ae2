"""A model's reply as it is assembled, in terms that every format shares."""

from collections.abc import Hashable
from typing import ClassVar

from lasthop._facts.facts import Usage
from lasthop._facts.vocabulary import Cause
from lasthop._wire.values import Json, TooComplex, arguments_of, by_word, name, parse

_MAX_CALLS = 4096
MAX_TEXT = 256 * 1024

# Providers borrow each other's words, so one table serves them all. A reason that is not here is a normal end.
BAD_ENDINGS = by_word(
    {
        Cause.OUTPUT_TRUNCATED: "length max_tokens max_output_tokens max_completion_tokens token_limit incomplete "
        "max_length",
        Cause.CONTEXT_OVERFLOW: "model_context_window_exceeded model_length context_length_exceeded error_limit",
        Cause.CONTENT_FILTERED: "content_filter content_filtered guardrail_intervened safety recitation blocklist "
        "prohibited_content spii image_safety image_prohibited_content image_recitation model_armor sensitive "
        "language error_toxic content-filter jailbreak",
        Cause.REFUSED: "refusal refused",
        Cause.INVALID_JSON: "malformed_function_call unexpected_tool_call malformed_tool_use malformed_model_output "
        "malformed_response too_many_tool_calls",
        Cause.SCHEMA_MISMATCH: "schema_enforcement_failed",
        Cause.HISTORY_MALFORMED: "missing_thought_signature",
        Cause.PROVIDER_ERROR: "error network_error server_error internal_error upstream_error failed abort aborted",
        Cause.PROVIDER_TIMEOUT: "timeout server_timeout",
        Cause.STREAM_INTERRUPTED: "cancelled canceled",
        Cause.OVERLOADED: "insufficient_system_resource overloaded engine_overloaded",
    }
)
_PROMISES_A_CALL = frozenset({"tool_calls", "tool_call", "tool_use", "function_call"})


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

    def __init__(self) -> None:
        self.model: str | None = None
        self.response_id = ""
        self.usage = Usage()
        self.calls: dict[Hashable, ReplyCall] = {}
        self.text: list[str] = []
        self.size = 0
        """Bytes of tool calls held."""
        self.has_content = False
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
            self.has_content = self.has_content or not value.isspace()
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

    def finish(self, reason: object) -> None:
        if reason and type(reason) is str:
            reason = reason.lower()
            self.finished = True
            self.bad_ending = self.bad_ending or BAD_ENDINGS.get(reason)
            self.promises_a_call = self.promises_a_call or reason in _PROMISES_A_CALL

    def set_usage(self, **counts: float | None) -> None:
        for field, value in counts.items():
            if value is not None:
                setattr(self.usage, field, value)

    def set_usage_apart_from_cache(
        self, fresh: int | None, output: int | None, read: int | None, written: int | None
    ) -> None:
        """For providers whose input count leaves cached tokens out. A stream may restate any of the four."""
        usage = self.usage
        if fresh is None and usage.input_tokens is not None:
            fresh = usage.input_tokens - (usage.cache_read_tokens or 0) - (usage.cache_write_tokens or 0)
        self.set_usage(output_tokens=output, cache_read_tokens=read, cache_write_tokens=written)
        if fresh is not None:
            usage.input_tokens = fresh + (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
