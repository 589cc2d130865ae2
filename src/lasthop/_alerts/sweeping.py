"""Looks through the store for what needs attention, and adds it to the feed. Doing so twice adds nothing."""

import time
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from lasthop._diagnosis.reports import events
from lasthop._facts.vocabulary import EffectStatus
from lasthop._operations import findings
from lasthop._runtime.errors.writers import error_writer

if TYPE_CHECKING:
    from lasthop._store.store import Store
    from lasthop._store.sweeps import UnsweptWrite

SECOND_LOOK_S = 5.0
"""After an outage of the store every live run looks silent, until its next heartbeat gets through."""
_LATE_ERRORS_S = 3600
_FOR_A_LIVE_RUN_S = 60
"""It may settle its own doubt. And a decision that came before its end could not say that it may be retried."""
_Item = TypeVar("_Item", bound=Hashable)


class Sweep:
    def __init__(self, store: "Store", prove_writable: Callable[[], object]) -> None:
        self.has_seen_trouble = False
        """A run with a cause or a finding, since the last look for surges."""
        self._store = store
        self._prove_writable = prove_writable
        self._first_seen: dict[str, dict[Any, float]] = {}
        self._since = store.sweeps.events_since()
        self._errors_since = max(self._since, time.time() - findings.NEWS_FOR_S)

    def forget_suspicions(self) -> None:
        self._first_seen.clear()

    def runs_and_writes(self) -> bool:
        """One step. False if there was nothing to do."""
        looked_at = time.monotonic()
        runs, writes = self._store.sweeps.unswept()
        silent = self._confirmed("runs", (run for run in runs if not run.has_ended), looked_at)
        cut = self._confirmed("writes", (each for each in writes if each.is_inferred), looked_at)
        runs = [run for run in runs if run.has_ended or run in silent]
        writes = [each for each in writes if (each in cut if each.is_inferred else not _is_too_early(each))]
        if writes:
            self._note_writes(writes)
        if runs:
            self.has_seen_trouble |= findings.sweep(self._store, runs)
        return bool(runs or writes)

    def overdue_agents(self, after_s: float) -> None:
        looked_at = time.monotonic()
        now, late = self._store.wakes.all_overdue(after_s, self._store.runs.diagnose)
        noticed = {event.id: event for event in (events.of_overdue(*each, now) for each in late)}
        new = [event.id for event in self._store.events.not_stored(list(noticed.values()))]
        self._store.events.add([noticed[key] for key in self._confirmed("agents", new, looked_at)])

    def error_groups(self) -> None:
        if (connector := error_writer().connector).may_exist:
            began_at, feed = time.time(), self._store.events
            firsts = connector.open(2).first_of_new_groups(self._errors_since)
            feed.add(feed.not_stored(list(map(events.of_error_group, firsts))))
            self._errors_since = max(self._since, began_at - _LATE_ERRORS_S)

    def _note_writes(self, writes: "list[UnsweptWrite]") -> None:
        seen = {(each.effect.id, each.effect.version) for each in writes}
        tasks = self._store.sweeps.ledgers_of({each.effect.task_key for each in writes}).values()
        news = [
            events.of_question(effect, task.runs[effect.run_id].header, time.time())
            for task in tasks
            for effect in (events.open_questions(task) if task.runs else ())
            if (effect.id, effect.version) in seen
        ]
        # A run that has just come back to life may yet die with its write.
        alive = {effect.id for task in tasks for effect in task.effects if effect.status == EffectStatus.IN_FLIGHT}
        self._store.sweeps.note_writes([each for each in writes if each.effect.id not in alive], news)

    def _confirmed(self, kind: str, suspects: Iterable[_Item], looked_at: float) -> set[_Item]:
        """Those that were suspects already a while ago, at a time when the store took writes."""
        before, current = self._first_seen.get(kind, {}), set(suspects)
        if not current <= before.keys():
            self._prove_writable()
        now = time.monotonic()
        self._first_seen[kind] = first_seen = {each: before.get(each, now) for each in current}
        return {each for each in current if looked_at - first_seen[each] >= SECOND_LOOK_S}


def _is_too_early(write: "UnsweptWrite") -> bool:
    is_recent = time.time() - write.effect.sent_at < _FOR_A_LIVE_RUN_S
    return write.run_is_live and is_recent
