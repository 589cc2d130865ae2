"""Tells whether a provider counted fewer input tokens than a request can possibly have had.

Only what every provider must show its model is counted, and each word as one token, which no tokenizer undercuts.
"""

import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lasthop._facts.facts import Usage
from lasthop._wire.conversation import Utterance, utterance_of, without_thoughts
from lasthop._wire.splitter import split_request
from lasthop._wire.values import parse, raw_fields, value_of

_SMALLEST_WINDOW = 512
_SMALLEST_COUNT = 1000
"""Below it, a count that is no window's size is a script's, or what a cache has left over."""
_MOST_OF_THE_LEAST = 0.75
_SLACK = 8
_CHARACTERS_PER_TOKEN = 4
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]{4}|\d+|[^\s\x00-@\[-`{-~\u3040-\u9fff\uac00-\ud7af]+")
_ENCODED = re.compile(r"[\w+/=-]{200,}", re.ASCII)
_DESCRIPTION = re.compile(rb'"description"\s*:\s*"((?:[^"\\]|\\.)*)"')
# With one of these the application has asked the provider to shorten the prompt.
_SHORTENING = ("context_management", "truncation", "transforms", "plugins", "truncate_prompt_tokens")
_COMPACTED = re.compile(rb'"type"\s*:\s*"compaction"')


class _Size(NamedTuple):
    least: int
    most: int
    is_assistants: bool


class PromptSizes:
    """For one run's requests. A message is measured once."""

    def __init__(self) -> None:
        self._known: dict[int, _Size] = {}

    def cut_from(self, body: bytes, usage: Usage | None) -> int | None:
        """The fewest tokens that the request had, if the provider counted far fewer."""
        raw = raw_fields(body) or {}
        conversation = split_request(body)
        is_asked_for = any(name in raw and value_of(raw[name]) not in (None, "disabled", []) for name in _SHORTENING)
        if is_asked_for or conversation.continues or _COMPACTED.search(body):
            return None
        parts = [*conversation.system, *conversation.messages]
        self._known = {hash(part): self._known.get(hash(part)) or _size(utterance_of(parse(part))) for part in parts}
        tools = bytes(raw.get("tools", b""))
        # A provider may show the model only the tools that it may call, or has searched for.
        is_shown_whole = b"defer_loading" not in tools and bytes(raw.get("tool_choice", b'"auto"')) == b'"auto"'
        described = b" ".join(_DESCRIPTION.findall(tools)).decode(errors="replace") if is_shown_whole else ""
        return _cut_from([self._known[hash(part)] for part in parts], _least(re.sub(r"\\u....", "", described)), usage)


def may_be_cut(size: int, usage: Usage | None) -> bool:
    """From the request's size in bytes alone. Most requests need no closer look."""
    counted = _counted(usage)
    is_plausible = counted >= _SMALLEST_COUNT or _is_a_window(counted)
    return is_plausible and counted < _MOST_OF_THE_LEAST * size / _CHARACTERS_PER_TOKEN


def cut_in_a_trace(messages: Iterable[Utterance], usage: Usage | None) -> int | None:
    """Some tracers leave cached tokens out without a word, so here the count must be that of a window."""
    return _cut_from(list(map(_size, messages)), 0, usage) if _is_a_window(_counted(usage)) else None


def _cut_from(messages: Sequence[_Size], tools: int, usage: Usage | None) -> int | None:
    counted, least = _counted(usage), tools + sum(each.least for each in messages)
    if counted >= _MOST_OF_THE_LEAST * least:
        return None
    # Some local servers count only what their cache did not hold: the messages since the model's last reply.
    replied = [at for at, each in enumerate(messages) if each.is_assistants]
    news = messages[replied[-1] :] if replied else messages[-1:]
    least_new = sum(each.least for each in news if not each.is_assistants)
    may_be_cached = _MOST_OF_THE_LEAST * least_new <= counted <= sum(each.most for each in news)
    return None if may_be_cached and not _is_a_window(counted) else least


def _counted(usage: Usage | None) -> int:
    if usage is None or not usage.input_tokens:
        return 0
    cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    return usage.input_tokens + (cached if cached > usage.input_tokens else 0)  # a proxy may count them apart


def _is_a_window(count: int) -> bool:
    """A server that cuts a prompt fills its window, or half of it, give or take a few tokens."""
    return count + _SLACK >= _SMALLEST_WINDOW and abs(count - 2 ** ((count + _SLACK).bit_length() - 1)) <= _SLACK


def _size(said: Utterance) -> _Size:
    # Templates drop the thoughts of earlier turns.
    spoken = without_thoughts(said.text) if said.is_assistants else said.text
    arguments = [each.arguments for each in said.calls]
    texts = [spoken, *(each if type(each) is str else json.dumps(each, ensure_ascii=False) for each in arguments)]
    whole = "\n".join([*texts, *(each.result or each.error for each in said.results)])
    most = len(whole.encode(errors="replace")) // 2 + 100
    return _Size(_least(_ENCODED.sub("", whole)), most, said.is_assistants)


def _least(text: str) -> int:
    return min(_WORD.subn("", text)[1], len(text.encode(errors="replace")) // _CHARACTERS_PER_TOKEN)
