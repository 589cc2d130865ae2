"""Tells a model, in a bounded number of lines, what has been done and tried."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from lasthop._facts import facts as f
from lasthop._facts.effects import Effect
from lasthop._facts.records import RunRecord
from lasthop._facts.tape import Tape, TapedCall
from lasthop._facts.vocabulary import Outcome
from lasthop._rules.context_note import pins_section
from lasthop._wire.values import parse

MOST_WRITES = 20
_MOST_CALLS = 30
_MOST_CHILDREN = 10
_LONGEST_LINE = 120
_OUTCOMES: dict[str, str] = {Outcome.OK: "worked", Outcome.FAILED: "failed", Outcome.EMPTY: "was empty"}


class Writes(NamedTuple):
    """Oldest first."""

    done: Sequence[Effect] = ()
    doubtful: Sequence[Effect] = ()
    is_readable: bool = True
    has_more: bool = False
    """The ledger holds older ones than were read."""
    has_news: bool = False
    """They are to be listed even if nothing is removed from the history, as when some are a linked task's."""


def writes_section(writes: Writes, most: int = MOST_WRITES) -> str:
    done, doubtful = ([_label(effect) for effect in effects] for effects in (writes.done, writes.doubtful))
    lines = [
        *_listed("Already done:", done, most, has_more=writes.has_more),
        *_listed("Outcome unknown; check before trying again:", doubtful, most),
    ]
    if not writes.is_readable:
        lines.append("The record of actions could not be read, so more may have been done than is shown.")
    return "\n".join(lines)


def calls_of(runs: Sequence[RunRecord], tape: Tape) -> list[str]:
    """The tool calls that have ended, oldest first. Their arguments are shown where the tape has them."""
    taped = {(each.run_id, each.seq): each.arguments for each in tape.entries if isinstance(each, TapedCall)}
    calls = []
    for run in runs:
        tools = {fact.seq: fact.tool for fact in run.facts if isinstance(fact, f.ToolStarted)}
        for fact in run.facts:
            if isinstance(fact, f.ToolEnded) and fact.started in tools:
                call = _call(tools[fact.started], tape.blobs.get(taped.get((run.header.id, fact.seq), "")))
                calls.append((fact.at, f"{call}: {_OUTCOMES.get(fact.outcome, 'outcome unknown')}"))
    return [line for _, line in sorted(calls)]


def briefing_text(
    calls: Sequence[str] | None, failed_children: Sequence[str], writes: Writes, pins: Sequence[str]
) -> str:
    """`calls` is None if they could not be read."""
    tried = _listed("Tool calls already tried:", calls or (), _MOST_CALLS)
    unlisted = "The record of tool calls could not be read." if calls is None else "No tool calls are on record."
    children = _listed("Subagents that did not finish:", list(map(_short, failed_children)), _MOST_CHILDREN)
    sections = ("\n".join(tried) or unlisted, "\n".join(children), writes_section(writes), pins_section(pins))
    return "\n\n".join(filter(None, sections))


def newest(effects: Sequence[Effect], most: int) -> Sequence[Effect]:
    return effects[max(0, len(effects) - most) :]


def _listed(heading: str, lines: Sequence[str], most: int, *, has_more: bool = False) -> list[str]:
    left_out = max(0, len(lines) - most)
    count = [f"- ({'at least ' if has_more else ''}{left_out} older not listed)"] if left_out else []
    return [heading, *count, *(f"- {line}" for line in lines[left_out:])] if lines else []


def _label(effect: Effect) -> str:
    content = effect.content
    return _short(effect.label) if content is None or content.summary else _call(effect.tool, content.arguments)


def _call(tool: str, arguments: bytes | None) -> str:
    values = parse(arguments or b"")
    return _short(f"{tool} {json.dumps(values, ensure_ascii=False)}" if values and type(values) is dict else tool)


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"
