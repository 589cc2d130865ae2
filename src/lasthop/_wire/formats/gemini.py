"""Gemini and Vertex AI `generateContent`. A stream's events have the shape of a whole body."""

from lasthop._facts.vocabulary import Cause
from lasthop._wire.billing.usage import UsageShape
from lasthop._wire.reply import ModelReply
from lasthop._wire.values import Json, count, fields, objects

# Vertex sends the enum's number when the request asks for `enum-encoding=int`.
_FINISH_REASONS = (
    *(None, "STOP", "MAX_TOKENS", "SAFETY", "RECITATION", "OTHER", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
    *("MALFORMED_FUNCTION_CALL", "MODEL_ARMOR"),
)
_NOT_BLOCKED = (None, 0, "", "BLOCK_REASON_UNSPECIFIED", "BLOCKED_REASON_UNSPECIFIED")
_NOT_AN_ANSWER = frozenset({"text", "thought", "thoughtSignature"})
_OF_OWN_TOOLS = frozenset({"toolCall", "toolResponse", "functionResponse"})

_MODALITIES = dict(enumerate(("TEXT", "IMAGE", "VIDEO", "AUDIO", "DOCUMENT"), start=1))


class GeminiReply(ModelReply):
    body_fields = ("candidates", "promptFeedback", "usageMetadata")
    usage_shape = UsageShape.GEMINI

    def read_body(self, body: Json) -> None:
        self.set_model(body.get("modelVersion"))
        if fields(body.get("promptFeedback")).get("blockReason") not in _NOT_BLOCKED:
            self.finished, self.bad_ending = True, Cause.CONTENT_FILTERED
        for candidate in objects(body.get("candidates")):
            for part in objects(fields(candidate.get("content")).get("parts")):
                self._read_part(part)
            reason = candidate.get("finishReason")
            if type(reason) is int:
                reason = _FINISH_REASONS[reason] if 0 <= reason < len(_FINISH_REASONS) else str(reason)
            if reason == "OTHER":  # in other formats, this word is a gateway's for an ending that it does not know
                self.finish("error" if self.has_answer else "stop")
            elif reason != "FINISH_REASON_UNSPECIFIED":
                self.finish(reason)
        usage = fields(body.get("usageMetadata"))
        self.used_own_tool = self.used_own_tool or bool(count(usage.get("toolUsePromptTokenCount")))
        self.add_usage(usage)
        self.add_usage({field: _with_named_modalities(parts) for field, parts in usage.items() if type(parts) is list})

    def read_event(self, event: Json) -> None:
        self.read_body(event)

    def _read_part(self, part: Json) -> None:
        self.used_own_tool = self.used_own_tool or not _OF_OWN_TOOLS.isdisjoint(part)
        if "functionCall" in part:
            function = fields(part["functionCall"])
            # A part without a name continues a call whose arguments are streamed.
            if function.get("name") or not self.calls:
                self.call(len(self.calls), function.get("name"), function.get("id")).parsed = function.get("args")
            self.call_is_actionable = True
        elif not part.get("thought"):
            self.add_text(part.get("text"))
            self.has_content = self.has_content or not part.keys() <= _NOT_AN_ANSWER


def _with_named_modalities(parts: object) -> list[Json]:
    """Vertex's older client asks for numbers in place of names."""
    return [
        part | {"modality": _MODALITIES.get(count(part.get("modality")) or 0, part.get("modality"))}
        for part in objects(parts)
    ]
