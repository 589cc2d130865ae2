"""`lasthop cost`"""

import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import msgspec
import typer

from lasthop._cli.lookup import existing_store
from lasthop._cli.options import AsJson, Url, one_of, since_option
from lasthop._cli.output import has_unicode, print_json, print_table, say
from lasthop._diagnosis.reports.block_wording import repairs_text
from lasthop._diagnosis.reports.costs import CostReport, CostRow, Estimate, shown_costs
from lasthop._diagnosis.verdicts.phrases import counted, money, share
from lasthop._facts.redaction import redact_id
from lasthop._operations import totals

_GROUPS = ("agent", "model", "day")
_BAR_WIDTH = 40


def cost(
    since: Annotated[str, typer.Option(help="An age such as 12h or 7d, or an ISO date.")] = "30d",
    agent: Annotated[str | None, typer.Option(help="Only this agent's tasks.")] = None,
    by: Annotated[str | None, typer.Option(help="Only the table by agent, model or day.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show tokens and cost per completed task, with failed attempts and children, and outcomes by served model."""
    one_of("by", by, _GROUPS)
    start, store = since_option(since) or 0, existing_store(url)
    report = totals.costs(store, start, agent and redact_id(agent))
    if as_json:
        print_json(msgspec.to_builtins(report if by is None else getattr(report, f"by_{by}")))
    elif not (report.total.tasks or report.outcomes or report.repairs):
        print(f"No model request is recorded since {since}.", file=sys.stderr)
    elif by is not None:
        _print_rows(by, getattr(report, f"by_{by}"))
    else:
        _print_report(report)


def _print_report(report: CostReport) -> None:
    total = report.total
    say((f"{total.shown_cost_per_task()} per completed task" if total.completed else "No task completed", "bold"))
    say(
        f"{total.shown(money(total.cost_usd))} for {counted(total.tasks, 'task')}, "
        f"of which {total.completed:,} completed, in {counted(total.attempts, 'attempt')}."
    )
    if total.unknown_cost_share or total.unknown_tokens_share:
        prices, usage = share(total.unknown_cost_share), share(total.unknown_tokens_share)
        say(
            (
                f"Cost is unknown for {prices} of the requests, and usage for {usage}. Sums with ≥ leave those out.",
                "yellow",
            )
        )
    if report.tasks_without_requests:
        say(f"Left out: {counted(report.tasks_without_requests, 'task')} with no model request that was accepted.")
    for group in _GROUPS if total.tasks else ():
        say()
        _print_rows(group, getattr(report, f"by_{group}"))
    if highest := max((day.cost_usd or 0 for day in report.by_day), default=0):
        say()
        block = "█" if has_unicode() else "#"
        for day in report.by_day:
            bar = block * max(bool(day.cost_usd), round(_BAR_WIDTH * (day.cost_usd or 0) / highest))
            say(f"{day.name}  ", (bar, "cyan"), f" {day.shown(money(day.cost_usd))}")
    if report.repairs is not None:
        say()
        say(("Rejected blocks that were repaired: ", "bold"), repairs_text(report.repairs))
    if report.outcomes:
        say()
        rows = [
            (
                row.evaluator or "-",
                row.model,
                _shown(row.ok_rate, share),
                _shown(row.score, "{:.3g}".format),
                row.unjudged,
            )
            for row in report.outcomes
        ]
        print_table(("EVALUATOR", "SERVED BY", "OK (95% INTERVAL)", "SCORE (95% INTERVAL)", "NOT JUDGED"), rows, {})


def _print_rows(group: str, rows: Sequence[CostRow]) -> None:
    cells = [
        (
            row.name,
            f"{row.completed:,} of {row.tasks:,}",
            row.shown_tokens,
            spent,
            row.shown_tokens_per_task,
            per_task,
            share(row.unknown_cost_share),
        )
        for row, (spent, per_task) in zip(rows, shown_costs(rows), strict=True)
    ]
    print_table((group.upper(), "COMPLETED", "TOKENS", "COST", "TOKENS/TASK", "COST/TASK", "UNKNOWN"), cells, {})


def _shown(estimate: Estimate | None, form: Callable[[float], str]) -> str:
    if estimate is None:
        return "-"
    low, high = estimate.low, estimate.high
    interval = "" if low is None or high is None else f" ({form(low)} to {form(high)})"
    return f"{form(estimate.value)}{interval}, n={estimate.n}"
