"""What one attempt's process remembers of its blocks, and of the replies that they may come from."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from lasthop._facts.facts import RevisionProposed, RevisionStep
from lasthop._rules.outlines import Excerpt, Outliner, end_of, mark_of, words_of
from lasthop._wire.conversation import held_texts
from lasthop._wire.reply import ModelReply
from lasthop._wire.values import parse

_RECENT_TURNS = 16
_THE_ANSWER = "answer"


class SourceTurn(NamedTuple):
    turn: str
    runs: Sequence[str]
    """The ids of the turn's run and of its ancestors."""
    reply: ModelReply
    asked: Excerpt | None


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
        wanted = {words for value in _values_in(content) if (words := words_of(value))}
        said = [(source.turn, _said(source.reply)) for source in reversed(sources) if wanted]
        if same := [turn for turn, parts in said if wanted <= parts]:
            return same[0], False
        holding = {turn for turn, parts in said if all(any(words in part for part in parts) for words in wanted)}
        if holding:
            return _only(holding) or _only(holding & {source.turn for source in fresh}), False
        writer = _only({source.turn for source in fresh if run_id in source.runs and any(source.reply.text)})
        return writer, writer is not None

    def source_of(self, run_id: str, turn: str | None) -> SourceTurn | None:
        """That turn, or without one the run's latest."""
        latest_first = reversed(list(self.sources))
        return next((each for each in latest_first if (each.turn == turn if turn else run_id in each.runs)), None)

    def forget(self) -> None:
        self.feedback.clear()
        self.sources.clear()
        self._proposed_after.clear()


def _only(turns: set[str]) -> str | None:
    return next(iter(turns)) if len(turns) == 1 else None


def _said(reply: ModelReply) -> set[str]:
    text = "".join(reply.text)
    data = [text, parse(text), *(call.values for call in list(reply.calls.values()))]
    return set(map(words_of, _values_in(data)))


def _values_in(data: object) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _values_in(item)
    elif isinstance(data, str | int | float):
        yield str(int(data) if isinstance(data, float) and data.is_integer() else data).lower()


def outline_revision(fact: RevisionProposed, content: tuple[str, SourceTurn]) -> None:
    """A title or a caption need not be sent back to the model. The answer must, and so must a version of a reply."""
    text, source = content
    reply = "".join(source.reply.text)
    own, said = words_of(text), words_of(reply)
    shared = set(own.split()) & set(said.split())
    is_a_version = 2 * len(shared) > len({*own.split(), *said.split()})
    if source.asked is None or not own or not (fact.block == _THE_ANSWER or is_a_version):
        return
    # Then the revision is a part of the reply, or the reply dressed up.
    is_data = fact.turn is not None and (bool(source.reply.calls) or reply.lstrip().startswith(("{", "[", "```")))
    says_the_same = is_data or bool(said and (own in said or said in own))
    fact.outline = outline = Outliner().outline(source.asked, source.reply)
    fact.marks = (mark_of(text), end_of(text), *(outline.marks[-1:] if says_the_same else ()))
