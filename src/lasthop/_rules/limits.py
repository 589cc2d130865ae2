"""What each call asks of a task's limits. Live enforcement and the check afterwards both go by this."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec.structs import replace

from lasthop._facts.limits import Breach, Budget, Limits
from lasthop._facts.vocabulary import Cause

_NO_BUDGET = Budget()
_BUDGET, _POLICY = Cause.BUDGET_EXCEEDED.value, Cause.POLICY_VIOLATION.value


class Demand(NamedTuple):
    breach: Breach
    """What it means if the demand is not met."""
    is_met: Callable[[float], bool]
    meter: str | None = None
    """The task's counter that `is_met` is asked about, on top of `base`."""
    adds: int = 0
    base: int = 0


class AskedCall(NamedTuple):
    tool: str
    times_before: int = 0
    """How often its run has made the very same call."""
    is_retry: bool = False
    runs: bool = True
    """False for a repeated write that the ledger answers."""
    is_write: bool = False
    written: Sequence[str] = ()
    """The tools of the task's earlier writes that may have happened."""


class Charge(NamedTuple):
    task_key: str
    owners: Sequence[str]
    """The runs whose limits apply. If one of them was halted, so is this call."""
    used: Mapping[str, float]
    """To be added in any case."""
    demands: Sequence[Demand]
    is_enforced: bool


class Charged(NamedTuple):
    totals: dict[str, float]
    breaches: list[Breach]
    halted_by: Breach | None = None
    """What another branch has met."""


def of_request(limits: Sequence[Limits], *, is_new_turn: bool, is_retry: bool) -> Iterator[Demand]:
    for each in limits:
        yield from _unspent(each, may_be_used_up=False)
        if is_retry:
            yield from _one_more(each, "retries")
        if is_new_turn:
            yield from _one_more(each, "model_calls")


def of_call(limits: Sequence[Limits], call: AskedCall) -> Iterator[Demand]:
    for each in limits:
        if not call.is_retry:
            yield from _by_policy(each, call)
        yield from _unspent(each, may_be_used_up=True)
        yield from _one_more(each, "retries" if call.is_retry else "tool_calls")


def of_child(limits: Sequence[Limits], depth: int) -> Iterator[Demand]:
    for each in limits:
        for cause, rules in ((_POLICY, each.policy), (_BUDGET, each.budget)):
            if rules is not None and rules.depth is not None:
                breach = Breach(cause, "depth", each.owner, rules.depth)
                yield Demand(breach, _up_to(rules.depth), base=depth - each.depth)
        yield from _one_more(each, "children")


def measuring(limits: Sequence[Limits], rule: str) -> list[str]:
    """The meters that tokens or cost are added to."""
    return [_meter(each, rule) for each in limits if getattr(each.budget or _NO_BUDGET, rule) is not None]


def awaiting(limits: Sequence[Limits], tool: str) -> set[str]:
    """The meters that a success of this tool is added to."""
    return {
        _meter(each, f"succeeded {needed}")
        for each in limits
        for needs in (each.policy.after.values() if each.policy else ())
        for needed in needs
        if fnmatchcase(tool, needed)
    }


def names(limits: Sequence[Limits], tool: str) -> bool:
    """Whether a rule has this very name."""
    policies = [each.policy for each in limits if each.policy]
    return any(tool in (*(policy.allow or ()), *policy.at_most, *policy.after, *policy.require) for policy in policies)


def counting_write(limits: Sequence[Limits], tool: str) -> list[str]:
    """The meters that stand in for the ledger, which cannot tell one child's writes from another's."""
    return [
        _meter(each, f"called {pattern}")
        for each in limits
        for pattern in (each.policy.at_most if each.policy and each.depth else ())
        if fnmatchcase(tool, pattern)
    ]


def judged(demands: Iterable[Demand], totals: Mapping[str, float]) -> tuple[list[Breach], dict[str, float]]:
    """The demands that are not met, and what the calls add to the meters if they go ahead."""
    breaches, added = [], dict[str, float]()
    for demand in demands:
        meter = demand.meter or ""
        used = demand.base + totals.get(meter, 0) + added.get(meter, 0)
        if not demand.is_met(used):
            shown = round(used, 10) if demand.breach.rule == "cost_usd" else int(used)
            breaches.append(demand.breach if demand.breach.limit is None else replace(demand.breach, used=shown))
        if demand.adds:
            added[meter] = added.get(meter, 0) + demand.adds
    return breaches, added


def _below(limit: float) -> Callable[[float], bool]:
    return lambda used: used < limit


def _up_to(limit: float) -> Callable[[float], bool]:
    return lambda used: used <= limit


def _meter(limits: Limits, name: str) -> str:
    return f"{limits.owner} {name}" if limits.depth else name


def _one_more(limits: Limits, rule: str) -> Iterator[Demand]:
    if (limit := getattr(limits.budget or _NO_BUDGET, rule)) is not None:
        yield Demand(Breach(_BUDGET, rule, limits.owner, limit), _below(limit), _meter(limits, rule), adds=1)


def _unspent(limits: Limits, *, may_be_used_up: bool) -> Iterator[Demand]:
    for rule in ("tokens", "cost_usd"):
        if (limit := getattr(limits.budget or _NO_BUDGET, rule)) is not None:
            is_met = _up_to(limit) if may_be_used_up else _below(limit)
            yield Demand(Breach(_BUDGET, rule, limits.owner, limit), is_met, _meter(limits, rule))


def _by_policy(limits: Limits, call: AskedCall) -> Iterator[Demand]:
    policy, tool = limits.policy, call.tool
    if policy is None:
        return

    def breach(rule: str, limit: int | None = None, needs: str | None = None) -> Breach:
        return Breach(_POLICY, rule, limits.owner, limit, tool=tool, needs=needs)

    if policy.allow is not None and not any(fnmatchcase(tool, pattern) for pattern in policy.allow):
        yield Demand(breach("allow"), lambda _: False)
    if policy.repeats is not None:
        yield Demand(breach("repeats", policy.repeats), _below(policy.repeats), base=call.times_before)
    if not call.runs:
        return
    for pattern, needs in policy.after.items():
        for needed in needs if fnmatchcase(tool, pattern) else ():
            yield Demand(breach("after", needs=needed), lambda used: used > 0, _meter(limits, f"succeeded {needed}"))
    for pattern, limit in policy.at_most.items():
        if fnmatchcase(tool, pattern):
            # The ledger knows better than a meter: a write that turned out not to have happened uses nothing up.
            written = 0 if limits.depth else sum(fnmatchcase(each, pattern) for each in call.written)
            adds = int(bool(limits.depth) or not call.is_write)
            yield Demand(breach("at_most", limit), _below(limit), _meter(limits, f"called {pattern}"), adds, written)
