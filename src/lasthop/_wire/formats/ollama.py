"""Ollama's `/api/chat` and `/api/generate`. A stream's lines have the shape of a whole body."""

from lasthop._wire.reply import ModelReply
from lasthop._wire.values import Json, count, fields, objects


class OllamaReply(ModelReply):
    body_fields = ("message", "response", "done")

    def read_body(self, body: Json) -> None:
        self.set_model(body.get("model"))
        message = fields(body.get("message"))
        self.add_text(message.get("content") or body.get("response"))
        for item in objects(message.get("tool_calls")):
            function = fields(item.get("function"))
            call = self.call(len(self.calls), function.get("name"), item.get("id"))
            self.add_arguments(call, function.get("arguments"))
            self.call_is_actionable = True
        if body.get("done") is True:
            reason = body.get("done_reason") or "stop"
            self.finish(reason)
            self.ended = True
            # A request with no messages only loads or unloads the model.
            self.has_content = self.has_content or reason in ("load", "unload")
            self.set_usage(
                input_tokens=count(body.get("prompt_eval_count")), output_tokens=count(body.get("eval_count"))
            )

    def read_event(self, event: Json) -> None:
        self.read_body(event)
