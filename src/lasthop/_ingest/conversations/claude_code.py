"""Claude Code's session files, and the stream that it and the Agent SDK print."""

import re

from lasthop._facts.traces import CLAUDE_CODE, Signal
from lasthop._facts.vocabulary import Cause
from lasthop._ingest.conversations.session_log import SessionLog
from lasthop._ingest.known_parts import unread_in
from lasthop._ingest.messages import said_in
from lasthop._ingest.transcript import (
    Closing,
    Delegated,
    LoggedError,
    LoggedReply,
    LoggedResult,
    LoggedStep,
    Prompt,
    Transcript,
    tags_in,
)
from lasthop._wire.conversation import Utterance
from lasthop._wire.values import Json, count, fields, text

_BOOKKEEPING = frozenset(
    re.findall(
        r"\S+",
        """summary file-history-snapshot file-history-delta queue-operation last-prompt custom-title ai-title tag
        task-summary agent-name agent-color agent-setting mode permission-mode memory-mode pr-link frame-link relocated
        worktree-state bridge-session cost-state attribution-snapshot content-replacement speculation-accept tools-used
        marble-origami-commit marble-origami-snapshot atis-latch isolation-latch data-flow-records data-flow-incomplete
        history-suppression fork-context-ref artifact-autoreact-ledger artifact-comment-monitor ended-by-model
        api-request api-request-blob api-request-route api-request-shape session-owner derived-from curious-sprout
        hybrid-organization
        attachment progress stream_event tool_progress tool_use_summary rate_limit_event auth_status prompt_suggestion
        keep_alive control_request control_response control_cancel_request conversation_reset active_goal""",
    )
)
_DELEGATING = ("Task", "Agent")
# What the user does beside the model, such as `/exit` or `!ls`.
_LOCAL = ("<command-", "<local-command-", "<bash-", "Caveat: The messages below")
_PROMPT_COMMAND = "<command-message>"
"""A command that stands for a prompt opens with this tag, and a local one with its name."""
_INTERRUPTED = ("[Request interrupted by user", "API Error: Request was aborted")
_ERROR_OPENING = re.compile(r"API Error(?: \([^)]*\))?:? *")
_CODES = {
    "rate_limit": "rate_limit_error",
    "overloaded": "overloaded_error",
    "authentication_failed": "authentication_error",
    "billing_error": "billing_error",
    "model_not_found": "model_not_found",
    "invalid_request": "invalid_request_error",
    "server_error": "server_error",
}
_HALTS = {
    "error_max_turns": Cause.BUDGET_EXCEEDED,
    "error_max_budget_usd": Cause.BUDGET_EXCEEDED,
    "error_max_structured_output_retries": Cause.SCHEMA_MISMATCH,
}


class _Thread:
    """The main conversation, or a subagent's."""

    def __init__(self) -> None:
        self.steps: list[LoggedStep] = []
        self.reply_id: object = None
        self.reply = LoggedReply()


class ClaudeCodeLog(SessionLog):
    FORM = CLAUDE_CODE

    def __init__(self, session: str | None) -> None:
        super().__init__(session)
        self._threads = {"": _Thread()}
        self._seen: set[str] = set()
        self._parents: set[str] = set()
        self._delegations = 0

    @staticmethod
    def is_marked(entry: Json) -> bool:
        kind = text(entry.get("type"))
        if kind in ("user", "assistant") and "content" in fields(entry.get("message")):
            return not entry.keys().isdisjoint(("parentUuid", "isSidechain", "parent_tool_use_id"))
        if kind in ("system", "result"):
            return "isSidechain" in entry or ("session_id" in entry and "subtype" in entry)
        return kind in _BOOKKEEPING and not entry.keys().isdisjoint(("leafUuid", "snapshot", "operation"))

    @staticmethod
    def session_of(entry: Json) -> str | None:
        return text(entry.get("sessionId") or entry.get("session_id")) or None

    def goes_on_with(self, entry: Json) -> bool:
        """A resumed session's file starts with a copy of the earlier one."""
        is_unnamed = not (self.transcript.tags or self._threads[""].steps)  # it began with titles or snapshots
        return is_unnamed or text(entry.get("parentUuid")) in self._seen

    def read(self, entry: Json) -> None:
        kind, own_id = text(entry.get("type")), text(entry.get("uuid"))
        if own_id in self._seen:
            return
        if kind == "user" or not self.transcript.tags:
            self.transcript.tags = tags_in({"session_id": self.session_of(entry)}) or self.transcript.tags
        if (parent := text(entry.get("parentUuid"))) and kind in ("user", "assistant"):
            self._parents.add(parent)
        if own_id and not self._seen and (entry.get("parentUuid") or entry.get("logicalParentUuid")):
            self.transcript.is_partial = True
        self._seen.update([own_id] if own_id else [])
        if kind in ("user", "assistant") and "content" in (message := fields(entry.get("message"))):
            said = said_in(message := {**message, "role": kind})
            self.transcript.unread.update(unread_in(message, bool(said.calls)))
            (self._add_user if kind == "user" else self._add_reply)(entry, said, self._thread_of(entry))
        elif kind == "result":
            self._threads[""].steps += _closing_in(entry, self._threads[""].steps)
        elif kind == "system":
            thread = self._thread_of(entry)
            # Many versions log a reply before its reason is known, so only this shows that it was the last.
            has_answered = bool(thread.steps) and thread.steps[-1] is thread.reply and not thread.reply.calls
            if entry.get("subtype") == "turn_duration" and has_answered:
                thread.steps.append(Closing())
            elif entry.get("subtype") in ("api_error", "api_retry"):  # a request is under way, whatever had ended
                thread.steps.append(Prompt())
        elif kind not in _BOOKKEEPING:
            self.transcript.skip(kind)

    def _thread_of(self, entry: Json) -> _Thread:
        name = text(entry.get("parent_tool_use_id"))
        if entry.get("isSidechain") is True:
            name = text(entry.get("agentId")) or "sidechain"
        if name not in self._threads:
            self._threads[name] = _Thread()
            self._threads[""].steps.append(Delegated(self._threads[name].steps))
        return self._threads[name]

    def _add_user(self, entry: Json, said: Utterance, thread: _Thread) -> None:
        thread.steps += map(LoggedResult, said.results)
        if said.text.startswith(_INTERRUPTED):
            thread.steps.append(Closing(Signal.CANCEL))
        elif said.text.startswith(_PROMPT_COMMAND) or not (
            said.results or said.text.startswith(_LOCAL) or entry.get("isMeta") or entry.get("isCompactSummary")
        ):
            thread.steps.append(Prompt())

    def _add_reply(self, entry: Json, said: Utterance, thread: _Thread) -> None:
        message = entry["message"]
        is_made_up = message.get("model") == "<synthetic>"
        if entry.get("isApiErrorMessage") or entry.get("error") or (is_made_up and _ERROR_OPENING.match(said.text)):
            thread.steps.append(_failure_in(entry, said.text))
        elif not is_made_up:
            # Each block of a reply has a line of its own, and results may come between them.
            if not message.get("id") or message["id"] != thread.reply_id:
                thread.reply_id, thread.reply = message.get("id"), LoggedReply(message.get("model"))
                thread.steps.append(thread.reply)
            thread.reply.calls += said.calls
            thread.reply.text += said.text
            thread.reply.reason = text(message.get("stop_reason")) or thread.reply.reason
            # The stream prints a reply before its output is counted.
            is_early = "parent_tool_use_id" in entry and not message.get("stop_reason")
            thread.reply.usage = {} if is_early else {"usage": message.get("usage")}
            self._delegations += sum(call.name in _DELEGATING for call in said.calls)

    def whole(self) -> Transcript:
        transcript, steps = super().whole(), self._threads[""].steps
        shown = len(self._threads) - 1
        if len(steps) == 1 and isinstance(steps[0], Delegated):  # a subagent's own file
            transcript.tags |= tags_in({"agent_id": list(self._threads)[1]}, ("agent_id",))
            steps, shown = steps[0].steps, 0
        transcript.steps = steps
        transcript.is_partial |= self._delegations > shown or not self._parents <= self._seen
        return transcript


def _failure_in(entry: Json, said: str) -> LoggedStep:
    """Claude Code tells of an error in a reply that it makes up."""
    if said.startswith(_INTERRUPTED):
        return Closing(Signal.CANCEL)
    if entry.get("error") == "max_output_tokens":
        return LoggedReply(reason="max_tokens")
    message = said[opening.end() :] if (opening := _ERROR_OPENING.match(said)) else said
    code = _CODES.get(text(entry.get("error")), "")
    return LoggedReply(error=LoggedError(message, count(entry.get("apiErrorStatus")), code))


def _closing_in(result: Json, before: list[LoggedStep]) -> list[LoggedStep]:
    reason, subtype = text(result.get("terminal_reason")), text(result.get("subtype"))
    if reason.startswith("aborted") or reason == "tool_deferred":
        return [Closing(Signal.PAUSE if reason == "tool_deferred" else Signal.CANCEL)]
    if subtype == "success" and not result.get("is_error"):
        return [Closing()] if reason in ("", "completed") else []
    if subtype not in _HALTS and before and isinstance(before[-1], Closing) and before[-1].signal:
        return []
    errors = result.get("errors")
    message = text(errors[0] if type(errors) is list and errors else result.get("result"))
    if subtype == "success":  # with `is_error`, which is how an API error ends
        is_told = before and isinstance(before[-1], LoggedReply) and before[-1].error
        return [] if is_told else [_failure_in({"apiErrorStatus": result.get("api_error_status")}, message)]
    return [Closing(cause=_HALTS.get(subtype, Cause.UNKNOWN), message=message)]
