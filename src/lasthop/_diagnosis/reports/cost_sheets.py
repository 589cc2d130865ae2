"""Sums of cost and outcomes by day and agent, from which a task can be taken out again without a trace."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct, field

from lasthop._facts.moments import DAY_S
from lasthop._facts.spending import UNKNOWN_MODEL, Judgement, Spend
from lasthop._facts.summaries import RunSummary, TaskSummary
from lasthop._facts.vocabulary import State

UNIT = 10**30
"""Dollars and scores are summed as whole multiples of one over this. Sums of floats would drift."""


def _in_units(value: float) -> int:
    numerator, denominator = value.as_integer_ratio()
    return numerator * UNIT // denominator


class TaskSums(Struct, array_like=True, gc=False):
    """Not a `Spend`, whose cost is a float and which is stored by name. These are stored by place: add at the end."""

    tasks: int = 0
    completed: int = 0
    attempts: int = 0
    requests: int = 0
    uncounted: int = 0
    unpriced: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: int = 0

    @classmethod
    def of_task(cls, spends: Sequence[Spend], attempts: int, is_completed: bool) -> "TaskSums":
        whole = Spend.total(spends)
        return cls(
            tasks=1,
            completed=int(is_completed),
            attempts=attempts,
            requests=whole.requests,
            uncounted=whole.uncounted,
            unpriced=whole.unpriced,
            input_tokens=whole.input_tokens,
            output_tokens=whole.output_tokens,
            cost=sum(_in_units(spend.cost_usd) for spend in spends),
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def add(self, other: "TaskSums", sign: int = 1) -> None:
        self.tasks += sign * other.tasks
        self.completed += sign * other.completed
        self.attempts += sign * other.attempts
        self.requests += sign * other.requests
        self.uncounted += sign * other.uncounted
        self.unpriced += sign * other.unpriced
        self.input_tokens += sign * other.input_tokens
        self.output_tokens += sign * other.output_tokens
        self.cost += sign * other.cost


class JudgementSums(Struct, array_like=True, gc=False):
    verdicts: int = 0
    ok: int = 0
    scores: int = 0
    score_sum: int = 0
    score_squares: int = 0
    undecided: int = 0
    evaluator_failed: int = 0
    skipped: int = 0

    @classmethod
    def of(cls, judgement: Judgement) -> "JudgementSums":
        ok, score = judgement.ok, judgement.score
        if ok is None and score is None:
            return cls(
                undecided=int(judgement.status == "judged"),
                evaluator_failed=int(judgement.status == "evaluator_failed"),
                skipped=int(judgement.status == "skipped"),
            )
        units = _in_units(score or 0.0)
        return cls(
            verdicts=int(ok is not None),
            ok=int(bool(ok)),
            scores=int(score is not None),
            score_sum=units,
            score_squares=units**2,
        )

    def add(self, other: "JudgementSums", sign: int = 1) -> None:
        self.verdicts += sign * other.verdicts
        self.ok += sign * other.ok
        self.scores += sign * other.scores
        self.score_sum += sign * other.score_sum
        self.score_squares += sign * other.score_squares
        self.undecided += sign * other.undecided
        self.evaluator_failed += sign * other.evaluator_failed
        self.skipped += sign * other.skipped


class CostSheet(Struct, omit_defaults=True):
    total: TaskSums = field(default_factory=TaskSums)
    by_model: dict[str, TaskSums] = {}
    outcomes: dict[str, dict[str, JudgementSums]] = {}
    """By evaluator and served model."""
    repairs: dict[str, int] = {}
    without_requests: int = 0

    def add(self, other: "CostSheet") -> None:
        self.total.add(other.total)
        for model, sums in other.by_model.items():
            self.add_spend(model, sums)
        for evaluator, by_model in other.outcomes.items():
            for model, judged in by_model.items():
                self.add_judged(evaluator, model, judged)
        for outcome, count in other.repairs.items():
            self.add_repairs(outcome, count)
        self.without_requests += other.without_requests

    def add_spend(self, model: str, sums: TaskSums, sign: int = 1) -> None:
        self.by_model.setdefault(model, TaskSums()).add(sums, sign)

    def add_judged(self, evaluator: str, model: str, sums: JudgementSums, sign: int = 1) -> None:
        self.outcomes.setdefault(evaluator, {}).setdefault(model, JudgementSums()).add(sums, sign)

    def add_repairs(self, outcome: str, count: int) -> None:
        self.repairs[outcome] = self.repairs.get(outcome, 0) + count

    def without_zeros(self) -> "CostSheet":
        outcomes = {
            evaluator: {model: sums for model, sums in by_model.items() if sums != JudgementSums()}
            for evaluator, by_model in self.outcomes.items()
        }
        return CostSheet(
            self.total,
            {model: sums for model, sums in self.by_model.items() if sums != TaskSums()},
            {evaluator: by_model for evaluator, by_model in outcomes.items() if by_model},
            {outcome: count for outcome, count in self.repairs.items() if count},
            self.without_requests,
        )


class CostBook(defaultdict[tuple[int, str], CostSheet]):
    """Sheets by UTC day, counted from 1970, and agent."""

    def __init__(self, sheets: Mapping[tuple[int, str], CostSheet] | None = None) -> None:
        super().__init__(CostSheet, sheets or {})

    def enter(self, task: TaskSummary, sign: int = 1, since: float = -math.inf, until: float = math.inf) -> None:
        """Adds or takes out what the task has between these times."""
        attempts = [run for run in task.runs if run.is_attempt]
        if not attempts:
            return

        def sheet(at: float) -> CostSheet:
            return self[int(at // DAY_S), attempts[0].agent] if since <= at < until else CostSheet()

        latest = max(run.started_at for run in attempts)
        _enter_spend(sheet(latest), task, attempts, sign)
        for run in task.runs:
            for judgement in run.judgements:
                judged = judgement.evaluator or "", _served_by(run, task), JudgementSums.of(judgement)
                # It counts in a period that holds both its run and an attempt of its task.
                sheet(min(run.started_at, latest)).add_judged(*judged, sign)
        for outcome in task.repairs:
            sheet(max(run.started_at for run in task.runs if run.has_rejection)).add_repairs(outcome, sign)


def _enter_spend(sheet: CostSheet, task: TaskSummary, attempts: Sequence[RunSummary], sign: int) -> None:
    spends = [each for run in task.runs for each in run.by_model.items()]
    if not any(spend.requests for _, spend in spends):
        sheet.without_requests += sign
        return
    good = [run for run in attempts if _has_succeeded(run)]
    sheet.total.add(TaskSums.of_task([spend for _, spend in spends], len(attempts), bool(good)), sign)
    children = defaultdict[str | None, list[RunSummary]](list)
    for run in task.runs:
        children[run.parent_id].append(run)
    credited = {model for run in good for model in _completers(_family(run, children, _has_succeeded))}
    tried = Counter(model for run in attempts for model in _asked(_family(run, children, lambda _: True)))
    for model in {model for model, _ in spends}:
        its = [spend for name, spend in spends if name == model]
        sheet.add_spend(model, TaskSums.of_task(its, tried[model], model in credited), sign)


def _has_succeeded(run: RunSummary) -> bool:
    return run.state == State.FINISHED and all(judgement.ok is not False for judgement in run.judgements)


def _family(
    root: RunSummary, children: Mapping[str | None, list[RunSummary]], counts: Callable[[RunSummary], bool]
) -> list[RunSummary]:
    family = [root]
    for run in family:
        family += filter(counts, children.get(run.id, ()))
    return family


def _asked(runs: Sequence[RunSummary]) -> set[str]:
    return {model for run in runs for model, spend in run.by_model.items() if spend.requests}


def _completers(runs: Sequence[RunSummary]) -> set[str]:
    """Turns from the tape are those of an attempt that failed, so they count only if no model had to add to them."""
    is_live = bool(_asked(runs))
    return {
        model
        for run in runs
        for model, spend in run.by_model.items()
        if not spend.has_failed and (spend.requests or not is_live)
    }


def _served_by(run: RunSummary, task: TaskSummary) -> str:
    """A run that several models served is a group of its own, since its outcome is not any one's."""
    children = (child for child in task.runs if child.parent_id == run.id)
    models = set(run.by_model) or {model for child in children for model in child.by_model}
    return " + ".join(sorted(models - {UNKNOWN_MODEL})) or UNKNOWN_MODEL
