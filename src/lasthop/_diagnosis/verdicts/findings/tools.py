"""Findings on writes and on tools' results."""

from collections import defaultdict
from collections.abc import Iterator

from lasthop._diagnosis.verdicts.calls import unguarded_calls
from lasthop._diagnosis.verdicts.findings.subject import MAX_EVIDENCE, Subject
from lasthop._diagnosis.verdicts.phrases import counted
from lasthop._diagnosis.verdicts.verdict import Finding
from lasthop._facts import facts as f
from lasthop._facts.effects import ALLOWED, Effect
from lasthop._facts.vocabulary import EffectStatus, FindingCode as Code
from lasthop._rules.links import counts_across_tasks


def writes(subject: Subject) -> Iterator[Finding]:
    if suppressed := [call.started for call in subject.trail.tool_calls.values() if call.started.suppressed]:
        detail = f"Asked for again and not repeated: {counted(len(suppressed), 'write')}."
        detail += " If each is meant, give the tool repeatable=True."
        yield subject.finding(Code.WRITE_SUPPRESSED, suppressed, detail)
    done: dict[tuple[str, str | None], list[Effect]] = defaultdict(list)
    meant = [effect.key for effect in subject.task.effects if effect.decision == ALLOWED and not effect.is_allowed]
    for effect in subject.task.effects:
        if effect.status == EffectStatus.DONE and not effect.repeatable:
            done[effect.key, effect.origin].append(effect)
        if effect.resembles and effect.run_id == subject.run_id and counts_across_tasks(effect):
            detail = (
                f"Another task of this session had used {effect.tool} too, and the model was not shown that. "
                "Check for a duplicate."
            )
            yield Finding(Code.POSSIBLE_DUPLICATE.value, [effect.id, *effect.resembles][:MAX_EVIDENCE], detail)
        if effect.contradicted:
            detail = (
                f"The result of the write {effect.id} came late, and contradicts what was decided about it. "
                "Check for a duplicate."
            )
            yield Finding(Code.EFFECT_DUPLICATED.value, [effect.id], detail)
    for (key, _), effects in done.items():
        if len(effects) > 1 + meant.count(key) and any(effect.run_id == subject.run_id for effect in effects[1:]):
            detail = f"The same call of {effects[0].tool} took effect {len(effects)} times in this task."
            yield Finding(Code.WRITE_REPEATED.value, [effect.id for effect in effects[:MAX_EVIDENCE]], detail)


def unguarded(subject: Subject) -> Iterator[Finding]:
    for spot in unguarded_calls(subject.trail, subject.watched):
        detail = f"{spot.name} is declared, but ran without going through Lasthop. Put @lasthop.tool on its function."
        yield subject.finding(Code.TOOL_UNGUARDED, [spot], detail)


def error_as_data(subject: Subject) -> Iterator[Finding]:
    trail = subject.trail
    failed = {call.started.tool for call in trail.tool_calls.values() if call.ended and call.ended.failure}

    def is_raw_error(result: f.ShownResult) -> bool:
        origin = trail.requests.get(-1 if result.proposed_by is None else result.proposed_by)
        calls = origin.ended.calls[result.position :][:1] if origin and origin.ended else ()
        # Of a declared tool Lasthop knows whether it failed, or only asked for other arguments or returned data.
        is_no_failure = any(call.by_provider or call.tool in subject.watched - failed for call in calls)
        return result.is_raw_error and not is_no_failure

    sent = subject.sent(lambda request: any(map(is_raw_error, request.results)))
    if sent := [each for each in sent if any(request.was_accepted for request in trail.turn_of[each.seq].requests)]:
        detail = f"A tool's error reached the model raw, as if it were data ({subject.turns_of(sent)})."
        yield subject.finding(Code.TOOL_ERROR_AS_DATA, sent, detail)
