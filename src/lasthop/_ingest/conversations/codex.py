"""Codex's rollout files. The earliest have a bare header and bare items; later ones wrap each in a `payload`."""

import re

from lasthop._facts.traces import CODEX, Signal
from lasthop._ingest.conversations.session_log import SessionLog
from lasthop._ingest.known_parts import is_known_type, unread_parts
from lasthop._ingest.messages import decoded
from lasthop._ingest.transcript import (
    Closing,
    LoggedError,
    LoggedReply,
    Prompt,
    Transcript,
    call_of,
    chat_usage,
    result_of,
)
from lasthop._wire.conversation import utterance_of
from lasthop._wire.values import Json, count, fields, first_of, text

_MARKS = ("session_meta", "turn_context", "response_item", "event_msg")
_BOOKKEEPING = frozenset(
    {"session_meta", "compacted", "world_state", "token_usage_record", "retained_context", "security_risk_score"}
    | {"inter_agent_communication", "inter_agent_communication_metadata", "realtime_item"}
)
_HARMLESS_ITEMS = ("ghost_snapshot", "context_compaction", "compaction_summary", "agent_message")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
# Events repeat the items for the user's screen.
_HARMLESS_EVENTS = re.compile(
    r"(?:agent|item|thread|collab|realtime|exec|mcp|patch_apply|web_search|image_generation|dynamic_tool_call|hook|undo"
    r"|guardian|plan|model|session)_\w+|(?:entered|exited)_review_mode|context_compacted|turn_diff|warning"
    r"|sub_agent_activity|view_image_tool_call|stream_error|background_event|deprecation_notice|shutdown_complete"
)
_TOOL_ENDS = ("exec_command_end", "patch_apply_end", "mcp_tool_call_end")
_TOOL_ITEMS = ("CommandExecution", "FileChange", "McpToolCall", "DynamicToolCall")
# Codex adds messages of its own in the user's name, each inside a tag.
_INJECTED = re.compile(r"\s*(?:<[a-z_]+>|# AGENTS\.md)")
_FAILED_COMMAND = re.compile(
    r"(?:(?:Chunk ID|Wall time): .*\n)*(?:Exit code:|Process exited with code) -?[1-9]"
    r"|(?:Wall time: .*\n)?aborted(?: by user|$)|apply_patch verification failed|execution error: |unsupported call: "
    r"|(?:exec_command|write_stdin) failed|failed (?:in sandbox|to parse function arguments)"
)
_DENIED = re.compile(r"(?:exec command |patch )?rejected by user")
_CODES = {
    "context_window_exceeded": "context_length_exceeded",
    "usage_limit_exceeded": "insufficient_quota",
    "server_overloaded": "overloaded_error",
    "unauthorized": "authentication_error",
    "internal_server_error": "server_error",
}


class CodexLog(SessionLog):
    FORM = CODEX

    def __init__(self, session: str | None) -> None:
        super().__init__(session)
        self.transcript.is_partial = session is None  # the file's start is missing
        self._model: object = None
        self._reply: LoggedReply | None = None
        self._is_open = False
        """More items of the latest reply may follow."""
        self._total: object = None
        self._early_usage: Json = {}
        self._asked: set[str] = set()
        self._has_failed: dict[str, bool] = {}

    @staticmethod
    def is_marked(entry: Json) -> bool:
        return (entry.get("type") in _MARKS and type(entry.get("payload")) is dict) or _is_early_header(entry)

    @staticmethod
    def session_of(entry: Json) -> str | None:
        header = fields(entry.get("payload")) if entry.get("type") == "session_meta" else entry
        return text(header.get("id")) if header is not entry or _is_early_header(entry) else None

    def goes_on_with(self, entry: Json) -> bool:
        """A fork has its parent's header after its own."""
        return not self.transcript.steps

    def read(self, entry: Json) -> None:
        kind, payload = text(entry.get("type")), fields(entry.get("payload"))
        if kind == "event_msg":
            self._add_event(payload)
        elif kind == "turn_context":
            self._model = payload.get("model")
        elif not (kind in _BOOKKEEPING or entry.get("record_type") == "state" or _is_early_header(entry)):
            self._add_item(payload if kind == "response_item" else entry)

    def _add_item(self, item: Json) -> None:
        kind, call_id = text(item.get("type")), text(item.get("call_id") or item.get("id"))
        if kind in _CALLS:
            arguments = first_of(item, ("arguments", "input", "action"))
            tool = item.get("name") or kind.removesuffix("_call")
            self._open_reply().calls.append(call_of(call_id, tool, arguments))
            self._asked.add(call_id)
            self.transcript.is_partial |= tool == "spawn_agent"
        elif kind in _OUTPUTS:
            self._add_output(call_id, item.get("output"))
        elif kind == "message":
            self._add_message(item)
        elif kind not in _HARMLESS_ITEMS and not (is_known_type(kind) and "payload" not in item):
            self.transcript.skip(kind)

    def _add_message(self, item: Json) -> None:
        self.transcript.unread.update(unread_parts(item.get("content")))
        said = utterance_of(item)
        if said.is_assistants:
            reply = self._open_reply()
            reply.text += said.text
            reply.reason = "stop" if item.get("phase") == "final_answer" else ""
        elif not (said.is_system or _INJECTED.match(said.text)):
            self._is_open = False
            self.transcript.steps.append(Prompt())

    def _open_reply(self) -> LoggedReply:
        if self._reply is None or not self._is_open:
            self._reply = LoggedReply(requested=self._model, usage=self._early_usage)
            self._is_open, self._early_usage = True, {}
            self.transcript.steps.append(self._reply)
        return self._reply

    def _add_output(self, call_id: str, output: object) -> None:
        self._is_open, whole = False, fields(decoded(output))
        is_error = self._has_failed.get(call_id, False) or _FAILED_COMMAND.match(text(output)) is not None
        if "exit_code" in (metadata := fields(whole.get("metadata"))):
            output, is_error = whole.get("output"), metadata["exit_code"] != 0
        elif type(output) is dict and "content" in whole:
            output, is_error = whole["content"], whole.get("success") is False
        was_not_run = _DENIED.match(text(output)) is not None
        self.transcript.steps.append(result_of(call_id, output, is_error=is_error, was_not_run=was_not_run))

    def _add_event(self, event: Json) -> None:
        kind, steps = text(event.get("type")), self.transcript.steps
        if kind == "token_count":
            self._add_usage(fields(event.get("info")))
        elif kind in ("task_started", "turn_started", "turn_aborted"):
            self._is_open = False
            steps.append(Closing(Signal.CANCEL) if kind == "turn_aborted" else Prompt())
        elif kind in ("task_complete", "turn_complete", "error"):
            self._is_open, last = False, steps[-1] if steps else None
            if error := event if kind == "error" else fields(event.get("error")):
                if not (isinstance(last, LoggedReply) and last.error):
                    steps.append(LoggedReply(requested=self._model, error=_error_in(error)))
            # A turn that failed is "complete" too, and many versions do not save its error.
            elif isinstance(last, LoggedReply) and not last.calls and event.get("last_agent_message", True):
                steps.append(Closing())
        elif kind == "item_completed" and (item := fields(event.get("item"))).get("type") in _TOOL_ITEMS:
            self._has_failed[text(item.get("id"))] = item.get("status") in ("failed", "declined")
        elif kind in _TOOL_ENDS:
            self._has_failed[text(event.get("call_id"))] = _says_failed(event)
        elif kind == "user_message":  # its item may be inside a tag, and so pass for one of Codex's own
            self._is_open = False
            steps.append(Prompt())
        elif not _HARMLESS_EVENTS.fullmatch(kind):
            self.transcript.skip(kind)

    def _add_usage(self, info: Json) -> None:
        last, total = fields(info.get("last_token_usage")), info.get("total_token_usage")
        if not last or (total and total == self._total):  # it is told again with each rate limit
            return
        self._total = total
        usage = chat_usage(last.get("input_tokens"), last.get("output_tokens"), last.get("cached_input_tokens"))
        if self._reply and not self._reply.usage:
            self._reply.usage, self._is_open = usage, False
        else:  # early versions write it before the reply's items
            self._early_usage = usage

    def whole(self) -> Transcript:
        # A script that the model runs may call tools, which leave only their events.
        self.transcript.is_partial |= not self._asked.issuperset(self._has_failed)
        return super().whole()


def _is_early_header(entry: Json) -> bool:
    return "instructions" in entry and {"id", "timestamp"} < entry.keys() <= {"id", "timestamp", "instructions", "git"}


def _says_failed(end: Json) -> bool:
    result = fields(end.get("result"))
    is_flagged = "Err" in result or fields(result.get("Ok")).get("isError") is True
    return is_flagged or end.get("success") is False or end.get("exit_code") not in (None, 0)


def _error_in(error: Json) -> LoggedError:
    info = error.get("codex_error_info")
    status = next((fields(details).get("http_status_code") for details in fields(info).values()), None)
    return LoggedError(text(error.get("message")), count(status), _CODES.get(text(info), ""))
