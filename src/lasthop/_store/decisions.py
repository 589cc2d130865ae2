"""`store.decisions`: stores a person's decision together with its event."""

from collections.abc import Callable, Mapping

from lasthop._diagnosis.reports import events
from lasthop._diagnosis.verdicts.reducer import TaskReducer
from lasthop._facts.effects import Effect
from lasthop._facts.records import TaskLedger
from lasthop._store.db.liveness import is_dead
from lasthop._store.events import feed
from lasthop._store.ledger.changing import LedgerChange, Patience, apply
from lasthop._store.ledger.transaction import LedgerTransaction
from lasthop._store.runs.queries import load_tasks
from lasthop._store.schema.area import Area


class Decisions(Area):
    def record(self, about: Effect, decide: Callable[[Mapping[str, Effect]], list[Effect]], timeout: float) -> None:
        """`decide` gets the task's effects as they read now, and gives those that it changes."""

        def change_ledger(ledger: LedgerTransaction) -> None:
            before = ledger.current()
            for effect in decide(before):
                if effect != before[effect.id]:
                    ledger.save(effect)
            if (after := ledger.current()[about.id]) != before[about.id]:
                self._announce(ledger, after)

        change = LedgerChange(TaskLedger(about.task_key), change_ledger)
        # The timeout comes before the end of the wait for a lock.
        apply(self._database, [change], Patience(timeout, timeout, 2 * timeout), self._secret, self._lost_after)
        if change.error is not None:
            raise change.error

    def _announce(self, ledger: LedgerTransaction, decided: Effect) -> None:
        connection, key = ledger.connection, decided.task_key
        task = load_tasks(connection, [key], self._is_silent(connection))[key]
        task.effects = list(ledger.current().values())
        if not decided.has_ended and is_dead(decided.executor):  # its heartbeat need not be overdue yet
            its = task.runs[decided.run_id].header
            for run in (run for run in task.runs.values() if run.header.root_id == decided.root_id):
                run.silent |= (run.header.host, run.header.pid) == (its.host, its.pid)
        latest = max((run for run in task.runs.values() if not run.header.parent_id), key=lambda run: run.number or 0)
        event = events.of_decision(decided, TaskReducer(task).diagnose(latest.header.id))
        feed.append(self._database, connection, self._secret, [event])
