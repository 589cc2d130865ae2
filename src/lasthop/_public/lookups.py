"""`lasthop.why`, `lasthop.check` and `lasthop.flush`"""

from typing import TYPE_CHECKING

from lasthop._facts.limits import Policy
from lasthop._facts.vocabulary import Mode
from lasthop._operations import access
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.evaluation import wait_for_evaluators
from lasthop._runtime.journal import process

if TYPE_CHECKING:
    from lasthop._diagnosis.verdicts.checking import Violation
    from lasthop._diagnosis.verdicts.verdict import Verdict


def check(run_id: str, policy: Policy | None = None) -> "list[Violation]":
    """The rules that a recorded run and its children broke: those of `policy`, or else those that they ran under.

    A record that is not whole gives a violation too, so an empty list means that the rules were kept.
    """
    from lasthop._diagnosis.verdicts.checking import has_policy, violations_of
    from lasthop._operations.runs import diagnose

    if not isinstance(policy, Policy | None):
        raise TypeError(f"policy must be a lasthop.Policy, not {type(policy).__name__}")
    diagnosis = diagnose(access.open_store(), run_id)
    if policy is None and not has_policy(diagnosis.task, diagnosis.verdict.run_id):
        raise ValueError(f"Run {diagnosis.verdict.run_id} ran under no policy, so give one to check it by.")
    return violations_of(diagnosis.task, diagnosis.verdict.run_id, policy)


async def acheck(run_id: str, policy: Policy | None = None) -> "list[Violation]":
    """`check`, for async code."""
    return await in_thread(check, run_id, policy)


def flush(timeout: float = access.WAIT_S) -> bool:
    """Wait until all that was recorded is in the store. False if it is not; facts are then in the spool."""
    from lasthop._runtime.errors.api import flush_errors

    are_judged = wait_for_evaluators(timeout)
    current = process.recorder()
    busy = [each for each in process.recorders() if each is not current and each.outbox.has_news]
    for each in busy:
        each.flush(timeout)
    are_facts_stored = current.settings.mode is Mode.OFF or current.flush(timeout)
    return flush_errors(timeout) and are_facts_stored and are_judged


async def aflush(timeout: float = access.WAIT_S) -> bool:
    """`flush`, for async code."""
    return await in_thread(flush, timeout)


def why(run_id: str) -> "Verdict":
    """Where a run stopped and what it had done. Raises `NotFound` or `StoreError`."""
    from lasthop._operations.runs import diagnose

    return diagnose(access.open_store(), run_id).verdict


async def awhy(run_id: str) -> "Verdict":
    """`why`, for async code."""
    return await in_thread(why, run_id)
