"""Checks the ids, numbers and options that the public functions are given."""

import math
import uuid
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple, TypeGuard

from lasthop._facts.limits import Budget, Policy
from lasthop._facts.records import MAX_ID_LENGTH
from lasthop._facts.redaction import redact, redact_id
from lasthop._runtime.base.plain import to_plain
from lasthop._runtime.base.setting_values import MAX_RETRIES

Id = str | int | uuid.UUID

_EARLIEST, _LATEST = 1e9, 1e11
_MAX_TAGS = 64
_MAX_TAG_LENGTH = 250


class RunOptions(NamedTuple):
    agent: str
    session: str | None
    task: str | None
    deadline: float | None
    tags: dict[str, Any]
    tape: bool
    resume: bool = True
    generation_retries: int | None = None
    queued_at: float | None = None
    budget: Budget | None = None
    policy: Policy | None = None
    context_limit: int | None = None
    claim: str | None = None
    carry_over: float | None = None
    through_gateway: bool = False

    @classmethod
    def checked(
        cls,
        agent: str,
        session: Id | None,
        task: Id | None,
        deadline: float | None,
        tags: Mapping[str, Any] | None,
        tape: bool,
    ) -> "RunOptions":
        if not isinstance(agent, str):
            raise TypeError(f"agent must be the agent's name, a string, not {type(agent).__name__}")
        if deadline is not None and not is_number(deadline):
            raise TypeError(f"deadline must be a number of seconds, not {type(deadline).__name__}")
        if deadline is not None and not deadline >= 0:
            raise ValueError(f"deadline must be 0 or more seconds, not {deadline}")
        return cls(
            checked_id("agent", agent),
            None if session is None else checked_id("session", session),
            None if task is None else checked_id("task", task),
            None if deadline is None or math.isinf(deadline) else float(deadline),
            _checked_tags(tags) if tags is not None else {},
            tape,
        )


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def checked_id(name: str, value: object) -> str:
    # Any other object might print its address, and a retry would then not be the same task.
    if isinstance(value, bool) or not isinstance(value, str | int | uuid.UUID):
        raise TypeError(f"{name} must be a string, an integer or a UUID, not {type(value).__name__}")
    text = str.__str__(value) if isinstance(value, str) else str(value)
    if not text.strip():
        raise ValueError(f"{name} is empty")
    text = redact_id(text)
    if len(text) > MAX_ID_LENGTH:
        raise ValueError(f"{name} is {len(text)} characters long; the limit is {MAX_ID_LENGTH}")
    return text


def checked_carry_over(value: object) -> float | None:
    if value is not None and not is_number(value):
        raise TypeError(f"carry_over must be a number of seconds, such as 3600, not {type(value).__name__}")
    if value is not None and not 0 <= value < math.inf:
        raise ValueError(f"carry_over must be 0 or more seconds, and finite, not {value}")
    return value


def checked_moment(name: str, value: datetime | float | None) -> float | None:
    if value is None or isinstance(value, datetime):
        return None if value is None else value.timestamp()
    if not is_number(value):
        raise TypeError(f"{name} must be a datetime or seconds since 1970, not {type(value).__name__}")
    if not _EARLIEST < value < _LATEST:
        raise ValueError(f"{name} must be in seconds since 1970, as time.time() gives them; got {value}")
    return float(value)


def _checked_tags(tags: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(tags, Mapping):
        raise TypeError(f"tags must map names to values, such as {{'workspace': 'acme'}}, not {type(tags).__name__}")
    if len(tags) > _MAX_TAGS:
        raise ValueError(f"A run takes up to {_MAX_TAGS} tags, not {len(tags)}")
    return {
        name[:_MAX_TAG_LENGTH]: value
        if value is None or isinstance(value, int | float)
        else str(value)[:_MAX_TAG_LENGTH]
        for name, value in redact(to_plain(tags)).items()
    }


def checked_retries(name: str, value: object) -> int:
    if type(value) is not int or not 0 <= value <= MAX_RETRIES:
        raise ValueError(f"{name} must be a whole number from 0 to {MAX_RETRIES}, not {value!r}")
    return value
