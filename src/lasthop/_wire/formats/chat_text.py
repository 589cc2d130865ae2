"""A shortcut for the events of a Chat Completions stream that only add text, as nearly all do."""

import re
from typing import Literal

from msgspec import Struct, json

from lasthop._wire.reply import MAX_TEXT, ModelReply, TextTaker

_LF, _CR = b"\n\r"
_AROUND_THE_TEXT = re.compile(rb'([^\\]*?"content": ?")(?:[^"\\]|\\.)*+("[^\\]*)')
# OpenAI ends each event with random letters, to hide the text's length.
_PADDED = re.compile(rb'(.*"obfuscation": ?")\w*"\}\n\n')
_AFTER_PADDING = b'"}\n\n'


class _Text(Struct, forbid_unknown_fields=True, gc=False):
    content: str
    role: str | None = None
    refusal: None = None
    tool_calls: None = None


class _TextChoice(Struct, forbid_unknown_fields=True, gc=False):
    delta: _Text
    index: Literal[0] = 0
    logprobs: None = None
    finish_reason: None = None
    native_finish_reason: None = None


class _TextEvent(Struct, forbid_unknown_fields=True, gc=False):
    choices: tuple[_TextChoice]
    object: Literal["chat.completion.chunk"] = "chat.completion.chunk"
    model: str | None = None
    usage: None = None
    id: str | None = None
    created: int | None = None
    obfuscation: str | None = None
    provider: str | None = None
    service_tier: str | None = None
    system_fingerprint: str | None = None


_decode_event, _decode_string = json.Decoder(_TextEvent).decode, json.Decoder(str).decode


def text_taker(reply: ModelReply) -> TextTaker:
    """An event that differs from the first only in its text and its padding is not parsed again."""
    model, keep = reply.model, reply.text.append
    head, tail, is_padded = b"", b"", False

    # One flat function: it runs after every wait for the network, when each further call costs microseconds.
    def take(event: bytes) -> bool:
        nonlocal head, tail, is_padded
        try:
            said, has_tail, rest = event[len(head) :].partition(tail) if tail else (b"", b"", b"")
            ends_alike = rest[-4:] == _AFTER_PADDING and rest[:-4].isalnum() if is_padded else not rest
            if has_tail and ends_alike and event.startswith(head):
                content = _decode_string(b'"%b"' % said)
            else:
                content = _text_of(event, model)
                if not head:
                    head, tail = _around_the_text(event)
                    if padded := _PADDED.fullmatch(tail):
                        tail, is_padded = padded[1], True
        except (ValueError, RecursionError):
            return False
        if reply.text_length < MAX_TEXT:
            keep(content := content[:MAX_TEXT])
            reply.text_length += len(content)
        return True

    return take


def _text_of(event: bytes, model: str | None) -> str:
    """Raises ValueError for any but one whole event that only adds this model's text."""
    before, data = event.split(b"data: ", 1)
    read = _decode_event(data)
    if before or read.model != model or data.find(_LF) != len(data) - 2 or data[-1] != _LF or _CR in data:
        raise ValueError
    return read.choices[0].delta.content


def _around_the_text(event: bytes) -> tuple[bytes, bytes]:
    """Up to its opening quote, and from its closing one. There is no tail if a later key might override it."""
    parts = _AROUND_THE_TEXT.fullmatch(event)
    return (parts[1], parts[2]) if parts and b'"content"' not in parts[2] else (event, b"")
