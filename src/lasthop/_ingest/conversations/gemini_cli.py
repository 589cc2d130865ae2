"""Gemini CLI's sessions: one object, or in later versions a header and a line for each change of a message."""

from lasthop._facts.traces import GEMINI_CLI, Signal
from lasthop._ingest.conversations.session_log import SessionLog
from lasthop._ingest.known_parts import unread_parts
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
from lasthop._wire.conversation import utterance_of
from lasthop._wire.values import Json, fields, objects, text

_PENDING = ("validating", "scheduled", "executing", "awaiting_approval")
_DENIALS = ("User denied execution", "User did not allow tool call")
_API_ERROR = "[API Error: "


class GeminiCliLog(SessionLog):
    FORM = GEMINI_CLI

    def __init__(self, session: str | None) -> None:
        super().__init__(session)
        self.transcript.is_partial = session is None  # the file's start is missing
        self._messages: dict[object, Json] = {}
        self._asked: set[str] = set()

    @staticmethod
    def is_marked(entry: Json) -> bool:
        return is_header(entry) or (entry.get("type") == "gemini" and "id" in entry)

    @staticmethod
    def session_of(entry: Json) -> str | None:
        return text(entry["sessionId"]) if is_header(entry) else None

    def read(self, entry: Json) -> None:
        if is_header(entry):
            self._keep(self.transcript.objects_in(entry.get("messages"), "messages"))
        elif "$set" in entry:
            # This replaces the history, as after a compression. What it leaves out has still happened.
            listed = self.transcript.objects_in(fields(entry["$set"]).get("messages"), "messages")
            self._keep([each for each in listed if each.get("model") and text(each.get("id")) not in self._messages])
        elif "$rewindTo" not in entry:
            self._keep([entry])

    def _keep(self, messages: list[Json]) -> None:
        for message in messages:
            self._messages[text(message.get("id")) or len(self._messages)] = message

    def whole(self) -> Transcript:
        messages = self._messages.values()
        self._asked = {text(call.get("id")) for message in messages for call in objects(message.get("toolCalls"))}
        for message in messages:
            self._add_message(message)
        return super().whole()

    def _add_message(self, message: Json) -> None:
        kind, content, steps = message.get("type"), message.get("content"), self.transcript.steps
        parts = [content] if type(content) is dict else content
        said = utterance_of({"content": parts})
        self.transcript.unread.update(unread_parts(parts))
        if kind == "gemini":
            # A call is among the parts until its result is recorded, and again when the history is rewritten.
            early = [] if message.get("toolCalls") else [call for call in said.calls if call.id not in self._asked]
            self._asked.update(call.id for call in early)
            if early or message.get("model") or message.get("toolCalls") or type(content) is str:
                usage = _usage(fields(message.get("tokens")))
                steps.append(reply := LoggedReply(message.get("model"), text=said.text, calls=early, usage=usage))
                self._add_calls(reply, self.transcript.objects_in(message.get("toolCalls"), "toolCalls"))
        elif kind == "user":
            steps += [Prompt()] if not (said.results or said.text.startswith("/")) else []
        elif kind == "error" and _API_ERROR in said.text:
            error = said.text.partition(_API_ERROR)[2]
            steps.append(LoggedReply(error=LoggedError(error.rpartition("]")[0] or error)))
        elif kind == "info" and said.text.startswith(("Request cancelled", "User cancelled the request")):
            steps.append(Closing(Signal.CANCEL))
        elif kind not in ("info", "warning", "error"):
            self.transcript.skip(kind)

    def _add_calls(self, reply: LoggedReply, calls: list[Json]) -> None:
        for call in calls:
            reply.calls.append(call_of(call.get("id"), call.get("name"), call.get("args")))
            self.transcript.is_partial |= bool(call.get("agentId"))
            status, response = call.get("status"), _response_to(call)
            if status in ("success", "error", "cancelled"):
                error = text(fields(response).get("error"))
                was_not_run = status == "cancelled" and any(denial in error for denial in _DENIALS)
                content = error or fields(response).get("output", response)
                is_error = status != "success" or bool(error)
                self.transcript.steps.append(
                    result_of(call.get("id"), content, is_error=is_error, was_not_run=was_not_run)
                )
            elif status not in _PENDING:
                self.transcript.skip(status)
        if any(call.get("status") == "awaiting_approval" for call in calls):
            self.transcript.steps.append(Closing(Signal.PAUSE))


def is_header(entry: Json) -> bool:
    return "sessionId" in entry and "projectHash" in entry


def _response_to(call: Json) -> object:
    """A call's `result` may hold those of the whole batch."""
    result = call.get("result")
    parts = objects([result] if type(result) is dict else result)
    responses = [response for part in parts if (response := fields(part.get("functionResponse")))]
    own = [response for response in responses if response.get("id") == call.get("id")] or responses
    return own[0].get("response") if own else result


def _usage(tokens: Json) -> Json:
    return chat_usage(sum_of(tokens, "input", "tool"), sum_of(tokens, "output", "thoughts"), tokens.get("cached"))
