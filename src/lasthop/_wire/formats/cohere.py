"""Cohere's chat, in its versions 1 and 2."""

from lasthop._wire.reply import ModelReply
from lasthop._wire.values import Json, count, fields, objects, text


class CohereReply(ModelReply):
    body_fields = ("message", "text", "finish_reason")

    def read_body(self, body: Json) -> None:
        message = fields(body.get("message")) or body
        self.add_text(body.get("text"))
        for part in objects(message.get("content")):
            self.add_text(part.get("text"))
        self._read_whole_calls(message)
        self._read_ending(body)

    def read_event(self, event: Json) -> None:
        kind, delta = event.get("event_type") or event.get("type"), fields(event.get("delta"))
        message = fields(delta.get("message"))
        if kind in ("content-start", "content-delta", "text-generation"):
            self.add_text((fields(message.get("content")) or event).get("text"))
        elif kind in ("tool-call-start", "tool-call-delta"):
            self._read_call(count(event.get("index")), fields(message.get("tool_calls")))
        elif kind in ("tool-call-end", "tool-calls-generation"):
            self._read_whole_calls(event)
            self.call_is_actionable = True
        elif kind in ("message-end", "stream-end"):
            self._read_ending(delta or {**fields(event.get("response")), **event})
            self.ended = True
            if text(delta.get("error")):
                self.error = delta

    def _read_whole_calls(self, holder: Json) -> None:
        for call in objects(holder.get("tool_calls")):
            self._read_call(len(self.calls), call)

    def _read_call(self, key: int | None, piece: Json) -> None:
        function = fields(piece.get("function")) or piece
        call = self.call(key, function.get("name"), piece.get("id"))
        self.add_arguments(call, function.get("arguments", function.get("parameters")))

    def _read_ending(self, holder: Json) -> None:
        self.finish(holder.get("finish_reason"))
        usage = fields(holder.get("usage") or holder.get("meta"))
        tokens = fields(usage.get("billed_units") or usage.get("tokens"))
        self.add_usage({"prompt_tokens": tokens.get("input_tokens"), "completion_tokens": tokens.get("output_tokens")})
