"""Splits a model request into its messages, without parsing them."""

import re
from typing import NamedTuple

import msgspec

from lasthop._wire.values import Json, raw_fields, value_of

_LISTS = ("messages", "input", "contents")
_SYSTEM_FIELDS = ("system", "instructions", "systemInstruction", "system_instruction")
_TEXTS = ("prompt", "inputText", "message")
PREVIOUS_IDS = ("previous_response_id", "previous_interaction_id")
UNLISTED_HISTORY = (*PREVIOUS_IDS, "conversation")
"""With one of these, the messages are only the end of the conversation."""
HISTORY_BESIDE_A_TEXT = ("chat_history", "tool_results", "context")
_CONTINUATIONS = (*UNLISTED_HISTORY, "prompt", "cachedContent")
_HEAD_BYTES = 256
_NEXT = re.compile(rb"\s*,")
_raw_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Conversation(NamedTuple):
    messages: list[bytes]
    """Unparsed, since most were seen in the turn before."""
    system: list[bytes]
    continues: Json
    """What the request refers to on the provider's side."""


def split_request(body: bytes) -> Conversation:
    return _split(body)[0]


def _split_at(body: bytes) -> tuple[Conversation, int, int]:
    """With the offsets between which its messages stand. Both are 0 if that is not certain."""
    conversation, listed = _split(body)
    # Searching for a long text is slow. Its beginning is enough, if that stands only once where the rest would fit.
    head = listed[:_HEAD_BYTES]
    limit = len(body) - len(listed) + len(head)
    start = body.find(head, 0, limit) if listed.startswith(b"[") else -1
    if start < 0 or not conversation.messages or body.find(head, start + 1, limit) >= 0:
        return conversation, 0, 0
    return conversation, start + 1, start + len(listed[:-1].rstrip())


def _split(body: bytes) -> tuple[Conversation, bytes]:
    if (raw := raw_fields(body)) is None:
        return Conversation([body], [], {}), b""
    listed = next((bytes(raw[name]) for name in _LISTS if name in raw), b"")
    continuations: tuple[str, ...] = _CONTINUATIONS
    if not listed:
        listed = next((bytes(raw[name]) for name in _TEXTS if name in raw), b"{")
        # In the Responses API, a `prompt` is an object that names a template.
        listed, continuations = (b"[]", continuations) if listed.startswith(b"{") else (listed, HISTORY_BESIDE_A_TEXT)
    messages = [bytes(item) for item in _raw_items(listed)] if listed.startswith(b"[") else [listed]
    system = [bytes(raw[name]) for name in _SYSTEM_FIELDS if name in raw]
    continues = {name: value_of(raw[name]) for name in continuations if name in raw}
    return Conversation(messages, system, continues), listed


class Splitter:
    """For a conversation's requests, one after the other. It reads only what each adds to the one before."""

    def __init__(self) -> None:
        self._messages: list[bytes] = []
        self._opening = b""
        self._upto_the_last: bytes | memoryview = b""
        """The last request, up to its first message and up to the end of its last."""

    def split(self, body: bytes) -> tuple[Conversation, int]:
        """With the number of its first messages that are those of the request before."""
        known, kept = self._messages, len(self._upto_the_last)
        if known and body.startswith(self._upto_the_last) and (after := _NEXT.match(body, kept)):
            conversation, start, end = _split_at(self._opening + body[after.end() :])
            if start == len(self._opening):
                self._messages, self._upto_the_last = (
                    known + conversation.messages,
                    memoryview(body)[: after.end() + end - start],
                )
                return conversation._replace(messages=self._messages), len(known)
        conversation, start, end = _split_at(body)
        self._messages = conversation.messages
        # A body has no NUL, so without the place of the list nothing goes on from this one.
        self._opening, self._upto_the_last = (body[:start], memoryview(body)[:end]) if start else (b"", b"\0")
        pairs = enumerate(zip(known, conversation.messages, strict=False))
        return conversation, next(
            (at for at, (one, other) in pairs if one != other), min(len(known), len(self._messages))
        )
