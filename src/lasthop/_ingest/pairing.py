"""Joins what a model asked for, the span that ran it and the result that the model was shown."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence

from msgspec import Struct

from lasthop._facts.traces import Answered, Asked, SeenSpan


class ToolUse(Struct, eq=False):
    asked: Asked
    turn: str | None = None
    """The span of the model call that asked for it."""
    position: int = 0
    span: SeenSpan | None = None
    shown: Answered | None = None


class Pairs:
    """Ids may be absent or reused, so of several calls that fit, the oldest is meant."""

    def __init__(self, calls: list[SeenSpan], trailing: list[Answered]) -> None:
        self.asked_by: dict[str, list[ToolUse]] = defaultdict(list)
        self.shown_to: dict[str, list[ToolUse]] = {}
        self.run_by: dict[str, ToolUse] = {}
        self.orphans: dict[str, int] = {}
        """By model call: results without a call in its request, and calls that it first leaves unanswered."""
        self._unrun: dict[Hashable, deque[ToolUse]] = defaultdict(deque)
        self._unshown: dict[Hashable, deque[ToolUse]] = defaultdict(deque)
        self._latest: SeenSpan | None = None
        for call in calls:
            if call.generation:
                self._add_turn(call, call.generation.calls or [])
            elif call.call:
                self._add_run(call, call.call)
        for result in trailing:
            self._show(result)

    def _add_turn(self, turn: SeenSpan, calls: list[Asked]) -> None:
        shown = self.shown_to[turn.id] = list(filter(None, map(self._show, turn.results)))
        before = self.asked_by.get(self._latest.id, ()) if self._latest else ()
        self.orphans[turn.id] = len(turn.results) - len(shown) + sum(use.shown is None for use in before)
        self._latest = turn
        for asked in calls:
            use = self._asked(asked, turn)
            for key in (*_keys(asked), ("arguments", asked.digest)):
                self._unrun[key].append(use)

    def _asked(self, asked: Asked, turn: SeenSpan | None) -> ToolUse:
        use = ToolUse(asked)
        if turn is not None:
            use.turn, use.position = turn.id, len(self.asked_by[turn.id])
            self.asked_by[turn.id].append(use)
        for key in _keys(asked):
            self._unshown[key].append(use)
        return use

    def _add_run(self, span: SeenSpan, call: Asked) -> None:
        keys: list[Hashable] = [("id", call.id)] if call.id else []
        keys += [("arguments", call.digest)] if call.digest else []
        use = _oldest(self._unrun, [*keys, ("unnumbered" if call.id else "any", call.tool)], "span")
        if use is None:
            generation = self._latest and self._latest.generation
            is_its_call = generation and generation.promises_a_call and generation.calls is None
            use = self._asked(call, self._latest if is_its_call else None)
        use.span, self.run_by[span.id] = span, use

    def _show(self, result: Answered) -> ToolUse | None:
        keys = [("id", result.id), ("unnumbered", result.tool)] if result.id else [("any", result.tool)]
        if use := _oldest(self._unshown, keys, "shown"):
            use.shown = result
        return use


def _keys(asked: Asked) -> list[Hashable]:
    own = [("id", asked.id)] if asked.id else [("unnumbered", asked.tool), ("unnumbered", None)]
    return [*own, ("any", asked.tool), ("any", None)]


def _oldest(waiting: dict[Hashable, deque[ToolUse]], keys: Sequence[Hashable], lacking: str) -> ToolUse | None:
    for key in keys:
        queue = waiting.get(key)
        while queue and (getattr(queue[0], lacking) or queue[0].shown):
            queue.popleft()
        if queue:
            return queue.popleft()
    return None
