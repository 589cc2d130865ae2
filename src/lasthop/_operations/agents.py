"""Autonomous agents: their state and wakes, and the tasks that they set aside."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lasthop._diagnosis.reports.agent_watch import AgentStatus, SessionStatus
from lasthop._diagnosis.reports.agent_work import AtStake, DeadLetter, WakeView
from lasthop._facts.errors import InvalidDecision, NotFound
from lasthop._facts.records import Cursor, RunFilter
from lasthop._facts.wakes import SET_ASIDE, AgentTask, TaskState, WakeFilter
from lasthop._operations.access import only_match
from lasthop._runtime.base.ids import new_id

if TYPE_CHECKING:
    from lasthop._store.store import Store

LETTER_STATES = (*SET_ASIDE, TaskState.QUEUED, TaskState.DISCARDED)
_RUNS_AT_ONCE = 200


def statuses(store: "Store", overdue_after: float) -> list[AgentStatus]:
    return store.agents.statuses(store.runs.diagnose, overdue_after)


def sessions(
    store: "Store", overdue_after: float, lane: tuple[str | None, str | None], before: Cursor | None, limit: int
) -> list[tuple[Cursor, SessionStatus]]:
    """`lane` is an agent and a session. None matches any."""
    return store.agents.sessions(store.runs.diagnose, overdue_after, lane, before, limit)


def at_stake(store: "Store", session_ids: Sequence[str]) -> dict[str, list[AtStake]]:
    """What a reset of each of these sessions would drop."""
    return store.sessions.at_stake(session_ids)


def wakes(
    store: "Store", wanted: WakeFilter, overdue_after: float, after: Cursor | None, limit: int, *, oldest_first: bool
) -> list[tuple[Cursor, WakeView]]:
    found = store.wakes.find(wanted, after, limit, oldest_first=oldest_first)
    tasks = store.agent_tasks.by_id([wake.task for wake in found if wake.task])
    overdue: set[str] = set()
    if pending := [wake for wake in found if wake.task is None]:
        # One that waits for its debounce window, or for a run that moves, is not late.
        now, late = store.wakes.all_overdue(overdue_after, store.runs.diagnose)
        lanes = {(agent, session) for agent, session, _ in late}
        overdue = {wake.id for wake in pending if (wake.agent, wake.session) in lanes and wake.at < now - overdue_after}
    return [((wake.at, wake.id), WakeView.of(wake, tasks.get(wake.task or ""), wake.id in overdue)) for wake in found]


def count_pending(store: "Store", wanted: WakeFilter) -> tuple[int, float | None]:
    return store.wakes.count_pending(wanted)


def mark_wakes(store: "Store", wanted: WakeFilter, *, is_processed: bool) -> int:
    return store.wakes.mark(wanted, TaskState.DONE if is_processed else TaskState.CANCELLED, new_id)


def dead_letters(
    store: "Store | None", lane: tuple[str | None, str | None], state: str | None, before: Cursor | None, limit: int
) -> list[tuple[Cursor, DeadLetter]]:
    """Newest first. With no `state`, those that wait for a person."""
    if store is None:
        return []
    tasks = store.agent_tasks.set_aside(*lane, SET_ASIDE if state is None else [state], before, limit)
    return [((task.listed_at, task.id), letter) for task, letter in zip(tasks, described(store, tasks), strict=True)]


def count_dead_letters(store: "Store", lane: tuple[str | None, str | None]) -> dict[str, int]:
    """By state."""
    return store.agent_tasks.count_set_aside(*lane, LETTER_STATES)


def described(store: "Store", tasks: Sequence[AgentTask]) -> list[DeadLetter]:
    letters = []
    for start in range(0, len(tasks), _RUNS_AT_ONCE):
        some = tasks[start : start + _RUNS_AT_ONCE]
        reasons, ids = store.agent_tasks.reasons_of(some), store.agent_tasks.latest_runs(some)
        found = store.runs.diagnose(RunFilter.of_ids(ids)) if ids else []
        latest = {each.verdict.task: each for each in found}
        letters += [DeadLetter.of(task, reasons[task.id], latest.get(task.id)) for task in some]
    return letters


def retire(store: "Store | None", name: str) -> None:
    if store is not None and any(name in worker.agents for worker in store.workers.alive_and_lost()[0]):
        raise InvalidDecision(f"A live worker still has {name}. Take the agent out of its module, and restart it.")
    if store is None or not store.wakes.retire(name):
        raise NotFound(f"No worker has declared an agent named {name!r}. `lasthop doctor` lists them.")


def requeue_if_set_aside(store: "Store", task: str, session: str) -> bool:
    return store.agent_tasks.requeue(task, session)


def requeue(store: "Store", task_id: str, attempts: int | None = None) -> tuple[AgentTask, bool]:
    """The task as it was, and whether this changed it. `attempts` are those that it had when it was looked at."""
    task = _find(store, task_id)
    if task.state == TaskState.DISCARDED:
        raise InvalidDecision("This dead letter was discarded. Restore it first.")
    if task.state == TaskState.CANCELLED:
        raise InvalidDecision("This task was cancelled, by a person or a reset, and is no dead letter.")
    return task, attempts in (None, task.attempts) and store.agent_tasks.requeue_letter(task)


def discard(store: "Store", task_id: str) -> tuple[AgentTask, bool]:
    task = _find(store, task_id)
    if store.agent_tasks.discard(task):
        return task, True
    if (state := _find(store, task.id).state) != TaskState.DISCARDED:
        raise InvalidDecision(f"This is no dead letter any more: its task is {state}.")
    return task, False


def restore(store: "Store", task_id: str) -> tuple[AgentTask, bool]:
    """Undoes a discard."""
    task = _find(store, task_id)
    return task, store.agent_tasks.restore(task)


def _find(store: "Store", task_id: str) -> AgentTask:
    """Also a task that is off the list, so that a second click finds what the first has changed."""
    tasks = store.agent_tasks
    return only_match(
        "dead-letter",
        task_id,
        lambda start: tasks.starting_with(start, SET_ASIDE) or tasks.starting_with(start, list(TaskState)),
    )
