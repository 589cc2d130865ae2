"""Messages as providers' APIs take them, and as LangChain and the AI SDK's model messages copy them."""

from lasthop._ingest.known_parts import unread_in
from lasthop._ingest.messages import finish_reason, said_in, unwrapped
from lasthop._ingest.transcript import LoggedReply, LoggedResult, Prompt, Transcript
from lasthop._wire.values import Json, fields

_REPLY_ITEMS = ("message", "function_call", "custom_tool_call")


def read(messages: list[Json], into: Transcript) -> None:
    reply, open_reply = LoggedReply(), None
    for message in messages:
        said = said_in(message)
        into.unread.update(unread_in(message, bool(said.calls)))
        into.steps += map(LoggedResult, said.results)
        if not said.is_assistants:
            if said.results or said.text:
                open_reply = None
            if said.text and not said.results:
                into.steps.append(Prompt())
            continue
        inner = unwrapped(message)
        # The Responses API, and a log of Anthropic's stream, give one reply as several items.
        mark = inner.get("id") if "stop_reason" in inner else inner.get("type") in _REPLY_ITEMS
        if not mark or mark != open_reply:
            served = inner.get("model") or fields(inner.get("response_metadata")).get("model_name")
            reply, open_reply = LoggedReply(served), mark
            into.steps.append(reply)
        reply.calls += said.calls
        reply.text += said.text
        reply.reason = finish_reason(message)
        if inner.get("usage") or inner.get("usage_metadata") or inner.get("usageMetadata"):
            reply.usage = inner
