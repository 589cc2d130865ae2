"""Anthropic Messages."""

from lasthop._wire.billing.usage import UsageShape
from lasthop._wire.reply import ModelReply
from lasthop._wire.values import Json, count, fields, objects, text

_INPUT_FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class AnthropicReply(ModelReply):
    body_fields = ("content", "stop_reason")
    usage_shape = UsageShape.ANTHROPIC

    def read_body(self, body: Json) -> None:
        self.set_model(body.get("model"))
        for index, block in enumerate(objects(body.get("content"))):
            self._read_block(index, block)
        self._read_ending(body, body)

    def read_event(self, event: Json) -> None:
        kind, index = event.get("type"), count(event.get("index"))
        if kind == "content_block_delta":
            delta = fields(event.get("delta"))
            self.add_text(delta.get("text"))
            if index in self.calls:
                self.add_arguments(self.calls[index], delta.get("partial_json"))
        elif kind == "content_block_start":
            block = fields(event.get("content_block"))
            self._read_block(index, block)
            if index in self.calls and not block.get("input"):
                self.add_arguments(self.calls[index], "")
        elif kind == "content_block_stop":
            self.call_is_actionable = self.call_is_actionable or index in self.calls
        elif kind == "message_start":
            self.read_body(fields(event.get("message")))
        elif kind == "message_delta":
            self._read_ending(fields(event.get("delta")), event)
            self.call_is_actionable = bool(self.calls)
        elif kind == "message_stop":
            self.ended = True

    def _read_block(self, index: int | None, block: Json) -> None:
        kind = text(block.get("type"))
        if kind == "tool_use":
            call = self.call(index, block.get("name"), block.get("id"))
            self.add_arguments(call, block.get("input"))
        elif kind == "text":
            self.add_text(block.get("text"))
        elif kind not in ("thinking", "redacted_thinking"):
            self.has_content = True
            self.reached_outside = self.reached_outside or kind == "mcp_tool_use"

    def _read_ending(self, message: Json, holder_of_usage: Json) -> None:
        reason = message.get("stop_reason")
        self.finish(reason)
        usage = dict(fields(holder_of_usage.get("usage")))
        for field in _INPUT_FIELDS:
            if not usage.get(field) and self.stated_usage.get(field) and not usage.get("input_tokens"):
                usage[field] = None  # gateways restate the input as 0 at the end of a stream
        if not (reason or message.get("content")):
            # The count in `message_start` is a placeholder, and would pass for the total if the stream were cut.
            usage["output_tokens"] = None
        self.add_usage(usage)
