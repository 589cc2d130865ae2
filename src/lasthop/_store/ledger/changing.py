"""Changes many tasks' ledgers in one transaction, with as many statements as one task would take."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from msgspec import Struct

from lasthop._facts.effects import TurnKnowledge
from lasthop._facts.records import RunHeader, TaskLedger
from lasthop._facts.tape import TapePiece
from lasthop._store.agents.tasks import claim_parameters
from lasthop._store.db.database import Compiled, Database, is_databases
from lasthop._store.ledger import linked_tasks, tapes
from lasthop._store.ledger.numbering import Numbers, counters_listed, register, values_of
from lasthop._store.ledger.transaction import LedgerTransaction, lock_ledgers, save_changes
from lasthop._store.schema import tables
from lasthop._store.schema.area import Secret
from lasthop._store.schema.heartbeats import cancelled_among


class LedgerChange(Struct):
    """What one caller wants of one task's ledger."""

    ledger: TaskLedger
    decide: Callable[[LedgerTransaction], Any]
    """Called under the task's lock."""
    synced: bool = True
    asked_by: RunHeader | None = None
    """The run that asks to write. Only then does the transaction know of claims, sessions and linked tasks."""
    root: RunHeader | None = None
    new_runs: Sequence[RunHeader] = ()
    tape: Sequence[TapePiece] = ()
    turns: Sequence[TurnKnowledge] = ()
    has_begun: bool = False
    """`decide` was called, so this change may be committed even if the store has not said so."""
    result: Any = None
    error: Exception | None = None
    """What `decide` raised. The other changes stand."""


class Patience(NamedTuple):
    """In seconds. No change has begun when one of the last two runs out."""

    in_all: float
    until_locked: float
    for_a_lock: float
    """Then `HeldByAnother` is raised, so that one task's lock does not hold up the others."""


def apply(
    database: Database, changes: Sequence[LedgerChange], patience: Patience, secret: Secret, lost_after: float | None
) -> Numbers:
    synced, new_runs = any(change.synced for change in changes), [run for each in changes for run in each.new_runs]
    with database.write(patience.in_all, synced=synced, locked_within=patience.until_locked) as connection:
        with database.waiting_for_locks(connection, patience.for_a_lock, tables.counters, tables.runs, tables.effects):
            # Tasks that may be served each other's writes take turns.
            if sessions := [each.root.session for each in changes if each.root and each.root.carry_over]:
                database.lock(connection, [f"linked:{session}" for session in sessions if session is not None])
            # Runs are numbered before their tasks are locked, as in the journal.
            numbers = register(database, connection, new_runs) if new_runs else {}
            around, ledgers = _Surroundings(changes), [change.ledger for change in changes]
            transactions = lock_ledgers(database, connection, ledgers, synced=synced, read_counters=around.look)
        for change, transaction in zip(changes, transactions, strict=True):
            around.tell(transaction, change)
            transaction.lost_after, change.has_begun = lost_after, True
            try:
                change.result = change.decide(transaction)
            except Exception as error:
                if is_databases(error, connection):
                    raise
                change.error = error
                transaction.discard_changes()
        save_changes(database, connection, transactions)
        pieces, turns = [piece for each in changes for piece in each.tape], [t for each in changes for t in each.turns]
        if pieces or turns:
            tapes.save(database, connection, secret, pieces, turns, around.forgotten)
    for transaction in transactions:
        transaction.committed()
    return numbers


class _Surroundings:
    """What concerns the writes beyond their own tasks. It is read with the revisions, once the locks are held."""

    def __init__(self, changes: Sequence[LedgerChange]) -> None:
        self.forgotten: set[str] = set()
        """The runs whose content must not be stored."""
        self._changes = changes

    def look(self, database: Database, connection: sa.Connection, counters: Iterable[str]) -> dict[str, int]:
        changes = self._changes
        if not (askers := [change.asked_by for change in changes if change.asked_by]):
            return values_of(database, connection, counters)
        claimed = (claim_parameters(run.claim)["claimed_task"] for run in askers if run.claim)
        wanted = {
            **database.listing(counters),
            **database.listing(claimed, "claimed"),
            **database.listing({run.session for run in askers if run.session is not None}, "held"),
            **database.listing({piece.entry.run_id for change in changes for piece in change.tape}, "runs"),
            **database.listing({run.root_id for run in askers if run.session is not None}, "attempts"),
            **linked_tasks.parameters_for(database, [change.root for change in changes if change.root]),
        }
        found = database.gather(connection, database.compiled(_surroundings), wanted)
        values, self._claims, self._held, self._link_signs, forgotten, cancelled = found
        self._cancelled: dict[str, str] = dict(cancelled)
        self.forgotten = {run_id for (run_id,) in forgotten}
        return dict(values)

    def tell(self, transaction: LedgerTransaction, change: LedgerChange) -> None:
        if change.asked_by and change.root:
            transaction.holds_claim = [change.asked_by.claim] in self._claims
            transaction.cancelled_by = self._cancelled.get(change.asked_by.root_id)
            transaction.session_may_be_held = [change.asked_by.session] in self._held
            transaction.may_have_links = linked_tasks.has_a_sign(change.root, self._link_signs)


def _surroundings(database: Database) -> Compiled:
    holds = tables.effects.c.holds_session
    queries = (
        counters_listed(database),
        sa.select(database.gathered(tables.agent_tasks.c.claim)).where(
            database.is_listed(tables.agent_tasks.c.id, "claimed")
        ),
        sa.select(database.gathered(holds)).where(holds.is_not(None), database.is_listed(holds, "held")),
        linked_tasks.signs_of_links(database),
        tapes.forgotten_among(database),
        cancelled_among(database, database.is_listed(tables.runs.c.id, "attempts")),
    )
    return database.compile(sa.select(*(query.scalar_subquery() for query in queries)))
