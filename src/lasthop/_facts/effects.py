"""The ledger's records. Keys, digests and marks in them are keyed with the store's secret.

A field's `name` is what stores and spools hold, and must not change.
"""

from typing import NamedTuple

from msgspec import Struct, field

from lasthop._facts.vocabulary import EffectStatus

UNSETTLED = (EffectStatus.IN_FLIGHT.value, EffectStatus.IN_DOUBT.value)
MAY_HAVE_HAPPENED = (EffectStatus.DONE.value, *UNSETTLED)
HAPPENED, NOT_HAPPENED, ALLOWED, DECLINED, TAKEN_BACK = "happened", "not_happened", "allowed", "declined", "taken_back"
AS_USER, AS_OPERATOR = "user", "operator"
BY_RECONCILE, BY_A_LINKED_TASK = BY_THE_APPLICATION = ("reconcile", "a linked task")


class Person(NamedTuple):
    """Whoever decides, or reads a tape."""

    name: str
    is_verified: bool = False
    """The name is that of a sign-in or of an API token, and was not typed."""
    viewer: str | None = None
    """`user` or `operator`, if they decide from a notice."""


class PastDecision(Struct, frozen=True, omit_defaults=True):
    decision: str
    """An effect's `decision`, or `taken_back`."""
    by: str
    at: float
    is_verified: bool = False
    was_unproven: bool = False
    viewer: str | None = None


class EffectContent(Struct, frozen=True):
    """Redacted, kept apart, and expiring."""

    summary: str | None
    arguments: bytes
    expires_at: float
    result: bytes | None = None
    """What its caller got: the result, or the failure."""


class Effect(Struct, frozen=True, omit_defaults=True):
    """One call of a write tool."""

    id: str
    task_key: str
    run_id: str
    root_id: str
    """The attempt that made it, or sent it last."""
    tool: str
    key: str
    arguments_digest: str
    status: str
    started_at: float
    sent_at: float = field(name="driven_at")
    """When it was last sent."""
    occurrence: int = 1
    repeatable: bool = False
    parent_id: str | None = None
    """The write that this one is nested in."""
    holds_session: str | None = None
    """The session whose later tasks its doubt holds."""
    marks: tuple[str, ...] = ()
    """They identify the model's call that asked for it."""
    step: str | None = None
    """The step of a checkpointed graph in which it was made."""
    executor: str = field(default="", name="process")
    """Who runs it, as `process_name` gives it. Empty once two may be running it."""
    sends: int = field(default=1, name="drives")
    """More than one only where the outside system deduplicates by key."""
    has_ended: bool = False
    """The call has returned or raised."""
    delivered: bool = False
    """Its caller got its result."""
    refusal: str | None = None
    """The cause with which the gate refused it."""
    decision: str | None = None
    """`happened`, `not_happened`, `allowed` or `declined`."""
    decided_by: str | None = None
    decided_at: float | None = None
    is_decision_final: bool = field(default=False, name="allowance_used")
    """A retry has acted on its decision, or its own result has come since."""
    past_decisions: tuple[PastDecision, ...] = ()
    """Oldest first. Read `history`, since the first release kept only the latest decision."""
    contradicted: bool = False
    """Its own late result differed from the decision."""
    unproven: bool = False
    """It failed, and nothing shows that it wrote nothing first."""
    origin: str | None = None
    """The function or MCP server behind its tool's name."""
    resembles: tuple[str, ...] = ()
    """Linked tasks' writes with the same tool, which its model had not been shown."""
    resends: str | None = None
    """A linked task's write in doubt that it sends again, and `idempotency_key` the key of that one."""
    idempotency_key: str | None = None
    result_schema: str | None = None
    """The JSON Schema of its tool's return type, for as long as a person may have to supply a result."""
    content: EffectContent | None = None

    @property
    def label(self) -> str:
        return (self.content and self.content.summary) or self.tool

    @property
    def is_allowed(self) -> bool:
        """A person's permission for this refused call is still to be used."""
        return self.decision == ALLOWED and not self.is_decision_final

    @property
    def history(self) -> tuple[PastDecision, ...]:
        if self.past_decisions or self.decision is None:
            return self.past_decisions
        return (PastDecision(self.decision, self.decided_by or "", self.decided_at or 0),)

    @property
    def version(self) -> int:
        """Rises with each decision, and each time that it is sent again."""
        return self.sends + len(self.history)

    @property
    def can_be_taken_back(self) -> bool:
        # The first release did not note when a retry acted on "it did not happen".
        is_watched = self.decision == NOT_HAPPENED and bool(self.past_decisions)
        return (is_watched or self.decision in (ALLOWED, DECLINED)) and not self.is_decision_final


class Settlement(Struct, frozen=True, omit_defaults=True):
    """How one send of a write ended, in its caller's own word."""

    effect_id: str
    task_key: str
    send: int = field(name="drive")
    status: str
    result: bytes | None = None
    delivered: bool = False
    unproven: bool = False


class TurnKnowledge(Struct, frozen=True):
    """What an attempt had accounted for when it sent a turn: this `learned`, and that of its earlier turns."""

    task_key: str
    root_id: str
    id: str
    at: float
    learned: tuple[str, ...]
    marks: tuple[str, ...]
    """They identify the turn's response and calls."""
    predates: tuple[str, ...] = ()
    """In a task's first turn: the marks of the calls that its history already held. They are no evidence."""
