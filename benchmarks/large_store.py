"""Fills a SQLite store with copies of the sample runs, spread evenly over the last 30 days."""

import itertools
import json
import random
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from benchmarks.sample_runs import AGENT, KINDS, NEVER_ENDED, SESSION, TASK, TENANT
from lasthop._facts.error_records import ErrorBatch, ErrorRecord
from lasthop._facts.moments import DAY_S, iso_time
from lasthop._facts.wakes import AgentInfo, Timer, WakeRecord
from lasthop._store.db.location import Location
from lasthop._store.errors.store import ErrorStore
from lasthop._store.store import Store

AGENTS = ("support", "support", "support", "billing", "billing", "search", "onboarding")
TIMED_AGENT, WOKEN_AGENT, ENDLESS_SESSION = "monitor", "triage", "fleet"
RARE_RUNS = 60
"""At any size, so that a search for them has ever more to pass over."""
_RUNS_PER = {"running": 50_000, "pending wake": 10_000, "diagnosis": 2000, "error": 50}
_TASKS_PER_SESSION, _TASKS_PER_DEAD_LETTER, _TENANTS = 5, 100, 200
_ID, _KEY, _SECOND = "~id~", "~key~", "~second~"
_OF_A_TASK = {
    "runs": "task_key = :key",
    "effects": "task_key = :key",
    "effect_contents": "effect_id IN (SELECT id FROM sample.lasthop_effects WHERE task_key = :key)",
    **dict.fromkeys(
        ("facts", "tags", "messages", "judgements", "findings"),
        "run_id IN (SELECT id FROM sample.lasthop_runs WHERE task_key = :key)",
    ),
}
_REPLACED = {
    _ID: "id",
    _KEY: "key",
    _SECOND: "second",
    AGENT: "agent",
    SESSION: "session",
    TASK: "task",
    TENANT: "tenant",
}
_TIME_COLUMNS = ("at", "started_at", "opened_at", "heartbeat_at", "ended_at", "expires_at")
_TIME = re.compile(r"(?<=:)[12]\d{9}\.\d+")


class Copy(NamedTuple):
    """One task."""

    kind: str
    second: int
    id: str
    """The start of its runs' ids."""
    key: str
    agent: str
    session: str
    task: str
    tenant: str
    number: int
    """That of the session's run before it."""


class Sample(NamedTuple):
    runs: int
    root_states: list[str]
    cost_usd: float


class Filled(NamedTuple):
    """What was put in, against which the pages are checked."""

    path: Path
    copies: list[Copy]
    samples: dict[str, Sample]


def location_of(path: Path) -> Location:
    return Location.from_url(f"sqlite:///{path}")


def fill(path: Path, sample_store: Path, runs: int) -> Filled:
    """The rollups are left to be folded, as in a store that has just been migrated."""
    with closing(Store(location_of(path))) as store:
        _declare_agents(store, runs)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000")
        database.execute("ATTACH ? AS sample", [str(sample_store)])
        database.execute("BEGIN")
        indexes = database.execute(
            "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql NOT NULL"
        ).fetchall()
        for name, _ in indexes:
            database.execute(f"DROP INDEX main.{name}")
        for table in _OF_A_TASK:
            database.execute(f"CREATE TEMP TABLE {table} AS SELECT '' AS kind, * FROM lasthop_{table} LIMIT 0")
            database.execute(f"CREATE INDEX temp.{table}_by_kind ON {table} (kind)")
        samples = {kind: _make_template(database, kind) for kind in KINDS}
        copies = list(_plan(samples, runs))
        database.execute(f"CREATE TEMP TABLE copies ({', '.join(Copy._fields)})")
        _insert(database, "copies", copies)
        for table in _OF_A_TASK:
            _multiply(database, table)
        _add_agent_tasks(database)
        _add_diagnoses(database, copies[:: _RUNS_PER["diagnosis"]])
        for _, statement in indexes:
            database.execute(statement)
        database.execute("COMMIT")
    _add_errors(path.with_stem(f"{path.stem}-errors"), copies[:: _RUNS_PER["error"]])
    return Filled(path, copies, samples)


def _insert(database: sqlite3.Connection, table: str, rows: list) -> None:
    if rows:
        database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)


def _make_template(database: sqlite3.Connection, kind: str) -> Sample:
    """The rows of this kind's task, with markers for its ids, and its times within one second."""
    (key,) = database.execute("SELECT task_key FROM sample.lasthop_runs WHERE session = ?", [SESSION + kind]).fetchone()
    tables = {}
    for table, condition in _OF_A_TASK.items():
        found = database.execute(f"SELECT * FROM sample.lasthop_{table} WHERE {condition}", {"key": key})
        tables[table] = [dict(zip((column[0] for column in found.description), row, strict=True)) for row in found]
    cost = sum(spend.get("cost_usd", 0) for run in tables["runs"] for spend in json.loads(run["spend"]).values())
    if kind in NEVER_ENDED:
        tables["facts"] = [fact for fact in tables["facts"] if '"run_ended"' not in fact["body"]]
        tables["runs"][0].update(state="running", ended_at=None, spend=None, lost_after=30 if kind == "lost" else DAY_S)
    markers = {row["id"]: f"{_ID}{place:04x}" for place, row in enumerate([*tables["runs"], *tables["effects"]])}
    markers |= {key: _KEY, SESSION + kind: SESSION}
    began = min(run["started_at"] for run in tables["runs"])

    def fraction(at: float) -> float:
        # Powers of two, so that a time in a column equals the same time in JSON.
        return int((at - began) / (1 + abs(at - began)) * 4096) / 4096

    def marked(column: str, value: object) -> object:
        if isinstance(value, str):
            for real, marker in markers.items():
                value = value.replace(real, marker)
            return _TIME.sub(lambda at: _SECOND + f"{max(0, fraction(float(at[0]))):.12f}"[1:], value)
        if column in _TIME_COLUMNS and value is not None:
            return value - began if column == "expires_at" else max(0, fraction(value))
        return None if column == "is_folded" else value

    for table, rows in tables.items():
        _insert(database, table, [(kind, *itertools.starmap(marked, row.items())) for row in rows])
    roots = [run["state"] for run in tables["runs"] if run["parent_id"] is None]
    return Sample(len(tables["runs"]), ["lost"] if kind == "lost" else roots, cost)


def _plan(samples: dict[str, Sample], runs: int) -> Iterator[Copy]:
    chance = random.Random(0)
    running = ["running"] * max(2, runs // _RUNS_PER["running"])
    kinds, left = ["unauthorised"] * RARE_RUNS, runs - RARE_RUNS - len(running)
    for kind in chance.choices(list(KINDS), [kind.share for kind in KINDS.values()], k=runs):
        if samples[kind].runs <= left:
            kinds.append(kind)
            left -= samples[kind].runs
    chance.shuffle(kinds)
    kinds += running
    numbers, end = Counter(), time.time() - 60
    for place, kind in enumerate(kinds):
        second, draw = int(end - 30 * DAY_S * (1 - place / len(kinds))), chance.random()
        if draw < 0.01:
            agent, session = TIMED_AGENT, ENDLESS_SESSION
        elif draw < 0.05:
            agent, session = WOKEN_AGENT, f"ticket-{place // (25 * _TASKS_PER_SESSION)}"
        else:
            chat = place // _TASKS_PER_SESSION + chance.randrange(3)
            agent, session = AGENTS[chat % len(AGENTS)], f"chat-{chat}"
        start, key = f"{second * 10**6:013x}{place:07x}", f"{chance.getrandbits(128):032x}"
        tenant = f"tenant-{chance.randrange(_TENANTS)}"
        yield Copy(kind, second, start, key, agent, session, f"task-{place}", tenant, numbers[session])
        numbers[session] += samples[kind].runs


def _multiply(database: sqlite3.Connection, table: str) -> None:
    values = []
    for _, column, *_ in database.execute(f"PRAGMA main.table_info(lasthop_{table})").fetchall():
        value = f"template.{column}"
        texts = "".join(text for (text,) in database.execute(f"SELECT {column} FROM {table}") if isinstance(text, str))
        for marker, field in _REPLACED.items():
            value = f"replace({value}, '{marker}', copies.{field})" if marker in texts else value
        offset = "second" if column in _TIME_COLUMNS else "number" if column == "number" else None
        values.append(f"{value} + copies.{offset}" if offset else value)
    database.execute(
        f"INSERT INTO main.lasthop_{table} SELECT {', '.join(values)} "
        f"FROM copies CROSS JOIN {table} AS template ON template.kind = copies.kind"
    )


def _declare_agents(store: Store, runs: int) -> None:
    for info in (AgentInfo(TIMED_AGENT, Timer(ENDLESS_SESSION, 3600)), AgentInfo(WOKEN_AGENT)):
        store.wakes.declare(info, lambda timer, now: now + timer.every)
    for place in range(runs // _RUNS_PER["pending wake"]):
        at = time.time() + 3600 * (1 + place)
        store.wakes.add(
            WakeRecord(f"later-{place}", WOKEN_AGENT, f"ticket-{place}", "state", "follow up", None, at), None, 0
        )


def _add_agent_tasks(database: sqlite3.Connection) -> None:
    """Each had one wake."""
    theirs = f"FROM copies WHERE agent IN ('{TIMED_AGENT}', '{WOKEN_AGENT}')"
    state = f"iif(rowid % {_TASKS_PER_DEAD_LETTER}, 'done', 'dead')"
    for statement in (
        "INSERT INTO main.lasthop_wakes "
        "(id, agent, session, priority, reason, at, task, created_at, has_data, expires_at) "
        f"SELECT id, agent, session, 'state', 'changed', second, task, second, 0, second {theirs}",
        "INSERT INTO main.lasthop_agent_tasks (id, agent, session, is_reset, epoch, wakes, state, attempts, forgiven, "
        "created_at, due_at, started_at, ended_at, run_id, is_for_human, is_for_state) "
        f"SELECT task, agent, session, 0, 0, 1, {state}, 1, 0, second, second, second, second + 1, id || '0000', 0, 1 "
        + theirs,
    ):
        database.execute(statement)


def _add_diagnoses(database: sqlite3.Connection, about: list[Copy]) -> None:
    rows = [
        (f"{copy.id}0000", f"Why {copy.task} stopped", "open", "runs", "{}", False, "operator", iso_time(copy.second))
        for copy in about
    ]
    _insert(database, "main.lasthop_investigations", rows)


def _add_errors(path: Path, about: list[Copy]) -> None:
    records = [
        ErrorRecord(
            *(f"{copy.id}ffff", copy.second, f"{place % 40:016x}", "error", "capture", "RuntimeError", "Sync failed"),
            traceback="Traceback (most recent call last):\n" + '  File "app.py", line 1, in handle\n' * 20,
            run_id=f"{copy.id}0000",
            session=copy.session,
            task=copy.task,
            expires_at=copy.second + 31 * DAY_S,
        )
        for place, copy in enumerate(about)
    ]
    with closing(ErrorStore(location_of(path))) as errors:
        errors.append(ErrorBatch("benchmark", 1, records))
