"""Splits a conversation's requests one after the other, and reads only what each adds to the one before."""

import re

from lasthop._wire.conversation import Conversation, split_request_at

_NEXT = re.compile(rb"\s*,")


class Splitter:
    def __init__(self) -> None:
        self._messages: list[bytes] = []
        self._opening = b""
        self._upto_the_last: bytes | memoryview = b""
        """The last request, up to its first message and up to the end of its last."""

    def split(self, body: bytes) -> tuple[Conversation, int]:
        """With the number of its first messages that are those of the request before."""
        known, kept = self._messages, len(self._upto_the_last)
        if known and body.startswith(self._upto_the_last) and (after := _NEXT.match(body, kept)):
            conversation, start, end = split_request_at(self._opening + body[after.end() :])
            if start == len(self._opening):
                self._messages, self._upto_the_last = (
                    known + conversation.messages,
                    memoryview(body)[: after.end() + end - start],
                )
                return conversation._replace(messages=self._messages), len(known)
        conversation, start, end = split_request_at(body)
        self._messages = conversation.messages
        # A body has no NUL, so without the place of the list nothing goes on from this one.
        self._opening, self._upto_the_last = (body[:start], memoryview(body)[:end]) if start else (b"", b"\0")
        pairs = enumerate(zip(known, conversation.messages, strict=False))
        return conversation, next(
            (at for at, (one, other) in pairs if one != other), min(len(known), len(self._messages))
        )
