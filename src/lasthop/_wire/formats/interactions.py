"""Gemini's Interactions API."""

from lasthop._wire.billing.usage import UsageShape
from lasthop._wire.reply import ModelReply
from lasthop._wire.values import Json, count, fields, objects, text

_UNDER_WAY = ("queued", "in_progress")
_NO_ANSWERS = ("", "thought", "thought_summary", "thought_signature", "user_input", "system_input", "function_result")
# genai-prices knows these counts by their names in `generateContent`.
_TOTALS = {
    "total_input_tokens": "promptTokenCount",
    "total_output_tokens": "candidatesTokenCount",
    "total_cached_tokens": "cachedContentTokenCount",
    "total_thought_tokens": "thoughtsTokenCount",
    "total_tool_use_tokens": "toolUsePromptTokenCount",
}
_BY_MODALITY = {
    "input_tokens_by_modality": "promptTokensDetails",
    "output_tokens_by_modality": "candidatesTokensDetails",
    "cached_tokens_by_modality": "cacheTokensDetails",
}


class InteractionReply(ModelReply):
    body_fields = ("steps", "outputs", "status")
    usage_shape = UsageShape.GEMINI

    def read_body(self, body: Json) -> None:
        steps = objects(body.get("steps") or body.get("outputs"))
        # A fetched interaction starts with what was sent to it.
        inputs = [at for at, step in enumerate(steps) if step.get("type") in ("user_input", "function_result")]
        for index, step in enumerate(steps[inputs[-1] + 1 :] if inputs else steps):
            self._read_step(index, step)
        self.deferred = body.get("status") in _UNDER_WAY
        self._read_ending(body)

    def read_event(self, event: Json) -> None:
        kind, index = text(event.get("event_type")), count(event.get("index"))
        interaction = fields(event.get("interaction"))
        if kind in ("step.start", "step.delta", "content.delta"):
            self._read_step(index, fields(event.get("step") or event.get("delta")))
        elif kind in ("step.stop", "content.stop"):
            self.call_is_actionable = self.call_is_actionable or index in self.calls
        elif kind.startswith("interaction.complete"):
            self._read_ending(interaction)
            self.ended = True
        elif kind == "interaction.status_update" and event.get("status") not in _UNDER_WAY:
            self._read_ending(event)
        else:
            self.set_model(interaction.get("model"))

    def _read_step(self, index: int | None, step: Json) -> None:
        kind = text(step.get("type"))
        if kind in ("function_call", "arguments_delta"):
            self.add_arguments(self.call(index, step.get("name"), step.get("id")), step.get("arguments"))
        elif kind == "model_output":
            for part in objects(step.get("content")):
                self._read_step(None, part if part.get("type") != kind else {})
        elif kind == "text":
            self.add_text(step.get("text"))
        elif kind not in _NO_ANSWERS:
            self.has_content = True
            self.reached_outside = self.reached_outside or kind == "mcp_server_tool_call"
            self.used_own_tool = self.used_own_tool or kind.endswith("_call")

    def _read_ending(self, interaction: Json) -> None:
        self.set_model(interaction.get("model"))
        self.response_id = text(interaction.get("id") or interaction.get("interaction_id")) or self.response_id
        status, usage = text(interaction.get("status")), fields(interaction.get("usage"))
        if status == "failed" and (errors := objects(interaction.get("errors"))):
            self.error = {"error": errors[0]}
        if status not in _UNDER_WAY:
            self.finish(status)
        self.add_usage({same: usage.get(own) for own, same in _TOTALS.items()})
        self.add_usage({same: _by_modality(usage[own]) for own, same in _BY_MODALITY.items() if own in usage})
        self.add_usage({"serviceTier": interaction.get("service_tier")})


def _by_modality(parts: object) -> list[Json]:
    return [
        {"modality": text(part.get("modality")).upper(), "tokenCount": part.get("tokens")} for part in objects(parts)
    ]
