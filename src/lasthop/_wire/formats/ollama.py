"""Ollama's `/api/chat` and `/api/generate`. A stream's lines have the shape of a whole body."""

from lasthop._wire.reply import ModelReply
from lasthop._wire.values import Json, fields, objects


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
            self.finish(body.get("done_reason") or "stop")
            self.ended = True
            self.add_usage(
                {"prompt_tokens": body.get("prompt_eval_count"), "completion_tokens": body.get("eval_count")}
            )

    def read_event(self, event: Json) -> None:
        self.read_body(event)
