"""Holds a run's calls to its budget and policy. The counts are the store's, which every process and attempt shares."""

import functools
from collections.abc import Iterable, Sequence

from lasthop._diagnosis.verdicts.findings.costs import unenforced_text
from lasthop._diagnosis.verdicts.spending import spend_of
from lasthop._facts import facts as f
from lasthop._facts.causes import describe
from lasthop._facts.effects import MAY_HAVE_HAPPENED, Effect
from lasthop._facts.errors import StoreError
from lasthop._facts.limits import Breach
from lasthop._facts.vocabulary import Cause, Stage
from lasthop._rules import limits
from lasthop._rules.limits import AskedCall, Charge, Demand
from lasthop._runtime.base.containment import contain, contained, log
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.state.stops import Stop
from lasthop._store.db.fork_barrier import fork_barrier
from lasthop._wire.billing.prices import cost_usd


def asked_call(run: LiveRun, tool: str, digest: str | None, *, effect: Effect | None = None) -> AskedCall:
    """`digest` is None for a call that may be repeated at will. `effect` is the call's own, if it is a write."""
    meter, times_before, written = run.attempt.meter, 0, []
    policies = [each.policy for each in run.header.limits if each.policy]
    if digest is not None and any(policy.repeats for policy in policies):
        times_before = meter.count_repeat(digest)
    if any(policy.at_most for policy in policies):
        # The copy is in the ledger's order, and was current when this write's intent was recorded.
        for each in list(run.attempt.gate.ledger.effects.values()):
            if effect is not None and each.id == effect.id:
                break
            if each.status in MAY_HAVE_HAPPENED:
                written.append(each.tool)
    return AskedCall(tool, times_before, is_write=effect is not None, written=written)


def note_success(run: LiveRun, tool: str) -> bool:
    """True if a rule waits for it. The next `charge` stores it."""
    meters = limits.awaiting(run.header.limits, tool)
    run.attempt.meter.add(meters)
    return bool(meters)


def note_usage(run: LiveRun, ended: f.RequestEnded) -> bool:
    """True if a limit counts it. The next `charge` prices and stores it."""
    if is_counted := any(limits.measuring(run.header.limits, rule) for rule in ("tokens", "cost_usd")):
        run.attempt.meter.unpriced.append(functools.partial(_measure, run, ended))
    return is_counted


def charge(run: LiveRun, demands: Iterable[Demand] = ()) -> Stop | None:
    """Waits for the store. Gives the stop that the caller must raise instead of making its call."""
    meter, demands = run.attempt.meter, list(demands)
    with meter.lock:
        while meter.unpriced:
            with contained:
                meter.unpriced.popleft()()
        used = meter.take_unsaved()
        breaches, halted_by = _in_the_store(run, used, demands) or (_in_this_process(run, used, demands), None)
    for breach in breaches[:1] if run.guards else breaches:
        if run.guards or meter.is_news((breach.rule, breach.tool)):
            run.put(f.Breached(run.next_seq(), run.now(), breach, run.guards))
    deciding = halted_by or next(iter(breaches), None)
    return _stop_for(run, deciding) if deciding and run.guards else None


def _in_the_store(
    run: LiveRun, used: dict[str, float], demands: Sequence[Demand]
) -> tuple[list[Breach], Breach | None] | None:
    """None if the store is away."""
    recorder, header = run.recorder, run.header
    if recorder.hangs:
        return None
    try:
        store = recorder.connector.open(recorder.settings.ledger_timeout)
        wanted = Charge(header.task_key, [each.owner for each in header.limits], used, demands, run.guards)
        charged = store.meters.charge(wanted, recorder.settings.ledger_timeout)
    except StoreError as error:
        recorder.note_hang(error)
        return None
    except Exception as error:
        contain(error)
        return None
    run.attempt.meter.stored.update(charged.totals)
    return charged.breaches, charged.halted_by


def _in_this_process(run: LiveRun, used: dict[str, float], demands: Sequence[Demand]) -> list[Breach]:
    """Goes on from the last counts that the store gave, and keeps the difference for when it is back."""
    meter = run.attempt.meter
    totals = {name: meter.stored.get(name, 0) + used.get(name, 0) for name in {*meter.stored, *used}}
    breaches, added = limits.judged(demands, totals)
    meter.unsaved.extend([*used.items(), *(() if breaches and run.guards else added.items())])
    _cannot_enforce(run, "any", "store")
    return breaches


def _measure(run: LiveRun, ended: f.RequestEnded) -> None:
    spend, own, meter = spend_of(ended.usage), run.header.limits, run.attempt.meter
    if meters := limits.measuring(own, "tokens"):
        meter.add(meters, spend.tokens)
        if spend.uncounted:
            _cannot_enforce(run, "tokens", "usage")
    if meters := limits.measuring(own, "cost_usd"):
        cost = ended.usage.cost_usd if ended.usage else None
        if cost is None and ended.usage and ended.price_as:
            with fork_barrier:
                cost = cost_usd(ended.usage, ended.price_as, ended.price_at, ended.at)
        meter.add(meters, cost or 0)
        if cost is None:
            _cannot_enforce(run, "cost_usd", "usage" if spend.uncounted else "price")


def _cannot_enforce(run: LiveRun, rule: str, missing: str) -> None:
    if run.attempt.meter.is_news((rule, missing)):
        # On the run that set the limit, where its owner will look.
        owner = next(each for each in reversed(run.ancestry()) if each.header.limits)
        note_unenforced(owner, rule, missing)


def note_unenforced(run: LiveRun, rule: str, missing: str) -> None:
    fact = f.Unenforced(run.next_seq(), run.now(), rule, missing)
    run.put(fact)
    log.warning("%s (run %s)", unenforced_text(fact), run.header.id)


def _stop_for(run: LiveRun, breach: Breach) -> Stop:
    """For the run that set the limit and all below it, since a framework may swallow a subagent's error."""
    is_about_a_tool = breach.cause == Cause.POLICY_VIOLATION and breach.tool is not None
    failure = f.Failure.of(
        Stage.TOOL_EXECUTION if is_about_a_tool else Stage.ORCHESTRATION, breach.cause, breach=breach
    )
    stop, ancestry = Stop(failure, f"{breach}. {describe(breach.cause).operator_step}"), run.ancestry()
    owner = next((place for place, each in enumerate(ancestry) if each.header.id == breach.owner), len(ancestry))
    for ancestor in ancestry[1 : owner + 1]:
        ancestor.stops.set(stop)
    return run.stops.set(stop)
