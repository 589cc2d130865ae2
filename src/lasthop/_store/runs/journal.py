"""Writes facts and heartbeats, and reads requests to cancel."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from lasthop._diagnosis.verdicts.ending import ending_of
from lasthop._diagnosis.verdicts.spending import spend_by_model
from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._facts.effects import Settlement
from lasthop._facts.facts import AnyFact, Paused, RequestEnded, RequestSent, RevisionProposed, RevisionStep, RunEnded
from lasthop._facts.records import Batch, Message, RunFacts, RunHeader, TaskLedger
from lasthop._facts.vocabulary import State
from lasthop._store.db.database import Database
from lasthop._store.db.fork_barrier import fork_barrier
from lasthop._store.ledger import pins, tapes
from lasthop._store.ledger.numbering import Numbers, headers_of, register
from lasthop._store.ledger.transaction import lock_ledgers, save_changes
from lasthop._store.runs import spending
from lasthop._store.runs.queries import facts_by_run, load_facts
from lasthop._store.runs.superseded import clear_notices
from lasthop._store.schema.area import Area
from lasthop._store.schema.heartbeats import cancelled_among, sign_of_life
from lasthop._store.schema.tables import facts, losses, messages, runs
from lasthop._wire.billing.prices import cost_usd

_MARK_LENGTH = 8
_encode = msgspec.json.Encoder().encode
_SUMMARISE = sa.text(
    "UPDATE lasthop_runs SET state = column2, blocker = column3, cause = column4, spend = column5,"
    " ended_at = CAST(column6 AS double precision), is_swept = NULL"
    " FROM (VALUES (:run_id, :state, :blocker, :cause, :spend, :ended_at)) AS summaries WHERE id = column1"
)


class _Statements:
    def __init__(self, database: Database) -> None:
        tables = (facts, messages, losses)
        self.inserts = {table: database.compile(database.insert(table).on_conflict_do_nothing()) for table in tables}
        at, update = sa.bindparam("at", type_=sa.Double), sa.update(runs).where(database.is_listed(runs.c.id))
        later = sa.case((runs.c.heartbeat_at < at, at), else_=runs.c.heartbeat_at)
        self.touch = database.compile(update.values(heartbeat_at=later, **sign_of_life(database)))
        self.beat = database.compile(update.values(heartbeat_at=at, **sign_of_life(database)))
        are_these = database.is_listed(runs.c.id)
        has_ended = runs.c.state != sa.literal_column(f"'{State.RUNNING}'")
        self.ended = database.compile(sa.select(database.gathered(runs.c.id)).where(are_these, has_ended))
        bodies = database.gathered(facts.c.run_id, facts.c.body)
        self.facts = database.compile(sa.select(bodies).where(database.is_listed(facts.c.run_id)))
        self.summarise = database.compile(_SUMMARISE)
        self.cancelled = database.compile(cancelled_among(database, are_these))


class Journal(Area):
    """Where recording processes send their batches and heartbeats."""

    def append(self, batch: Batch) -> Numbers:
        database, age = self._database, max(0.0, time.time() - batch.at)
        run_ids = {run.header.id for run in batch.runs}
        # A crash of PostgreSQL loses unsynced commits, and nothing could count them. SQLite's outlast any process.
        synced = database.location.path is None
        # A transaction of its own, so that a write's intent never waits for facts to be stored.
        with database.write(synced=synced) as connection:
            numbers = register(database, connection, [run.header for run in batch.runs], age)
            _settle(database, connection, batch.settlements)
            with_content = [*(piece.entry.run_id for piece in batch.tape), *(each.run_id for each in batch.messages)]
            forgotten = tapes.forgotten_runs(database, connection, with_content)
            tapes.save(database, connection, self._secret, batch.tape, batch.knowledge, forgotten)
            pins.save(database, connection, batch.pins)
            spending.save_judgements(database, connection, batch.evaluated)

        _add_prices(batch)
        rows = _fact_rows(batch.runs, self._secret.keyed)
        loss = [{"batch_id": batch.id, "at": batch.at, "count": batch.dropped}] if batch.dropped else []
        with database.write(synced=synced) as connection:
            insert_new(database, connection, facts, rows)
            insert_new(database, connection, messages, message_rows(batch.messages, forgotten))
            insert_new(database, connection, losses, loss)
            # A child may publish what its root left unpublished, so that root is locked and summarised too.
            roots = {run.header.root_id for run in batch.runs if any(type(fact) is RevisionStep for fact in run.facts)}
            now = database.now(connection)
            changed = _touch(database, connection, run_ids | roots, 0.0, now) if roots - run_ids else set()
            # This locks the runs' rows, so of two writers the later one sees all facts when it summarises.
            changed |= _touch(database, connection, run_ids, now - age, now)
            for run in batch.runs:
                if any(type(fact) is RevisionStep and fact.reason for fact in run.facts):
                    connection.execute(sa.update(runs).where(runs.c.id == run.header.id).values(has_rejection=True))
            changed |= {
                run.header.id for run in batch.runs if any(type(fact) in (RunEnded, Paused) for fact in run.facts)
            }
            _summarise(database, connection, sorted(changed))
        for header in (run.header for run in batch.runs if run.header.id in changed):
            if header.carry_over and header.parent_id is None:
                with database.write() as connection:
                    clear_notices(database, connection, header, self._is_silent(connection))
        return numbers

    def beat(self, run_ids: Sequence[str]) -> None:
        with self._database.write() as connection:
            now = self._database.now(connection)
            beating = {**self._database.listing(sorted(run_ids)), "at": now, "now": now}
            self._database.run(connection, self._database.compiled(_Statements).beat, beating)

    def cancelled_runs(self, run_ids: Sequence[str]) -> dict[str, str]:
        """Who cancelled each of these runs, for those that are cancelled."""
        database = self._database
        with database.read(timeout=10) as connection:
            return dict(
                database.gather(connection, database.compiled(_Statements).cancelled, database.listing(run_ids))[0]
            )


def _settle(database: Database, connection: sa.Connection, settlements: Sequence[Settlement]) -> None:
    keys = list({settlement.task_key for settlement in settlements})
    ledgers = dict(zip(keys, lock_ledgers(database, connection, list(map(TaskLedger, keys))), strict=True))
    for settlement in settlements:
        ledgers[settlement.task_key].settle(settlement)
    save_changes(database, connection, list(ledgers.values()))


def _fact_rows(of_runs: Sequence[RunFacts], keyed: Callable[[str], str]) -> list[dict[str, object]]:
    return [
        {
            "run_id": run.header.id,
            "seq": fact.seq,
            "correlation_id": run.header.correlation_id,
            "body": _encode(_with_keyed_digests(fact, run.header, keyed)).decode(),
        }
        for run in of_runs
        for fact in run.facts
    ]


def _with_keyed_digests(fact: AnyFact, run: RunHeader, keyed: Callable[[str], str]) -> AnyFact:
    def marks(given: Iterable[str]) -> tuple[str, ...]:
        # Short, and different in each session. Its letter says only whose message it is.
        return tuple(mark and mark[0] + keyed(run.conversation + mark[1:])[:_MARK_LENGTH] for mark in given)

    if isinstance(fact, RevisionProposed):
        fact = replace(fact, digest=keyed(fact.digest), marks=marks(fact.marks))
    if isinstance(fact, RequestSent | RequestEnded | RevisionProposed) and (plain := fact.outline):
        (system,) = marks([plain.system])
        outline = replace(plain, marks=marks(plain.marks), line_ends=marks(plain.line_ends), system=system)
        return replace(fact, outline=outline)
    return fact


def message_rows(given: Sequence[Message], forgotten: set[str]) -> list[dict[str, object]]:
    now = time.time()
    return [msgspec.structs.asdict(each) for each in given if each.expires_at > now and each.run_id not in forgotten]


def insert_new(database: Database, connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    if rows:
        database.run_many(connection, database.compiled(_Statements).inserts[table], rows)


def _summarise(database: Database, connection: sa.Connection, run_ids: Sequence[str]) -> None:
    """Rebuild the columns that cache the reducer's answer."""
    if run_ids:
        statements = database.compiled(_Statements)
        (bodies,) = database.gather(connection, statements.facts, database.listing(run_ids))
        rows = [
            {"run_id": run_id, **summary_of(Trail(run_facts), _attempt_trails(connection, run_id))}
            for run_id, run_facts in facts_by_run(run_ids, bodies).items()
        ]
        database.run_many(connection, statements.summarise, rows)


def summary_of(trail: Trail, family: Iterable[Trail] = ()) -> dict[str, object]:
    ending = ending_of(trail, silent=False, family=family)
    return {
        "state": ending.state.value,
        "blocker": ending.blocker,
        "cause": ending.cause,
        "ended_at": trail.end.at if trail.end else None,
        "spend": _encode(spend_by_model(trail)).decode() if trail.end or trail.imported else None,
    }


def _attempt_trails(connection: sa.Connection, root_id: str) -> Iterator[Trail]:
    task_key = sa.select(runs.c.task_key).where(runs.c.id == root_id).correlate(None).scalar_subquery()
    in_task = list(connection.scalars(sa.select(runs.c.id).where(runs.c.task_key == task_key)))
    members = [header.id for header in headers_of(connection, in_task).values() if header.root_id == root_id]
    yield from map(Trail, load_facts(connection, members).values())


def _touch(database: Database, connection: sa.Connection, run_ids: set[str], at: float, now: float) -> set[str]:
    """Notes that the runs were alive at that time. Gives those that are summarised as no longer running."""
    statements, listed = database.compiled(_Statements), database.listing(sorted(run_ids))
    database.run_many(connection, statements.touch, [{**listed, "at": at, "now": now}])
    return {run_id for (run_id,) in database.gather(connection, statements.ended, listed)[0]}


def _add_prices(batch: Batch) -> None:
    for run in batch.runs:
        for fact in run.facts:
            if type(fact) is RequestEnded and fact.usage and fact.price_as and fact.usage.cost_usd is None:
                with fork_barrier:
                    fact.usage.cost_usd = cost_usd(fact.usage, fact.price_as, fact.price_at, fact.at)
