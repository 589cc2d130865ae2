"""When an autonomous agent's wakes are due, and what follows an attempt."""

from collections.abc import Mapping

from lasthop._diagnosis.reports.wording import headline, run_name
from lasthop._diagnosis.verdicts.phrases import counted, listed
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.vocabulary import FUTILE_RETRIES, Cause, Safety, State
from lasthop._facts.wakes import BY_SHUTDOWN, BY_TAKEOVER, AgentInfo, AgentTask, Sequel, TaskState

BAD_OUTCOME = "bad_outcome"
_LONGEST_BACKOFF_S = 300.0


def due_at(earliest: Mapping[str, float], last_start: Mapping[str, float], debounce: Mapping[str, float]) -> float:
    """Both times are by priority. Later wakes do not move the answer, so a stream of them starves nothing."""
    return min(max(at, last_start.get(priority, 0) + debounce.get(priority, 0)) for priority, at in earliest.items())


def after_run(task: AgentTask, agent: AgentInfo, diagnosis: Diagnosis, jitter: float) -> Sequel:
    """`jitter` is from 0 to 1. A run with no end is one whose worker was lost."""
    verdict, failure = diagnosis.verdict, diagnosis.ending.failure
    cause, what = verdict.cause or Cause.PROCESS_LOST.value, headline(diagnosis)
    if failure and failure.error_type and failure.location:
        what += f" ({failure.error_type} at {failure.location})"
    if verdict.state == State.FINISHED:
        if all(outcome.ok is not False for outcome in verdict.outcomes):
            return Sequel(TaskState.DONE)
        cause, what = BAD_OUTCOME, f"{run_name(verdict)} finished, but its outcome was not ok"
    elif verdict.state == State.PAUSED:
        return Sequel(TaskState.PAUSED, diagnosis=f"{what}.")
    elif failure and failure.by and failure.by not in (BY_SHUTDOWN, BY_TAKEOVER):
        return Sequel(TaskState.CANCELLED, cause=cause, diagnosis=f"{what}.")

    if verdict.retry in FUTILE_RETRIES:
        return Sequel(TaskState.DEAD, cause=cause, diagnosis=f"{what}. A retry cannot fix that.")
    if diagnosis.unwatched or verdict.retry_safety == Safety.MAY_DUPLICATE:
        unguarded = f"undeclared tools: {listed(diagnosis.unwatched)}" if diagnosis.unwatched else "a write"
        return Sequel(TaskState.DEAD, cause=cause, diagnosis=f"{what}. A retry may repeat {unguarded}.")
    if failure and failure.by == BY_SHUTDOWN:
        return Sequel(TaskState.QUEUED, cause=cause, diagnosis=f"{what}.", is_forgiven=True)
    return after_failure(task, agent, cause, what, jitter, verdict.retry_after_s or 0)


def after_failure(
    task: AgentTask, agent: AgentInfo, cause: str, what: str, jitter: float, retry_after_s: float = 0
) -> Sequel:
    failed = task.attempts - task.forgiven
    if failed >= agent.max_attempts:
        return Sequel(TaskState.DEAD, cause=cause, diagnosis=f"{what}. Gave up after {counted(failed, 'attempt')}.")
    backoff = min(_LONGEST_BACKOFF_S, agent.backoff * 2 ** min(failed - 1, 30)) * (1 + jitter) / 2
    return Sequel(TaskState.QUEUED, max(backoff, retry_after_s * (1 + jitter / 10)), cause, f"{what}.")
