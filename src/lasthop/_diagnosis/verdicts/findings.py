"""The failures that raise no error. A finding never changes a run's state, and a healthy run has none."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from lasthop._diagnosis.verdicts.calls import calls_of, unguarded_calls
from lasthop._diagnosis.verdicts.model_names import is_same_model, names_a_model
from lasthop._diagnosis.verdicts.phrases import counted, listed
from lasthop._diagnosis.verdicts.spending import spend_by_model
from lasthop._diagnosis.verdicts.trail import RecordedRequest, Trail, Turn
from lasthop._diagnosis.verdicts.verdict import Finding
from lasthop._facts import facts as f
from lasthop._facts.causes import describe
from lasthop._facts.effects import ALLOWED, Effect
from lasthop._facts.records import TaskRecord
from lasthop._facts.spending import Spend
from lasthop._facts.vocabulary import Cause, EffectStatus, FindingCode as Code
from lasthop._rules.links import counts_across_tasks

LOOP_AT = 3
AMPLIFIED_AT = 6
OUTLIER_TIMES = 5
OUTLIER_MIN_RUNS = 10
OUTLIER_MIN_TOKENS = 2000
_MAX_EVIDENCE = 50

_UNENFORCED = {
    "usage": "The limit on {rule} cannot be enforced: a request was cut, or its usage was not reported.",
    "price": "The limit on {rule} cannot be enforced: a model's price is not known.",
    "pins": "The store was away, so the pins of earlier runs could not be applied.",
    "store": "The store was away, so for a time the limits counted this process's calls only.",
}
_CONTEXT_FAULTS = (
    (
        Code.ORPHANED_TOOL_CALL,
        "orphans",
        "The history held a tool call without its result, or a result without its call",
    ),
    (Code.CONTEXT_LOST, "lost", "Earlier steps vanished from the history, with no marker in their place"),
    (Code.PIN_MISSING, "pins_missing", "A pinned constraint was not in the request"),
)
"""Each with the field of `RequestSent` that shows it."""


class Subject(NamedTuple):
    """One run, with what its findings may draw on."""

    run_id: str
    task: TaskRecord
    trails: Mapping[str, Trail]
    watched: set[str]
    failed_children: Mapping[str, f.Failure | None]

    @property
    def trail(self) -> Trail:
        return self.trails[self.run_id]

    def finding(self, code: str, facts: Iterable[f.Fact], detail: str) -> Finding:
        ids = list(dict.fromkeys(f.fact_id(self.run_id, fact.seq) for fact in facts))
        return Finding(str(code), ids[:_MAX_EVIDENCE], detail)

    def sent(self, has_it: Callable[[f.RequestSent], object]) -> list[f.RequestSent]:
        return [request.sent for request in self.trail.requests.values() if request.sent and has_it(request.sent)]

    def turns_of(self, sent: Sequence[f.RequestSent]) -> str:
        numbers = list(dict.fromkeys(str(self.trail.turn_of[each.seq].number) for each in sent))
        return f"turn{'s' if len(numbers) > 1 else ''} {listed(numbers)}"


def findings_of(subject: Subject) -> list[Finding]:
    return [finding for find in _FINDERS for finding in find(subject)]


def unenforced_text(fact: f.Unenforced) -> str:
    return _UNENFORCED[fact.missing].format(rule=fact.rule)


def _tool_loop(subject: Subject) -> Iterator[Finding]:
    alike: dict[tuple[str, str, str], list[f.Fact]] = defaultdict(list)
    for call in calls_of(subject.trail, subject.watched):
        if call.digest and call.result and not (call.started and _is_meant_again(call.started)):
            alike[call.tool, call.digest, call.result].append(call.asked)
    for (tool, _, _), facts in alike.items():
        if len(facts) >= LOOP_AT:
            detail = f"{tool} was called {len(facts)} times with the same arguments and the same result."
            yield subject.finding(Code.TOOL_LOOP, facts, detail)


def _is_meant_again(call: f.ToolStarted) -> bool:
    """A poll, a step retry, or a write that a framework is served as it starts over."""
    return call.polls or call.is_retry or (call.served and call.effect_id is not None and not call.suppressed)


def _writes(subject: Subject) -> Iterator[Finding]:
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
                f"A linked task had used {effect.tool} too, and the model was not shown that. Check for a duplicate."
            )
            yield Finding(Code.POSSIBLE_DUPLICATE.value, [effect.id, *effect.resembles][:_MAX_EVIDENCE], detail)
        if effect.contradicted:
            detail = f"The late result of {effect.id} contradicts the decision on it. Check for a duplicate."
            yield Finding(Code.EFFECT_DUPLICATED.value, [effect.id], detail)
    for (key, _), effects in done.items():
        if len(effects) > 1 + meant.count(key) and any(effect.run_id == subject.run_id for effect in effects[1:]):
            detail = f"The same call of {effects[0].tool} took effect {len(effects)} times in this task."
            yield Finding(Code.WRITE_REPEATED.value, [effect.id for effect in effects[:_MAX_EVIDENCE]], detail)


def _unguarded(subject: Subject) -> Iterator[Finding]:
    for spot in unguarded_calls(subject.trail, subject.watched):
        detail = f"{spot.name} is declared, but ran without passing the gate. Put @lasthop.tool on its function."
        yield subject.finding(Code.TOOL_UNGUARDED, [spot], detail)


def _error_as_data(subject: Subject) -> Iterator[Finding]:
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


def _broken_context(subject: Subject) -> Iterator[Finding]:
    for code, field, problem in _CONTEXT_FAULTS:
        if sent := subject.sent(attrgetter(field)):
            yield subject.finding(code, sent, f"{problem} ({subject.turns_of(sent)}).")


def _over_limit(subject: Subject) -> Iterator[Finding]:
    over = [(request.sent, text) for request in subject.trail.requests.values() if (text := _excess(request))]
    if sent := [each for each, _ in over if each]:
        detail = f"{over[-1][1]}: compaction did not run, or did too little ({subject.turns_of(sent)})."
        yield subject.finding(Code.CONTEXT_OVER_LIMIT, sent, detail)


def _excess(request: RecordedRequest) -> str | None:
    if request.failure and request.failure.cause == Cause.CONTEXT_OVERFLOW:
        return "The history outgrew the model's window"
    limit = request.sent and request.sent.context_limit
    tokens = request.ended.usage.input_tokens if request.ended and request.ended.usage else None
    return (
        f"A request had {tokens:,} tokens, and the limit is {limit:,}" if limit and tokens and tokens > limit else None
    )


def _retry_chains(trail: Trail) -> list[list[Turn]]:
    """Each question with all the turns that asked it."""
    chains: dict[int, list[Turn]] = {}
    for turn in trail.turns:
        first = turn.requests[0].sent
        earlier = trail.turn_of.get(first.repeats) if first and first.repeats is not None else None
        chains[turn.number] = chains.get(earlier.number, []) if earlier else []
        chains[turn.number].append(turn)
    return [chain for number, chain in chains.items() if chain[0].number == number]


def _amplification(subject: Subject) -> Iterator[Finding]:
    for chain in _retry_chains(subject.trail):
        sent = [request.sent for turn in chain for request in turn.requests if request.sent]
        if len(sent) >= AMPLIFIED_AT or sum(len(turn.requests) > 1 for turn in chain) > 1:
            layers = f", in {len(chain)} rounds of an outer retry" if len(chain) > 1 else ""
            yield subject.finding(Code.RETRY_AMPLIFICATION, sent, f"One model call was sent {len(sent)} times{layers}.")


def _model_changed(subject: Subject) -> Iterator[Finding]:
    changes: dict[str, list[f.Fact]] = defaultdict(list)
    first_served: dict[str, str] = {}
    for chain in _retry_chains(subject.trail):
        wanted = chain[0].requests[0].sent
        sent, ended = chain[-1].last.sent, chain[-1].last.ended
        if not (sent and sent.model and ended and chain[-1].last.was_accepted):
            continue
        if wanted and wanted.model and not is_same_model(wanted.model, sent.model):
            changes[f"{sent.model} took over after {wanted.model} had failed."].append(sent)
        if served := ended.served_model:
            expected = (
                sent.model if names_a_model(sent.model, sent.host) else first_served.setdefault(sent.model, served)
            )
            if not is_same_model(expected, served):
                changes[f"{served} served a call in place of {expected}."].append(ended)
    for detail, facts in changes.items():
        yield subject.finding(Code.MODEL_CHANGED, facts, detail)


def _child_failed(subject: Subject) -> Iterator[Finding]:
    for child, failure in subject.failed_children.items():
        agent, label = subject.task.runs[child].header.agent, describe(failure.cause if failure else None).label
        evidence = [f.fact_id(child, fact.seq) for fact in subject.trails[child].facts[-1:]] or [child]
        yield Finding(Code.CHILD_FAILED.value, evidence, f"Child {agent} did not finish: {label}.")


def _cost_outlier(subject: Subject) -> Iterator[Finding]:
    usual = subject.task.runs[subject.run_id].predecessors
    if len(usual) < OUTLIER_MIN_RUNS:
        return
    family = subject.task.family_of(subject.run_id)
    spends = {run: Spend.total(spend_by_model(subject.trails[run]).values()) for run in family}
    own = Spend.total(spends.values())
    dearest = subject._replace(run_id=max(family, key=lambda run: spends[run].tokens))
    # What is unknown of this run can only add to it. An earlier task with an unknown part is no yardstick.
    for amount, before, what in (
        (own.cost_usd, [each.cost_usd for each in usual if not each.unpriced], "Its cost is"),
        (own.tokens, [each.tokens for each in usual if not each.uncounted], "Its tokens are"),
    ):
        if own.tokens >= OUTLIER_MIN_TOKENS and (times := _times_the_usual(amount, before)):
            detail = f"{what} {times:.0f} times the median of this agent's previous {len(before)} tasks."
            yield dearest.finding(Code.COST_OUTLIER, dearest.sent(lambda _: True), detail)
            return


def _times_the_usual(amount: float, before: Sequence[float]) -> float | None:
    """None unless it is an outlier. An agent whose tasks vary widely must be far above its dearer ones too."""
    if len(before) < OUTLIER_MIN_RUNS or not (median := statistics.median(before)):
        return None
    ninth_decile = sorted(before)[-1 - len(before) // 10]
    return amount / median if amount > OUTLIER_TIMES * median and amount > 2 * ninth_decile else None


def _limits(subject: Subject) -> Iterator[Finding]:
    for fact in subject.trail.unenforced:
        yield subject.finding(Code.LIMIT_UNENFORCEABLE, [fact], unenforced_text(fact))
    for breached in subject.trail.breaches:
        if not breached.is_enforced:
            detail = f"In guard mode this would have halted: {breached.breach}."
            yield subject.finding(breached.breach.cause, [breached], detail)


_FINDERS = (
    *(_writes, _unguarded, _tool_loop, _error_as_data, _broken_context, _over_limit),
    *(_amplification, _model_changed, _child_failed, _cost_outlier, _limits),
)
