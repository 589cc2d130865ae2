"""Recognises a request that looks like a model call, in a format that Lasthop does not read."""

import re
from contextlib import suppress

from lasthop._wire.values import TooComplex, raw_fields

_SURELY = re.compile(
    r"(?:/agentAliases/[^/]+/sessions/[^/]+/text|/retrieveAndGenerate(?:Stream)?|/v1/threads/(?:[^/]+/)?runs"
    r"|/v1/complete|:generate(?:Text|Message)|:serverStreamingPredict|/chat/completions|enerateContent"
    r"|/converse(?:-stream)?)$"
)
_IF_PROMPTED = re.compile(r"(?:/invo(?:ke|cations)(?:-[a-z-]+)?|/generate(?:_stream)?|/completion|awPredict|:predict)$")
_NO_CONVERSATION = re.compile(r"embed|rerank|image|audio|video|speech|token|moderation|batch|stability|canvas", re.I)
_PROMPTS = frozenset({"messages", "prompt", "inputs", "inputText", "contents"})
_FETCH = re.compile(r"/(?:responses/resp_|v1(?:beta|alpha)\d?/interactions/)[^/]+$")


def looks_like_a_model_call(method: str, path: str, body: bytes) -> bool:
    """For a request that is not read as a turn."""
    if method != "POST":
        return method == "GET" and bool(_FETCH.search(path))
    if _SURELY.search(path):
        return True
    with suppress(TooComplex, RecursionError):
        sent = raw_fields(body) or {}
        is_addressed = "model" in sent or _IF_PROMPTED.search(path)
        return bool(is_addressed and not _PROMPTS.isdisjoint(sent) and not _NO_CONVERSATION.search(path))
    return False
