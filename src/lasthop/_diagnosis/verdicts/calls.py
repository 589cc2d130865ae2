"""A run's tool calls in one form, whether Lasthop ran them or only saw them proposed and answered."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._facts import facts as f
from lasthop._facts.vocabulary import Blindness, Outcome

UNLISTED = "unlisted"
"""Stands for a tool's name that the model made up."""


class SeenCall(NamedTuple):
    tool: str
    digest: str | None
    """Equal for equal arguments, within one run."""
    asked: f.Fact
    answered: f.Fact | None = None
    outcome: str = Outcome.UNKNOWN
    result: str | None = None
    """A digest too."""
    timeless: str | None = None
    """The result's without its times and durations, if it has any."""

    @property
    def started(self) -> f.ToolStarted | None:
        return self.asked if isinstance(self.asked, f.ToolStarted) else None


def calls_of(trail: Trail, watched: set[str]) -> list[SeenCall]:
    ran = [
        SeenCall(call.started.tool, call.started.digest, call.started, end, call.outcome, end.digest, end.timeless)
        if (end := call.ended)
        else SeenCall(call.started.tool, call.started.digest, call.started)
        for call in trail.tool_calls.values()
    ]
    return sorted([*ran, *_proposed(trail, watched)], key=lambda call: (call.asked.at, call.asked.seq))


def _proposed(trail: Trail, watched: set[str]) -> Iterator[SeenCall]:
    answers = {
        (result.proposed_by, result.position): (request.sent, result)
        for request in trail.requests.values()
        if request.sent
        for result in request.sent.results
    }
    for turn in trail.turns:
        if (ended := turn.last.ended) is None or turn.last.is_withheld:
            continue
        for position, call in enumerate(ended.calls):
            if call.by_provider or call.declared or call.tool in watched:
                continue
            seen = SeenCall(call.tool, call.digest, ended)
            if answer := answers.get((ended.request, position)):
                sent, shown = answer
                seen = seen._replace(answered=sent, outcome=shown.outcome, result=shown.digest, timeless=shown.timeless)
            yield seen


def unwatched_calls(trail: Trail, watched: set[str]) -> list[str]:
    return [tool for tool, _ in unwatched_proposals(trail, watched)]


def unwatched_proposals(trail: Trail, watched: set[str]) -> list[tuple[str, tuple[int, int]]]:
    """Calls that the model asked for and that code outside `lasthop.tool` may have run, each with its origin."""
    return [
        (call.tool, (ended.request, position))
        for turn in trail.turns
        if (ended := turn.last.ended) and not turn.last.is_withheld
        for position, call in enumerate(ended.calls)
        # A declared tool that never started did not run, unless the conversation went on as if it had.
        if not (call.by_provider or call.tool in watched or (call.declared and turn is trail.turns[-1]))
    ]


def unguarded_calls(trail: Trail, watched: set[str]) -> list[f.BlindSpot]:
    """A tool that this process never met may have passed the gate in another."""
    spots = trail.blind_spots.values()
    return [spot for spot in spots if spot.what == Blindness.UNGUARDED_TOOL and spot.name not in watched]


def watched_tools(trails: Mapping[str, Trail]) -> set[str]:
    return {call.started.tool for trail in trails.values() for call in trail.tool_calls.values()}


def is_unobserved(trail: Trail) -> bool:
    """`lasthop exec` ran a command in which no Python process could load Lasthop."""
    return trail.end is not None and trail.end.exit_status is not None and not trail.attached


def may_lack_calls(trail: Trail) -> bool:
    """The run may have made calls that are not on record."""
    return bool(trail.missing) or trail.has_unseen_calls or is_unobserved(trail)
