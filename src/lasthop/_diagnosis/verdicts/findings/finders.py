"""Every finder, in the order in which their findings are shown."""

from lasthop._diagnosis.verdicts.findings import actions, context, continuity, costs, loops, tools, turns
from lasthop._diagnosis.verdicts.findings.subject import Subject
from lasthop._diagnosis.verdicts.verdict import Finding

_FINDERS = (
    *(tools.writes, tools.unguarded, actions.call_as_text, actions.ignored_demand, actions.required_tools),
    *(loops.tool_loops, tools.error_as_data),
    *(context.broken_context, continuity.lost_between_runs, continuity.missing_revisions),
    *(context.truncated_prompt, context.over_limit, context.fit_faults),
    *(turns.amplification, turns.model_changed, turns.child_failed, costs.cost_outlier, costs.limits),
)


def findings_of(subject: Subject) -> list[Finding]:
    return [finding for find in _FINDERS for finding in find(subject)]
