"""An autonomous agent as an operator sees it: why it is not running, or gets nowhere."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from lasthop._diagnosis.reports.chain import Link
from lasthop._diagnosis.reports.wording import headline, run_name
from lasthop._diagnosis.verdicts import progress
from lasthop._diagnosis.verdicts.phrases import counted, duration
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.vocabulary import FAILED_STATES, Outcome, State
from lasthop._facts.wakes import AgentInfo, AgentTask, Waiting, WorkerRecord

STORM_WINDOW_S = 300
RECENT_RUNS = 10
_FRUITLESS_FROM = 5
_SWEEP_IS_TOLD_S = 10
"""A worker tells of its sweep only with its heartbeat."""
_PATIENCE_IN_A_STEP = 10
"""A model or a tool may take this many times `slow_after`."""
OK, FAILED, UNKNOWN = Outcome.OK.value, Outcome.FAILED.value, Outcome.UNKNOWN.value


class SessionStatus(Struct):
    session: str
    pending: int = 0
    processed: int = 0
    recent_tasks: int = 0
    """Those of the last five minutes that a change of state woke."""
    run_id: str | None = None
    state: str | None = None
    context_tokens: int | None = None
    """The input of the latest run's last model request that reported one."""
    context_messages: int | None = None
    """In that request. Null if the provider keeps a part of them."""
    agent: str = ""
    has_timer: bool = False
    late_s: float | None = None
    """How long its work has been due, if that is longer than `slow_after`."""
    is_hung: bool = False

    def add(self, latest: Diagnosis) -> None:
        self.state, turns = latest.verdict.state, list(zip(latest.verdict.turns, latest.trail.turns, strict=True))
        if known := [each for each in turns if each[0].input_tokens] or turns:
            summary, turn = known[-1]
            self.context_tokens = summary.input_tokens or None
            self.context_messages = (turn.last.sent and turn.last.sent.messages) or None


class Holder(NamedTuple):
    """A task that has had its session for longer than `slow_after`, on a live worker."""

    task: AgentTask
    name: str
    quiet_s: float
    waits_on: str | None
    is_quiet: bool
    is_hung: bool
    was_reset: bool


def holder_of(
    task: AgentTask,
    its: Sequence[Diagnosis],
    earlier: Sequence[Diagnosis],
    now: float,
    slow_after: float,
    *,
    was_reset: bool,
) -> Holder:
    """Nothing tells a hang from slow work. So an open step gets more time, as does an agent known to be slow."""
    own = next((each for each in its if each.verdict.run_id == task.run_id), None)
    name = run_name(own.verdict) if own else f"the {'reset hook' if task.is_reset else 'handler'} of {task.agent}"
    quiet_s = now - (progress.last_step_at(its) if its else task.started_at or now)
    waits_on = "its evaluators" if own and own.trail.end else progress.waits_on(its)
    usual_s = max(
        (progress.longest_silence(each) for each in earlier if each.verdict.state == State.FINISHED), default=0
    )
    patience_s = max(slow_after * (_PATIENCE_IN_A_STEP if waits_on else 1), 2 * usual_s)
    return Holder(task, name, quiet_s, waits_on, quiet_s > slow_after, quiet_s > patience_s, was_reset)


class AgentEvidence(NamedTuple):
    info: AgentInfo
    next_tick_at: float | None
    last_tick_at: float | None
    overdue: Sequence[Waiting]
    held: Sequence[Waiting]
    """What would be overdue, if its session were free. The oldest is first."""
    retries: Sequence[Waiting]
    """Tasks that are in their backoff, soonest first."""
    holders: Sequence[Holder]
    """Of all agents, the hung ones first."""
    workers: Sequence[WorkerRecord]
    """Those that are alive and have this agent."""
    recent: Sequence[Diagnosis]
    """Its latest runs, newest first."""
    sessions: list[SessionStatus]
    pending: int
    processed: int
    dead_letters: int
    open_tasks: int
    now: float

    @property
    def quiet(self) -> list[Holder]:
        return [each for each in self.holders if each.task.agent == self.info.name and each.is_quiet]

    @property
    def hung(self) -> list[Holder]:
        return [each for each in self.quiet if each.is_hung]


class AgentStatus(Struct):
    name: str
    chain: list[Link]
    first_gap: Link | None
    """The first link that should have evidence by now, and has none."""
    warnings: list[str]
    pending: int
    processed: int
    dead_letters: int
    sessions: list[SessionStatus]
    open_tasks: int
    """Those that run, or wait to run again."""
    hung_tasks: int
    notes: list[str]
    """What may well be as it should."""


def status_of(seen: AgentEvidence, overdue_after: float) -> AgentStatus:
    latest = next(iter(seen.recent), None)
    links = {
        "timer": _timer(seen, overdue_after),
        "wake": _wake(seen),
        "queue": _queue(seen, overdue_after),
        "worker": _worker(seen),
        "run": _standstill(seen, latest) or _run(latest),
        "model": _model(latest),
    }
    chain = [Link(name, *link) for name, link in links.items()]
    warnings = [
        f"It runs too often: changes of state started {counted(each.recent_tasks, 'task')} in session {each.session} "
        f"in {duration(STORM_WINDOW_S)}. Does it wake itself?"
        for each in seen.sessions
        if each.recent_tasks > seen.info.too_often
    ]
    if seen.dead_letters:
        warnings.append(
            f"It has {counted(seen.dead_letters, 'dead letter')}, to requeue or discard. See `lasthop dead-letters`."
        )
    notes: list[str] = []
    if fruitless := _fruitless(seen.recent):
        # One that looks and finds nothing to do is healthy, and of one that asks no model nothing is known.
        is_wasteful = all(each.trail.turns and not progress.has_called_a_tool(each) for each in fruitless)
        lacking = "the model was asked, and no tool was called" if is_wasteful else "it saw no write, block or outcome"
        said = f"Its last {len(fruitless)} runs yielded nothing that Lasthop can see: {lacking}."
        (warnings if is_wasteful else notes).append(said)
    gap = next((link for link in chain if link.status == FAILED), None)
    counts = seen.pending, seen.processed, seen.dead_letters
    return AgentStatus(
        seen.info.name, chain, gap, warnings, *counts, seen.sessions, seen.open_tasks, len(seen.hung), notes
    )


def _fruitless(recent: Sequence[Diagnosis]) -> list[Diagnosis]:
    ended = (each for each in recent if each.verdict.state != State.RUNNING)
    streak = list(itertools.takewhile(lambda each: not progress.has_yielded(each), ended))
    return streak if len(streak) >= _FRUITLESS_FROM else []


def _timer(seen: AgentEvidence, overdue_after: float) -> tuple[str, str]:
    if seen.info.timer is None or seen.next_tick_at is None:
        return UNKNOWN, "it has none"
    late = seen.now - seen.next_tick_at
    if late > overdue_after:
        remedy = "" if seen.workers else ", and no worker is alive to fire it; start one, or retire the agent"
        return FAILED, f"{duration(late)} overdue{remedy}"
    coming = f"next in {duration(-late)}" if late < 0 else "due now"
    if seen.last_tick_at is None:
        return UNKNOWN, f"not fired yet; {coming}"
    return OK, f"fired {_ago(seen, seen.last_tick_at)}; {coming}"


def _wake(seen: AgentEvidence) -> tuple[str, str]:
    if seen.pending or seen.processed:
        return OK, f"{seen.pending:,} pending, {seen.processed:,} processed"
    return UNKNOWN, "nothing has woken it"


def _queue(seen: AgentEvidence, overdue_after: float) -> tuple[str, str]:
    if failing := [worker for worker in seen.workers if worker.sweep_error]:
        return FAILED, f"the worker on {failing[0].host} fails when it looks for due work: {failing[0].sweep_error}"
    if not seen.workers:
        return UNKNOWN, "it moves only while a worker is alive"
    swept_at = max(worker.swept_at or worker.heartbeat_at for worker in seen.workers)
    if seen.now - swept_at > max(overdue_after, _SWEEP_IS_TOLD_S):
        return FAILED, f"the workers' search for due work hangs; it last ended {_ago(seen, swept_at)}; restart them"
    if late := seen.overdue:
        longest = duration(seen.now - min(each.due_at for each in late))
        overdue = f"{counted(len(late), 'session')} overdue by up to {longest}"
        if seen.hung:
            return UNKNOWN, f"{overdue}, while a run that may hang takes up a worker's place"
        return FAILED, f"{overdue}; the workers may be full"
    if seen.held:
        return _held(seen)
    if seen.retries:
        session, wait = seen.retries[0].session, duration(seen.retries[0].due_at - seen.now)
        return OK, f"a task in {session} is retried in {wait}, and later wakes there wait for it"
    return OK, "nothing is overdue"


def _held(seen: AgentEvidence) -> tuple[str, str]:
    by_session = {each.session: each for each in seen.held}
    holder = next((each for each in seen.holders if each.task.session in by_session), None)
    work = by_session[holder.task.session] if holder else seen.held[0]
    waited = f"work in {work.session} has waited {duration(seen.now - work.due_at)}"
    if holder is None:
        return UNKNOWN, f"{waited} for a run or a reset hook before it"
    if holder.is_hung and holder.task.agent != seen.info.name:
        return FAILED, f"{waited}: {_stands_still(holder)}"
    return UNKNOWN if holder.is_quiet else OK, f"{waited} for {holder.name}"


def _standstill(seen: AgentEvidence, latest: Diagnosis | None) -> tuple[str, str] | None:
    """In any of its sessions. A failure that is known goes before a run that may only be slow."""
    if not seen.quiet or (not seen.hung and _run(latest)[0] == FAILED):
        return None
    others = len(seen.hung or seen.quiet) - 1
    more = f" It is the same in {counted(others, 'other session')}." if others else ""
    return FAILED if seen.hung else UNKNOWN, _stands_still(seen.quiet[0]) + more


def _stands_still(holder: Holder) -> str:
    age = duration(holder.quiet_s)
    what = f"has waited {age} for {holder.waits_on}" if holder.waits_on else f"has had no step for {age}"
    seen = f"{holder.name} in {holder.task.session} {what}"
    if holder.was_reset:
        return f"{seen}. Its session was reset, so its worker is about to leave it behind. If not, restart that worker."
    cure = "Reset the session, or restart its worker to have the task tried again"
    return f"{seen}, and may hang. {cure}." if holder.is_hung else f"{seen}. It may only be slow. If not: {cure}."


def _worker(seen: AgentEvidence) -> tuple[str, str]:
    if not seen.workers:
        return FAILED, "no live worker has this agent; check its name, and start a worker for its module"
    return OK, f"{len(seen.workers)} alive, heard {_ago(seen, max(each.heartbeat_at for each in seen.workers))}"


def _run(latest: Diagnosis | None) -> tuple[str, str]:
    if latest is None:
        return UNKNOWN, "it has never run"
    if any(outcome.ok is False for outcome in latest.verdict.outcomes):
        return FAILED, f"{headline(latest)}, and its outcome was not ok"
    if latest.verdict.state in (State.PAUSED, State.CANCELLED):
        return UNKNOWN, headline(latest)
    has_failed = latest.verdict.state in FAILED_STATES and _model(latest)[0] != FAILED
    return FAILED if has_failed else OK, headline(latest)


def _model(latest: Diagnosis | None) -> tuple[str, str]:
    if latest is None or not latest.trail.turns:
        return UNKNOWN, "no request was seen in the latest run"
    request = latest.trail.turns[-1].last
    if request.failure:
        return FAILED if latest.verdict.state == State.STOPPED else UNKNOWN, request.failure.code
    return (OK, f"HTTP {request.status}") if request.began else (UNKNOWN, "asked, and no reply was seen")


def _ago(seen: AgentEvidence, at: float) -> str:
    return f"{duration(max(0.0, seen.now - at))} ago"
