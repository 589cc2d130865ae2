"""Each retry records a held call anew, so one question may have several effects. Only one of them holds a ruling."""

from collections.abc import Iterable

from lasthop._facts.effects import Effect, Person
from lasthop._facts.vocabulary import EffectStatus
from lasthop._rules import settling


def check_not_overtaken(refused: Effect, effects: Iterable[Effect]) -> None:
    """For someone who has seen only this effect: the same call may have been ruled on, or made, under another id."""
    seen_at = max([refused.started_at, *(each.at for each in refused.history)])
    for other in _of_the_same_call(refused, effects):
        if other.refusal is not None and other.decision and (other.decided_at or 0) > seen_at:
            raise settling.changed_since(refused, settling.latest_decision(other))
        if other.status != EffectStatus.REFUSED and other.started_at > seen_at:
            raise settling.changed_since(refused, "a retry has run it")


def replaced_by(ruled: Effect, effects: Iterable[Effect], by: Person, at: float) -> list[Effect]:
    """The other rulings on the same call, taken back."""
    others = (each for each in _of_the_same_call(ruled, effects) if each.refusal is not None)
    return [settling.taken_back(each, by, at) for each in others if each.can_be_taken_back]


def _of_the_same_call(refused: Effect, effects: Iterable[Effect]) -> list[Effect]:
    call = refused.key, refused.arguments_digest
    is_a_question = refused.status == EffectStatus.REFUSED
    return [
        each
        for each in effects
        if is_a_question and each.id != refused.id and (each.key, each.arguments_digest) == call
    ]
