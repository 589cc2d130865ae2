"""What a root run and its descendants share in one process."""

import threading
from collections import deque
from typing import TYPE_CHECKING

from lasthop._facts.effects import Effect
from lasthop._facts.errors import StoreError
from lasthop._facts.facts import Failure
from lasthop._facts.records import Past, RunHeader
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base.batching import Job
from lasthop._runtime.base.containment import contained, log
from lasthop._runtime.base.exceptions import is_same
from lasthop._runtime.base.steps import Batched, Blocking, Steps
from lasthop._runtime.catalog.registry import Catalog, declared_tools
from lasthop._runtime.journal.recorder import Recorder
from lasthop._runtime.state.gate_state import GateState
from lasthop._runtime.state.meter import Meter
from lasthop._runtime.state.publishing import Publishing
from lasthop._runtime.state.recent_content import RecentContent
from lasthop._runtime.tape.resume import Resume
from lasthop._runtime.tape.writer import TapeWriter

if TYPE_CHECKING:
    from lasthop._runtime.tape.replay import Replay

_PAST_WAIT_S = 2.0


class Attempt:
    """One try at a task: a root run and its descendants, and what they share in this process."""

    def __init__(
        self,
        recorder: Recorder,
        root: RunHeader,
        *,
        replay: "Replay | None" = None,
        catalog: Catalog = declared_tools,
    ) -> None:
        self.root = root
        self.replay = replay
        self.resume: Resume | None = None
        self.needs_past = root.task is not None and root.mode == Mode.GUARD and replay is None
        self.content = RecentContent()
        self.tape_writer = TapeWriter(root)
        self.catalog = catalog
        self.gate = GateState(root, catalog)
        self.meter = Meter()
        self.publishing = Publishing()
        self.stored_pins: list[str] | None = None
        self.linked_writes: list[Effect] | None = None
        self.is_loading_pins = False
        self.pin_changes: dict[str, str | None] = {}
        """By a pin's redacted text: the text as it was given, or None if it was unpinned."""
        self.met_tools: set[str] = set()
        """Those of which a call has reached Lasthop, has waited for approval, or has reached a framework's hooks."""
        self.output_tools: set[str] = set()
        """The tools that a framework has offered only to take structured output. No code of the user's runs them."""
        self.abortable_requests: set[object] = set()
        self.recorder = recorder
        self._past_lock = threading.Lock()
        self._blamed: deque[tuple[BaseException, Failure]] = deque(maxlen=64)

    def load_past(self) -> Steps[None]:
        """Waits for the store, briefly. Without it the run is live, and the gate still holds."""
        with contained:
            if self.needs_past and (yield Batched(self.recorder.batcher(_glance), _Glancing(self))):
                yield Blocking(self._load_past)
        self.needs_past = False

    def load_pins_soon(self) -> None:
        self.recorder.batcher(_glance).add(_Glancing(self))

    def _load_past(self) -> None:
        with self._past_lock:
            if self.needs_past:
                past = self._fetch_past()
                self.gate.evidence.take_past(past, self.recorder.connector.store)
                self.publishing.feedback = past.feedback | self.publishing.feedback
                if past.tape is not None:
                    self.resume = Resume(past, self.recorder.settings.stale_after)
                self.needs_past = False

    def _fetch_past(self) -> Past:
        recorder = self.recorder
        if recorder.hangs:
            return Past()
        try:
            # How the attempt before ended may still be in this process's queue.
            recorder.flush(_PAST_WAIT_S)
            store = recorder.connector.open(_PAST_WAIT_S, can_do_without=True)
            return store.ledger.past(self.root, recorder.settings.ledger_timeout, with_tape=self.root.resumes)
        except StoreError as error:
            _go_without_the_past(recorder, error)
            return Past()

    def remember(self, error: BaseException, failure: Failure) -> None:
        self._blamed.append((error, failure))

    def recall(self, error: BaseException) -> Failure | None:
        return next((failure for seen, failure in reversed(list(self._blamed)) if is_same(error, seen)), None)

    def forget(self) -> None:
        self.content.clear()
        self.publishing.forget()
        self.resume = None
        self.gate.opaque_arguments.clear()
        self.gate.conversations.clear()
        self.gate.evidence.forget_proposals()
        self._blamed.clear()

    def reset_after_fork(self) -> None:
        """The threads that held these locks and ran these calls do not exist here."""
        self._past_lock, self.abortable_requests = threading.Lock(), set()
        self.gate.reset_after_fork()
        self.tape_writer.reset_after_fork()
        self.meter.reset_after_fork()


class _Glancing(Job):
    """Loads an attempt's pins, and tells whether its task has a past."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt


def _glance(batch: list[_Glancing], all_waiting: object) -> None:
    recorder = batch[0].attempt.recorder
    if not recorder.hangs and recorder.connector.may_exist:
        try:
            store = recorder.connector.open(_PAST_WAIT_S, can_do_without=True)
            recorder.save_notes(_PAST_WAIT_S)
            glances = store.ledger.glance([job.attempt.root for job in batch], _PAST_WAIT_S)
            for job, glance in zip(batch, glances, strict=True):
                job.attempt.stored_pins = glance.pins
                job.finish(glance.has_a_past)
            return
        except StoreError as error:
            _go_without_the_past(recorder, error)
    for job in batch:
        job.finish(False)


def _go_without_the_past(recorder: Recorder, error: StoreError) -> None:
    log.info("Earlier attempts could not be read, so this run reuses none of their model replies. %s", error)
    recorder.note_hang(error)
