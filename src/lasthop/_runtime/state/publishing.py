"""What one attempt's process remembers of its blocks, and of the replies that they may come from."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from lasthop._facts.facts import RevisionStep
from lasthop._wire.conversation import held_texts
from lasthop._wire.reply import ModelReply
from lasthop._wire.values import parse

_RECENT_TURNS = 16
_WORD = re.compile(r"[^\W_]+")
_TAG = re.compile(r"</?[a-z][^<>]{0,500}>")


class SourceTurn(NamedTuple):
    turn: str
    runs: Sequence[str]
    """The ids of the turn's run and of its ancestors."""
    reply: ModelReply


class Publishing:
    def __init__(self) -> None:
        self.steps: list[RevisionStep] = []
        self.feedback: dict[str, str] = {}
        """By the id of the rejected revision."""
        self.sources: deque[SourceTurn] = deque(maxlen=_RECENT_TURNS)
        self._proposed_after: dict[str, SourceTurn] = {}
        """By block: the last turn before its latest revision."""

    def feedback_in(self, body: bytes) -> tuple[str, ...]:
        waiting = self.feedback.copy()
        held = held_texts(body, waiting.values()) if waiting else set()
        return tuple(revision for revision, text in waiting.items() if text in held)

    def turn_behind(self, run_id: str, block: str, content: object) -> tuple[str | None, bool]:
        """The turn that proposed this revision, and whether that is only inferred. None where several may have."""
        sources = list(self.sources)
        fresh = list(takewhile(lambda source: source is not self._proposed_after.get(block), reversed(sources)))
        if sources:
            self._proposed_after[block] = sources[-1]
        wanted = {words for value in _values_in(content) if (words := _words(value))}
        said = [(source.turn, _said(source.reply)) for source in reversed(sources) if wanted]
        if same := [turn for turn, parts in said if wanted <= parts]:
            return same[0], False
        holding = {turn for turn, parts in said if all(any(words in part for part in parts) for words in wanted)}
        if holding:
            return _only(holding) or _only(holding & {source.turn for source in fresh}), False
        writer = _only({source.turn for source in fresh if run_id in source.runs and any(source.reply.text)})
        return writer, writer is not None

    def forget(self) -> None:
        self.feedback.clear()
        self.sources.clear()
        self._proposed_after.clear()


def _only(turns: set[str]) -> str | None:
    return next(iter(turns)) if len(turns) == 1 else None


def _said(reply: ModelReply) -> set[str]:
    text = "".join(reply.text)
    data = [text, parse(text), *(call.values for call in list(reply.calls.values()))]
    return set(map(_words, _values_in(data)))


def _values_in(data: object) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _values_in(item)
    elif isinstance(data, str | int | float):
        yield str(int(data) if isinstance(data, float) and data.is_integer() else data).lower()


def _words(text: str) -> str:
    """Without markup and punctuation, and with a space at each end, so that only whole words match."""
    words = _WORD.findall(_TAG.sub(" ", text))
    return f" {' '.join(words)} " if words else ""
