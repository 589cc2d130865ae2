"""Joins what a model asked for, the span that ran it and the result that the model was shown."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable

from msgspec import Struct

from lasthop._facts.traces import Asked, SeenSpan, ToolAnswer


class ToolUse(Struct, eq=False):
    asked: Asked
    turn: str | None = None
    """The span of the model call that asked for it."""
    position: int = 0
    span: SeenSpan | None = None
    shown: ToolAnswer | None = None


class _Waiting:
    """Ids may be absent or reused. Of several calls that fit, the first of the latest turn is meant."""

    def __init__(self, is_taken: Callable[[ToolUse], object]) -> None:
        self._turns: dict[Hashable, list[deque[ToolUse]]] = defaultdict(list)
        self._is_taken = is_taken

    def add(self, use: ToolUse, *more: Hashable) -> None:
        call_id, tool = use.asked.id, use.asked.tool
        own = (("id", call_id),) if call_id else (("unnumbered", tool), ("unnumbered", None))
        for key in (*own, ("any", tool), ("any", None), *more):
            turns = self._turns[key]
            if turns and turns[-1] and turns[-1][-1].turn == use.turn:
                turns[-1].append(use)
            else:
                turns.append(deque([use]))

    def take(self, *keys: Hashable) -> ToolUse | None:
        for key in keys:
            turns = self._turns.get(key)
            while turns:
                if not turns[-1]:
                    turns.pop()
                elif not self._is_taken(use := turns[-1].popleft()):
                    return use
        return None


class Pairs:
    def __init__(self, calls: list[SeenSpan], trailing: list[ToolAnswer] | None) -> None:
        """`trailing` is a transcript's results after its last reply. A trace has None."""
        self.asked_by: dict[str, list[ToolUse]] = defaultdict(list)
        self.shown_to: dict[str, list[ToolUse]] = {}
        self.run_by: dict[str, ToolUse] = {}
        self.orphans: dict[str, int] = {}
        """By model call: results without a call in its request, and calls that it first leaves unanswered."""
        self.has_strays = False
        """A result's call is not in the trace."""
        self._unrun, self._unshown = _Waiting(lambda use: use.span or use.shown), _Waiting(lambda use: use.shown)
        self._may_differ_in_ids = trailing is None
        self._shown: list[ToolAnswer] = []
        self._latest: SeenSpan | None = None
        for call in calls:
            if call.generation:
                self._add_turn(call, call.generation.calls or [])
            elif call.call:
                self._add_run(call, call.call)
        self._show(trailing or [])

    def _add_turn(self, turn: SeenSpan, calls: list[Asked]) -> None:
        shown = self.shown_to[turn.id] = self._show(turn.results)
        self.orphans[turn.id] = len(turn.results) - len(shown) + len(self._unanswered())
        self._latest = turn
        for asked in calls:
            self._unrun.add(self._asked(asked, turn), ("arguments", asked.digest))

    def _unanswered(self) -> list[ToolUse]:
        latest = self.asked_by.get(self._latest.id, ()) if self._latest else ()
        return [use for use in latest if use.shown is None and use.asked.is_result_due]

    def _asked(self, asked: Asked, turn: SeenSpan | None) -> ToolUse:
        use = ToolUse(asked)
        if turn is not None:
            use.turn, use.position = turn.id, len(self.asked_by[turn.id])
            self.asked_by[turn.id].append(use)
        if asked.is_result_due:
            self._unshown.add(use)
        return use

    def _add_run(self, span: SeenSpan, call: Asked) -> None:
        keys: list[Hashable] = [("id", call.id)] if call.id else []
        keys += [("arguments", call.digest)] if call.digest else []
        if (use := self._unrun.take(*keys, ("unnumbered" if call.id else "any", call.tool))) is None:
            generation = self._latest and self._latest.generation
            is_its_call = generation and generation.promises_a_call and generation.calls is None
            use = self._asked(call, self._latest if is_its_call else None)
        use.span, self.run_by[span.id] = span, use

    def _show(self, results: list[ToolAnswer]) -> list[ToolUse]:
        shown, strays = [], []
        for result in results:
            keys = (("id", result.id), ("unnumbered", result.tool)) if result.id else (("any", result.tool),)
            if use := self._unshown.take(*keys):
                use.shown = result
                shown.append(use)
            else:
                strays.append(result)
        is_resent, self._shown = results == self._shown, results or self._shown
        # OpenLLMetry gives a call of the Responses API another id than its result.
        if strays and self._may_differ_in_ids and not is_resent and len(strays) == len(waiting := self._unanswered()):
            for use, result in zip(waiting, strays, strict=True):
                use.shown = result
            return shown + waiting
        self.has_strays |= bool(strays) and not is_resent
        return shown
