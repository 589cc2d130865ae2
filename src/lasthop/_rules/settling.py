"""How an effect changes after its intent: by its caller's word, by `reconcile`, or by a person."""

from typing import Literal

from msgspec.structs import replace

from lasthop._facts.effects import UNSETTLED, Effect, EffectContent, Settlement
from lasthop._facts.errors import InvalidDecision
from lasthop._facts.vocabulary import Cause, EffectStatus

_DONE, _FAILED, _IN_DOUBT = EffectStatus.DONE.value, EffectStatus.FAILED.value, EffectStatus.IN_DOUBT.value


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
        effect = replace(effect, contradicted=effect.contradicted or contradicts)
    content = effect.content
    if content is not None and status != _IN_DOUBT and (settlement.result is not None or status != effect.status):
        content = replace(content, result=settlement.result)
    is_delivered = effect.delivered or (is_latest and settlement.delivered)
    is_unproven = settlement.unproven and status == _FAILED
    return replace(effect, status=status, content=content, delivered=is_delivered, unproven=is_unproven)


def doubted(effect: Effect) -> Effect:
    """An unproven failure becomes a doubt once its call is asked for again."""
    return replace(effect, status=_IN_DOUBT, unproven=False) if effect.unproven else effect


def decided(effect: Effect, happened: bool, result: bytes | None, by: str, at: float, keep_s: float) -> Effect:
    """`effect` is as it reads now."""
    supplies_result = effect.status == _DONE and happened and result is not None
    if effect.status != _IN_DOUBT and not (effect.unproven or supplies_result):
        if effect.decision == _word(happened) and not effect.contradicted:
            return effect
        reason = "is still running" if effect.status == EffectStatus.IN_FLIGHT else f"is {effect.status}"
        raise InvalidDecision(f"The effect {effect.id} ({effect.tool}) {reason}. Only one in doubt can be resolved.")
    content = effect.content or EffectContent(None, b"{}", 0)
    # A recorded failure stays, since a retry may have to meet it again.
    content = replace(content, result=result if happened else content.result, expires_at=at + keep_s)
    effect = replace(effect, status=_DONE if happened else _FAILED, content=content, unproven=False)
    return replace(effect, decision=_word(happened), decided_by=by, decided_at=at)


def ruled_on(effect: Effect, ruling: Literal["allowed", "declined"], by: str, at: float) -> Effect:
    """A ruling can be reversed until the call has run."""
    if effect.status != EffectStatus.REFUSED:
        raise InvalidDecision(
            f"The effect {effect.id} ({effect.tool}) is {effect.status}. Only a refused call can be {ruling}."
        )
    if effect.refusal in (None, Cause.EFFECT_IN_FLIGHT):
        raise InvalidDecision(f"The call {effect.id} ({effect.tool}) needs no permission: retry the task.")
    if effect.allowance_used:
        raise InvalidDecision(f"The call {effect.id} ({effect.tool}) was already allowed, and has run.")
    return effect if effect.decision == ruling else replace(effect, decision=ruling, decided_by=by, decided_at=at)


def _word(happened: bool) -> str:
    return "happened" if happened else "not_happened"
