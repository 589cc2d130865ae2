"""What a caller gives the gate, and what it gets back."""

import os
import uuid
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from lasthop._facts.effects import BY_RECONCILE, Effect, Settlement
from lasthop._runtime.state.write_evidence import Proposal


class WriteRequest(NamedTuple):
    """A call of a write tool, before it runs."""

    tool: str
    key: str
    """A digest. Calls with the same key are the same write."""
    arguments_digest: str
    arguments: bytes
    """As the ledger stores them: redacted JSON."""
    summary: str | None
    executor: str
    """Who will run it. Only this one's word, or its known death, proves that the call has ended."""
    call_ids: Sequence[str]
    """The id of this tool call, then those of the calls that it runs inside."""
    enclosing: Sequence[str] = ()
    """The effects inside which it is called, outermost first."""
    proposal: Proposal | None = None
    step: str | None = None
    origin: str | None = None
    other_origins: Collection[str] = ()
    """Those of the other tools with its name."""
    conversations: Collection[str] = ()
    """The ids of those that led to this call."""
    result_schema: str | None = None
    effect_id: str | None = None
    """For its effect, if it makes a new one."""
    is_step_retry: bool = False
    repeatable: bool = False
    accepts_key: bool = False
    can_reconcile: bool = False
    holds_session: bool = False
    has_placeholder: bool = False
    """An argument holds the text that stands in for a redacted secret."""
    opaque_arguments: Sequence[object] | None = None
    """The objects of which its key sees only a part. None if the tool has a key of its own."""
    asked_about: Collection[tuple[str, int, bool]] = ()
    """The versions of the doubts that the caller has already tried to reconcile."""

    def has_tool_of(self, effect: Effect) -> bool:
        """That very tool, and not another with its name."""
        return effect.tool == self.tool and effect.origin not in self.other_origins


class Doubt(NamedTuple):
    """An earlier write that may or may not have happened, and whose tool can be asked."""

    effect: Effect
    has_ended: bool
    """Known before asking: a call that ends while `reconcile` looks may write after the look."""


class Reconciled(NamedTuple):
    """What a tool's `reconcile` function found, or what sending the write again has shown."""

    doubt: Doubt
    happened: bool
    result: bytes | None = None
    by: str = BY_RECONCILE


class Admission(NamedTuple):
    """The gate's answer. Unless one of the flags or `doubts` says otherwise, the caller runs the write and settles."""

    effect: Effect | None = None
    """None in `observe` mode when the store is away."""
    is_served: bool = False
    """It was made before, and `result` is what it gave."""
    result: Any = None
    is_suppressed: bool = False
    """It is served, and this attempt has had the result already."""
    is_carried_over: bool = False
    """It is served a linked task's write."""
    resends: Effect | None = None
    """A linked task's write in doubt, which has happened if this one does."""
    is_stale: bool = False
    """A taped turn proposed it too long ago, so it must not run."""
    declined: Effect | None = None
    """The earlier, equal call that a person has declined. So this one must not run."""
    was_done_before: bool = False
    """What was declined is only its repeat."""
    doubts: Sequence[Doubt] = ()
    """The caller reconciles these, settles what it finds, and asks again."""
    pid: int | None = None

    @property
    def is_inherited(self) -> bool:
        """A fork may tear down its copy of an open call. That says nothing of the call, which goes on in the parent."""
        return self.pid not in (None, os.getpid())

    def settlement(self, status: str, *, delivered: bool = False, unproven: bool = False) -> Settlement | None:
        """None if no intent was recorded."""
        if self.effect is None or self.is_served:
            return None
        return Settlement(self.effect.id, self.effect.task_key, self.effect.sends, status, None, delivered, unproven)


def version_of(effect: Effect) -> tuple[str, int, bool]:
    """A doubt is asked about again only if it was sent again, or its call has ended since."""
    return effect.id, effect.sends, effect.has_ended


def idempotency_key_of(effect: Effect) -> str:
    """The same in every try at one write. Other arguments get another key, since services refuse a changed request."""
    identity = f"{effect.task_key} {effect.key} {effect.arguments_digest} {effect.occurrence}"
    return effect.idempotency_key or str(uuid.uuid5(uuid.NAMESPACE_OID, identity))
