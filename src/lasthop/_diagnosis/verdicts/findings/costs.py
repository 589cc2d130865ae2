"""Findings on what a run spent, and on its limits."""

import statistics
from collections.abc import Iterator, Sequence

from lasthop._diagnosis.verdicts.findings.subject import Subject
from lasthop._diagnosis.verdicts.spending import spend_by_model
from lasthop._diagnosis.verdicts.verdict import Finding
from lasthop._facts import facts as f
from lasthop._facts.spending import Spend
from lasthop._facts.vocabulary import FindingCode as Code

OUTLIER_TIMES = 5
OUTLIER_MIN_RUNS = 10
OUTLIER_MIN_TOKENS = 2000

_UNENFORCED = {
    "usage": "The limit on {rule} cannot be enforced: a request was cut, or its usage was not reported.",
    "price": "The limit on {rule} cannot be enforced: a model's price is not known.",
    "pins": "The store was not available, so the pins of earlier runs could not be applied.",
    "store": "The store was not available, so for a time the limits counted this process's calls only.",
}


def unenforced_text(fact: f.Unenforced) -> str:
    return _UNENFORCED[fact.missing].format(rule=fact.rule)


def cost_outlier(subject: Subject) -> Iterator[Finding]:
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


def limits(subject: Subject) -> Iterator[Finding]:
    for fact in subject.trail.unenforced:
        yield subject.finding(Code.LIMIT_UNENFORCEABLE, [fact], unenforced_text(fact))
    for breached in subject.trail.breaches:
        if not breached.is_enforced:
            detail = f"In guard mode this would have stopped the run: {breached.breach}."
            yield subject.finding(Code(breached.breach.cause), [breached], detail)
