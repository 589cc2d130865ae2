"""Decides what of a history stays within a token limit."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lasthop._facts.errors import LasthopError
from lasthop._facts.stored_names import store_under
from lasthop._rules.context_note import PLACEHOLDER, ContextNote, as_message, note_in, pins_section
from lasthop._rules.recap import MOST_WRITES, Writes, writes_section
from lasthop._wire.conversation import is_system, text_of
from lasthop._wire.layout import ResultPlace, layout_of, results_in, with_result
from lasthop._wire.tokens import estimate
from lasthop._wire.values import Json

_WRITES_SHARE = 4
"""The list of writes may take one part in this many of the room."""


class ContextTooLarge(LasthopError, ValueError):
    """What `fit` must keep takes about `needed` tokens, which is more than `limit`."""

    def __init__(self, needed: int, limit: int) -> None:
        super().__init__(needed, limit)
        self.needed = needed
        self.limit = limit

    def __str__(self) -> str:
        return (
            f"The system prompt, tools, pins, latest request and latest step need about {self.needed} tokens, "
            f"and the limit is {self.limit}. Raise max_tokens, or shorten one of them."
        )


class Room(NamedTuple):
    limit: int
    """In the provider's tokens. All other sizes are in estimated ones."""
    ratio: float = 1
    reserved: int = 0

    @property
    def size(self) -> int:
        return int(self.limit / self.ratio) - self.reserved

    def too_small_for(self, size: int) -> ContextTooLarge:
        return ContextTooLarge(max(self.limit + 1, int((size + self.reserved) * self.ratio) + 1), self.limit)


class Plan(NamedTuple):
    cut: int = 0
    """The steps before this one go, except those that must stay."""
    note: ContextNote | None = None
    """It replaces any earlier note. None leaves the history as it is."""
    blanked: tuple[ResultPlace, ...] = ()
    listed: int = 0
    """How many of the newest done writes the note names."""


class Trimmer:
    def __init__(self, messages: Sequence[Json], sizes: Sequence[int], repaired: int = 0) -> None:
        self.messages = messages
        self.size = sum(sizes)
        self._sizes = sizes
        others = [at for at, message in enumerate(messages) if not is_system(message)]
        # A note never follows the latest request, so one in that place is the user's own text.
        self.notes = {at: note for at in others[:-1] or others if (note := note_in(messages[at]))}
        self.earlier = max(self.notes.values(), default=ContextNote())
        self._repaired = self.earlier.repaired + repaired
        self.steps, self._requests = layout_of(messages, [at for at in others if at not in self.notes])
        self.system_size = self.size - sum(sizes[at] for at in others)
        self._step_sizes = [sum(sizes[at] for at in step.positions) for step in self.steps]
        self._last = max(0, len(self.steps) - 1)

    def holds(self, pins: Sequence[str]) -> bool:
        if self.notes:
            return len(self.notes) == 1 and self.earlier.pins == pins_section(pins)
        # What a tool or the model says is no constraint.
        said = [
            text_of(each)
            for each in (self.messages if pins else ())
            if is_system(each) or (each.get("role") == "user" and not any(results_in(each, 0)))
        ]
        return all(any(pin in each for each in said) for pin in pins)

    def removed_by(self, cut: int) -> list[int]:
        spared = self._spared_by(cut)
        return [number for number in range(cut) if number not in spared]

    def positions_of(self, steps: Sequence[int]) -> list[int]:
        return [at for number in steps for at in self.steps[number].positions]

    def blanked(self, places: Sequence[ResultPlace]) -> dict[int, Json]:
        """The messages that change when these results give way to placeholders."""
        changed: dict[int, Json] = {}
        for place in places:
            message = changed.get(place.position, self.messages[place.position])
            changed[place.position] = with_result(message, place.block, PLACEHOLDER)
        return changed

    def plan(self, room: Room, pins: Sequence[str], writes: Writes, summary: str, first_cut: int = 0) -> Plan:
        """What gives way, in this order: old steps, the summary, the list of writes, the latest results."""
        pinned = pins_section(pins)
        lists = [(most, writes_section(writes, most)) for most in (MOST_WRITES, 10, 5, 2, 1, 0)]
        lists = [(most, listed) for most, listed in lists if most <= 1 or estimate(listed) <= room.size / _WRITES_SHARE]
        notes = [(lists[0][0], ContextNote(0, summary, lists[0][1], pinned))] if summary else []
        notes += [(most, ContextNote(0, "", listed, pinned)) for most, listed in lists]
        least = self.size + room.size
        for blanked, sizes in self._with_ever_fewer_results():
            from_step = [*itertools.accumulate(reversed(sizes), initial=0)][::-1]
            for (most, note), cut in itertools.product(notes, range(min(first_cut, self._last), self._last + 1)):
                spared = self._spared_by(cut)
                size = self.system_size + from_step[cut] + sum(sizes[number] for number in spared)
                if size > room.size and cut < self._last:
                    continue
                removed = self.earlier.removed + cut - len(spared)
                is_lossy = bool(removed or blanked or self._repaired or self.earlier.writes or writes.has_news)
                final = note._replace(removed=removed, writes=note.writes if is_lossy else "", repaired=self._repaired)
                size += estimate(as_message(final.text)) if final.text else 0
                if size <= room.size:
                    return Plan(cut, final, blanked, most if is_lossy else 0)
                least = size if cut == self._last else least
        raise room.too_small_for(least)

    def _spared_by(self, cut: int) -> set[int]:
        kept = {*self._requests, cut} if self.steps else set()
        leant_on = {step for number in kept if (step := self.steps[number].leans_on) is not None}
        return {number for number in kept | leant_on if number < cut}

    def _with_ever_fewer_results(self) -> Iterator[tuple[tuple[ResultPlace, ...], list[int]]]:
        """The results of the steps that must stay give way, largest first. With each, the sizes of all steps."""
        sizes = list(self._step_sizes)
        yield (), sizes
        results = [
            (estimate(result), place, number)
            for number in ((*self._spared_by(self._last), self._last) if self.steps else ())
            for at in self.steps[number].positions
            for place, result in results_in(self.messages[at], at)
        ]
        blanked: tuple[ResultPlace, ...] = ()
        for size, place, number in sorted(results, reverse=True):
            if size > estimate(PLACEHOLDER):
                blanked += (place,)
                changed, positions = self.blanked(blanked), self.steps[number].positions
                sizes[number] = sum(estimate(changed[at]) if at in changed else self._sizes[at] for at in positions)
                yield blanked, sizes


store_under("lasthop._diagnosis.trimming", ContextTooLarge)
