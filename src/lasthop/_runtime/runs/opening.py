"""Builds the header and state of a new run."""

import functools
import hashlib
import os
import socket
import sys
import time
from typing import TYPE_CHECKING

from lasthop._facts.facts import BlindSpot
from lasthop._facts.limits import Limits
from lasthop._facts.records import RunHeader
from lasthop._facts.redaction import redact_id
from lasthop._facts.version import __version__
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.arguments import RunOptions
from lasthop._runtime.base.ids import new_correlation_id, new_id
from lasthop._runtime.catalog.registry import Catalog, declared_tools
from lasthop._runtime.errors.marks import current_request
from lasthop._runtime.hooks import install_hooks
from lasthop._runtime.journal import process
from lasthop._runtime.journal.libraries import load_for_runs
from lasthop._runtime.runs import host_span
from lasthop._runtime.state.attempt import Attempt
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.tools.call import current_call

if TYPE_CHECKING:
    from lasthop._runtime.tape.replay import Replay


def parent_of(options: RunOptions, around: LiveRun | None, given_parent: LiveRun | None) -> LiveRun | None:
    if given_parent is not None:
        return given_parent if given_parent.is_open else None
    # Whatever opens inside a replay belongs to it, or it would run for real.
    return around if around is not None and around.is_open and (options.task is None or around.attempt.replay) else None


def new_run(
    options: RunOptions,
    around: LiveRun | None,
    given_parent: LiveRun | None,
    replay: "Replay | None" = None,
    catalog: Catalog = declared_tools,
) -> LiveRun:
    """`around` is the run in whose context this one opens."""
    parent = parent_of(options, around, given_parent) if replay is None else None
    recorder = parent.recorder if parent else process.recorder()
    run_id, above, settings = new_id(), parent.header if parent else None, recorder.settings
    is_replayed = replay is not None or (parent is not None and parent.attempt.replay is not None)
    enclosing = parent or around
    depth = above.depth + 1 if above else 0
    own_limits = [Limits(run_id, depth, options.budget, options.policy)] if options.budget or options.policy else []
    span = host_span.current_span() if settings.otel and not is_replayed else None
    carry_over = settings.carry_over if options.carry_over is None else options.carry_over
    tags = {**above.tags, **options.tags} if above else options.tags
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
        tags=tags,
        shown_tags=tuple(name for name in settings.shown_tags if name in tags),
        tape_days=0 if is_replayed or not options.tape else above.tape_days if above else settings.tape_days,
        replay_of=replay.recording.run_id if replay else None,
        queued_at=options.queued_at,
        depth=depth,
        opened_in=_call_around(parent),
        claim=options.claim or (enclosing.header.claim if enclosing and enclosing.is_open else None),
        limits=(*(above.limits if above else ()), *own_limits),
        trace_id=host_span.trace_id_of(span),
        resumes=above.resumes if above else options.resume,
        carry_over=above.carry_over if above else carry_over,
        through_gateway=options.through_gateway,
        host=_host_name(),
        pid=os.getpid(),
        versions=_versions(len(sys.modules)),
    )
    if header.mode != Mode.OFF:
        install_hooks()
        load_for_runs(recorder.connector, recorder.spool)
    attempt = parent.attempt if parent else Attempt(recorder, header, replay=replay, catalog=catalog)
    run = LiveRun(header, attempt, parent, around)
    run.turns.context_limit = options.context_limit
    if span and span.is_recording() and not (parent and any(each.host_span is span for each in parent.ancestry())):
        run.host_span = span if header.mode != Mode.OFF else None
    if options.generation_retries is not None:
        run.turns.generation_retries = options.generation_retries
    if parent is not None:
        attempt.gate.busy.add(run_id)
    elif around is not None and replay is None:
        # What this run writes is in its own task's ledger, and a retry of the outer run would ask for it again.
        around.put(BlindSpot(around.next_seq(), around.now()))
    if parent is None and (request := current_request.get()):
        request.latest_run = header
    return run


def _call_around(parent: LiveRun | None) -> int | None:
    call = current_call()
    return call.log.started_seq if call is not None and call.run is parent else None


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
