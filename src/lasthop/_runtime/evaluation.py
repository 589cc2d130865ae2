"""Runs the registered evaluators on finished runs, off the path of the request."""

import atexit
import contextvars
import functools
import hashlib
import inspect
import os
import queue
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

from lasthop._facts.errors import StoreError
from lasthop._facts.records import Evaluated, RunFilter
from lasthop._facts.spending import Judgement
from lasthop._facts.stored_names import store_under
from lasthop._facts.vocabulary import State
from lasthop._runtime.base import threads
from lasthop._runtime.base.containment import contained, log
from lasthop._runtime.state.live_run import LiveRun
from lasthop._wire.conversation import latest_question

MAX_WAITING = 1000
_WORKERS = 2
_EXIT_WAIT_S = 5.0
_STORE_WAIT_S = 5.0


class Answered(NamedTuple):
    """What an evaluator is given."""

    run_id: str
    agent: str
    session: str | None
    task: str | None
    tags: dict[str, Any]
    question: str | None
    """The user's latest message in the run's last model request."""
    answer: str | None
    """The text of the reply to that request."""


class Evaluator(NamedTuple):
    name: str
    agent: str | None
    sample: float
    timeout: float
    function: Callable[[Answered], Any]

    def takes(self, agent: str, task_key: str) -> bool:
        draw = int.from_bytes(hashlib.sha256(f"{self.name}\0{task_key}".encode()).digest()[:6]) / 2**48
        return self.agent in (None, agent) and draw < self.sample


evaluators: dict[tuple[str, str | None], Evaluator] = {}


def is_score(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < 1e100


def evaluate(run: LiveRun) -> None:
    """Only queues the work."""
    header = run.header
    for each in list(evaluators.values()):
        # A child is judged only by an evaluator that names it.
        if each.takes(header.agent, header.task_key) and (each.agent or header.parent_id is None):
            _workers(os.getpid()).add(each, run)


def wait_for_evaluators(timeout: float) -> bool:
    return not evaluators or _workers(os.getpid()).wait(timeout)


class _Workers:
    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Evaluator, LiveRun]] = queue.SimpleQueue()
        self._changed = threading.Condition()
        self._open: dict[tuple[str, str], LiveRun] = {}
        for _ in range(_WORKERS):
            threading.Thread(target=self._work, name="lasthop-evaluator", daemon=True).start()
        atexit.register(self._at_exit, os.getpid())

    def add(self, evaluator: Evaluator, run: LiveRun) -> None:
        with self._changed:
            if len(self._open) >= MAX_WAITING:
                _record(run, Judgement(evaluator.name, "skipped"))
                return
            self._open[evaluator.name, run.header.id] = run
        self._jobs.put((evaluator, run))

    def wait(self, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._open, timeout)

    def _work(self) -> None:
        while True:
            evaluator, run = self._jobs.get()
            with contained:
                if _has_finished(run):
                    _record(run, _judged(evaluator, run))
            with self._changed:
                self._open.pop((evaluator.name, run.header.id), None)
                self._changed.notify_all()
            del run

    def _at_exit(self, pid: int) -> None:
        if pid == os.getpid() and not self.wait(_EXIT_WAIT_S):
            for (name, _), run in list(self._open.items()):
                _record(run, Judgement(name, "skipped"))


@functools.cache
def _workers(pid: int) -> _Workers:
    """One for each process: threads do not survive `fork`."""
    return _Workers()


def _record(run: LiveRun, judgement: Judgement) -> None:
    run.put(Evaluated(run.header.id, judgement, time.time()))


def _has_finished(run: LiveRun) -> bool:
    """A clean exit may be a pause, or hide a failed turn. While the store is away, only the latter shows."""
    with suppress(StoreError):
        if run.recorder.flush(_STORE_WAIT_S):
            (diagnosis,) = run.recorder.connector.open().runs.diagnose(RunFilter(id_prefix=run.header.id))
            return diagnosis.verdict.state == State.FINISHED
    return run.turns.last_failure is None


def _judged(evaluator: Evaluator, run: LiveRun) -> Judgement:
    header, (body, answer) = run.header, run.turns.last_answer or (b"", None)
    answered = Answered(
        header.id, header.agent, header.session, header.task, header.tags, latest_question(body), answer
    )
    try:
        # On a thread of its own, which can be left behind, and in a context in which no run is open.
        said = contextvars.Context().run(threads.start_alone, _call, evaluator, answered).result(evaluator.timeout)
    except BaseException as error:
        log.warning("The evaluator %s failed on run %s.", evaluator.name, header.id, exc_info=error)
        return Judgement(evaluator.name, "evaluator_failed")
    if said is None or isinstance(said, bool):
        return Judgement(evaluator.name, "judged", ok=said)
    if is_score(said):
        return Judgement(evaluator.name, "judged", score=float(said))
    log.warning("The evaluator %s must return a bool, a finite number or None, not %.60r.", evaluator.name, said)
    return Judgement(evaluator.name, "evaluator_failed")


def _call(evaluator: Evaluator, answered: Answered) -> Any:
    said = evaluator.function(answered)
    if not inspect.isawaitable(said):
        return said
    import asyncio

    async def bounded(pending: Awaitable[object]) -> object:
        return await asyncio.wait_for(pending, evaluator.timeout)

    return asyncio.run(bounded(said))


store_under("lasthop._runtime.evaluation", Answered)
