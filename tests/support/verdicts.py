"""Reads verdicts, and the parts of them that tests compare."""

import lasthop
from lasthop._facts.records import RunFilter
from lasthop._operations import access


def verdicts():
    """Oldest first."""
    return [each.verdict for each in access.open_store().runs.diagnose(RunFilter(limit=10**6))][::-1]


def outline(verdict):
    return verdict.state, verdict.terminal_blocker, verdict.cause


def ending(run):
    return outline(lasthop.why(run.id))


def statuses(verdict):
    return [call.status for call in verdict.tool_calls]


def codes(verdict):
    return [finding.code for finding in verdict.findings]


def writes(verdict):
    return [effect.status for effect in verdict.side_effects]


def unread(verdict):
    return [gap.name for gap in verdict.not_seen if gap.kind == "unread_part"]
