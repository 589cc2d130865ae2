"""Cost per completed task, and outcomes by the model that served them."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from msgspec import Struct

from lasthop._diagnosis.blocks import RepairRate
from lasthop._facts.moments import iso_time
from lasthop._facts.spending import UNKNOWN_MODEL, Judgement, RunSpend, Spend
from lasthop._facts.vocabulary import State

_Z = 1.96
_T = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23)
"""Student's t at 95%, by degrees of freedom from 1."""


class CostRow(Struct, kw_only=True):
    """Sums hold what is known, so they are lower bounds unless the unknown shares are 0. Null if nothing is known."""

    name: str
    tasks: int
    completed: int
    attempts: int
    requests: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    tokens_per_completed_task: float | None
    cost_per_completed_task_usd: float | None
    """All that was spent, also on tasks that never completed, over the completed ones."""
    unknown_tokens_share: float
    unknown_cost_share: float
    """Both are shares of the requests."""

    def shown(self, cost: str) -> str:
        return f"≥ {cost}" if self.unknown_cost_share and self.cost_usd is not None else cost

    @property
    def shown_tokens(self) -> str:
        return self._tokens(None if self.input_tokens is None else self.input_tokens + (self.output_tokens or 0))

    @property
    def shown_tokens_per_task(self) -> str:
        return self._tokens(self.tokens_per_completed_task) if self.completed else "-"

    def _tokens(self, count: float | None) -> str:
        return "unknown" if count is None else f"{'≥ ' if self.unknown_tokens_share else ''}{count:,.0f}"


class Estimate(Struct):
    """A mean with its 95% interval, which is null for a single score."""

    value: float
    low: float | None
    high: float | None
    n: int


class OutcomeRow(Struct):
    evaluator: str | None
    model: str
    ok_rate: Estimate | None
    score: Estimate | None
    undecided: int
    evaluator_failed: int
    skipped: int

    @property
    def unjudged(self) -> str:
        counts = {"undecided": self.undecided, "evaluator failed": self.evaluator_failed, "skipped": self.skipped}
        return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


class CostReport(Struct):
    total: CostRow
    by_agent: list[CostRow]
    by_day: list[CostRow]
    """In UTC, by the start of a task's latest attempt."""
    by_model: list[CostRow]
    """A task counts under each model that served it."""
    daily_cost_by_model: dict[str, dict[str, float]]
    outcomes: list[OutcomeRow]
    tasks_without_requests: int
    """No model request of theirs was seen to be accepted, so they are in no row."""
    repairs: RepairRate | None = None
    """Null if no block was rejected."""


class _Group:
    def __init__(self) -> None:
        self.tasks = self.completed = self.attempts = 0
        self.spend = Spend()

    def add(self, roots: Sequence[RunSpend], spend: Spend) -> None:
        self.tasks += 1
        self.completed += any(root.state == State.FINISHED for root in roots)
        self.attempts += len(roots)
        self.spend.add(spend)

    def row(self, name: str) -> CostRow:
        spend, requests = self.spend, self.spend.requests
        has_tokens, has_cost = spend.uncounted < requests, spend.unpriced < requests
        return CostRow(
            name=name,
            tasks=self.tasks,
            completed=self.completed,
            attempts=self.attempts,
            requests=requests,
            input_tokens=spend.input_tokens if has_tokens else None,
            output_tokens=spend.output_tokens if has_tokens else None,
            cost_usd=round(spend.cost_usd, 10) if has_cost else None,
            tokens_per_completed_task=round(spend.tokens / self.completed, 1)
            if has_tokens and self.completed
            else None,
            cost_per_completed_task_usd=round(spend.cost_usd / self.completed, 10)
            if has_cost and self.completed
            else None,
            unknown_tokens_share=spend.uncounted / max(1, requests),
            unknown_cost_share=spend.unpriced / max(1, requests),
        )


def cost_report(runs: Iterable[RunSpend], judgements: Mapping[str, Sequence[Judgement]]) -> CostReport:
    """`runs` has each task's runs together."""
    total, without_requests = _Group(), 0
    agents, days, models = (defaultdict[str, _Group](_Group) for _ in range(3))
    daily: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    judged: dict[tuple[str, str], list[Judgement]] = defaultdict(list)
    for _, together in itertools.groupby(runs, attrgetter("task_key")):
        task = list(together)
        roots = [run for run in task if run.parent_id is None]
        day, by_model = iso_time(max(root.started_at for root in roots))[:10], defaultdict[str, Spend](Spend)
        for run in task:
            for model, spend in run.by_model.items():
                by_model[model].add(spend)
            for judgement in judgements.get(run.id, ()):
                judged[judgement.evaluator or "", _served_by(run, task)].append(judgement)
        if not any(spend.requests for spend in by_model.values()):
            without_requests += 1
            continue
        for group in (total, agents[roots[0].agent], days[day]):
            group.add(roots, Spend.total(by_model.values()))
        for model, spend in by_model.items():
            models[model].add(roots, spend)
            if spend.cost_usd:
                daily[day][model] += spend.cost_usd

    def dearest_first(groups: Mapping[str, _Group]) -> list[CostRow]:
        order = sorted(groups, key=lambda name: (-groups[name].spend.cost_usd, -groups[name].spend.tokens, name))
        return [groups[name].row(name) for name in order]

    return CostReport(
        total.row("total"),
        dearest_first(agents),
        [days[day].row(day) for day in sorted(days)],
        dearest_first(models),
        {day: dict(daily[day]) for day in sorted(daily)},
        [_outcome_row(*key, judged[key]) for key in sorted(judged)],
        without_requests,
    )


def _served_by(run: RunSpend, task: Sequence[RunSpend]) -> str:
    """A run that several models served is a group of its own, since its outcome is not any one's."""
    models = set(run.by_model) or {model for child in task if child.parent_id == run.id for model in child.by_model}
    return " + ".join(sorted(models - {UNKNOWN_MODEL})) or UNKNOWN_MODEL


def _outcome_row(evaluator: str, model: str, judgements: Sequence[Judgement]) -> OutcomeRow:
    verdicts = [each.ok for each in judgements if each.ok is not None]
    scores = [each.score for each in judgements if each.score is not None]
    statuses = [each.status for each in judgements if each.ok is None and each.score is None]
    rate, mean = _rate(sum(verdicts), len(verdicts)) if verdicts else None, _mean(scores) if scores else None
    return OutcomeRow(
        evaluator or None, model, rate, mean, *map(statuses.count, ("judged", "evaluator_failed", "skipped"))
    )


def _rate(successes: int, n: int) -> Estimate:
    """Wilson's interval, which holds also for few runs and for rates near 0 or 1."""
    rate, weight = successes / n, _Z**2 / n
    middle = (rate + weight / 2) / (1 + weight)
    half = _Z * math.sqrt(rate * (1 - rate) / n + weight / (4 * n)) / (1 + weight)
    return Estimate(rate, max(0.0, middle - half), min(1.0, middle + half), n)


def _mean(scores: Sequence[float]) -> Estimate:
    n, mean = len(scores), statistics.fmean(scores)
    if n == 1:
        return Estimate(mean, None, None, n)
    t = _T[n - 2] if n - 2 < len(_T) else _Z + 2.6 / (n - 1)
    half = t * statistics.stdev(scores) / math.sqrt(n)
    return Estimate(mean, mean - half, mean + half, n)
