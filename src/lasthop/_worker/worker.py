"""One worker process: it offers what is due to the queue, takes work from it, and takes over from lost workers."""

import os
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from lasthop._facts.errors import StoreError
from lasthop._facts.redaction import redact_id, redact_text
from lasthop._facts.wakes import BY_SHUTDOWN, BY_TAKEOVER, AgentTask, Sequel, WorkerRecord
from lasthop._public.agents import Agent
from lasthop._runtime.base import timers
from lasthop._runtime.base.containment import log
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.journal import process
from lasthop._store.db.liveness import is_dead, process_name
from lasthop._store.store import Store
from lasthop._worker.attempts import UNWIND_S, Attempts
from lasthop._worker.queue import Queue

_Result = TypeVar("_Result")
_SWEEP_EVERY_S = 0.05
_LOOK_AHEAD_S = 60
_OFFER_AGAIN_S = 5
_MAX_OFFERS = 200
_TIDY_EVERY_S = 10


class Worker:
    """One process that runs autonomous agents."""

    def __init__(self, store: Store, agents: Mapping[str, Agent], tell: Callable[[AgentTask, Sequel], None]) -> None:
        settings, host = process.recorder().settings, redact_id(socket.gethostname())
        self._store, self._agents, self._tell = store, agents, tell
        self._record = WorkerRecord(new_id(), list(agents), host, process_name(os.getpid()), 0, settings.run_lost_after)
        self._beat_every_s = min(1.0, settings.run_lost_after / 4)
        self._attempts = Attempts(store)
        self._queue = Queue(settings.url, self._record.id, self._work)
        self._offered: dict[tuple[str, str | None], tuple[str, float]] = {}
        """By agent and session: the identity of the last offer, and when to make it again."""
        self._working: dict[object, str | None] = {}
        """The session of each call that a thread is working on."""
        self._sweep_error: str | None = None
        self._swept_at = self._steady_since = self._beaten_at = time.monotonic()
        self._upkeep_at = self._tidy_at = 0.0
        self._has_ended = threading.Event()
        self._is_draining = False

    def start(self, concurrency: int) -> None:
        for agent in self._agents.values():
            self._store.wakes.declare(agent.info, timers.first_slot)
        self._beat()
        threading.Thread(target=self._keep_beating, name="lasthop-worker-pulse", daemon=True).start()
        self._queue.start(self._agents, concurrency)
        threading.Thread(target=self._keep_sweeping, name="lasthop-worker-sweep", daemon=True).start()

    def drain(self, patience_s: float, is_hurried: Callable[[], bool]) -> bool:
        """Lets the runs end, and then cancels the rest, for another worker to go on with. False if one would not."""
        self._is_draining = True
        self._queue.stop_taking()
        self._wait_for_runs(patience_s, is_hurried)
        for run in list(self._attempts.open_runs.values()):
            run._live.cancel(BY_SHUTDOWN, from_outside=True)
        self._wait_for_runs(UNWIND_S, lambda: False)
        self._has_ended.set()
        if self._working:
            with suppress(StoreError):
                self._store.agent_tasks.forgive_running(self._record.id)
        return not self._working

    def leave(self) -> None:
        """Its record stays, so that the others release what it took from the queue in its last moment."""
        with suppress(StoreError):
            self._store.workers.beat(replace(self._record, lost_after=-1), 0)

    def _wait_for_runs(self, patience_s: float, is_hurried: Callable[[], bool]) -> None:
        until = time.monotonic() + patience_s
        while self._working and time.monotonic() < until and not is_hurried():
            time.sleep(_SWEEP_EVERY_S)

    def _work(self, name: str, session: str | None) -> None:
        self._working[mark := object()] = session
        try:
            if self._is_draining:
                return
            if session is None:
                self._store.wakes.tick(name, new_id(), timers.slot_after)
            else:
                self._attempt(self._agents[name], session)
        except StoreError as error:
            log.warning("%s", error)
        finally:
            del self._working[mark]
            self._offered.pop((name, session), None)

    def _attempt(self, agent: Agent, session: str) -> None:
        tasks, attempts = self._store.agent_tasks, self._attempts
        if (task := tasks.claim(agent.info, session, self._record.id, new_id())) is None:
            return
        if task.is_reset:
            sequel = attempts.call_reset_hook(agent, task)
        else:
            run_id = attempts.run(agent, task, self._patiently(lambda: attempts.wakes_of(task)))
            sequel = self._patiently(lambda: attempts.sequel(agent.info, task, run_id))
        if self._patiently(lambda: tasks.settle(task, sequel)):
            self._tell(task, sequel)

    def _patiently(self, call: Callable[[], _Result]) -> _Result:
        """A claim is held through an outage of the store."""
        while True:
            try:
                return call()
            except StoreError:
                if self._has_ended.wait(1):
                    raise

    def _keep_beating(self) -> None:
        while not self._has_ended.wait(self._beat_every_s):
            with suppress(StoreError):  # the sweep reports an outage
                self._beat()

    def _beat(self) -> None:
        record = replace(self._record, sweep_error=self._sweep_error)
        self._store.workers.beat(record, 0 if self._is_draining else time.monotonic() - self._swept_at)
        if time.monotonic() - self._beaten_at > self._record.lost_after / 2:
            self._steady_since = time.monotonic()
        self._beaten_at = time.monotonic()

    def _keep_sweeping(self) -> None:
        while not self._is_draining:
            try:
                self._sweep()
                self._sweep_error, self._swept_at = None, time.monotonic()
            except Exception as error:
                text = redact_text(f"{type(error).__name__}: {error}".partition("\n")[0])[:300]
                if text != self._sweep_error and not self._is_draining:
                    log.warning("This worker failed to look for due work, and starts none until it can. %s", text)
                self._sweep_error = None if self._is_draining else text
            time.sleep(_SWEEP_EVERY_S if self._sweep_error is None else 1)

    def _sweep(self) -> None:
        self._offer_what_is_due()
        if self._sweep_error or time.monotonic() > self._upkeep_at:
            self._upkeep_at = time.monotonic() + self._beat_every_s
            self._take_over()
            self._attempts.check_claims(self._store.agent_tasks.held_claims)
        if time.monotonic() > self._tidy_at:
            self._queue.tidy()
            self._tidy_at = time.monotonic() + _TIDY_EVERY_S

    def _offer_what_is_due(self) -> None:
        now, waiting, slots = self._store.wakes.coming(self._agents.keys(), _LOOK_AHEAD_S)
        for name, at in slots.items():
            self._offer(name, None, "", at, now)
        for name in self._agents:
            free = [each for each in waiting if each.agent == name and not each.is_held]
            for each in free[:_MAX_OFFERS]:
                self._offer(name, each.session, each.first, each.due_at, now)
        if len(self._offered) > 10 * _MAX_OFFERS * len(self._agents):
            self._offered.clear()

    def _offer(self, agent: str, session: str | None, first: str, due_at: float, now: float) -> None:
        # The queue ends a delay up to a second late, so what is seen to be due is offered afresh.
        # So is what stays due, at ever longer intervals: a call whose taker has died keeps its like out of the queue.
        rounds_late = int((now - due_at) / _OFFER_AGAIN_S).bit_length() if due_at <= now else None
        identity = f"{agent}\0{session}\0{first}\0{due_at}\0{rounds_late}"
        before, again_at = self._offered.get((agent, session), ("", 0.0))
        if identity != before or time.monotonic() > again_at:
            self._offered[agent, session] = identity, time.monotonic() + max(0, due_at - now) + _OFFER_AGAIN_S
            self._queue.offer(agent, session, identity, due_at - now)
        elif due_at <= now:
            self._queue.nudge(agent, is_timer=session is None)

    def _take_over(self) -> None:
        working_before, open_before = self._working.copy(), self._attempts.open_runs.copy()
        running = self._store.agent_tasks.running()
        alive, lost = self._store.workers.alive_and_lost()
        for claim in open_before.keys() - {task.claim for task in running}:
            open_before[claim]._live.cancel(BY_TAKEOVER, from_outside=True)
        is_steady = self._is_steady()
        gone = {each.id for each in lost if each.id != self._record.id and (is_steady or is_dead(each.process))}
        known = {each.id for each in (*alive, *lost)} - gone
        in_hand = set((working_before | self._working).values())
        for task in running:
            # One of its own that no thread has is a claim whose reply was lost.
            is_orphan = task.session not in in_hand if task.worker == self._record.id else task.worker not in known
            if is_orphan:
                self._settle_orphan(task)
        for worker_id in gone:
            self._queue.release(worker_id)
            self._store.workers.remove(worker_id)

    def _is_steady(self) -> bool:
        """After an outage, or a freeze of its own, everyone looks lost until they have had time to beat again."""
        now, patience_s = time.monotonic(), self._record.lost_after / 2
        return now - self._beaten_at < patience_s and now - self._steady_since > 2 * self._beat_every_s

    def _settle_orphan(self, task: AgentTask) -> None:
        if revoked := self._store.agent_tasks.revoke(task):
            sequel = self._attempts.sequel(self._store.wakes.info(task.agent), revoked, revoked.run_id)
            if self._store.agent_tasks.settle(revoked, sequel):
                self._tell(revoked, sequel)
