"""`lasthop.wake`"""

import json
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct

from lasthop._facts.redaction import redact, redact_text
from lasthop._facts.stored_names import store_under
from lasthop._facts.wakes import DEFAULT_DEBOUNCE, WakeRecord
from lasthop._operations.access import WAIT_S
from lasthop._runtime.base.arguments import Id, checked_id, checked_moment
from lasthop._runtime.base.containment import log
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.journal import process
from lasthop._runtime.state import context

MAX_DATA_BYTES = 256 * 1024
_MAX_REASON_LENGTH = 500


class Wake(Struct, frozen=True):
    """A reason for an autonomous agent to run, as its handler gets it."""

    id: str
    reason: str
    """As given to `wake`."""
    data: Any
    """As given to `wake`, in its JSON form and redacted."""
    at: datetime
    """When it was due, in UTC."""
    priority: str
    """`human`, `state` or `timer`."""
    session: str
    key: str | None
    """As given to `wake`."""
    has_lost_data: bool
    """It had data, which has expired or was forgotten."""


def as_given(record: WakeRecord, data: str | None) -> Wake:
    at, is_lost = datetime.fromtimestamp(record.at, UTC), record.has_data and data is None
    return Wake(
        record.id, record.reason, data and json.loads(data), at, record.priority, record.session, record.key, is_lost
    )


def wake(
    agent: str,
    *,
    session: Id,
    reason: str,
    data: Any = None,
    priority: Literal["state", "human"] = "state",
    at: datetime | float | None = None,
    key: Id | None = None,
) -> str:
    """Ask for a run of an autonomous agent, now or `at` a time. It is durable on return, with or without a worker.

    Gives the wake's id. If the agent has had a wake with this `key` in this session, nothing is added and that one's id
    is given. `data` is JSON. Raises `StoreError` if the wake may not have been stored.
    """
    if priority not in tuple(DEFAULT_DEBOUNCE):
        raise ValueError(f'priority must be "state" or "human", not {priority!r}')
    if not (isinstance(reason, str) and 0 < len(reason.strip()) <= _MAX_REASON_LENGTH):
        raise ValueError(f"reason must be text of 1 to {_MAX_REASON_LENGTH} characters. More belongs in data=.")
    body = None if data is None else _as_json(data)
    record = WakeRecord(
        new_id(),
        checked_id("agent", agent),
        checked_id("session", session),
        str(priority),
        redact_text(reason.strip()),
        None if key is None else checked_id("key", key),
        checked_moment("at", at) or 0,
        has_data=body is not None,
    )
    if (live := context.open_run()) and live.attempt.replay is not None:
        return record.id
    recorder = process.recorder()
    return recorder.connector.open(WAIT_S).wakes.add(record, body, recorder.settings.ledger_content_s)


async def awake(
    agent: str,
    *,
    session: Id,
    reason: str,
    data: Any = None,
    priority: Literal["state", "human"] = "state",
    at: datetime | float | None = None,
    key: Id | None = None,
) -> str:
    """`wake`, for async code."""
    return await in_thread(wake, agent, session=session, reason=reason, data=data, priority=priority, at=at, key=key)


def _as_json(data: Any) -> str:
    try:
        built_in = msgspec.to_builtins(data, builtin_types=(bytes, bytearray, memoryview), enc_hook=_from_pydantic)
        plain = json.loads(json.dumps(built_in, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"A wake's data must be JSON: {error}") from None
    if (size := len(json.dumps(plain))) > MAX_DATA_BYTES:
        raise ValueError(f"A wake's data is {size:,} bytes; the limit is {MAX_DATA_BYTES:,}. Pass an id in its place.")
    if (kept := redact(plain)) != plain:
        log.warning(
            "A part of this wake's data looks like a secret or cannot be stored, so the agent gets it redacted."
        )
    return json.dumps(kept)


def _from_pydantic(value: Any) -> Any:
    if not hasattr(value, "model_dump"):
        raise TypeError(f"it holds an object of type {type(value).__name__}")
    return value.model_dump(mode="json")


store_under("lasthop._runtime.wakes", Wake)
