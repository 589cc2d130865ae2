"""Assertions on recorded runs."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lasthop._facts.limits import Policy
    from lasthop._public.run import Run


def assert_policy(run: "Run | str", policy: "Policy | None" = None) -> None:
    """Fail unless the run and its children kept the rules: those of `policy`, or else those that they ran under."""
    __tracebackhide__ = True
    from lasthop._public.lookups import check

    run_id = run if isinstance(run, str) else run.id
    if violations := check(run_id, policy):
        raise AssertionError("\n".join([f"Run {run_id} broke its policy:", *(f"- {each}" for each in violations)]))
