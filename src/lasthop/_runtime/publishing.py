"""What one attempt's process remembers of its blocks, and of the replies that they may come from."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lasthop._facts.facts import RevisionStep
from lasthop._wire.conversation import held_texts, squeezed, texts_in
from lasthop._wire.reply import Reply

_RECENT_TURNS = 16


class Source(NamedTuple):
    turn: str
    runs: Sequence[str]
    """The ids of the turn's run and of its ancestors."""
    reply: Reply


class Publishing:
    def __init__(self) -> None:
        self.steps: list[RevisionStep] = []
        self.feedback: dict[str, str] = {}
        """By the id of the rejected revision."""
        self.sources: deque[Source] = deque(maxlen=_RECENT_TURNS)

    def feedback_in(self, body: bytes) -> tuple[str, ...]:
        waiting = self.feedback.copy()
        held = held_texts(body, waiting.values()) if waiting else set()
        return tuple(revision for revision, text in waiting.items() if text in held)

    def turn_behind(self, run_id: str, content: object) -> tuple[str | None, bool]:
        """The latest turn whose reply holds this content; or else, inferred, the run's latest turn."""
        sources = list(self.sources)[::-1]
        wanted = [text for text in map(squeezed, texts_in(content)) if text]
        for source in sources if wanted else ():
            said = squeezed(" ".join(_said(source.reply)))
            if all(text in said for text in wanted):
                return source.turn, False
        return next(((source.turn, True) for source in sources if run_id in source.runs), (None, False))

    def forget(self) -> None:
        self.feedback.clear()
        self.sources.clear()


def _said(reply: Reply) -> Iterator[str]:
    text = "".join(reply.text)
    yield text
    yield from texts_in([text, *(call.values for call in list(reply.calls.values()))])
