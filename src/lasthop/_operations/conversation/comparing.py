"""Two attempts at one task, side by side up to where they part."""

from typing import NamedTuple

from lasthop._operations.conversation.views import AgentStep, AnyStep, CallStep, TurnStep, inside


class Comparison(NamedTuple):
    same: list[tuple[AnyStep, AnyStep]]
    difference: str | None
    """What first differs. None if nothing does."""
    rests: tuple[list[AnyStep], list[AnyStep]]


def compared(one: AgentStep, other: AgentStep) -> Comparison:
    same, difference = [], None
    for pair in zip(one.steps, other.steps, strict=False):
        if difference := _difference(*pair):
            break
        same.append(pair)
    if difference is None and len(one.steps) != len(other.steps):
        difference = "One of them went no further."
    return Comparison(same, difference, (one.steps[len(same) :], other.steps[len(same) :]))


def _difference(one: AnyStep, other: AnyStep) -> str | None:
    """Instructions may differ, as they may for a retry that resumes."""
    if isinstance(one, TurnStep) and isinstance(other, TurnStep):
        if _question(one) != _question(other):
            return "The model was asked something else."
        if one.status != other.status:
            return "The same request failed in only one of them."
        if (one.reply, list(map(_call, one.calls))) != (other.reply, list(map(_call, other.calls))):
            return "The same request got another reply."
    elif isinstance(one, CallStep) and isinstance(other, CallStep):
        if _call(one) != _call(other):
            return "They made different calls."
        if (one.result, one.status) != (other.result, other.status):
            return f"The same call of {one.tool} came out differently."
        if one.served or other.served:
            return None
    elif not (isinstance(one, AgentStep) and isinstance(other, AgentStep) and one.name == other.name):
        return "They took different steps."
    return _difference_inside(inside(one), inside(other))


def _difference_inside(steps: list[AnyStep], others: list[AnyStep]) -> str | None:
    """Parallel subagents start in any order."""
    left = list(others)
    for step in steps:
        candidates = [each for each in left if isinstance(each, AgentStep)] if isinstance(step, AgentStep) else left[:1]
        differences = [_difference(step, each) for each in candidates]
        if None not in differences:
            return next(iter(differences), "One of them went further.")
        del left[[id(each) for each in left].index(id(candidates[differences.index(None)]))]
    return "One of them went further." if left else None


def _question(turn: TurnStep) -> list[tuple[str, str]]:
    return [(said.role, said.text) for said in turn.new if said.role != "system"]


def _call(call: CallStep) -> tuple[str, str | None]:
    return call.tool, call.arguments
