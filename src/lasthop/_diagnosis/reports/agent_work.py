"""An autonomous agent's work as an operator sees it: its wakes, its dead letters, and what a reset would drop."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from lasthop._diagnosis.reports.wording import error_line
from lasthop._diagnosis.verdicts.phrases import counted, listed
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.moments import iso_time
from lasthop._facts.vocabulary import Blindness, Cause, EffectStatus, Safety
from lasthop._facts.wakes import AgentTask, TaskState, WakeRecord

_MAX_REASONS = 3
_MAX_GAPS = 3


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
    state: str
    """`pending` or `processed`; or `marked_processed` or `cancelled` by a person, with no run."""
    is_overdue: bool

    @classmethod
    def of(cls, wake: WakeRecord, task: AgentTask | None, is_overdue: bool) -> "WakeView":
        state = "pending" if wake.task is None else "processed"
        if task is not None and task.attempts == 0:
            state = "cancelled" if task.state == TaskState.CANCELLED else "marked_processed"
        same = {name: getattr(wake, name) for name in ("id", "agent", "session", "priority", "reason", "key", "task")}
        return cls(**same, at=iso_time(wake.at), state=state, is_overdue=is_overdue)


class DeadLetter(Struct):
    id: str
    """The `task` of its runs."""
    agent: str
    session: str
    state: str
    """`dead`, or `paused` if it waits for a person. Only on request: `queued` to run again, or `discarded`."""
    wakes: int
    attempts: int
    at: str
    run_id: str | None
    cause: str | None
    diagnosis: str | None
    work: str
    """The commonest reasons of its wakes."""
    error: str | None
    """What its latest run failed with, while that is kept."""
    retry_safety: str
    if_requeued: str

    @classmethod
    def of(cls, task: AgentTask, reasons: Mapping[str, int], latest: Diagnosis | None) -> "DeadLetter":
        """`latest` is of the last run that any of its attempts began."""
        same = ("id", "agent", "session", "state", "wakes", "attempts", "run_id", "cause", "diagnosis")
        return cls(
            **{name: getattr(task, name) for name in same},
            at=iso_time(task.listed_at),
            work="The reset hook" if task.is_reset else _work(reasons),
            error=_error(latest) if latest else None,
            retry_safety=latest.verdict.retry_safety if latest else Safety.UNKNOWN.value,
            if_requeued=" ".join(_if_requeued(task, latest)),
        )


def _work(reasons: Mapping[str, int]) -> str:
    commonest = sorted(reasons, key=lambda reason: -reasons[reason])
    named = [each if reasons[each] == 1 else f"{each} ({reasons[each]:,} times)" for each in commonest[:_MAX_REASONS]]
    others = sum(reasons[each] for each in commonest[_MAX_REASONS:])
    return "; ".join([*named, f"and {others:,} more"] if others else named)


def _error(latest: Diagnosis) -> str | None:
    bad = [f"{each.evaluator or 'Outcome'}: {each}" for each in latest.verdict.outcomes if each.ok is False]
    return error_line(latest) or "; ".join(bad) or None


def _if_requeued(task: AgentTask, latest: Diagnosis | None) -> Iterator[str]:
    if task.is_reset:
        yield "The hook is called again, from its start."
        return
    if latest is None:
        yield "No run of it is on record, so what it would repeat is unknown."
        return
    verdict = latest.verdict
    if verdict.retry_safety == Safety.NEEDS_DECISION:
        yield "One of its writes waits for a decision. Decide first, or it may stop there again."
    elif verdict.retry_safety == Safety.MAY_DUPLICATE:
        yield "It may repeat a write that was already made."
    elif verdict.retry_safety == Safety.SAFE:
        yield "It has written nothing, so no write is repeated."
    done = sum(effect.status == EffectStatus.DONE for effect in latest.effects)
    if done and verdict.retry_safety != Safety.MAY_DUPLICATE:
        yield f"It does not repeat the {counted(done, 'declared write')} that it has made."
    if undeclared := [gap.name or "" for gap in verdict.not_seen if gap.kind == Blindness.UNDECLARED_TOOL]:
        yield f"It may repeat tools that are not declared: {listed(undeclared)}."
    if unseen := [gap.detail for gap in verdict.not_seen if gap.kind != Blindness.UNDECLARED_TOOL]:
        yield " ".join(["It may repeat work that Lasthop did not see.", *unseen[:_MAX_GAPS]])
    if verdict.breach and verdict.cause == Cause.POLICY_VIOLATION:
        yield "Its policy still counts the earlier attempts' calls, and may stop it again."
    elif task.state != TaskState.PAUSED and any(each.budget for each in latest.run.header.limits):
        yield "Its budget starts afresh."


class AtStake(Struct):
    """What a reset of a session takes from one agent."""

    agent: str
    running_tasks: int = 0
    pending_wakes: int = 0
    paused_tasks: int = 0
    queued_tasks: int = 0
    """Requeued letters, and tasks that wait for a retry."""
    has_reset_hook: bool = False

    @property
    def in_words(self) -> str:
        counts = {
            "running task": self.running_tasks,
            "pending wake": self.pending_wakes,
            "paused task": self.paused_tasks,
            "requeued or retried task": self.queued_tasks,
        }
        parts = [counted(count, noun) for noun, count in counts.items() if count]
        return ", ".join([*parts, "the history that its on_reset clears"] if self.has_reset_hook else parts)
