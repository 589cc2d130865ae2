"""Gives each new run its row, its number and its attempt."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from lasthop._facts.records import RunHeader
from lasthop._facts.vocabulary import State
from lasthop._store.db.database import Database, in_chunks
from lasthop._store.schema.tables import counters, runs, tags

Numbers = dict[str, tuple[int, int | None]]
"""Number and attempt, by run id."""

decode_header = msgspec.json.Decoder(RunHeader).decode
_EMPTY_ROW = dict.fromkeys(runs.c.keys())


class _Statements:
    def __init__(self, database: Database) -> None:
        numbers = database.gathered(runs.c.id, runs.c.number, runs.c.attempt)
        self.numbers = database.compile(sa.select(numbers).where(database.is_listed(runs.c.id)))
        self.new_run, self.new_tag = database.compile(sa.insert(runs)), database.compile(sa.insert(tags))
        insert = database.insert(counters)
        higher = {"value": counters.c.value + insert.excluded.value}
        self.advance = database.compile(insert.on_conflict_do_update(index_elements=["name"], set_=higher))
        self.counters = database.compile(counters_listed(database))


def counters_listed(database: Database) -> sa.Select[Any]:
    return sa.select(database.gathered(counters.c.name, counters.c.value)).where(database.is_listed(counters.c.name))


def register(
    database: Database,
    connection: sa.Connection,
    headers: Sequence[RunHeader],
    age: float = 0,
    summaries: Mapping[str, Mapping[str, object]] | None = None,
) -> Numbers:
    """Number the runs that are new, in the order given. `age` is how long ago they were last seen alive.

    `summaries` has the reducer's columns for each of the runs, if they are known already.
    """
    known = _numbers(database, connection, (header.id for header in headers))
    if all(header.id in known for header in headers):
        return known
    # A few hundred locks at most, however many sessions the batch holds.
    database.lock(connection, {_lock_name(header.series) for header in headers if header.id not in known})
    known = _numbers(database, connection, {run_id for header in headers for run_id in (header.id, header.root_id)})
    new = list({header.id: header for header in headers if header.id not in known}.values())
    if not new:
        return known

    wanted = Counter(header.series for header in new)
    wanted.update(attempts_name(header.task_key) for header in new if _is_counted_attempt(header))
    advance(database, connection, wanted)
    taken = {name: value - wanted[name] for name, value in values_of(database, connection, wanted).items()}
    for header in new:
        taken[header.series] += 1
        attempt: int | None = 1
        if _is_counted_attempt(header):
            taken[attempts_name(header.task_key)] += 1
            attempt = taken[attempts_name(header.task_key)]
        elif header.task is not None:
            attempt = known.get(header.root_id, (0, None))[1]
        known[header.id] = (taken[header.series], attempt)

    before = time.time()
    now = database.now(connection)
    # Clocks that agree within the round trip count as equal. Else err late, so that a Stop never hits a later run.
    skew = 0.0 if before <= now <= time.time() else now - before
    rows = [_row(header, *known[header.id], now - age, skew) for header in new]
    if summaries:
        rows = [{**row, **summaries[header.id]} for header, row in zip(new, rows, strict=True)]
    statements = database.compiled(_Statements)
    database.run_many(connection, statements.new_run, rows)
    tag_rows = [
        {
            "run_id": header.id,
            "started_at": header.started_at,
            "name": name,
            "value": value if isinstance(value, str) else msgspec.json.encode(value).decode(),
        }
        for header in new
        for name, value in header.tags.items()
    ]
    database.run_many(connection, statements.new_tag, tag_rows)
    return known


def _lock_name(series: str) -> str:
    return f"series:{sum(series.encode()) % 251}"


def attempts_name(task_key: str) -> str:
    return f"task:{task_key}"


def _is_counted_attempt(header: RunHeader) -> bool:
    return header.task is not None and header.parent_id is None


def _numbers(database: Database, connection: sa.Connection, run_ids: Iterable[str]) -> Numbers:
    (found,) = database.gather(connection, database.compiled(_Statements).numbers, database.listing(run_ids))
    return {run_id: (number, attempt) for run_id, number, attempt in found}


def advance(database: Database, connection: sa.Connection, steps: Mapping[str, int]) -> None:
    """Holds these counters' rows until the transaction ends."""
    # Always in one order, so that two writers cannot deadlock.
    rows = [{"name": name, "value": steps[name]} for name in sorted(steps)]
    database.run_many(connection, database.compiled(_Statements).advance, rows)


def values_of(database: Database, connection: sa.Connection, names: Iterable[str]) -> dict[str, int]:
    return dict(database.gather(connection, database.compiled(_Statements).counters, database.listing(names))[0])


def headers_of(connection: sa.Connection, run_ids: Sequence[str]) -> dict[str, RunHeader]:
    query = sa.select(runs.c.id, runs.c.header)
    return {
        run_id: decode_header(header)
        for chunk in in_chunks(run_ids)
        for run_id, header in connection.execute(query.where(runs.c.id.in_(chunk)))
    }


def _row(header: RunHeader, number: int, attempt: int | None, heartbeat_at: float, skew: float) -> dict[str, object]:
    copied = ("id", "task_key", "agent", "session", "task", "parent_id", "started_at", "lost_after", "source")
    return {
        **_EMPTY_ROW,
        **{field: getattr(header, field) for field in copied},
        "header": msgspec.json.encode(header).decode(),
        "number": number,
        "attempt": attempt,
        "opened_at": header.started_at + skew,
        "heartbeat_at": heartbeat_at,
        "heard_at_number": number,
        "state": State.RUNNING.value,
    }
