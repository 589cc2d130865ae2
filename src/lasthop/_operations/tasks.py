"""A session's tasks, each with what it did."""

from typing import TYPE_CHECKING

from msgspec import Struct

from lasthop._diagnosis.reports import wording
from lasthop._diagnosis.reports.effect_views import EffectView, view_of
from lasthop._diagnosis.verdicts.reducer import Diagnosis, TaskReducer
from lasthop._facts.records import Cursor, RunFilter
from lasthop._operations import runs

if TYPE_CHECKING:
    from lasthop._store.store import Store


class AttemptView(Struct):
    run_id: str
    attempt: int | None
    state: str
    cause: str | None


class TaskView(Struct, kw_only=True):
    agent: str
    task: str | None
    task_correlation_id: str
    started_at: str
    headline: str
    """This and the next three are of its latest attempt."""
    state: str
    retry_safety: str
    findings: list[str]
    attempts: list[AttemptView]
    """Oldest first."""
    effects: list[EffectView]
    is_all_seen: bool
    """Otherwise it may have done more than `effects` has."""


def first_attempts(store: "Store", session: str, before: Cursor | None, limit: int) -> list[Diagnosis]:
    """Newest first."""
    return list(
        runs.matching(store, RunFilter(session=session, roots_only=True, attempt=1, before=before, limit=limit))
    )


def task_of(first: Diagnosis) -> TaskView:
    task, reducer = first.task, TaskReducer(first.task)
    roots = sorted((run for run in task.runs.values() if run.header.parent_id is None), key=lambda run: run.number or 0)
    attempts = [reducer.diagnose(run.header.id) for run in roots]
    latest = attempts[-1].verdict
    return TaskView(
        agent=latest.agent,
        task=latest.task,
        task_correlation_id=first.run.header.task_key,
        started_at=first.verdict.started_at,
        headline=wording.headline(attempts[-1]),
        state=latest.state,
        retry_safety=latest.retry_safety,
        findings=list(dict.fromkeys(finding.code for _, finding in attempts[-1].family_findings())),
        attempts=[AttemptView(it.run_id, it.attempt, it.state, it.cause) for it in (each.verdict for each in attempts)],
        effects=[view_of(effect, task.runs[effect.run_id].header) for effect in task.effects],
        is_all_seen=not latest.not_seen,
    )
