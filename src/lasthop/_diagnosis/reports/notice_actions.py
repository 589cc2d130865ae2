"""Sorts a task's writes into the notice's lists."""

from collections.abc import Iterable

import msgspec

from lasthop._diagnosis.reports.notice import Action
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._diagnosis.verdicts.safety import held_calls
from lasthop._facts.effects import DECLINED, MAY_HAVE_HAPPENED, NOT_HAPPENED, Effect
from lasthop._facts.moments import iso_time
from lasthop._facts.vocabulary import Cause, EffectStatus, Skip, State
from lasthop._rules.links import made_again

_MOST_DETAILS, _LONGEST_DETAIL = 4, 80


class ActionLists:
    def __init__(self, diagnosis: Diagnosis) -> None:
        self._diagnosis = diagnosis
        effects, verdict = diagnosis.effects, diagnosis.verdict
        has_finished = verdict.state == State.FINISHED
        self.done = self._plain(each for each in effects if each.status == EffectStatus.DONE)
        self.under_way = self._plain(each for each in effects if each.status == EffectStatus.IN_FLIGHT)
        doubts = [each for each in effects if each.status == EffectStatus.IN_DOUBT]
        self.in_doubt = self._to_decide([*doubts, *diagnosis.session_doubts])
        self.unproven = self._to_decide(each for each in effects if each.unproven)
        self.not_done = [Action(each.fact, diagnosis.label_of(each), each.reason) for each in verdict.not_done]
        # To allow a call whose result is gone would repeat its write, which is for an operator to decide.
        held = (each for each in held_calls(diagnosis.task) if each.refusal != Cause.RESULT_UNAVAILABLE)
        self.held = self._to_decide(held)
        self.allowed = self._to_decide(each for each in effects if each.is_allowed and not has_finished)
        met = {each.tool for each in verdict.not_done if each.reason == Skip.DECLINED}
        declined = (each for each in effects if each.decision == DECLINED)
        self.declined = self._to_decide(each for each in declined if each.can_be_taken_back or each.tool not in met)
        failed = self._never_made()
        self.not_happened = self._to_decide(each for each in failed if each.decision == NOT_HAPPENED)
        self.failed = self._plain(each for each in failed if has_finished and each.decision != NOT_HAPPENED)

    def _never_made(self) -> list[Effect]:
        """The last try of each write that is known to have failed every time."""
        effects, linked = self._diagnosis.effects, self._diagnosis.task.linked
        made = {each.key for each in effects if each.status in MAY_HAVE_HAPPENED or each.unproven}
        last = {each.key: each for each in effects if each.status == EffectStatus.FAILED and each.key not in made}
        return [each for each in last.values() if not (each.decision and made_again(each, linked))]

    def _plain(self, effects: Iterable[Effect]) -> list[Action]:
        return [Action(effect.id, effect.label) for effect in effects]

    def _to_decide(self, effects: Iterable[Effect]) -> list[Action]:
        return [
            Action(
                effect.id,
                effect.label,
                version=effect.version,
                at=iso_time(effect.sent_at),
                details=_differences(effect, self._diagnosis.effects),
                revocable_by=effect.history[-1].viewer if effect.can_be_taken_back else None,
            )
            for effect in effects
        ]


def _differences(effect: Effect, others: Iterable[Effect]) -> str | None:
    """What sets a call apart from others with its summary. Only a model's arguments: plain code's may be internal."""
    twins = [each for each in others if each.label == effect.label and each.arguments_digest != effect.arguments_digest]
    if not (twins and effect.marks):
        return None
    theirs = [_arguments(each) for each in twins]
    shown = [
        f"{name}: {value if len(str(value)) <= _LONGEST_DETAIL else f'{str(value)[:_LONGEST_DETAIL]}…'}"
        for name, value in _arguments(effect).items()
        if isinstance(value, str | int | float) and any(other and other.get(name) != value for other in theirs)
    ]
    return ", ".join(shown[:_MOST_DETAILS]) or None


def _arguments(effect: Effect) -> dict[str, object]:
    found = msgspec.json.decode(effect.content.arguments) if effect.content else None
    return found if isinstance(found, dict) else {}
