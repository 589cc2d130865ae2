"""Tells whether a client joined the streamed calls that share an index. Some keep them apart, and all is well."""

import sys
import traceback

from lasthop._wire.conversation import utterance_of
from lasthop._wire.reply import ModelReply
from lasthop._wire.splitter import split_request
from lasthop._wire.values import parse

_JOINS_BY_INDEX = "openai.lib.streaming.chat"


def is_read_by_a_joiner() -> bool:
    """To be asked while the client reads the reply."""
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(module.startswith(_JOINS_BY_INDEX) for module in modules)


def shows_them_joined(body: bytes, reply: ModelReply) -> bool:
    """Whether the model's latest calls in a request's history are that reply's, joined."""
    said = (utterance_of(parse(raw)) for raw in reversed(split_request(body).messages))
    shown = next((each.calls for each in said if each.calls), [])
    for group in reply.merged_calls:
        names = "".join(call.name for call in group)
        pieces = [call.arguments.decode(errors="replace") for call in group if call.arguments]
        if any(call.name == names or (len(pieces) > 1 and call.arguments == "".join(pieces)) for call in shown):
            return True
    return False
