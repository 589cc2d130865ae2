"""Notices a declared tool that ran without passing the gate."""

from collections.abc import Iterable

from lasthop._facts.vocabulary import Blindness
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.containment import warn_once
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.traffic.blind_spots import Suspicion


def check_tools_that_ran(run: LiveRun, tools: Iterable[str]) -> None:
    """`tools` are those whose results a request has just shown."""
    attempt = run.attempt
    for tool in tools:
        # A pattern such as "transfer_*" may match a framework's own handoff.
        is_accounted_for = tool in attempt.met_tools or tool in attempt.output_tools or tool in frameworks.own_tools
        if not is_accounted_for and attempt.catalog.find(tool) is not None:
            Suspicion(run, Blindness.UNGUARDED_TOOL, tool).confirm()
            warn_once(
                f"{tool} is declared, but it ran without passing Lasthop, so a retry may repeat it (tool_unguarded). "
                "Put @lasthop.tool directly on the function that runs: lasthop.declare reaches only some frameworks."
            )
