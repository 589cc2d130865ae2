"""The sessions of the pi coding agent, versions 1 to 3, the events of its JSON mode, and its bare messages."""

from lasthop._facts.traces import PI, Signal
from lasthop._ingest.conversations.session_log import SessionLog
from lasthop._ingest.known_parts import fields_with_calls
from lasthop._ingest.transcript import (
    Closing,
    LoggedError,
    LoggedReply,
    Prompt,
    Transcript,
    call_of,
    chat_usage,
    result_of,
    sum_of,
)
from lasthop._wire.values import Json, fields, objects, text

_HARMLESS_ENTRIES = frozenset(
    {"session", "model_change", "thinking_level_change", "compaction", "branch_summary", "custom", "custom_message"}
    | {"label", "session_info", "queue_update", "session_info_changed", "thinking_level_changed"}
)
# The JSON mode tells each message several times. `message_end` has it whole.
_EVENTS = ("agent_", "turn_", "message_", "tool_execution_", "auto_retry_", "auto_compaction_", "compaction_")
# A `bashExecution` is the user's own command.
_HARMLESS_ROLES = ("bashExecution", "custom", "hookMessage", "branchSummary", "compactionSummary", "system")


class PiLog(SessionLog):
    FORM = PI

    def __init__(self, session: str | None) -> None:
        super().__init__(session)
        self.transcript.is_partial = session is None  # the file's start is missing

    @staticmethod
    def is_marked(entry: Json) -> bool:
        if entry.get("type") == "session":
            return "id" in entry and "cwd" in entry
        return entry.get("type") in ("message", "message_end") and is_marked_message(fields(entry.get("message")))

    @staticmethod
    def session_of(entry: Json) -> str | None:
        return text(entry.get("id")) if entry.get("type") == "session" else None

    def read(self, entry: Json) -> None:
        kind = text(entry.get("type"))
        if kind in ("message", "message_end"):
            read([fields(entry.get("message"))], self.transcript)
        elif kind in ("turn_start", "tool_execution_start"):  # more is to come, whatever had ended
            self.transcript.steps.append(Prompt())
        elif kind not in _HARMLESS_ENTRIES and not kind.startswith(_EVENTS):
            self.transcript.skip(kind)


def is_marked_message(message: Json) -> bool:
    if message.get("role") != "assistant":
        return message.get("role") == "toolResult"
    has_call = any(part.get("type") == "toolCall" for part in objects(message.get("content")))
    return has_call or ("stopReason" in message and "api" in message)


def read(messages: list[Json], into: Transcript) -> None:
    for message in messages:
        role = message.get("role")
        if role == "assistant":
            _add_reply(message, into)
        elif role == "toolResult":
            is_error = message.get("isError") is True
            into.steps.append(result_of(message.get("toolCallId"), message.get("content"), is_error=is_error))
        elif role == "user":
            into.steps.append(Prompt())
        elif role not in _HARMLESS_ROLES:
            into.skip(role)


def _add_reply(message: Json, into: Transcript) -> None:
    reason, content = text(message.get("stopReason")), message.get("content")
    reply = LoggedReply(message.get("model"), text=text(content), usage=_usage(fields(message.get("usage"))))
    into.steps.append(reply)
    into.unread.update(fields_with_calls({key: value for key, value in message.items() if key != "content"}))
    for part in [] if type(content) is str else into.objects_in(content, "content"):
        if part.get("type") == "toolCall":
            if reason not in ("error", "aborted"):  # pi runs no call of such a reply
                reply.calls.append(call_of(part.get("id"), part.get("name"), part.get("arguments")))
        elif part.get("type") == "text":
            reply.text += text(part.get("text"))
        elif part.get("type") not in ("thinking", "image"):
            into.skip(part.get("type"))
    if reason == "error":
        reply.error = LoggedError(text(message.get("errorMessage")))
    elif reason == "aborted":
        into.steps.append(Closing(Signal.CANCEL))
    else:
        reply.reason = reason


def _usage(usage: Json) -> Json:
    prompt, cost = sum_of(usage, "input", "cacheRead", "cacheWrite"), fields(usage.get("cost")).get("total")
    return chat_usage(prompt, usage.get("output"), usage.get("cacheRead"), usage.get("cacheWrite"), cost)
