"""The OpenAI Responses API."""

from collections.abc import Hashable

from lasthop._facts.vocabulary import Cause
from lasthop._wire.billing.usage import UsageShape
from lasthop._wire.endings import CONTINUED
from lasthop._wire.reply import ModelReply
from lasthop._wire.values import Json, count, fields, objects, text

_CLIENT_CALLS = frozenset(
    {"function_call", "custom_tool_call", "computer_call", "local_shell_call", "shell_call", "apply_patch_call"}
)
_LAST_EVENTS = frozenset(
    {"response.completed", "response.incomplete", "response.failed", "response.cancelled", "response.done"}
)


class ResponsesReply(ModelReply):
    body_fields = ("output", "status")
    usage_shape = UsageShape.RESPONSES

    def __init__(self) -> None:
        super().__init__()
        self._latest_call: Hashable = None
        self._text_before_item = 0
        """The length of the text when the last item was done."""

    def read_body(self, body: Json) -> None:
        self.set_model(body.get("model"))
        self.response_id = text(body.get("id"))
        self.add_usage({**fields(body.get("usage")), "service_tier": body.get("service_tier")})
        output = objects(body.get("output"))
        if body.get("object") == "response.compaction":  # its output is a history
            self.has_content, output = bool(output), []
        # The closing event restates the calls, and is what frameworks act on. Some servers leave its output empty.
        if any(text(item.get("type")) in _CLIENT_CALLS for item in output):
            self.calls.clear()
        is_restated = self.text_length > 0
        for index, item in enumerate(output):
            self._read_item(index, item, is_restated)
        status = text(body.get("status"))
        if status in ("queued", "in_progress"):
            self.deferred = not self.ended
        elif status == "failed":
            self.error = body
        elif status in ("incomplete", "cancelled"):
            self.finish(fields(body.get("incomplete_details")).get("reason") or status)
            if self.reason not in CONTINUED:
                self.bad_ending = self.bad_ending or Cause.STREAM_INTERRUPTED
        else:
            self.finish(status.replace("done", "completed"))
        self.finished = self.ended or "output" in body

    def read_event(self, event: Json) -> None:
        kind = text(event.get("type"))
        if kind == "response.output_text.delta":
            self.add_text(event.get("delta"))
        elif kind == "response.function_call_arguments.delta":
            index = count(event.get("output_index"))
            self.add_arguments(self.call(index if index in self.calls else self._latest_call), event.get("delta"))
        elif kind in ("response.function_call_arguments.done", "response.custom_tool_call_input.done"):
            self.call_is_actionable = True
        elif kind in ("response.output_item.added", "response.output_item.done"):
            item, index = fields(event.get("item")), count(event.get("output_index"))
            key = text(item.get("call_id")) if index is None else index
            self._read_item(key, item, is_restated=self.text_length > self._text_before_item)
            if kind.endswith("done"):
                self._text_before_item = self.text_length
                self.call_is_actionable = self.call_is_actionable or text(item.get("type")) in _CLIENT_CALLS
        elif kind in _LAST_EVENTS:
            self.ended = True
            response = fields(event.get("response"))
            self.read_body({**response, "status": response.get("status") or kind.removeprefix("response.")})
            if response.get("error"):
                self.error = response
        elif kind.startswith("response.refusal."):
            self.bad_ending = Cause.REFUSED
        elif kind.startswith("response.mcp_call"):
            self.reached_outside = True
        elif "response" in event:
            self.set_model(fields(event["response"]).get("model"))

    def _read_item(self, key: Hashable, item: Json, is_restated: bool) -> None:
        """A stream gives a message's text up to three times: in pieces, when its item is done, and at the close."""
        kind = text(item.get("type"))
        self.used_own_tool = self.used_own_tool or kind in ("code_interpreter_call", "shell_call")
        if kind in _CLIENT_CALLS:
            self._latest_call = key
            call = self.call(key, item.get("name") or kind.removesuffix("_call"), item.get("call_id"))
            if kind == "function_call":
                call.arguments = None
                self.add_arguments(call, item.get("arguments") or "")
        elif kind == "message":
            for part in objects(item.get("content")):
                if part.get("type") == "refusal":
                    self.bad_ending = Cause.REFUSED
                if is_restated:
                    self.has_text = self.has_text or bool(text(part.get("text")).strip())
                else:
                    self.add_text(part.get("text"))
        elif kind not in ("", "reasoning", "reasoning_deadline", "configuration_update"):
            self.has_content = True
            self.reached_outside = self.reached_outside or kind == "mcp_call"
            self.asks_for_approval = self.asks_for_approval or kind == "mcp_approval_request"
