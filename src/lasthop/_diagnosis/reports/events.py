"""What each event says: ids and codes, and never content."""

from typing import Any
from urllib.parse import urlencode

from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._diagnosis.verdicts.safety import REPEATS_NOTHING, held_calls
from lasthop._facts.effects import TAKEN_BACK, Effect
from lasthop._facts.error_records import ErrorRecord
from lasthop._facts.operators.events import EventType, FeedEvent
from lasthop._facts.records import RunHeader, TaskRecord
from lasthop._facts.vocabulary import Cause, EffectStatus, State
from lasthop._facts.wakes import AgentTask

_OF_RUNS = {State.STOPPED.value: EventType.RUN_STOPPED, State.LOST.value: EventType.RUN_LOST}


def of_run(diagnosis: Diagnosis) -> FeedEvent | None:
    """A subagent's failure is its parent's to handle, and the state of an imported trace may yet change."""
    header, verdict, end = diagnosis.run.header, diagnosis.verdict, diagnosis.trail.end
    if verdict.state not in _OF_RUNS or header.parent_id or header.source or header.replay_of:
        return None
    codes = {name: getattr(verdict, name) for name in ("attempt", "cause", "terminal_blocker", "retry", "retry_safety")}
    at = end.at if end else diagnosis.run.heartbeat_at
    return FeedEvent(header.id, _OF_RUNS[verdict.state].value, at, _ids_of(header) | codes, f"/runs/{header.id}")


def open_questions(task: TaskRecord) -> list[Effect]:
    """Those that hold the task."""
    return [*(effect for effect in task.effects if effect.status == EffectStatus.IN_DOUBT), *held_calls(task)]


def of_question(effect: Effect, run: RunHeader, now: float) -> FeedEvent:
    cause = effect.refusal or Cause.EFFECT_IN_DOUBT.value
    return _of_effect(EventType.DECISION_NEEDED, effect, run, now, status=effect.status, cause=cause)


def of_decision(effect: Effect, attempt: Diagnosis) -> FeedEvent:
    """`attempt` is the task's latest, as the decision leaves it."""
    latest, task, verdict = effect.history[-1], attempt.task, attempt.verdict
    kind = EventType.DECISION_TAKEN_BACK if latest.decision == TAKEN_BACK else EventType.DECISION_MADE
    # Not one that its user has stopped, and not one of which a retry may repeat something.
    is_safe = verdict.task is not None and verdict.retry_safety in REPEATS_NOTHING
    said = {"decision": latest.decision, "decided_by": latest.by, "undecided": len(open_questions(task))}
    said |= {"state": verdict.state, "retry_safety": verdict.retry_safety}
    said |= {"can_retry": is_safe and verdict.state in _OF_RUNS}
    return _of_effect(kind, effect, task.runs[effect.run_id].header, latest.at, **said)


def of_dead_letter(task: AgentTask, cause: str | None, now: float) -> FeedEvent:
    data = {"agent": task.agent, "session": task.session, "task": task.id, "run_id": task.run_id, "cause": cause}
    return FeedEvent(task.claim, EventType.DEAD_LETTER_ADDED.value, now, data, "/agents#dead-letters")


def of_overdue(agent: str, session: str, due_at: float, now: float) -> FeedEvent:
    data = {"agent": agent, "session": session, "late_s": round(now - due_at)}
    return FeedEvent(repr([agent, session, due_at]), EventType.AGENT_OVERDUE.value, now, data, "/agents")


def of_error_group(first: ErrorRecord) -> FeedEvent:
    copied = ("fingerprint", "level", "error_type", "location", "agent", "session", "task", "run_id")
    data = {"error_id": first.id} | {name: getattr(first, name) for name in copied}
    return FeedEvent(first.fingerprint, EventType.ERROR_GROUP_ADDED.value, first.at, data, f"/errors/{first.id}")


def of_surge(agent: str, kind: str, code: str, runs: int, window_s: int, now: float) -> FeedEvent:
    """`kind` is `cause` or `finding`."""
    data = {"agent": agent, kind: code, "runs": runs, "window_s": window_s}
    path = f"/runs?{urlencode({'agent': agent, kind: code})}"
    return FeedEvent(repr([agent, kind, code, now // 3600]), EventType.SURGE_DETECTED.value, now, data, path)


def _of_effect(kind: EventType, effect: Effect, run: RunHeader, at: float, **codes: Any) -> FeedEvent:
    data = _ids_of(run) | {"effect_id": effect.id, "version": effect.version, "tool": effect.tool} | codes
    return FeedEvent(f"{effect.id} {effect.version}", kind.value, at, data, f"/runs/{run.id}")


def _ids_of(run: RunHeader) -> dict[str, Any]:
    return {"agent": run.agent, "session": run.session, "task": run.task, "run_id": run.id}
