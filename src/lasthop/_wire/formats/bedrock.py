"""Bedrock Converse. A stream's event is an object with one key, the event's type."""

from lasthop._wire.billing.usage import UsageShape
from lasthop._wire.reply import ModelReply
from lasthop._wire.values import Json, count, fields, objects

_CACHE_COUNTS = ("cacheReadInputTokens", "cacheWriteInputTokens")


class BedrockReply(ModelReply):
    body_fields = ("output", "stopReason")
    usage_shape = UsageShape.BEDROCK

    def read_body(self, body: Json) -> None:
        for index, block in enumerate(objects(fields(fields(body.get("output")).get("message")).get("content"))):
            self._read_block(index, block)
        self.finish(body.get("stopReason"))
        self._read_metadata(body)

    def read_event(self, event: Json) -> None:
        for kind, value in event.items():
            payload = fields(value)
            index = count(payload.get("contentBlockIndex"))
            if kind in ("contentBlockStart", "contentBlockDelta"):
                self._read_block(index, fields(payload.get("start") or payload.get("delta")))
            elif kind == "contentBlockStop" and index in self.calls and not self.calls[index].by_provider:
                self.call_is_actionable = True
            elif kind == "messageStop":
                self.finish(payload.get("stopReason"))
            elif kind == "metadata":
                self._read_metadata(payload)
                self.ended = self.finished

    def _read_block(self, index: int | None, block: Json) -> None:
        if "toolUse" in block:
            use = fields(block["toolUse"])
            call = self.call(index, use.get("name"), use.get("toolUseId"))
            call.by_provider = call.by_provider or use.get("type") == "server_tool_use"
            self.add_arguments(call, use.get("input"))
        elif "text" in block:
            self.add_text(block["text"])
        elif block and "reasoningContent" not in block:
            self.has_content = True

    def _read_metadata(self, holder: Json) -> None:
        self.set_model(fields(fields(holder.get("trace")).get("promptRouter")).get("invokedModelId"))
        usage = fields(holder.get("usage"))
        self.add_usage(usage)
        # Nova's own format, behind InvokeModel, has longer names for these.
        self.add_usage({name: usage.get(name[:-1] + "Count") for name in _CACHE_COUNTS})
