"""Other people's traces. Each arrival is merged with what came before, and the run's facts are made anew from all."""

import time
from collections.abc import Callable, Sequence

import msgspec
import sqlalchemy as sa

from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._facts.records import Message, RunFacts, RunHeader
from lasthop._facts.traces import Trace
from lasthop._store.db.database import Compiled, Database, in_chunks
from lasthop._store.ledger import tapes
from lasthop._store.ledger.numbering import headers_of, register
from lasthop._store.runs import journal
from lasthop._store.schema import tables
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import facts, runs, tags, traces

_LOCKS = 251
_LONGEST_S = 15
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Trace).decode
_STORED = sa.select(traces.c.id, traces.c.body).where(traces.c.id.in_(sa.bindparam("ids")))
_UPDATE_RUN = sa.update(runs).where(runs.c.id == sa.bindparam("run_id")).values(is_folded=None, is_swept=None)
_UPDATE_TAGS = sa.update(tags).where(tags.c.run_id == sa.bindparam("id"))


class Traces(Area):
    def add(
        self,
        arrived: Sequence[Trace],
        messages: Sequence[Message],
        merge: Callable[[Trace | None, Trace], Trace],
        assemble: Callable[[Trace], RunFacts | None],
        import_id: str | None,
        patience_s: float,
    ) -> int:
        """One synced transaction. Gives the number of new runs."""
        database, ids = self._database, [trace.id for trace in arrived]
        # PostgreSQL's limit is for the whole transaction, which takes longer for a long trace.
        with database.write(
            patience_s if database.location.path else max(patience_s, _LONGEST_S), synced=True
        ) as connection:
            database.lock(connection, {f"trace:{int(each[-4:], 16) % _LOCKS}" for each in ids})
            stored = {
                key: body for chunk in in_chunks(ids) for key, body in connection.execute(_STORED, {"ids": chunk})
            }
            rows, rebuilt = [], []
            for trace in arrived:
                before = stored.get(trace.id)
                whole = merge(_decode(before) if before else None, trace)
                if (body := _encode(whole).decode()) != before:
                    run = assemble(whole)
                    rebuilt += [run] if run else []
                    rows.append({"id": trace.id, "body": body, "idle_since": None if run else time.time()})
            database.run_many(connection, database.compiled(_upsert), rows)
            for chunk in in_chunks(ids if import_id else []):
                connection.execute(sa.update(traces).where(traces.c.id.in_(chunk)).values(import_id=import_id))
            known = headers_of(connection, [run.header.id for run in rebuilt if run.header.id in stored])
            self._save_runs(connection, rebuilt, known)
            forgotten = tapes.forgotten_runs(database, connection, (message.run_id for message in messages))
            journal.insert_new(database, connection, tables.messages, journal.message_rows(messages, forgotten))
        return len(rebuilt) - len(known)

    def _save_runs(self, connection: sa.Connection, rebuilt: list[RunFacts], known: dict[str, RunHeader]) -> None:
        if not rebuilt:
            return
        headers = [run.header for run in rebuilt]
        # A late span may name the agent or the session, and the run is then numbered among theirs.
        moved = [each.id for each in headers if each.id in known and known[each.id].series != each.series]
        for table, column, ids in ((facts, "run_id", list(known)), (tags, "run_id", moved), (runs, "id", moved)):
            for chunk in in_chunks(ids):
                connection.execute(sa.delete(table).where(table.c[column].in_(chunk)))
        summaries = {run.header.id: journal.summary_of(Trail(run.facts)) for run in rebuilt}
        register(self._database, connection, sorted(headers, key=lambda header: header.started_at), 0, summaries)
        journal.insert_new(self._database, connection, facts, list(map(_facts_row, rebuilt)))
        if again := [each for each in headers if each.id in known]:
            connection.execute(_UPDATE_RUN, [summaries[each.id] | _named(each) for each in again])
            connection.execute(_UPDATE_TAGS, [{"id": each.id, "started_at": each.started_at} for each in again])

    def of_import(self, import_id: str, after: str, limit: int) -> list[str]:
        query = sa.select(traces.c.id).where(traces.c.import_id == import_id, traces.c.id > after)
        with self._database.read() as connection:
            return list(connection.scalars(query.order_by(traces.c.id).limit(limit)))


def _facts_row(run: RunFacts) -> dict[str, object]:
    """They are always replaced together, so one row holds them all."""
    return {"run_id": run.header.id, "seq": 0, "correlation_id": run.header.id, "body": _encode(run.facts).decode()}


def _named(header: RunHeader) -> dict[str, object]:
    body = _encode(header).decode()
    return {"run_id": header.id, "header": body, "agent": header.agent, "started_at": header.started_at}


def _upsert(database: Database) -> Compiled:
    insert = database.insert(traces).values({name: sa.bindparam(name) for name in ("id", "body", "idle_since")})
    newer = {"body": insert.excluded.body, "idle_since": insert.excluded.idle_since}
    return database.compile(insert.on_conflict_do_update(index_elements=["id"], set_=newer))
