"""Cost per completed task, and outcomes by the model that served them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from lasthop._diagnosis.reports.cost_sheets import UNIT, CostSheet, JudgementSums, TaskSums
from lasthop._diagnosis.verdicts.blocks import RepairRate
from lasthop._diagnosis.verdicts.phrases import money
from lasthop._facts.moments import DAY_S, iso_time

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

    def shown_cost_per_task(self, beside: float | None = None) -> str:
        return self.shown(money(self.cost_per_completed_task_usd, beside)) if self.completed else "none completed"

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
    """A task counts under each model that served it, and as completed under those that brought it to its end."""
    daily_cost_by_model: dict[str, dict[str, float]]
    outcomes: list[OutcomeRow]
    tasks_without_requests: int
    """No model request of theirs was seen to be accepted, so they are in no row."""
    repairs: RepairRate | None = None
    """Null if no block was rejected."""


def cost_report(sheets: Mapping[tuple[int, str], CostSheet]) -> CostReport:
    """`sheets` are by day and agent."""
    by_day, agents = defaultdict[int, CostSheet](CostSheet), defaultdict[str, TaskSums](TaskSums)
    for (day, agent), sheet in sheets.items():
        by_day[day].add(sheet)
        agents[agent].add(sheet.total)
    days, whole = {iso_time(day * DAY_S)[:10]: by_day[day] for day in sorted(by_day)}, CostSheet()
    for sheet in days.values():
        whole.add(sheet)
    whole = whole.without_zeros()
    daily = {
        day: {model: sums.cost / UNIT for model, sums in sorted(sheet.by_model.items()) if sums.cost}
        for day, sheet in days.items()
    }
    return CostReport(
        _cost_row("total", whole.total),
        _dearest_first(agents),
        [_cost_row(day, sheet.total) for day, sheet in days.items() if sheet.total.tasks],
        _dearest_first(whole.by_model),
        {day: by_model for day, by_model in daily.items() if by_model},
        [
            _outcome_row(evaluator, model, sums)
            for evaluator, by_model in sorted(whole.outcomes.items())
            for model, sums in sorted(by_model.items())
        ],
        whole.without_requests,
        RepairRate.of(whole.repairs) if whole.repairs else None,
    )


def _dearest_first(groups: Mapping[str, TaskSums]) -> list[CostRow]:
    """By cost per completed task. What was spent with none completed is the dearest, and an unknown cost comes last."""

    def place(name: str) -> tuple[bool, bool, float, float, str]:
        sums, tasks = groups[name], groups[name].completed or 1
        return sums.unpriced == sums.requests, sums.completed > 0, -sums.cost / tasks, -sums.tokens / tasks, name

    return [_cost_row(name, groups[name]) for name in sorted(groups, key=place) if groups[name].tasks]


def shown_costs(rows: Sequence[CostRow]) -> list[tuple[str, str]]:
    """Each row's cost, and that per completed task. A column has one number of decimals, so that it can be compared."""
    least = min(filter(None, (row.cost_usd for row in rows)), default=None)
    least_per_task = min(filter(None, (row.cost_per_completed_task_usd for row in rows)), default=None)
    return [(row.shown(money(row.cost_usd, least)), row.shown_cost_per_task(least_per_task)) for row in rows]


def _cost_row(name: str, sums: TaskSums) -> CostRow:
    requests, completed, cost_usd = sums.requests, sums.completed, sums.cost / UNIT
    has_tokens, has_cost = sums.uncounted < requests, sums.unpriced < requests
    return CostRow(
        name=name,
        tasks=sums.tasks,
        completed=completed,
        attempts=sums.attempts,
        requests=requests,
        input_tokens=sums.input_tokens if has_tokens else None,
        output_tokens=sums.output_tokens if has_tokens else None,
        cost_usd=round(cost_usd, 10) if has_cost else None,
        tokens_per_completed_task=round(sums.tokens / completed, 1) if has_tokens and completed else None,
        cost_per_completed_task_usd=round(cost_usd / completed, 10) if has_cost and completed else None,
        unknown_tokens_share=sums.uncounted / max(1, requests),
        unknown_cost_share=sums.unpriced / max(1, requests),
    )


def _outcome_row(evaluator: str, model: str, sums: JudgementSums) -> OutcomeRow:
    rate, mean = _rate(sums.ok, sums.verdicts) if sums.verdicts else None, _mean(sums) if sums.scores else None
    return OutcomeRow(evaluator or None, model, rate, mean, sums.undecided, sums.evaluator_failed, sums.skipped)


def _rate(successes: int, n: int) -> Estimate:
    """Wilson's interval, which holds also for few runs and for rates near 0 or 1."""
    rate, weight = successes / n, _Z**2 / n
    middle = (rate + weight / 2) / (1 + weight)
    half = _Z * math.sqrt(rate * (1 - rate) / n + weight / (4 * n)) / (1 + weight)
    return Estimate(rate, max(0.0, middle - half), min(1.0, middle + half), n)


def _mean(sums: JudgementSums) -> Estimate:
    n, mean = sums.scores, sums.score_sum / (sums.scores * UNIT)
    if n == 1:
        return Estimate(mean, None, None, n)
    t = _T[n - 2] if n - 2 < len(_T) else _Z + 2.6 / (n - 1)
    standard_error = math.isqrt((n * sums.score_squares - sums.score_sum**2) // (n * n * (n - 1))) / UNIT
    half = t * standard_error
    return Estimate(mean, mean - half, mean + half, n)
