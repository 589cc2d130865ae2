"""What Lasthop could see in some runs, and what to add for each gap."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from lasthop._diagnosis.reports.wording import run_name
from lasthop._diagnosis.verdicts.calls import UNLISTED
from lasthop._diagnosis.verdicts.phrases import counted
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._diagnosis.verdicts.trail import trails_of
from lasthop._diagnosis.verdicts.verdict import NotSeen
from lasthop._facts.vocabulary import Blindness

_DECORATOR = '@lasthop.tool(effect="write")'
_IF_HARMLESS = f"If it writes, move it into a function with {_DECORATOR}. If not, set LASTHOP_HARMLESS_HOSTS={{host}}"
_REMEDIES: dict[str, str] = {
    Blindness.UNDECLARED_TOOL: f"{{name}} is not declared. Put {_DECORATOR} on its function, or in a framework add "
    'lasthop.declare({quoted}, effect="write"). Use effect="read" if it changes nothing.',
    Blindness.UNGUARDED_TOOL: "{name} is declared, but ran unguarded. Put @lasthop.tool(effect=...), with its declared "
    "options, on the function that runs.",
    Blindness.MODEL_CALL: "A model call to {name} could not be read. Use an API that Lasthop reads, such as Converse "
    f"or Chat Completions. {_DECORATOR} guards your writes either way.",
    Blindness.REQUEST: f"{{name}} was sent outside any tool. {_IF_HARMLESS}",
    Blindness.CONNECTION: f"A connection to {{name}} was used outside any tool. {_IF_HARMLESS}",
    Blindness.SUBPROCESS: f"A subprocess ran outside any tool. Start it in a function with {_DECORATOR}, or "
    'with effect="read".',
    Blindness.HOSTED_TOOL: "The provider may run tools that act by themselves. To guard one, call its MCP server from "
    "your own process.",
    Blindness.NOTHING: "A run shows no model call and no tool. Put `with lasthop.run(...)` around the code that makes "
    "them, in the same process.",
}
_ABOUT_A_TOOL = (Blindness.UNDECLARED_TOOL, Blindness.UNGUARDED_TOOL)


class Coverage(NamedTuple):
    runs: int
    calls: list[str]
    tools: list[str]
    gaps: list[str]


def coverage_of(newest_first: Iterable[Diagnosis]) -> Coverage:
    """A tool that a later run has guarded is no gap any more."""
    runs, calls = 0, Counter[tuple[str, str]]()
    writes_by_tool: dict[str, bool] = {}
    gaps: dict[str, str] = {}
    for diagnosis in newest_first:
        runs, verdict, trails = runs + 1, diagnosis.verdict, trails_of(diagnosis.task)
        for trail in map(trails.__getitem__, diagnosis.task.family_of(verdict.run_id)):
            calls.update((sent.api, sent.host) for turn in trail.turns if (sent := turn.requests[0].sent))
            for call in trail.tool_calls.values():
                tool = call.started.tool
                writes_by_tool[tool] = writes_by_tool.get(tool) or call.started.effect_id is not None
        for gap in verdict.not_seen:
            is_closed = gap.kind in _ABOUT_A_TOOL and gap.name in (*writes_by_tool, UNLISTED)
            if gap.kind in _REMEDIES and not is_closed:
                gaps.setdefault(_remedy(gap), run_name(verdict))
    return Coverage(
        runs,
        [f"{counted(count, 'model call')} to {host} ({api})" for (api, host), count in calls.most_common()],
        [f"{tool} ({'write' if writes else 'read'})" for tool, writes in sorted(writes_by_tool.items())],
        [f"{run}: {remedy}" for remedy, run in gaps.items()],
    )


def _remedy(gap: NotSeen) -> str:
    name = gap.name or ""
    return _REMEDIES[gap.kind].format(name=name, quoted=json.dumps(name), host=name.rpartition(" ")[2])
