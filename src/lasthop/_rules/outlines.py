"""A conversation's latest messages as short digests, by which a later run's history is compared with it.

A mark is a letter and a digest: `u` for what the user said, `a` for an answer, and `c` for a tool call. Markup, case
and punctuation make no difference to it, since an application's store and its pages change those.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from lasthop._facts.facts import Outline
from lasthop._rules.history import reads_like_a_marker
from lasthop._rules.timeless import without_times
from lasthop._wire.conversation import Utterance, utterance_of, without_thoughts
from lasthop._wire.reply import ModelReply
from lasthop._wire.splitter import Conversation
from lasthop._wire.values import arguments_of, parse

_MOST_MARKS = 48
_MOST_MESSAGES = 2 * _MOST_MARKS
_OPENING = 4
_MOST_LINES = 16
_LAST_WORDS = 3
_WORD = re.compile(r"[^\W_]+")
_TAG = re.compile(r"</?[a-z][^<>]{0,500}>")


class Excerpt(NamedTuple):
    """As much of a request as an outline takes. Making one costs the same however long the history is."""

    system: list[bytes]
    opening: list[bytes]
    """Its first messages, where instructions and a summary would be."""
    latest: list[bytes]
    is_cut: bool
    own: int
    """How many of the latest messages are the run's first question or came after it."""


class _Said(NamedTuple):
    marks: list[str]
    instruction: str
    is_marker: bool


class Outliner:
    """For one run's requests."""

    def __init__(self) -> None:
        self._first_lengths: dict[int, int] = {}
        self._known: dict[int, _Said] = {}

    def excerpt(self, conversation: Conversation) -> Excerpt:
        messages = conversation.messages
        # A system prompt may change with each request, so a conversation is known by its first other message.
        first = next((raw for raw in messages[:_OPENING] if b'"system"' not in raw and b'"developer"' not in raw), b"")
        own = len(messages) + 1 - min(len(messages), self._first_lengths.setdefault(hash(first), len(messages)))
        is_cut = len(messages) > _MOST_MESSAGES
        return Excerpt(conversation.system, messages[:_OPENING], messages[-_MOST_MESSAGES:], is_cut, own)

    def outline(self, excerpt: Excerpt, reply: ModelReply | None = None) -> Outline:
        """With a reply, of the conversation as that leaves it."""
        known = {
            hash(raw): self._known.get(hash(raw)) or _said(raw, is_system=raw in excerpt.system)
            for raw in (*excerpt.system, *excerpt.opening, *excerpt.latest)
        }
        self._known, marks, question = known, list[str](), 0
        for place, raw in enumerate(excerpt.latest):
            _add(marks, known[hash(raw)].marks)
            if place <= len(excerpt.latest) - excerpt.own and marks and marks[-1][0] == "u":
                question = len(marks) - 1
        if reply is not None:
            calls = [_call_mark(call.name, call.values) for call in list(reply.calls.values())]
            _add(marks, calls or _marks("a", "".join(reply.text)))
        instructions = [each for each in known.values() if each.instruction]
        return Outline(
            tuple(marks[-_MOST_MARKS:]),
            question=max(0, question - max(0, len(marks) - _MOST_MARKS)),
            is_cut=excerpt.is_cut or len(marks) > _MOST_MARKS,
            system=_mark("s", " ".join(each.instruction for each in instructions)) if instructions else "",
            has_marker=any(each.is_marker and not each.instruction for each in known.values()),
            system_has_marker=any(each.is_marker for each in instructions),
            line_ends=() if reply else _line_ends(excerpt.latest[-2:]),
        )


def words_of(text: str) -> str:
    """Without markup and punctuation, and with a space at each end, so that only whole words match."""
    words = _WORD.findall(_TAG.sub(" ", text.lower()))
    return f" {' '.join(words)} " if words else ""


def mark_of(answer: str) -> str:
    return _mark("a", words_of(without_thoughts(answer)))


def end_of(text: str) -> str:
    """By which a text is recognised where a longer message quotes it."""
    return _mark("e", " ".join(words_of(text[-200:]).split()[-_LAST_WORDS:]))


def _add(marks: list[str], more: Sequence[str]) -> None:
    # What the model says before its calls is a message of its own in some formats only.
    if more and more[0][0] == "c" and marks and marks[-1][0] == "a":
        marks.pop()
    marks += more


def _said(raw: bytes, *, is_system: bool) -> _Said:
    said = _utterance(raw)
    is_marker = said.kind == "compaction" or (not said.is_assistants and reads_like_a_marker(said.text))
    if is_system or said.is_system:
        return _Said([], _mark("s", without_times(said.text)), is_marker)
    calls = [_call_mark(call.name, arguments_of(call.arguments)) for call in said.calls]
    return _Said(calls or _marks("a" if said.is_assistants else "u", said.text), "", is_marker)


def _utterance(raw: bytes) -> Utterance:
    return utterance_of(parse(raw), "\n")


def _line_ends(messages: Sequence[bytes]) -> tuple[str, ...]:
    said = [each.text for each in map(_utterance, messages) if not each.is_assistants]
    lines = [line for text in said for line in text.splitlines() if line.strip()]
    return tuple(dict.fromkeys(map(end_of, lines[:_MOST_LINES] + lines[_MOST_LINES:][-_MOST_LINES:])))


def _marks(kind: str, text: str) -> list[str]:
    words = words_of(without_thoughts(text))
    return [_mark(kind, words)] if words else []


def _call_mark(tool: str, arguments: object) -> str:
    """Without its id, which a rebuilt history may have lost."""
    return _mark("c", json.dumps([tool, arguments], sort_keys=True))


def _mark(kind: str, content: str) -> str:
    return kind + hashlib.blake2b(content.encode(errors="replace"), digest_size=8).hexdigest()
