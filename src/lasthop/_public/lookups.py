"""`lasthop.check`"""

from typing import TYPE_CHECKING

from lasthop._facts.limits import Policy
from lasthop._operations import access
from lasthop._runtime.base.threads import in_thread

if TYPE_CHECKING:
    from lasthop._diagnosis.verdicts.checking import Violation


def check(run_id: str, policy: Policy | None = None) -> "list[Violation]":
    """The rules that a recorded run and its children broke: those of `policy`, or else those that they ran under.

    A record that is not whole gives a violation too, so an empty list means that the rules were kept.
    """
    from lasthop._diagnosis.verdicts.checking import has_policy, violations_of

    if not isinstance(policy, Policy | None):
        raise TypeError(f"policy must be a lasthop.Policy, not {type(policy).__name__}")
    diagnosis = access.diagnose(access.open_store(), run_id)
    if policy is None and not has_policy(diagnosis.task, diagnosis.verdict.run_id):
        raise ValueError(f"Run {diagnosis.verdict.run_id} ran under no policy, so give one to check it by.")
    return violations_of(diagnosis.task, diagnosis.verdict.run_id, policy)


async def acheck(run_id: str, policy: Policy | None = None) -> "list[Violation]":
    return await in_thread(check, run_id, policy)
