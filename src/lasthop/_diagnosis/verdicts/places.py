"""The turn or tool call to which a fact belongs, so that a verdict, a finding or a bar can lead to it."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from lasthop._diagnosis.verdicts.trail import Trail, Turn
from lasthop._facts.facts import Fact, Failure, fact_id
from lasthop._facts.records import TaskRecord


class Place(Struct, frozen=True):
    id: str
    """That of a step in the run's conversation."""
    name: str


def place_id(run_id: str, seq: int | None = None) -> str:
    """Of the step that begins with this fact, or of the run itself."""
    return f"at-{run_id}" if seq is None else f"at-{run_id}-{seq}"


def facts_of(turn: Turn) -> list[Fact]:
    return [fact for request in turn.requests for fact in (request.sent, request.began, request.ended) if fact]


class Places:
    """As seen from one run: the name of a descendant's place says whose it is."""

    def __init__(self, task: TaskRecord, trails: Mapping[str, Trail], run_id: str) -> None:
        self._by_fact: dict[str, Place] = {}
        self._last: dict[str, Place] = {}
        for member in task.family_of(run_id):
            whose = "" if member == run_id else f" of {task.runs[member].header.agent}"
            trail = trails[member]
            steps = [(facts_of(turn), f"turn {turn.number}") for turn in trail.turns]
            for call in trail.tool_calls.values():
                turn = trail.turn_of.get(call.started.origin[0]) if call.started.origin else None
                name = f"{call.started.tool} in turn {turn.number}" if turn else f"the call of {call.started.tool}"
                steps.append(([call.started, *filter(None, [call.ended])], name))
            for facts, name in sorted((step for step in steps if step[0]), key=lambda step: step[0][0].at):
                self._last[member] = place = Place(place_id(member, facts[0].seq), name + whose)
                self._by_fact.update((fact_id(member, fact.seq), place) for fact in facts)
        self._run_id = run_id

    def of_facts(self, fact_ids: Iterable[str]) -> list[Place]:
        return list(dict.fromkeys(self._by_fact[each] for each in fact_ids if each in self._by_fact))

    def of_failure(self, failure: Failure | None) -> tuple[Place | None, bool]:
        """And whether it failed there. Otherwise that is only the last step which was seen."""
        if failure is None:
            return None, False
        source = failure.source or ""
        if source in self._by_fact:
            return self._by_fact[source], True
        return self._last.get(source.partition(":")[0]) or self._last.get(self._run_id), False
