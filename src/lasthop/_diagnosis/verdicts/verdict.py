"""The answer to "why?": the run JSON as Python objects."""

from typing import Any

import msgspec
from msgspec import Struct

from lasthop._facts.limits import Breach
from lasthop._facts.spending import Judgement
from lasthop._facts.stored_names import store_under

SCHEMA_VERSION = 1
_LISTS = ("turns", "tool_calls", "side_effects", "blocks", "findings", "outcomes", "timeline", "children")


class RunUsage(Struct, frozen=True):
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


class TurnSummary(Struct, frozen=True, omit_defaults=True):
    requested_model: str | None
    served_model: str | None
    requests: int
    input_tokens: int | None
    output_tokens: int | None
    tool_calls: int | None
    thought_tokens: int | None = None
    served: bool = False


class ToolCallSummary(Struct, frozen=True, omit_defaults=True):
    tool: str
    status: str
    proposed_by_turn: int | None = None
    consumed_by_turn: int | None = None
    """The first turn whose request held its result."""


class Revision(Struct, frozen=True, kw_only=True):
    id: str
    run_id: str
    digest: str | None
    steps: list[str]
    reason_code: str | None
    has_feedback: bool
    proposed_by_turn: int | None
    proposed_in_run: str | None
    is_turn_inferred: bool
    consumed_by_turn: int | None
    """A turn whose request held this revision's feedback."""
    consumed_in_run: str | None


class Block(Struct, frozen=True):
    id: str
    proven: list[str]
    """Of its latest revision."""
    repair_outcome: str | None
    revisions: list[Revision]


class SideEffect(Struct, frozen=True, omit_defaults=True):
    id: str
    tool: str
    status: str
    unproven: bool = False
    """It failed, and nothing shows that it wrote nothing first."""


class NotSeen(Struct, frozen=True):
    """One reason why `retry_safety` is unknown."""

    kind: str
    name: str | None
    """The host, program or tool."""
    detail: str


class NotDone(Struct, frozen=True):
    """A write that was asked for, and that this call did not make."""

    tool: str
    reason: str
    effect_id: str | None
    """The write whose result it got instead."""
    fact: str


class Finding(Struct, frozen=True):
    code: str
    evidence: list[str]
    """Ids of facts, or of effects."""
    detail: str


class Step(Struct, frozen=True, omit_defaults=True):
    stage: str
    status: str
    reason_codes: list[str]
    fact: str
    offset_s: float
    """Seconds since the run started."""
    turn: int | None = None
    name: str | None = None
    """The tool, or the application's own name for the step."""
    http_status: int | None = None
    served: bool = False
    retry_layer: str | None = None


class Child(Struct, frozen=True):
    run_id: str
    agent: str
    state: str
    terminal_blocker: str | None
    cause: str | None


class Verdict(Struct, frozen=True, kw_only=True):
    """Where a run stopped and what it had done. It holds no content, so it is safe to log."""

    schema_version: int = SCHEMA_VERSION
    run_id: str
    agent: str
    session: str | None
    task: str | None
    number: int | None
    attempt: int | None
    parent_id: str | None
    correlation_id: str
    task_correlation_id: str = ""
    trace_id: str | None
    """Of the OpenTelemetry trace that it was read from, or ran in."""
    source: str | None
    """The format from which it was imported."""
    tags: dict[str, Any]
    started_at: str
    ended_at: str | None
    state: str
    terminal_blocker: str | None
    cause: str | None
    retry: str | None
    retry_after_s: float | None
    retry_safety: str
    timeout_owner: str | None
    breach: Breach | None
    """The limit or rule that halted it."""
    contributing_failures: list[str]
    classification_confidence: str
    facts_missing: int
    tape: str
    retries: dict[str, int]
    delivery: str
    lacking_receipt: list[str]
    """The blocks whose latest revision no client has acknowledged."""
    usage: RunUsage
    turns: list[TurnSummary]
    tool_calls: list[ToolCallSummary]
    side_effects: list[SideEffect]
    blocks: list[Block]
    findings: list[Finding]
    outcomes: list[Judgement]
    timeline: list[Step]
    children: list[Child]
    not_seen: list[NotSeen] = []
    not_done: list[NotDone] = []
    prompt_differed: bool = False
    """It was served turns that an earlier attempt had got for another prompt."""

    def to_dict(self, *, lists: bool = True) -> dict[str, Any]:
        whole: dict[str, Any] = msgspec.to_builtins(self)
        return whole if lists else {key: value for key, value in whole.items() if key not in _LISTS}


store_under("lasthop._diagnosis.verdict", RunUsage, TurnSummary, ToolCallSummary, Revision, Block)
store_under("lasthop._diagnosis.verdict", SideEffect, NotSeen, NotDone, Finding, Step, Child, Verdict)
