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
    """Its place in its session, as in `billing #7`."""
    attempt: int | None
    """Which attempt at its task it is, from 1."""
    parent_id: str | None
    correlation_id: str
    """Shared by a run and its children."""
    task_correlation_id: str = ""
    """Shared by all attempts at its task."""
    trace_id: str | None
    """Of the OpenTelemetry trace that it was read from, or ran in."""
    source: str | None
    """The format from which it was imported."""
    tags: dict[str, Any]
    started_at: str
    ended_at: str | None
    state: str
    """`running`, `paused`, `finished`, `stopped`, `cancelled`, `lost` or `unknown`."""
    terminal_blocker: str | None
    """The stage at which it stopped."""
    cause: str | None
    """Why it stopped, such as `rate_limited`."""
    retry: str | None
    """Can a retry work? `later`, `regenerate`, `after_change`, `never`, or None if that is not known."""
    retry_after_s: float | None
    retry_safety: str
    """Can a retry harm? `safe`, `resumes`, `needs_decision`, `may_duplicate` or `unknown`."""
    timeout_owner: str | None
    """Who aborted it: `provider`, `business` (the deadline), `user` or `unknown`."""
    breach: Breach | None
    """The limit or rule that halted it."""
    contributing_failures: list[str]
    """`stage:cause` for each failure that did not end it."""
    classification_confidence: str
    """`confirmed`, `partial` or `unknown`."""
    facts_missing: int
    """How many of its facts did not reach the store."""
    tape: str
    """`complete`, `partial`, `expired` or `off`."""
    retries: dict[str, int]
    """How many there were at each layer."""
    delivery: str
    """How far the task's answer is proven to have come."""
    lacking_receipt: list[str]
    """The blocks whose latest revision no client has acknowledged."""
    usage: RunUsage
    turns: list[TurnSummary]
    tool_calls: list[ToolCallSummary]
    side_effects: list[SideEffect]
    """The writes of the whole task."""
    blocks: list[Block]
    findings: list[Finding]
    """Failures that raised no error."""
    outcomes: list[Judgement]
    timeline: list[Step]
    children: list[Child]
    not_seen: list[NotSeen] = []
    """Work that may have changed something without being recorded."""
    not_done: list[NotDone] = []
    """Writes that were asked for and not made."""
    prompt_differed: bool = False
    """It was served turns that an earlier attempt had got for another prompt."""

    def to_dict(self, *, lists: bool = True) -> dict[str, Any]:
        """The object that `lasthop why --json` prints. `lists=False` leaves its lists of steps out."""
        whole: dict[str, Any] = msgspec.to_builtins(self)
        return whole if lists else {key: value for key, value in whole.items() if key not in _LISTS}


store_under("lasthop._diagnosis.verdict", RunUsage, TurnSummary, ToolCallSummary, Revision, Block)
store_under("lasthop._diagnosis.verdict", SideEffect, NotSeen, NotDone, Finding, Step, Child, Verdict)
