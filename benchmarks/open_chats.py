"""Fills a store of either kind with one session for each tab: copies of sessions that were really recorded."""

import functools
import hashlib
import re
from pathlib import Path

import sqlalchemy as sa

import lasthop
from benchmarks.stores import flush_facts
from lasthop._store.schema import tables
from tests.support import scenes
from tests.support.billing import bill, model

KINDS = ("empty", "stopped", *["finished"] * 8)
"""Of every ten sessions."""
_COPIED = (tables.runs, tables.facts, tables.messages, tables.effects, tables.effect_contents, tables.tape)
_MARK = "~copy~"
_Rows = dict[sa.Table, list[dict[str, object]]]


def session_of(tab: int) -> str:
    return f"{_prefix(tab)}-{kind_of(tab)}"


def kind_of(tab: int) -> str:
    return KINDS[tab % len(KINDS)]


def fill(url: str, folder: Path, *, tabs: int, tasks: int) -> None:
    """Leaves this process recording into that store."""
    samples = {kind: _sample(folder, kind, tasks) for kind in ("finished", "stopped")}
    lasthop.init(url)
    flush_facts()
    with _engine(url).begin() as connection:
        for kind, sample in samples.items():
            prefixes = [{"prefix": _prefix(tab)} for tab in range(tabs) if kind_of(tab) == kind]
            copies = _temporary(connection, f"{kind}_copies", [sa.column("prefix", sa.Text)], prefixes)
            for table, rows in sample.items():
                marked = _temporary(connection, f"{kind}_{table.name}", table.c, rows)
                values = [
                    sa.func.replace(column, _MARK, copies.c.prefix) if isinstance(column.type, sa.Text) else column
                    for column in marked.c
                ]
                copied = sa.select(*values).select_from(copies.join(marked, sa.true()))
                connection.execute(sa.insert(table).from_select(list(table.c), copied))
        numbers = sa.select("session:" + tables.runs.c.session, sa.func.max(tables.runs.c.number))
        connection.execute(
            sa.insert(tables.counters).from_select(["name", "value"], numbers.group_by(tables.runs.c.session))
        )
        if connection.dialect.name == "postgresql":  # as autovacuum soon would
            connection.exec_driver_sql("ANALYZE")


@functools.cache
def _sample(folder: Path, kind: str, tasks: int) -> _Rows:
    """Of the earlier tasks, one in ten stopped and was dismissed. The last one called a model and wrote."""
    url, session = f"sqlite:///{folder}/{kind}-{tasks}.db", f"{_MARK}-{kind}"
    lasthop.init(url)
    for task in range(1, tasks):
        if task % 10 == 5:
            lasthop.session(session).dismiss(scenes.crashed(session=session, task=f"old-{task}").id)
        else:
            scenes.finished(session=session, task=f"old-{task}")
    if kind == "stopped":
        scenes.rate_limited(session=session, task="last")
    else:
        scenes.play(model([bill()]), session=session, task="last")
    flush_facts()
    with _engine(url).connect() as connection:
        found = {table: connection.execute(sa.select(table)).mappings().all() for table in _COPIED}
    ids = {row[name] for table in (tables.runs, tables.effects) for row in found[table] for name in ("id", "task_key")}
    mark = functools.partial(re.compile("|".join(map(re.escape, ids))).sub, rf"{_MARK}\g<0>")

    def marked(name: str, value: object) -> object:
        return True if name == "is_folded" else mark(value) if isinstance(value, str) else value

    return {table: [{name: marked(name, row[name]) for name in row} for row in rows] for table, rows in found.items()}


def _prefix(tab: int) -> str:
    """In no order, as real ids are."""
    return hashlib.sha256(str(tab).encode()).hexdigest()[:12]


def _engine(url: str) -> sa.Engine:
    return sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)


def _temporary(connection: sa.Connection, name: str, like, rows: list[dict[str, object]]) -> sa.Table:
    table = sa.Table(name, sa.MetaData(), *(sa.Column(each.name, each.type) for each in like), prefixes=["TEMPORARY"])
    table.create(connection)
    if rows:
        connection.execute(sa.insert(table), rows)
    return table
