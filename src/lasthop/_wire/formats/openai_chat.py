"""OpenAI Chat Completions, and the many servers that imitate it."""

from collections.abc import Hashable
from typing import ClassVar

from lasthop._facts.vocabulary import Cause
from lasthop._wire.provider_error import carries_error
from lasthop._wire.reply import ModelReply, ReplyCall
from lasthop._wire.values import Json, count, fields, objects, text

_MAX_CHOICES = 128


class ChatReply(ModelReply):
    body_fields: ClassVar[tuple[str, ...]] = ("choices",)

    def __init__(self) -> None:
        super().__init__()
        self._choice_finished: dict[int, bool] = {}
        self._latest_call: dict[Hashable, Hashable] = {}

    def read_body(self, body: Json) -> None:
        self._read(body, "message")

    def read_event(self, event: Json) -> None:
        self._read(event, "delta")

    def _read(self, document: Json, part: str) -> None:
        self.set_model(document.get("model"))
        if usage := document.get("usage") or ("x_groq" in document and fields(document["x_groq"]).get("usage")):
            self.add_usage(usage)
        if tier := document.get("service_tier"):
            self.stated_usage["service_tier"] = tier
        for choice in objects(document.get("choices")):
            index = (count(choice.get("index")) or 0) % _MAX_CHOICES
            # Mistral on Bedrock streams under `message`, and has its own name for the reason.
            self._read_message(index, fields(choice.get(part) or choice.get("message")), whole=part == "message")
            if "error" in choice and carries_error(choice):
                self.error = choice
            reason = choice.get("finish_reason", choice.get("stop_reason"))
            if reason or index not in self._choice_finished:
                self._choice_finished[index] = bool(reason)
                self.finish(reason)
                # A gateway may report `stop` or `tool_calls` and keep the model's own reason beside it.
                self.heed_reason(text(choice.get("native_finish_reason")).lower())
                self.finished = all(self._choice_finished.values())
            if self.calls and self._choice_finished[index]:
                self.call_is_actionable = True
        if metrics := fields(document.get("amazon-bedrock-invocationMetrics")):  # only in a stream's last event
            self.finished = True
            prompt, output = metrics.get("inputTokenCount"), metrics.get("outputTokenCount")
            self.add_usage({"prompt_tokens": prompt, "completion_tokens": output})

    def _read_message(self, choice: int, message: Json, whole: bool) -> None:
        content = message.get("content")
        if type(content) is list:
            kinds = (part.get("type") for part in objects(content))
            self.has_content = self.has_content or any(kind not in ("thinking", "text") for kind in kinds)
            content = "".join(text(part.get("text")) for part in objects(content))
        self.add_text(content)
        if len(message) == 1 and "content" in message:
            return
        if text(message.get("refusal")):
            self.bad_ending = Cause.REFUSED
            self.add_text(message["refusal"])
        if message.get("images") or any(fields(message.get("audio")).values()):
            self.has_content = True
        calls = objects(message.get("tool_calls"))
        if any(fields(message.get("function_call")).values()):
            calls = calls or [{"function": message["function_call"]}]
        for position, call in enumerate(calls):
            index = position if whole else count(call.get("index"))
            self._read_call((choice, position if index is None else index), call)

    def _read_call(self, slot: Hashable, piece: Json) -> None:
        function, call_id = fields(piece.get("function")), text(piece.get("id"))
        custom = fields(piece.get("custom")) if piece.get("type") == "custom" else {}
        tool = function.get("name") or custom.get("name")
        key = self._latest_call.get(slot)
        if key is None and not (tool or call_id or function.get("arguments")):
            return
        # Some servers number every call 0. There a name after whole arguments, or with a new id, starts the next.
        if key is None or (tool and self._starts_another(key, call_id, text(function.get("arguments")))):
            earlier, key = key, len(self.calls)
            self._latest_call[slot] = key
            if earlier is not None:
                self._note_shared_index(self.calls[earlier], self.call(key))
            self.call_is_actionable = self.call_is_actionable or key != 0
        call = self.call(key, tool, call_id)
        if function:
            self.add_arguments(call, function.get("arguments") or "")

    def _note_shared_index(self, earlier: ReplyCall, call: ReplyCall) -> None:
        if self.merged_calls and self.merged_calls[-1][-1] is earlier:
            self.merged_calls[-1].append(call)
        else:
            self.merged_calls.append([earlier, call])

    def _starts_another(self, key: Hashable, call_id: str, arguments: str) -> bool:
        call = self.calls[key]
        if not call.name or arguments.lstrip()[:1] not in ("", "{"):
            return False
        has_new_id = bool(call_id and call.id and call_id != call.id)
        return (has_new_id or bool(arguments and call.arguments)) and call.is_usable
