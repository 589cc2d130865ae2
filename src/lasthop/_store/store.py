"""An open store: the one door through which the rest of Lasthop reaches SQL."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa
from msgspec.structs import replace

from lasthop._diagnosis.reports.agent_watch import AgentStatus
from lasthop._diagnosis.reports.costs import CostReport
from lasthop._diagnosis.verdicts.reducer import Diagnosis, TaskReducer
from lasthop._diagnosis.verdicts.safety import held_calls
from lasthop._facts.effects import Effect, Settlement, TurnKnowledge
from lasthop._facts.facts import RevisionStep
from lasthop._facts.receipts import Claim
from lasthop._facts.records import (
    Batch,
    Cursor,
    EffectFilter,
    Evaluated,
    Past,
    RunFilter,
    RunHeader,
    Tally,
    TapeRead,
    TaskLedger,
)
from lasthop._facts.spending import Judgement
from lasthop._facts.tape import Tape, TapePiece
from lasthop._facts.vocabulary import State
from lasthop._rules.limits import Charge, Charged
from lasthop._store import retention, sessions
from lasthop._store.agents import statuses
from lasthop._store.agents.tasks import AgentTasks, epoch_of
from lasthop._store.agents.wakes import Wakes
from lasthop._store.agents.workers import Workers
from lasthop._store.db.dialects import database_at
from lasthop._store.db.fork_barrier import fork_barrier
from lasthop._store.db.location import Location
from lasthop._store.ledger import meters, pins, tapes
from lasthop._store.ledger.ledger_shortcuts import Shortcuts
from lasthop._store.ledger.numbering import Numbers, register
from lasthop._store.ledger.transaction import LedgerTransaction, opening
from lasthop._store.rollups.totals import Rollups
from lasthop._store.run_search import find_runs
from lasthop._store.runs import investigations, journal, notices, queries, receipts, spending
from lasthop._store.runs.notices import Standing
from lasthop._store.runs.traces import Traces
from lasthop._store.schema.heartbeats import is_silent, state_now
from lasthop._store.schema.migrate import migrate
from lasthop._store.schema.tables import REVISION, runs, settings, wakes


class Store:
    def __init__(self, location: Location, lost_after: float | None = None) -> None:
        self._lost_after = lost_after
        with fork_barrier:
            self._database = database_at(location)
        try:
            migrate(self._database)
            with self._database.read() as connection:
                secret = connection.execute(sa.select(settings.c.value).where(settings.c.name == "secret")).scalar_one()
        except BaseException:
            self._database.close()
            raise
        self._secret = bytes.fromhex(secret)
        self._shortcuts = Shortcuts(self._database)
        self.investigations = investigations.Investigations(self._database)
        self.traces = Traces(self._database)
        self.rollups = Rollups(self._database, lost_after)
        self.wakes = Wakes(self._database)
        self.agent_tasks = AgentTasks(self._database)
        self.workers = Workers(self._database)

    def close(self) -> None:
        self._database.close()

    def append(self, batch: Batch) -> Numbers:
        return journal.append(
            self._database, replace(batch, knowledge=self._with_keyed_marks(batch.knowledge)), self.keyed
        )

    def beat(self, run_ids: Sequence[str]) -> None:
        journal.beat(self._database, run_ids)

    def cancel_session(self, session: str, by: str) -> None:
        journal.cancel_session(self._database, session, by)

    def cancelled_runs(self, run_ids: Sequence[str]) -> dict[str, str]:
        return journal.cancelled_runs(self._database, run_ids)

    def reset(self, session: str, new_id: Callable[[], str]) -> int:
        return sessions.reset(self._database, session, new_id)

    def epoch(self, session: str, at: float | None = None) -> int:
        with self._database.read() as connection:
            return epoch_of(connection, session, at)

    def keyed(self, digest: str) -> str:
        """A digest that says nothing about its content to whoever lacks this store's secret."""
        return hashlib.blake2b(digest.encode(), key=self._secret, digest_size=16).hexdigest()

    def signature(self, text: str) -> str:
        """For what leaves the store and comes back, such as a token. No `keyed` digest is ever one."""
        return hashlib.blake2b(text.encode(), key=self._secret, person=b"signature", digest_size=24).hexdigest()

    @contextmanager
    def ledger(
        self,
        ledger: TaskLedger,
        timeout: float,
        *,
        synced: bool = True,
        new_runs: Sequence[RunHeader] = (),
        doubts_of: str | None = None,
    ) -> Iterator[LedgerTransaction]:
        """A transaction on one task's effects. `new_runs` are stored with it.

        `doubts_of` is the session whose doubts will be asked for, so that they can come in the same round trip.
        """
        # Runs are numbered before the task is locked, as in the journal.
        ahead = [] if new_runs else opening(self._database, ledger.task_key, doubts_of, synced)
        with self._database.write(timeout, synced=synced, ahead=ahead) as connection:
            given = register(self._database, connection, new_runs) if new_runs else {}
            transaction = LedgerTransaction(self._database, connection, ledger, synced)
            transaction.numbers, transaction.lost_after = given, self._lost_after
            yield transaction
        transaction.committed()

    def add_if_unchanged(
        self,
        ledger: TaskLedger,
        effect: Effect,
        run: RunHeader,
        pieces: Sequence[TapePiece],
        turns: Sequence[TurnKnowledge],
        timeout: float,
    ) -> bool:
        along = tapes.saving(self._database, pieces, self._with_keyed_marks(turns))
        return self._shortcuts.add(ledger, effect, run, along, timeout)

    def settle_if_unchanged(self, ledger: TaskLedger, settlement: Settlement, timeout: float) -> bool:
        return self._shortcuts.settle(ledger, settlement, timeout)

    def save_with(
        self, transaction: LedgerTransaction, pieces: Sequence[TapePiece], turns: Sequence[TurnKnowledge]
    ) -> None:
        """Make this much of the tape as durable as the intent that follows it."""
        for query in tapes.saving(self._database, pieces, self._with_keyed_marks(turns)):
            self._database.send(transaction.connection, *query)

    def _with_keyed_marks(self, turns: Sequence[TurnKnowledge]) -> list[TurnKnowledge]:
        return [
            replace(turn, marks=tuple(map(self.keyed, turn.marks)), predates=tuple(map(self.keyed, turn.predates)))
            for turn in turns
        ]

    def is_untouched(self, root: RunHeader, timeout: float) -> bool:
        return self._shortcuts.is_untouched(root, timeout)

    def past(self, root: RunHeader, timeout: float, *, with_tape: bool) -> Past:
        with self._database.read(timeout) as connection:
            return queries.load_past(connection, root, with_tape=with_tape)

    def effects(self, wanted: EffectFilter) -> list[tuple[Effect, RunHeader]]:
        """The matching effects, newest first, each with the run that asked for it."""
        with self._reading() as (connection, silent):
            found = queries.find_effects(connection, wanted, silent)
            headers = queries.headers_of(connection, list({effect.run_id for effect in found}))
        return [(effect, headers[effect.run_id]) for effect in found]

    def held_calls(self, before: Cursor | None, limit: int) -> list[tuple[Effect, RunHeader]]:
        """The refused calls that wait for a decision, newest first."""
        found: list[tuple[Effect, RunHeader]] = []
        with self._reading() as (connection, silent):
            while len(found) < limit and (refused := queries.refused_in_latest_attempts(connection, before, limit)):
                tasks = queries.load_ledgers(connection, list({key for _, key in refused}), silent)
                held = {effect.id: effect for task in tasks.values() for effect in held_calls(task)}
                found += [(held[id], tasks[key].runs[held[id].run_id].header) for (_, id), key in refused if id in held]
                before = refused[-1][0]
        return found[:limit]

    def read_tape(self, root: RunHeader, run_ids: Sequence[str], read: TapeRead) -> Tape:
        """The read is logged first: if that fails, nothing is read."""
        with self._database.write(synced=True) as connection:
            tapes.log_read(connection, read)
        with self._database.read() as connection:
            return tapes.load_tape(connection, run_ids, root.conversation, with_requests=True)

    def tape_reads(self, run_id: str) -> list[TapeRead]:
        with self._database.read() as connection:
            return tapes.reads_of(connection, run_id)

    def forget(self, session: str) -> None:
        with self._database.write(60, synced=True) as connection:
            keys = sorted(set(connection.scalars(sa.select(runs.c.task_key).where(runs.c.session == session))))
            for key in keys:
                LedgerTransaction(self._database, connection, TaskLedger(key)).forget_content()
            tapes.forget(connection, session, keys)
            investigations.forget(connection, session)
            connection.execute(sa.update(wakes).where(wakes.c.session == session).values(data=None))
        self._database.compact()

    def diagnose(self, wanted: RunFilter) -> list[Diagnosis]:
        """The matching runs, newest first."""
        with self._database.read() as connection:
            now = self._database.now(connection)
            found, silent = find_runs(connection, wanted, now, self._lost_after), is_silent(now, self._lost_after)
            tasks = queries.load_tasks(connection, list({key for _, key in found}), silent)
            spending.add_to(connection, [(tasks[key], tasks[key].runs[run_id]) for run_id, key in found])
        reducers = {key: TaskReducer(task) for key, task in tasks.items()}
        return [reducers[key].diagnose(run_id) for run_id, key in found]

    def agent_statuses(self, overdue_after: float) -> list[AgentStatus]:
        return statuses.statuses(self._database, self.diagnose, overdue_after)

    def lineage(self, run_id: str) -> list[RunHeader]:
        """The run's ancestors and then the run. Empty if it is not stored."""
        lineage: list[RunHeader] = []
        with self._database.read() as connection:
            wanted: str | None = run_id
            while wanted and (header := queries.headers_of(connection, [wanted]).get(wanted)):
                lineage.insert(0, header)
                wanted = header.parent_id
        return lineage

    def charge(self, charge: Charge, timeout: float) -> Charged:
        return meters.charge(self._database, charge, timeout)

    def pins(self, conversation: str, timeout: float) -> list[str]:
        with self._database.read(timeout) as connection:
            return pins.load(connection, conversation)

    def judge(self, run_id: str, judgement: Judgement) -> None:
        with self._database.write(synced=True) as connection:
            spending.save_judgements(self._database, connection, [Evaluated(run_id, judgement, time.time())])

    def costs(self, since: float, agent: str | None) -> CostReport:
        return self.rollups.costs(since, agent)

    def emissions(self, claim: Claim) -> tuple[RunHeader | None, list[RevisionStep]]:
        with self._database.read() as connection:
            return receipts.emissions(connection, claim)

    def acknowledge(self, task_key: str, revisions: Sequence[str], step: str) -> None:
        with self._database.write() as connection:
            receipts.save(self._database, connection, task_key, revisions, step)

    def tally(self, since: float, step_s: float, agent: str | None = None) -> list[Tally]:
        return self.rollups.tally(since, step_s, agent)

    def standing(self, session: str | None, task_key: str | None = None) -> Standing:
        with self._reading() as (connection, silent):
            return notices.standing(connection, session, task_key, silent)

    def latest_state(self, session: str) -> str | None:
        with self._reading() as (connection, silent):
            return notices.of_latest_run(connection, session, state_now(silent))

    def dismiss(self, run_id: str, state: str) -> None:
        with self._database.write(synced=True) as connection:
            notices.dismiss(connection, run_id, state)

    def grant_retry(self, session: str, run_id: str, may_retry: Callable[[Standing], bool]) -> None:
        with self._database.write() as connection:
            self._database.lock(connection, [f"retry:{run_id}"])
            if may_retry(notices.standing(connection, session, None, self._silence(connection))):
                notices.grant_retry(connection, run_id, time.time())

    def prune_steps(self, keep_s: float) -> Iterator[Counter[str]]:
        return retention.prune_steps(self._database, keep_s)

    def last_pruned(self) -> float | None:
        return retention.last_pruned(self._database)

    def describe(self) -> str:
        """Takes the write lock, so it also shows that the store can be written."""
        with self._database.write() as connection:
            connection.execute(sa.update(settings).where(settings.c.name == "secret").values(name="secret"))
            return f"{self._database.version(connection)}, schema {REVISION}"

    def health(self) -> dict[str, int]:
        states = self.rollups.runs_by_state()
        with self._reading() as (connection, silent):
            return {
                "runs": states.total(),
                "running": states[State.RUNNING],
                "lost": states[State.LOST],
                "in_doubt": queries.count_in_doubt(connection, silent),
                "dropped": queries.count_dropped(connection),
            }

    def ping(self) -> None:
        with self._database.read(timeout=5) as connection:
            connection.execute(sa.select(settings.c.name).limit(1))

    @contextmanager
    def _reading(self) -> Iterator[tuple[sa.Connection, sa.ColumnElement[bool]]]:
        with self._database.read() as connection:
            yield connection, self._silence(connection)

    def _silence(self, connection: sa.Connection) -> sa.ColumnElement[bool]:
        return is_silent(self._database.now(connection), self._lost_after)
