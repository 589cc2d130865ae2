"""Checks `run`'s arguments, and builds the header and scope of a new run."""

import functools
import hashlib
import math
import os
import socket
import sys
import time
import uuid
from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from lasthop._facts.facts import BlindSpot
from lasthop._facts.limits import Budget, Limits, Policy
from lasthop._facts.records import RunHeader
from lasthop._facts.redaction import redact, redact_id
from lasthop._facts.version import __version__
from lasthop._facts.vocabulary import Mode
from lasthop._runtime import frameworks, host_span, process
from lasthop._runtime.attempt import Attempt
from lasthop._runtime.ids import new_correlation_id, new_id
from lasthop._runtime.plain import to_plain
from lasthop._runtime.scope import Scope
from lasthop._runtime.setup import install_hooks

if TYPE_CHECKING:
    from lasthop._runtime.tape.replay import Replay

Id = str | int | uuid.UUID

_MAX_ID_LENGTH = 500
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
        if deadline is not None and (isinstance(deadline, bool) or not isinstance(deadline, int | float)):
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


def checked_id(name: str, value: object) -> str:
    # Any other object might print its address, and a retry would then not be the same task.
    if isinstance(value, bool) or not isinstance(value, str | int | uuid.UUID):
        raise TypeError(f"{name} must be a string, an integer or a UUID, not {type(value).__name__}")
    text = str.__str__(value) if isinstance(value, str) else str(value)
    if not text.strip():
        raise ValueError(f"{name} is empty")
    text = redact_id(text)
    if len(text) > _MAX_ID_LENGTH:
        raise ValueError(f"{name} is {len(text)} characters long; the limit is {_MAX_ID_LENGTH}")
    return text


def checked_moment(name: str, value: datetime | float | None) -> float | None:
    if value is None or isinstance(value, datetime):
        return None if value is None else value.timestamp()
    if isinstance(value, bool) or not isinstance(value, int | float):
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


def parent_of(options: RunOptions, around: Scope | None, given_parent: Scope | None) -> Scope | None:
    if given_parent is not None:
        return given_parent if given_parent.is_open else None
    # Whatever opens inside a replay belongs to it, or it would run for real.
    return around if around is not None and around.is_open and (options.task is None or around.attempt.replay) else None


def new_scope(
    options: RunOptions, around: Scope | None, given_parent: Scope | None, replay: "Replay | None" = None
) -> Scope:
    """`around` is the run in whose context this one opens."""
    parent = parent_of(options, around, given_parent) if replay is None else None
    recorder = parent.recorder if parent else process.recorder()
    run_id, above, settings = new_id(), parent.header if parent else None, recorder.settings
    is_replayed = replay is not None or (parent is not None and parent.attempt.replay is not None)
    enclosing = parent or around
    depth = above.depth + 1 if above else 0
    own_limits = [Limits(run_id, depth, options.budget, options.policy)] if options.budget or options.policy else []
    span = host_span.current_span() if settings.otel and not is_replayed else None
    header = RunHeader(
        id=run_id,
        correlation_id=above.correlation_id if above else new_correlation_id(run_id),
        root_id=above.root_id if above else run_id,
        task_key=above.task_key if above else _task_key(options) or run_id,
        agent=options.agent,
        started_at=time.time(),
        mode=above.mode if above else replay.recording.mode if replay else settings.mode,
        lost_after=recorder.settings.run_lost_after,
        session=None if is_replayed else options.session or (above.session if above else None),
        task=above.task if above else options.task,
        parent_id=above.id if above else None,
        deadline=None if is_replayed else options.deadline,
        tags={**above.tags, **options.tags} if above else options.tags,
        tape_days=0 if is_replayed or not options.tape else above.tape_days if above else settings.tape_days,
        replay_of=replay.recording.run_id if replay else None,
        queued_at=options.queued_at,
        depth=depth,
        claim=options.claim or (enclosing.header.claim if enclosing and enclosing.is_open else None),
        limits=(*(above.limits if above else ()), *own_limits),
        trace_id=host_span.trace_id_of(span),
        host=_host_name(),
        pid=os.getpid(),
        versions=_versions(len(sys.modules)),
    )
    if header.mode != Mode.OFF:
        install_hooks()
    attempt = parent.attempt if parent else Attempt(recorder, header, resume=options.resume, replay=replay)
    scope = Scope(recorder, header, attempt, parent, around)
    scope.context_limit = options.context_limit
    if span and span.is_recording() and not (parent and any(each.host_span is span for each in parent.ancestry())):
        scope.host_span = span if header.mode != Mode.OFF else None
    if options.generation_retries is not None:
        scope.generation_retries = options.generation_retries
    if parent is not None:
        attempt.activity.add(scope)
    elif around is not None and replay is None:
        # What this run writes is in its own task's ledger, and a retry of the outer run would ask for it again.
        around.put(BlindSpot(around.next_seq(), around.now()))
    return scope


def _task_key(options: RunOptions) -> str | None:
    if options.task is None:
        return None
    return hashlib.sha256("\0".join((options.agent, options.session or "", options.task)).encode()).hexdigest()[:32]


@functools.cache
def _host_name() -> str:
    return redact_id(socket.gethostname())


@functools.lru_cache(maxsize=1)
def _versions(modules_loaded: int) -> dict[str, str]:
    """The argument only makes the cache notice new imports."""
    found = {name: getattr(sys.modules.get(name), "__version__", None) for name in frameworks.VERSIONED}
    known = {name: version for name, version in found.items() if isinstance(version, str)}
    return {"lasthop": __version__, "python": sys.version.split()[0], "platform": sys.platform, **known}
