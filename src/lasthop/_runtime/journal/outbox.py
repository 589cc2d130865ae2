"""Records between the caller and the store: a bounded queue in memory, and the spool behind it."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from lasthop._facts.effects import Settlement, TurnKnowledge
from lasthop._facts.facts import AnyFact, Fact, RunEnded
from lasthop._facts.records import Batch, Evaluated, Message, Pin, RunFacts, RunHeader
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.journal.spool import Spool
from lasthop._runtime.tape.writer import Draft

MAX_QUEUED = 100_000
MAX_BATCH = 4000


class Undigested(Struct, gc=False):
    """A fact whose digests are worked out by the writer, and not on the caller's thread. `content` must not change."""

    fact: AnyFact
    complete: Callable[[Any, Any], None]
    """Gets the fact and the content."""
    content: object


Record = AnyFact | Undigested | Message | Settlement | TurnKnowledge | Pin | Evaluated | Draft | None
"""None only introduces its run."""
Lineage = tuple[RunHeader, ...]
"""A run's ancestors and then the run, since a child's attempt is its root's."""


class Outbox:
    """Holds records until the store has them. Putting one never waits."""

    def __init__(self, spool: Spool, on_first_record: Callable[[], None]) -> None:
        self.spool = spool
        self.queue: deque[tuple[Lineage, Record]] = deque()
        self.room = 0
        """Zero while nothing empties the queue, so that the first record starts the writer."""
        self.dropped = 0
        """Dropped records that no batch has reported yet."""
        self._on_first_record = on_first_record
        self._in_hand: Batch | None = None
        self._unspooled: deque[Batch] = deque()
        self._lock = threading.RLock()
        self._count_lock = threading.RLock()

    def put(self, lineage: Lineage, record: Record) -> None:
        if len(self.queue) < self.room:
            self.queue.append((lineage, record))
        elif self.room == 0:
            self.queue.append((lineage, record))
            self._on_first_record()
        # An end has room of its own: without it a run would read as lost, or a write as in doubt.
        elif isinstance(record, RunEnded | Settlement | Pin) and len(self.queue) < 2 * self.room:
            self.queue.append((lineage, record))
        else:
            self._count_dropped(1)

    @property
    def in_memory(self) -> int:
        return len(self.queue) + sum(batch.size for batch in list(self._unspooled))

    @property
    def unsaved(self) -> int:
        """Records that are, or would be at exit, lost without the store knowing."""
        return self.in_memory + self.dropped + sum(batch.dropped for batch in list(self._unspooled))

    @property
    def has_news(self) -> bool:
        return bool(self.queue or self._unspooled or self.dropped)

    def deliver(
        self, append: Callable[[Batch], object], on_bad_file: Callable[[str, Exception], None]
    ) -> Iterator[None]:
        """Hand over everything recorded so far, oldest first. Yields after each batch. One thread calls this."""
        owed = len(self.queue)
        while True:
            with self._lock:
                files = self.spool.waiting()
            for path in files:
                if batch := self.spool.read(path):
                    try:
                        append(batch)
                    except Exception as error:
                        on_bad_file(path, error)
                    self.spool.remove(path)
                    yield
            with self._lock:
                # Once more, if the queue was spilled meanwhile.
                if set(self.spool.waiting()) - set(files):
                    continue
                drafts: list[Draft] = []
                if self._unspooled:
                    batch = self._unspooled.popleft()
                elif (owed > 0 and self.queue) or self.dropped:
                    owed -= MAX_BATCH
                    batch = self._take(drafts)
                else:
                    return
                self._in_hand = batch
            append(batch)
            self._in_hand = None
            for draft in drafts:
                draft.stored()
            yield

    def spill(self) -> None:
        """Move everything in memory to disk, the batch that the store has not confirmed included."""
        with self._lock:
            in_hand, self._in_hand = self._in_hand, None
            if in_hand is not None:
                self._unspooled.appendleft(in_hand)
            for _ in range(0, len(self.queue), MAX_BATCH):
                self._unspooled.append(self._take([]))
            while self._unspooled and self.spool.put(self._unspooled[0]):
                self._unspooled.popleft()
            while self.in_memory > MAX_QUEUED and self._unspooled:
                lost = self._unspooled.popleft()
                self._count_dropped(lost.size + lost.dropped)

    def _take(self, drafts: list[Draft]) -> Batch:
        runs: dict[str, RunFacts] = {}
        with self._count_lock:
            batch = Batch(new_id(), time.time(), dropped=self.dropped)
            self.dropped -= batch.dropped
        for _ in range(min(MAX_BATCH, len(self.queue))):
            lineage, record = self.queue.popleft()
            if lineage[-1].id not in runs:
                for header in lineage:
                    runs.setdefault(header.id, RunFacts(header, []))
            if isinstance(record, Fact):
                runs[lineage[-1].id].facts.append(record)
            elif isinstance(record, Undigested):
                with contained:
                    record.complete(record.fact, record.content)
                runs[lineage[-1].id].facts.append(record.fact)
            elif isinstance(record, Message):
                batch.messages.append(record)
            elif isinstance(record, Settlement):
                batch.settlements.append(record)
            elif isinstance(record, TurnKnowledge):
                batch.knowledge.append(record)
            elif isinstance(record, Pin):
                batch.pins.append(record)
            elif isinstance(record, Evaluated):
                batch.evaluated.append(record)
            elif isinstance(record, Draft) and not record.is_stored:
                drafts.append(record)
                with contained:
                    batch.tape += filter(None, [record.piece()])
        batch.runs = list(runs.values())
        return batch

    def _count_dropped(self, count: int) -> None:
        with self._count_lock:
            self.dropped += count
