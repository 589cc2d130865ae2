"""Runs one attempt at a task that was claimed, and says what follows it."""

import asyncio
import inspect
import random
import threading
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from lasthop._diagnosis.reports import waking
from lasthop._facts.errors import StoreError
from lasthop._facts.records import RunFilter
from lasthop._facts.redaction import redact_text
from lasthop._facts.vocabulary import Cause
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
from lasthop._store.store import Store

_EVALUATORS_WAIT_S = 60
_jitter = random.Random()


class Attempts:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.open_runs: dict[str, Run] = {}
        """By their claims."""
        # One loop for all async handlers, since a client made in one loop fails in another.
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._keep_the_loop_running, name="lasthop-handlers", daemon=True).start()

    def call_reset_hook(self, agent: Agent, task: AgentTask) -> Sequel:
        try:
            if agent.on_reset is not None:
                self._wait_for(agent.on_reset(task.session))
        except BaseException as error:
            _report(error, f"The reset hook of {task.agent}")
            what = f"The reset hook raised {type(error).__name__}, so the history may not be cleared"
            return waking.after_failure(task, agent.info, Cause.APPLICATION_ERROR.value, what, _jitter.random())
        return Sequel(TaskState.DONE)

    def run(self, agent: Agent, task: AgentTask, wakes: list[Wake]) -> str | None:
        """Gives the run's id."""
        queued_at = task.due_at if task.attempts > 1 else min((wake.at.timestamp() for wake in wakes), default=None)
        run = Run(agent.options._replace(session=task.session, task=task.id, queued_at=queued_at, claim=task.claim))
        run._epoch = task.epoch
        try:
            if inspect.iscoroutinefunction(agent.handler):
                self._wait_for(self._run_async(run, task, lambda: agent.handler(run, wakes)))
            else:
                with run:
                    if self._begin(run, task):
                        self._wait_for(agent.handler(run, wakes))
        except BaseException as error:
            _report(error, f"The handler of {task.agent}")
        finally:
            self.open_runs.pop(task.claim, None)
        wait_for_evaluators(_EVALUATORS_WAIT_S)
        return run.id if run._life.opened else None

    def wakes_of(self, task: AgentTask) -> list[Wake]:
        return [as_given(*each) for each in self._store.agent_tasks.wakes_of(task)]

    def sequel(self, info: AgentInfo, task: AgentTask, run_id: str | None) -> Sequel:
        if not process.recorder().flush(WAIT_S):
            raise StoreError(f"The run's facts have not reached the store at {process.recorder().settings.url}")
        if found := self._store.runs.diagnose(RunFilter(id_prefix=run_id, limit=1)) if run_id else []:
            return waking.after_run(task, info, found[0], _jitter.random())
        what = "Its worker was lost before the run began"
        return waking.after_failure(task, info, Cause.PROCESS_LOST.value, what, _jitter.random())

    async def _run_async(self, run: Run, task: AgentTask, handle: Callable[[], Awaitable[object]]) -> None:
        async with run:
            if await asyncio.to_thread(self._begin, run, task):
                await handle()

    def _keep_the_loop_running(self) -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # a task that raises one fails, and stops the loop as well
                self._loop.run_forever()

    def _begin(self, run: Run, task: AgentTask) -> bool:
        self.open_runs[task.claim] = run
        # The run is stored first, so that a handler that kills its process at once leaves a trace.
        if run.number is None:
            raise StoreError("The run could not be stored, so its handler was not called.")
        if not (is_held := self._store.agent_tasks.begin(task, run.id)):
            # Only a reset ends the task. After a takeover its wakes are still owed an attempt.
            run.cancel(BY_RESET if self._store.sessions.epoch(task.session) > task.epoch else BY_TAKEOVER)
        return is_held

    def _wait_for(self, result: Any) -> None:
        if inspect.iscoroutine(result):
            asyncio.run_coroutine_threadsafe(result, self._loop).result()


def _report(error: BaseException, whose: str) -> None:
    if not isinstance(error, Halt):
        log.warning("%s failed:\n%s", whose, redact_text("".join(traceback.format_exception(error))).rstrip())
        capture(error)
