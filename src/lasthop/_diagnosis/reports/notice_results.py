"""What a notice says of the task's answer, and of all that a finished task changed. Each is the key of a text."""

from lasthop._diagnosis.reports.notice_actions import ActionLists
from lasthop._diagnosis.verdicts.blocks import is_saved_without_receipt
from lasthop._diagnosis.verdicts.verdict import Verdict
from lasthop._facts.vocabulary import BlockStep, Cause, Safety, State

WHOLE_ANSWERS = ("answer.rendered", "answer.received", "answer.committed", "answer.emitted")


def about_the_answer(verdict: Verdict) -> str | None:
    if is_saved_without_receipt(verdict):
        is_whole = all(BlockStep.COMMITTED in block.proven for block in verdict.blocks)
        return "answer.committed" if is_whole else "answer.partly_committed"
    # What was rejected or never saved may have been shown all the same, and is no answer.
    is_void = verdict.cause in (Cause.REJECTED, Cause.READBACK_MISMATCH) or any(
        {BlockStep.REJECTED, BlockStep.MISMATCHED}.intersection(revision.steps)
        for block in verdict.blocks
        for revision in block.revisions[-1:]
    )
    if is_void or verdict.state == State.FINISHED or verdict.delivery in ("none", "unknown"):
        return None
    if verdict.lacking_receipt or verdict.delivery == "partial":
        return "answer.emitted" if verdict.delivery == BlockStep.EMITTED else "answer.partial"
    return "answer.rendered" if verdict.delivery == BlockStep.RENDERED else "answer.received"


def about_the_changes(verdict: Verdict, lists: ActionLists, *, is_all_on_record: bool) -> str | None:
    """None if the lists say it all."""
    is_listed = any((lists.done, lists.under_way, lists.in_doubt, lists.unproven))
    if not is_all_on_record:
        return "changes.maybe_more" if is_listed else "changes.unknown"
    return "changes.none" if verdict.retry_safety == Safety.SAFE and not is_listed else None
