"""Runs one attempt at a task that was claimed, and says what follows it."""

import asyncio
import inspect
import random
import time
import traceback
from collections.abc import Awaitable, Callable

from lasthop._diagnosis.reports import waking
from lasthop._facts.errors import StoreError
from lasthop._facts.facts import Failure, RunEnded
from lasthop._facts.records import RunFilter
from lasthop._facts.redaction import redact_text
from lasthop._facts.vocabulary import Cause, Stage
from lasthop._facts.wakes import BY_RESET, BY_TAKEOVER, AgentInfo, AgentTask, Sequel, TaskState
from lasthop._operations.access import WAIT_S
from lasthop._public.agents import Agent
from lasthop._public.run import Run
from lasthop._public.wakes import Wake, as_given
from lasthop._runtime.base.containment import log
from lasthop._runtime.base.halts import Halt
from lasthop._runtime.errors.api import capture
from lasthop._runtime.evaluation import wait_for_evaluators
from lasthop._runtime.journal import process
from lasthop._runtime.state.live_run import LiveRun, open_runs
from lasthop._runtime.state.stops import Stop
from lasthop._store.store import Store
from lasthop._worker.handlers import SharedLoop, call_until

UNWIND_S = 5
_EVALUATORS_WAIT_S = 60
_jitter = random.Random()


class Attempts:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.open_runs: dict[str, Run] = {}
        """By their claims."""
        self._superseded_at: dict[str, float | None] = {}
        """For each claim whose handler or hook is being waited for: when it was seen to be lost."""
        self._loop = SharedLoop()

    def call_reset_hook(self, agent: Agent, task: AgentTask) -> Sequel:
        errors: list[BaseException] = []

        def call() -> None:
            try:
                if agent.on_reset is not None:
                    self._loop.wait_for(agent.on_reset(task.session))
            except BaseException as error:
                _report(error, f"The reset hook of {task.agent}")
                errors.append(error)

        has_returned = self._call_while_claimed(task, call)
        if has_returned and not errors:
            return Sequel(TaskState.DONE)
        how = f"raised {type(errors[0]).__name__}" if errors else "did not return"
        what = f"The reset hook {how}, so the history may not be cleared"
        return waking.after_failure(task, agent.info, Cause.APPLICATION_ERROR.value, what, _jitter.random())

    def run(self, agent: Agent, task: AgentTask, wakes: list[Wake]) -> str | None:
        """Gives the run's id."""
        queued_at = task.due_at if task.attempts > 1 else min((wake.at.timestamp() for wake in wakes), default=None)
        run = Run(agent.options._replace(session=task.session, task=task.id, queued_at=queued_at, claim=task.claim))
        run._epoch = task.epoch

        def call() -> None:
            try:
                if inspect.iscoroutinefunction(agent.handler):
                    self._loop.wait_for(self._run_async(run, task, lambda: agent.handler(run, wakes)))
                else:
                    with run:
                        if self._begin(run, task):
                            self._loop.wait_for(agent.handler(run, wakes))
            except BaseException as error:
                _report(error, f"The handler of {task.agent}")
            finally:
                self.open_runs.pop(task.claim, None)

        if self._call_while_claimed(task, call):
            wait_for_evaluators(_EVALUATORS_WAIT_S)
        return run.id if run._life.opened else None

    def check_claims(self, read_held: Callable[[], set[str]]) -> None:
        """Starts the clock for the calls whose claim a reset or a takeover has ended."""
        for claim in set(self._superseded_at) - read_held():
            if self._superseded_at.get(claim, 0) is None:
                self._superseded_at[claim] = time.monotonic()

    def wakes_of(self, task: AgentTask) -> list[Wake]:
        return [as_given(*each) for each in self._store.agent_tasks.wakes_of(task)]

    def sequel(self, info: AgentInfo, task: AgentTask, run_id: str | None) -> Sequel:
        if not process.recorder().flush(WAIT_S):
            raise StoreError(f"The run's records have not reached the store at {process.recorder().settings.url}")
        if found := self._store.runs.diagnose(RunFilter(id_prefix=run_id, limit=1)) if run_id else []:
            return waking.after_run(task, info, found[0], _jitter.random())
        what = "Its worker was lost before the run began"
        return waking.after_failure(task, info, Cause.PROCESS_LOST.value, what, _jitter.random())

    async def _run_async(self, run: Run, task: AgentTask, handle: Callable[[], Awaitable[object]]) -> None:
        async with run:
            if await asyncio.to_thread(self._begin, run, task):
                await handle()

    def _call_while_claimed(self, task: AgentTask, call: Callable[[], None]) -> bool:
        """False if it has lost its claim and still does not return. It can make no write, so the session goes on."""
        slow_after = process.recorder().settings.slow_after

        def is_given_up() -> bool:
            if (since := self._superseded_at[task.claim]) is None:
                return False
            is_writing = any(live.attempt.gate.in_flight for live in _runs_of(task))
            return time.monotonic() - since > (slow_after if is_writing else min(slow_after, UNWIND_S))

        self._superseded_at[task.claim] = None
        try:
            if not (has_returned := call_until(call, is_given_up)):
                self._leave_behind(task)
        finally:
            del self._superseded_at[task.claim]
        return has_returned

    def _leave_behind(self, task: AgentTask) -> None:
        log.warning("A call of %s in %s has not returned, and its thread is left behind.", task.agent, task.session)
        self._loop.replace_if_blocked()
        self.open_runs.pop(task.claim, None)
        by = self._superseded_by(task)
        for live in _runs_of(task):
            # It is recorded as ended, but stays open: outside a run its later writes would pass no gate.
            live.cancel(by, from_outside=True)
            live.put(RunEnded(live.next_seq(), live.now(), live.stops.own.failure if live.stops.own else None))
            if not live.attempt.gate.in_flight:
                live.beats_until = 0

    def _superseded_by(self, task: AgentTask) -> str:
        """Only a reset ends the task. After a takeover its wakes are still owed an attempt."""
        return BY_RESET if self._store.sessions.epoch(task.session) > task.epoch else BY_TAKEOVER

    def _begin(self, run: Run, task: AgentTask) -> bool:
        self.open_runs[task.claim] = run
        # The run is stored first, so that a handler that kills its process at once leaves a trace.
        if run.number is None:
            failure = Failure.of(Stage.ORCHESTRATION, Cause.LEDGER_UNAVAILABLE)
            raise run._live.stops.halt_attempt(
                Stop(failure, "The run could not be stored, so its handler was not called.")
            )
        if not (is_held := self._store.agent_tasks.begin(task, run.id)):
            run.cancel(self._superseded_by(task))
        return is_held


def _runs_of(task: AgentTask) -> list[LiveRun]:
    return [live for live in list(open_runs(process.recorder()).values()) if live.header.claim == task.claim]


def _report(error: BaseException, whose: str) -> None:
    if not isinstance(error, Halt):
        log.warning("%s failed:\n%s", whose, redact_text("".join(traceback.format_exception(error))).rstrip())
        capture(error)
