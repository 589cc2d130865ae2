"""Keeps the notices of the sessions that pages ask about, and wakes the requests that wait for them to change."""

import asyncio
import contextvars
import math
import time
from collections import OrderedDict
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, NamedTuple

from lasthop._facts.errors import StoreError
from lasthop._operations import notice_readings
from lasthop._operations.notice_readings import SessionReading
from lasthop.web._routing import in_time, off_the_loop, store
from lasthop.web._shutdown import sign_of_shutdown

_SHORTEST_ROUND_S, _LONGEST_ROUND_S = 0.5, 1.4
_ROUND_S_PER_SESSION = 0.001
_ROUND_PATIENCE_S = 8.0
_PULSE_S = 0.25
_READS_AT_ONCE = 2
_KEPT_FOR_S = 300
_MAX_KEPT = 50_000


class Topic(NamedTuple):
    session: str
    any_finished: bool
    """Pages that ask what a finished task did have a reading of their own, so that the others do not pay for it."""


class _Waiter(NamedTuple):
    woken: asyncio.Future[StoreError | None]
    tag: str

    def wake(self, outage: StoreError | None = None) -> None:
        if not self.woken.done():
            self.woken.set_result(outage)


class _Session:
    """Its times are monotonic, and taken before the store was asked."""

    __slots__ = ("asked_at", "confirmed_at", "reading", "reread", "topic", "waiters")

    def __init__(self, topic: Topic) -> None:
        self.topic = topic
        self.reading: SessionReading | None = None
        self.confirmed_at = self.asked_at = -math.inf
        self.reread: asyncio.Task[SessionReading] | None = None
        """One that has yet to begin, and so will do for whoever asks now."""
        self.waiters: set[_Waiter] = set()


class Watcher:
    """For one application on one event loop."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.loop = asyncio.get_running_loop()
        self.texts = texts
        sign = sign_of_shutdown()
        self.can_wait = sign is not None
        """Where nothing tells of a shutdown, a request that waits would hold it up."""
        self._is_stopping = sign or (lambda: True)
        self._kept: OrderedDict[Topic, _Session] = OrderedDict()
        self._watched: set[_Session] = set()
        self._deadlines: dict[_Waiter, float] = {}
        self._asking: list[tuple[_Session, asyncio.Future[SessionReading | None]]] = []
        self._is_answering = self._is_watching = False
        self._turns = asyncio.Semaphore(_READS_AT_ONCE)
        self._tasks: set[asyncio.Task[Any]] = set()

    async def current(self, topic: Topic) -> SessionReading:
        """As the store has it after this call began, with all that this process had recorded by then."""
        return await self._current(self._session(topic))

    async def other_than(
        self, topic: Topic, tag: str, wait_s: float, gone: asyncio.Future[Any]
    ) -> SessionReading | None:
        """None if the tag still holds after `wait_s`, when the client is `gone`, or when the server stops."""
        kept, deadline = self._session(topic), time.monotonic() + wait_s
        while True:
            is_recent = time.monotonic() - kept.confirmed_at < self._round_s
            is_known = is_recent and kept.reading is not None and kept.reading.tag == tag
            if not is_known and (reading := await self._current(kept)).tag != tag:
                return reading
            if time.monotonic() + _PULSE_S >= deadline:
                return None
            await self._wait(kept, tag, deadline, gone)
            if gone.done() or self._is_stopping():
                return None

    def _session(self, topic: Topic) -> _Session:
        kept, now = self._kept.pop(topic, None) or _Session(topic), time.monotonic()
        self._kept[topic], kept.asked_at = kept, now
        while len(self._kept) > _MAX_KEPT or next(iter(self._kept.values())).asked_at < now - _KEPT_FOR_S:
            self._kept.popitem(last=False)
        return kept

    async def _current(self, kept: _Session) -> SessionReading:
        answer: asyncio.Future[SessionReading | None] = self.loop.create_future()
        self._asking.append((kept, answer))
        if not self._is_answering:
            self._is_answering = True
            self._start(self._answer_all())
        if reading := await answer:
            return reading
        kept.reread = kept.reread or self._start(self._reread(kept))
        return await in_time(asyncio.shield(kept.reread))

    async def _answer_all(self) -> None:
        """Those who ask while the store is being asked share the next question."""
        try:
            while asking := self._asking:
                self._asking = []
                try:
                    readings = await self._confirm([kept for kept, _ in asking], is_current=True)
                except Exception as error:
                    # Those behind would wait for the same outage all over again.
                    asking, self._asking = asking + self._asking, []
                    for answer in (answer for _, answer in asking if not answer.done()):
                        answer.set_exception(error)
                else:
                    for kept, answer in asking:
                        if not answer.done():
                            answer.set_result(readings.get(kept))
        finally:
            self._is_answering = False

    async def _confirm(self, sessions: Sequence[_Session], *, is_current: bool) -> dict[_Session, SessionReading]:
        """Those of them that need not be read again."""
        before, began_at = {kept: kept.reading for kept in sessions if kept.reading}, time.monotonic()
        readings = await off_the_loop(
            lambda: notice_readings.confirmed(store(is_current=is_current), list(before.values()), self.texts),
            is_brief=True,
        )
        confirmed = {kept: reading for kept, reading in zip(before, readings, strict=True) if reading}
        for kept, reading in before.items():
            if kept.reading is reading:  # or else a later one has come meanwhile
                kept.reading, kept.confirmed_at = confirmed.get(kept), began_at
        return confirmed

    async def _reread(self, kept: _Session) -> SessionReading:
        """In turns, so that a crowd of pages after a restart leaves threads for the other routes."""
        async with self._turns:
            kept.reread, began_at = None, time.monotonic()
            session, any_finished = kept.topic
            reading = await off_the_loop(
                lambda: notice_readings.read(store(is_current=False), session, self.texts, any_finished=any_finished)
            )
        kept.reading, kept.confirmed_at = reading, began_at
        return reading

    async def _wait(self, kept: _Session, tag: str, deadline: float, gone: asyncio.Future[Any]) -> None:
        waiter = _Waiter(self.loop.create_future(), tag)
        kept.waiters.add(waiter)
        self._watched.add(kept)
        self._deadlines[waiter] = deadline
        gone.add_done_callback(lambda _: waiter.wake())
        if not self._is_watching:
            self._is_watching = True
            self._start(self._watch())
        try:
            outage = await waiter.woken
        finally:
            del self._deadlines[waiter]
            kept.waiters.remove(waiter)
            if not kept.waiters:
                self._watched.remove(kept)
        if outage:
            raise StoreError(str(outage))

    @property
    def _round_s(self) -> float:
        return min(max(len(self._watched) * _ROUND_S_PER_SESSION, _SHORTEST_ROUND_S), _LONGEST_ROUND_S)

    async def _watch(self) -> None:
        """Ends waits a few at a time, which costs half as much as a timer for each.

        The rounds are a task of their own, so that a store that hangs does not hide a shutdown.
        """
        rounds = self._start(self._make_rounds())
        try:
            while self._watched:
                await asyncio.sleep(_PULSE_S)
                until = math.inf if self._is_stopping() else time.monotonic() + _PULSE_S
                for waiter in [waiter for waiter, deadline in self._deadlines.items() if deadline <= until]:
                    waiter.wake()
        finally:
            self._is_watching = False
            rounds.cancel()

    async def _make_rounds(self) -> None:
        while True:
            began_at, watched = time.monotonic(), list(self._watched)
            try:
                async with asyncio.timeout(_ROUND_PATIENCE_S):
                    readings = await self._confirm(watched, is_current=False)
            except (StoreError, TimeoutError) as error:
                _wake(watched, {}, StoreError(str(error) or "The store gives no answer."))
            except Exception:
                _wake(watched, {})  # each of them meets it again, and its server reports it
            else:
                _wake(watched, readings)
            await asyncio.sleep(began_at + self._round_s - time.monotonic())

    def _start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        # It serves many requests, so it takes the context of none.
        task = self.loop.create_task(work, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _wake(
    sessions: Sequence[_Session], confirmed: Mapping[_Session, SessionReading], outage: StoreError | None = None
) -> None:
    """All of their waiters but those whose tag is confirmed."""
    for kept in sessions:
        reading = confirmed.get(kept)
        for waiter in kept.waiters:
            if reading is None or reading.tag != waiter.tag:
                waiter.wake(outage)
