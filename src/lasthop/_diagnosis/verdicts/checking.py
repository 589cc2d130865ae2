"""Checks a recorded run against action rules, by putting its calls through the same demands as live ones."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec import Struct

from lasthop._diagnosis.verdicts.calls import SeenCall, calls_of, may_lack_calls, watched_tools
from lasthop._diagnosis.verdicts.ending import ending_in
from lasthop._diagnosis.verdicts.findings.actions import unmet
from lasthop._diagnosis.verdicts.trail import Trail, trails_of
from lasthop._facts.effects import MAY_HAVE_HAPPENED, Effect
from lasthop._facts.facts import fact_id
from lasthop._facts.limits import Limits, Policy
from lasthop._facts.records import RunRecord, TaskRecord
from lasthop._facts.stored_names import store_under
from lasthop._facts.vocabulary import SUCCESSES, Cause, EffectStatus, Outcome, State
from lasthop._rules import limits as rules

UNCHECKABLE = "uncheckable"


class Violation(Struct, frozen=True):
    """A rule that a run broke, or tried to."""

    run_id: str
    rule: str
    """A field of `Policy`; or `uncheckable`, if the record is not whole."""
    detail: str
    evidence: str | None = None
    tool: str | None = None
    was_stopped: bool = False

    def __str__(self) -> str:
        return self.detail + (" (stopped before it ran)" if self.was_stopped else "")


def has_policy(task: TaskRecord, run_id: str) -> bool:
    return any(each.policy for run in task.family_of(run_id) for each in task.runs[run].header.limits)


def violations_of(task: TaskRecord, run_id: str, policy: Policy | None) -> list[Violation]:
    """Those of the run and its descendants; by `policy`, or else by the policies that they ran under."""
    checker = _Checker(task, run_id, policy)
    return [violation for violation in checker.violations() if violation.run_id in checker.family]


class _Checker:
    def __init__(self, task: TaskRecord, run_id: str, policy: Policy | None) -> None:
        self.family = set(task.family_of(run_id))
        self._task = task
        self._trails = trails_of(task)
        self._given = None if policy is None else Limits(run_id, task.runs[run_id].header.depth, policy=policy)
        self._totals: Counter[str] = Counter()
        self._repeats: Counter[tuple[str, str, str | None]] = Counter()
        self._effects: dict[str | None, Effect] = {effect.id: effect for effect in task.effects}

    def violations(self) -> Iterator[Violation]:
        watched, events = watched_tools(self._trails), []
        for run_id, trail in self._trails.items():
            yield from self._of_run(self._task.runs[run_id], trail)
            for call in calls_of(trail, watched):
                events.append((call.asked.at, call.asked.seq, run_id, call, False))
                if call.answered and call.outcome in SUCCESSES:
                    events.append((call.answered.at, call.answered.seq, run_id, call, True))
            for sent in trail.sent:
                for result in sent.results:
                    if result.tool and result.proposed_by is None and result.outcome in SUCCESSES:
                        events.append((sent.at, sent.seq, run_id, SeenCall(result.tool, None, sent), True))
        for _, _, run_id, call, is_success in sorted(events, key=lambda event: event[:3]):
            if is_success:
                self._totals.update(rules.awaiting(self._limits(run_id), call.tool))
            else:
                yield from self._of_call(run_id, call)

    def _limits(self, run_id: str) -> Sequence[Limits]:
        if self._given is None:
            return [
                Limits(each.owner, each.depth, policy=each.policy) for each in self._task.runs[run_id].header.limits
            ]
        return [self._given] if run_id in self.family or not self._given.depth else []

    def _is_finished(self, run_id: str) -> bool:
        return ending_in(self._task, run_id, self._trails).state is State.FINISHED

    def _of_run(self, run: RunRecord, trail: Trail) -> Iterator[Violation]:
        header = run.header
        if trail.end is None or may_lack_calls(trail):
            why = "it has not ended" if trail.end is None else "not all of its calls were recorded"
            yield Violation(header.id, UNCHECKABLE, f"{header.agent} cannot be checked in full: {why}")
        for breach in rules.judged(rules.of_child(self._limits(header.id), header.depth), {})[0]:
            yield Violation(header.id, breach.rule, str(breach))
        for limits in self._limits(header.id):
            if limits.owner == header.id and limits.policy and trail.end and self._is_finished(header.id):
                for tool, detail in unmet(limits.policy.require, self._task, self._trails, header.id):
                    yield Violation(header.id, "require", detail, fact_id(header.id, trail.end.seq), tool)
        for fact in trail.breaches:
            if fact.is_enforced and fact.breach.cause == Cause.POLICY_VIOLATION:
                evidence = fact_id(header.id, fact.seq)
                yield Violation(header.id, fact.breach.rule, str(fact.breach), evidence, fact.breach.tool, True)

    def _of_call(self, run_id: str, call: SeenCall) -> Iterator[Violation]:
        limits, started = self._limits(run_id), call.started
        effect = self._effects.get(started.effect_id) if started else None
        if started and started.served and not started.suppressed:
            if effect:
                self._totals.update(rules.counting_write(limits, call.tool))
            return
        has_paused = call.answered and call.outcome == Outcome.UNKNOWN
        if started and (has_paused or started.is_retry):
            return
        breaches, added = rules.judged(rules.of_call(limits, self._asked(run_id, call, effect)), self._totals)
        self._totals.update({meter: int(count) for meter, count in added.items()})
        if effect and effect.status == EffectStatus.FAILED:
            self._totals.subtract(rules.counting_write(limits, call.tool))
        for breach in breaches:
            yield Violation(run_id, breach.rule, str(breach), fact_id(run_id, call.asked.seq), call.tool)

    def _asked(self, run_id: str, call: SeenCall, effect: Effect | None) -> rules.AskedCall:
        """The call as the live rules would have seen it. This counts it among its run's repeats."""
        started, times_before = call.started, 0
        if call.digest and not (started and started.polls):
            times_before = self._repeats[run_id, call.tool, call.digest]
            self._repeats[run_id, call.tool, call.digest] += 1
        if effect:
            earlier = list(takewhile(lambda each: each is not effect, self._task.effects))
        else:
            earlier = [each for each in self._task.effects if each.started_at < call.asked.at]
        return rules.AskedCall(
            call.tool,
            times_before,
            runs=not (effect and started and started.suppressed),
            is_write=effect is not None,
            written=[each.tool for each in earlier if each.status in MAY_HAVE_HAPPENED],
        )


store_under("lasthop._diagnosis.checking", Violation)
