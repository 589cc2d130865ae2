"""An autonomous agent as an operator sees it: its wakes, and why it is not running."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from lasthop._diagnosis.reports.chain import Link
from lasthop._diagnosis.reports.wording import headline
from lasthop._diagnosis.verdicts.phrases import counted, duration
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.moments import iso_time
from lasthop._facts.vocabulary import Outcome, State
from lasthop._facts.wakes import AgentInfo, AgentTask, Waiting, WakeRecord, WorkerRecord

STORM_WINDOW_S = 300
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
    """The input of the latest run's last model request."""


class AgentEvidence(NamedTuple):
    info: AgentInfo
    next_tick_at: float | None
    last_tick_at: float | None
    overdue: Sequence[Waiting]
    retries: Sequence[Waiting]
    """Tasks that are in their backoff, soonest first."""
    workers: Sequence[WorkerRecord]
    """Those that are alive and have this agent."""
    latest: Diagnosis | None
    sessions: list[SessionStatus]
    pending: int
    processed: int
    dead_letters: int
    now: float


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


def status_of(seen: AgentEvidence, overdue_after: float) -> AgentStatus:
    links = {
        "timer": _timer(seen, overdue_after),
        "wake": _wake(seen),
        "queue": _queue(seen, overdue_after),
        "worker": _worker(seen),
        "run": _run(seen.latest),
        "model": _model(seen.latest),
    }
    chain = [Link(name, *link) for name, link in links.items()]
    warnings = [
        f"It runs too often: changes of state started {counted(each.recent_tasks, 'task')} in session {each.session} "
        f"in {duration(STORM_WINDOW_S)}. Does it wake itself?"
        for each in seen.sessions
        if each.recent_tasks > seen.info.too_often
    ]
    if seen.dead_letters:
        warnings.append(f"It has {counted(seen.dead_letters, 'dead letter')}, to requeue or discard.")
    gap = next((link for link in chain if link.status == FAILED), None)
    return AgentStatus(
        seen.info.name, chain, gap, warnings, seen.pending, seen.processed, seen.dead_letters, seen.sessions
    )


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
        return FAILED, f"the sweep on {failing[0].host} fails: {failing[0].sweep_error}"
    if not seen.workers:
        return UNKNOWN, "it moves only while a worker is alive"
    swept_at = max(worker.swept_at or worker.heartbeat_at for worker in seen.workers)
    if seen.now - swept_at > overdue_after:
        return FAILED, f"the sweep hangs; it last ended {_ago(seen, swept_at)}"
    if late := seen.overdue:
        longest = duration(seen.now - min(each.due_at for each in late))
        return FAILED, f"{counted(len(late), 'session')} overdue by up to {longest}; the workers may be full"
    if seen.retries:
        session, wait = seen.retries[0].session, duration(seen.retries[0].due_at - seen.now)
        return OK, f"a task in {session} is retried in {wait}, and later wakes there wait for it"
    return OK, "nothing is overdue"


def _worker(seen: AgentEvidence) -> tuple[str, str]:
    if not seen.workers:
        return FAILED, "no live worker has this agent; check its name, and start a worker for its module"
    return OK, f"{len(seen.workers)} alive, heard {_ago(seen, max(each.heartbeat_at for each in seen.workers))}"


def _run(latest: Diagnosis | None) -> tuple[str, str]:
    if latest is None:
        return UNKNOWN, "it has never run"
    if any(outcome.ok is False for outcome in latest.verdict.outcomes):
        return FAILED, f"{headline(latest)}, and its outcome was not ok"
    has_failed = latest.verdict.state in (State.STOPPED, State.LOST) and _model(latest)[0] != FAILED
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


class WakeView(Struct):
    id: str
    agent: str
    session: str
    priority: str
    reason: str
    key: str | None
    at: str
    task: str | None
    """Null while it is pending."""

    @classmethod
    def of(cls, wake: WakeRecord) -> "WakeView":
        return cls(
            wake.id, wake.agent, wake.session, wake.priority, wake.reason, wake.key, iso_time(wake.at), wake.task
        )


class DeadLetter(Struct):
    id: str
    """The `task` of its runs."""
    agent: str
    session: str
    state: str
    """`dead`, or `paused` if it waits for a person."""
    wakes: int
    attempts: int
    at: str
    run_id: str | None
    cause: str | None
    diagnosis: str | None

    @classmethod
    def of(cls, task: AgentTask) -> "DeadLetter":
        same = {name: getattr(task, name) for name in cls.__struct_fields__ if name != "at"}
        return cls(**same, at=iso_time(task.ended_at or task.created_at))
