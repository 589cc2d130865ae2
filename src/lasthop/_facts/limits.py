"""Budgets and action rules. They are stored with each run, so they are a stored format too."""

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import force_setattr

from lasthop._facts.stored_names import store_under


class Budget(Struct, frozen=True, kw_only=True, omit_defaults=True, repr_omit_defaults=True):
    """What one task may use, over all its attempts, children, threads and processes. None is no limit."""

    tokens: int | None = None
    """Input and output, as the provider reports them."""
    cost_usd: float | None = None
    """As the provider reports it, or else at list prices."""
    model_calls: int | None = None
    """Turns. A request that retries a turn counts under `retries`."""
    tool_calls: int | None = None
    """Reads and writes."""
    retries: int | None = None
    """Model requests and tool calls that are made again after a failure, by any layer."""
    depth: int | None = None
    """1 admits children, and 2 their children."""
    children: int | None = None
    """At any depth."""

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            force_setattr(self, name, _checked_limit(name, getattr(self, name), is_whole=name != "cost_usd"))


class Policy(
    Struct, frozen=True, kw_only=True, omit_defaults=True, repr_omit_defaults=True, forbid_unknown_fields=True
):
    """Which actions a task may take. A tool's name may be a pattern, such as "erp_*"."""

    allow: Sequence[str] | None = None
    """The only tools that may run."""
    at_most: Mapping[str, int] = {}
    """For a tool, how often it may run in the whole task."""
    after: Mapping[str, str | Sequence[str]] = {}
    """For a tool, those that must all have succeeded before it."""
    depth: int | None = None
    """How deep children may nest."""
    repeats: int | None = None
    """How often one run may make the very same call."""
    require: Sequence[str] = ()
    """The tools that must all have succeeded when the run finishes. This halts nothing: it is checked afterwards."""

    def __post_init__(self) -> None:
        for name, example in (("at_most", '{"refund": 1}'), ("after", '{"refund": "verify"}')):
            if not isinstance(getattr(self, name), Mapping):
                raise TypeError(f"{name} must be a mapping such as {example}, not {type(getattr(self, name)).__name__}")
            _checked_names(name, list(getattr(self, name)))
        checked = {
            "allow": None if self.allow is None else _checked_names("allow", self.allow),
            "at_most": {tool: _checked_limit(f"at_most[{tool!r}]", limit) for tool, limit in self.at_most.items()},
            "after": {tool: _checked_names(f"after[{tool!r}]", needs) for tool, needs in self.after.items()},
            "require": _checked_names("require", self.require or ()),
            "depth": _checked_limit("depth", self.depth),
            "repeats": _checked_limit("repeats", self.repeats),
        }
        if self.repeats == 0:
            raise ValueError("repeats is how often the same call may be made in all, so it must be 1 or more")
        if any(limit in (None, math.inf) for limit in self.at_most.values()):
            raise TypeError("at_most needs a finite number for each tool. Leave out a tool that has no limit.")
        for name, value in checked.items():
            force_setattr(self, name, value)


class Limits(Struct, frozen=True, omit_defaults=True):
    """What one run has set for itself and its descendants."""

    owner: str
    depth: int = 0
    """The owner's. A root's limits count over the task's attempts."""
    budget: Budget | None = None
    policy: Policy | None = None


class Breach(Struct, frozen=True, omit_defaults=True):
    """A limit or rule that a call would have broken."""

    cause: str
    """`budget_exceeded` or `policy_violation`."""
    rule: str
    """The name of the field of `Budget` or `Policy`."""
    owner: str
    """The run that set it."""
    limit: int | float | None = None
    used: int | float | None = None
    tool: str | None = None
    needs: str | None = None
    """The tool that had to succeed first."""

    def __str__(self) -> str:
        if self.rule == "allow":
            return f"{self.tool} is not a permitted tool"
        if self.rule == "after":
            return f"{self.tool} may run only after {self.needs} has succeeded"
        if self.rule == "depth":
            return f"a child at depth {self.used} is past the limit of {self.limit}"
        if self.rule == "cost_usd":
            return f"{_dollars(self.used or 0)} of {_dollars(self.limit or 0)} is spent"
        if self.rule in ("at_most", "repeats"):
            same = " with the same arguments" if self.rule == "repeats" else ""
            return f"{self.tool} may be called {'once' if self.limit == 1 else f'{self.limit} times'} at most{same}"
        return f"{self.used:,} of {self.limit:,} {self.rule.replace('_', ' ')} are used"


def _dollars(usd: float) -> str:
    if 0 < usd < 0.0001:
        return f"${usd:.10f}".rstrip("0")
    return f"${usd:.4g}" if usd < 1000 else f"${usd:,.0f}"


def _checked_limit(name: str, value: object, *, is_whole: bool = True) -> float | None:
    if value is None or value == math.inf:
        return None
    if isinstance(value, bool | str) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    number = float(value)
    if not 0 <= number < 2**53 or (is_whole and not number.is_integer()):
        raise ValueError(f"{name} must be {'a whole number, ' if is_whole else ''}0 or more, not {value!r}")
    return int(number) if is_whole else number


def _checked_names(name: str, given: object) -> tuple[str, ...]:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple | set | frozenset) or not all(
        isinstance(each, str) and each for each in names
    ):
        raise TypeError(f"{name} takes tools' names as strings, not {given!r}")
    return tuple(sorted(names) if isinstance(names, set | frozenset) else names)


store_under("lasthop._facts.limits", Budget, Policy, Breach)
