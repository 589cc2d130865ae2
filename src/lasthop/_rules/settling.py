"""How an effect changes after its intent: by its caller's word, by `reconcile`, or by a person."""

from msgspec.structs import replace

from lasthop._facts.effects import (
    ALLOWED,
    DECLINED,
    HAPPENED,
    NOT_HAPPENED,
    TAKEN_BACK,
    UNSETTLED,
    Effect,
    EffectContent,
    PastDecision,
    Person,
    Settlement,
)
from lasthop._facts.errors import InvalidDecision
from lasthop._facts.moments import iso_time
from lasthop._facts.vocabulary import Cause, EffectStatus

_DONE, _FAILED, _IN_DOUBT = EffectStatus.DONE.value, EffectStatus.FAILED.value, EffectStatus.IN_DOUBT.value
_SAID = {
    HAPPENED: "said that it happened",
    NOT_HAPPENED: "said that it did not happen",
    ALLOWED: "allowed it",
    DECLINED: "declined it",
    TAKEN_BACK: "took the decision back",
}


def settled(effect: Effect, settlement: Settlement) -> Effect:
    """Applying a settlement twice changes nothing."""
    is_latest = settlement.send == effect.sends
    status = str(settlement.status)
    if is_latest and effect.has_ended:
        return effect
    # A later send that failed or never ran says nothing about the first, and the first nothing about a later one.
    if effect.sends > 1 and status != _DONE:
        if not is_latest:
            return effect
        status = _IN_DOUBT
    effect = replace(effect, has_ended=effect.has_ended or is_latest)
    if effect.status not in UNSETTLED:
        if status == _IN_DOUBT or settlement.unproven:
            return effect
        contradicts = (status == _DONE) != (effect.status == _DONE)
        effect = replace(effect, contradicted=effect.contradicted or contradicts, is_decision_final=True)
    content = effect.content
    if content is not None and status != _IN_DOUBT and (settlement.result is not None or status != effect.status):
        content = replace(content, result=settlement.result)
    is_delivered = effect.delivered or (is_latest and settlement.delivered)
    is_unproven = settlement.unproven and status == _FAILED
    schema = effect.result_schema if status == _IN_DOUBT or is_unproven else None
    return replace(
        effect, status=status, content=content, delivered=is_delivered, unproven=is_unproven, result_schema=schema
    )


def doubted(effect: Effect) -> Effect:
    """An unproven failure becomes a doubt once its call is asked for again."""
    return replace(effect, status=_IN_DOUBT, unproven=False) if effect.unproven else effect


def check_version(effect: Effect, seen: int | None) -> None:
    """Refuses a decision from someone who has not seen the latest one."""
    if seen is None or seen == effect.version:
        return
    if seen > effect.version:
        raise InvalidDecision(f"The effect {effect.id} has no version {seen}. Its version is {effect.version}.")
    raise changed_since(effect, latest_decision(effect) if effect.history else "it was sent again")


def changed_since(effect: Effect, news: str) -> InvalidDecision:
    return InvalidDecision(f'"{effect.label}" has changed since you looked: {news}. Nothing was recorded; look again.')


def latest_decision(effect: Effect) -> str:
    latest = effect.history[-1]
    return f"{latest.by} {_SAID.get(latest.decision, latest.decision)} at {iso_time(latest.at)}"


def decided(effect: Effect, happened: bool, result: bytes | None, by: Person, at: float, keep_s: float) -> Effect:
    """`effect` is as it reads now."""
    supplies_result = effect.status == _DONE and happened and result is not None
    word = HAPPENED if happened else NOT_HAPPENED
    if effect.status != _IN_DOUBT and not (effect.unproven or supplies_result):
        if effect.decision == word and not effect.contradicted:
            return effect
        reason = "is still running" if effect.status == EffectStatus.IN_FLIGHT else f"is {effect.status}"
        if effect.decision and not effect.contradicted:
            reason += f": {latest_decision(effect)}"
        raise InvalidDecision(f"The effect {effect.id} ({effect.tool}) {reason}. Only one in doubt can be resolved.")
    content = effect.content or EffectContent(None, b"{}", 0)
    # A recorded failure stays, since a retry may have to meet it again.
    content = replace(content, result=result if happened else content.result, expires_at=at + keep_s)
    effect = _with_decision(effect, word, by, at)
    return replace(effect, status=_DONE if happened else _FAILED, content=content, unproven=False)


def ruled_on(effect: Effect, ruling: str, by: Person, at: float) -> Effect:
    """`ruling` is `allowed` or `declined`. It can be reversed until the call has run."""
    if effect.status != EffectStatus.REFUSED:
        raise InvalidDecision(
            f"The effect {effect.id} ({effect.tool}) is {effect.status}. Only a refused call can be {ruling}."
        )
    if effect.refusal in (None, Cause.EFFECT_IN_FLIGHT):
        raise InvalidDecision(f"The call {effect.id} ({effect.tool}) needs no permission: retry the task.")
    if effect.decision == ALLOWED and effect.is_decision_final:
        raise InvalidDecision(f"The call {effect.id} ({effect.tool}) was already allowed, and has run.")
    return effect if effect.decision == ruling else _with_decision(effect, ruling, by, at)


def taken_back(effect: Effect, by: Person, at: float) -> Effect:
    """As it was before its decision, so that it waits for one again."""
    if effect.decision in (None, HAPPENED):
        raise InvalidDecision(
            f'"{effect.label}" has no decision to take back. That is for "it did not happen", "allow" and "decline".'
        )
    if not effect.can_be_taken_back:
        raise too_late_to_take_back(effect)
    undone = replace(_with_decision(effect, TAKEN_BACK, by, at), decision=None, decided_by=None, decided_at=None)
    if effect.decision != NOT_HAPPENED:
        return undone
    return replace(undone, unproven=True) if effect.history[-1].was_unproven else replace(undone, status=_IN_DOUBT)


def too_late_to_take_back(effect: Effect) -> InvalidDecision:
    return InvalidDecision(
        f'The decision on "{effect.label}" can no longer be taken back: {latest_decision(effect)}, '
        "and a retry has acted on that, or the call's own result has come."
    )


def _with_decision(effect: Effect, word: str, by: Person, at: float) -> Effect:
    history = (*effect.history, PastDecision(word, by.name, at, by.is_verified, effect.unproven, by.viewer))
    return replace(
        effect, decision=word, decided_by=by.name, decided_at=at, past_decisions=history, is_decision_final=False
    )
