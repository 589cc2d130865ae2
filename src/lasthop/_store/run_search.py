"""`store.runs`. A search reads one index in order until the page is full."""

import time
from typing import Any

import sqlalchemy as sa
from msgspec.structs import replace

from lasthop._diagnosis.verdicts.reducer import Diagnosis, TaskReducer
from lasthop._facts.records import Evaluated, RunFilter, RunHeader
from lasthop._facts.spending import Judgement
from lasthop._facts.vocabulary import Cause, FindingCode, State
from lasthop._store.db.database import newest_first, starts_with
from lasthop._store.db.planning import Unindexed
from lasthop._store.ledger.numbering import headers_of
from lasthop._store.rollups.folding import maybe_running
from lasthop._store.runs import spending
from lasthop._store.runs.queries import add_previous_runs, load_tasks
from lasthop._store.schema.area import Area
from lasthop._store.schema.heartbeats import is_silent
from lasthop._store.schema.tables import findings, losses, runs, tags

_WHEN_LOST = {"state": State.LOST.value, "cause": Cause.PROCESS_LOST.value, "blocker": "unknown"}
_RAREST_FIRST = ("task_key", "session", "task", "number", "cause", "blocker", "state", "agent")
_SEARCHED_IN_ANY_CASE = 50_000


class Runs(Area):
    """Stored runs, as the reducer reads them."""

    def diagnose(self, wanted: RunFilter) -> list[Diagnosis]:
        """The matching runs, newest first."""
        with self._database.read() as connection:
            now = self._database.now(connection)
            found, silent = _find_runs(connection, wanted, now, self._lost_after), is_silent(now, self._lost_after)
            tasks = load_tasks(connection, list({key for _, key in found}), silent)
            spending.add_to(connection, [(tasks[key], tasks[key].runs[run_id]) for run_id, key in found])
            add_previous_runs(connection, list(tasks.values()))
        reducers = {key: TaskReducer(task) for key, task in tasks.items()}
        return [reducers[key].diagnose(run_id) for run_id, key in found]

    def count(self, wanted: RunFilter, at_most: int) -> int:
        with self._database.read() as connection:
            queries = _queries(
                replace(wanted, before=None, limit=at_most), self._database.now(connection), self._lost_after
            )
            return min(at_most, sum(_count_rows(connection, each) for each in queries))

    def count_findings(self, since: float, agent: str | None) -> dict[str, int]:
        """The runs that have each, the most common first."""
        of_agent = [] if agent is None else [findings.c.agent == agent]
        # With the codes named, only the end of each one's part of the index is read.
        recent = (findings.c.code.in_([code.value for code in FindingCode]), findings.c.started_at >= since)
        counts = sa.select(findings.c.code, sa.func.count()).where(*recent, *of_agent)
        with self._database.read() as connection:
            return dict(connection.execute(counts.group_by(findings.c.code).order_by(sa.func.count().desc())).all())

    def agents_at(self, number: int) -> list[str]:
        """Those that have a run with this number."""
        with self._database.read() as connection:
            return list(connection.scalars(sa.select(runs.c.agent).where(runs.c.number == number).distinct()))

    def spelled_otherwise(self, name: str) -> list[tuple[str, str]]:
        """A session, agent or task among the latest runs whose name differs from this one only in case."""
        fields = ("session", "agent", "task")
        latest = sa.select(*runs.c[fields]).order_by(runs.c.started_at.desc()).limit(_SEARCHED_IN_ANY_CASE).subquery()
        is_like = sa.or_(*(sa.func.lower(latest.c[field]) == sa.func.lower(name) for field in fields))
        with self._database.read() as connection:
            row = connection.execute(sa.select(latest).where(is_like).limit(1)).first()
        return [
            (field, value)
            for field, value in zip(fields, row or (), strict=False)
            if (value or "").lower() == name.lower()
        ]

    def lineage(self, run_id: str) -> list[RunHeader]:
        """The run's ancestors and then the run. Empty if it is not stored."""
        lineage: list[RunHeader] = []
        with self._database.read() as connection:
            wanted: str | None = run_id
            while wanted and (header := headers_of(connection, [wanted]).get(wanted)):
                lineage.insert(0, header)
                wanted = header.parent_id
        return lineage

    def judge(self, run_id: str, judgement: Judgement) -> None:
        with self._database.write(synced=True) as connection:
            spending.save_judgements(self._database, connection, [Evaluated(run_id, judgement, time.time())])

    def count_dropped(self) -> int:
        """The records that recording processes had to drop."""
        with self._database.read() as connection:
            return int(connection.scalar(sa.select(sa.func.sum(losses.c["count"]))) or 0)


def _count_rows(connection: sa.Connection, query: Any) -> int:
    # Without columns and an order, an index alone answers.
    rows = query.with_only_columns(sa.literal(1), maintain_column_froms=True).order_by(None)
    return connection.scalar(sa.select(sa.func.count()).select_from(rows.subquery())) or 0


def _find_runs(
    connection: sa.Connection, wanted: RunFilter, now: float, lost_after: float | None
) -> list[tuple[str, str]]:
    """Run ids with their task keys, newest first."""
    own, *inferred = (connection.execute(query).all() for query in _queries(wanted, now, lost_after))
    rows = sorted([*own, *inferred[0]], key=lambda row: row[2:], reverse=True) if inferred else own
    return [(row[0], row[1]) for row in rows[: wanted.limit]]


def _queries(wanted: RunFilter, now: float, lost_after: float | None) -> list[Any]:
    """A second one finds the runs that are lost though their rows do not say so."""
    values = {field: value for field in _RAREST_FIRST if (value := getattr(wanted, field)) is not None}
    silent, among = is_silent(now, lost_after), []
    if wanted.id_prefix is not None:
        among.append(starts_with(runs.c.id, wanted.id_prefix))
    if wanted.ids is not None:
        among.append(runs.c.id.in_(wanted.ids))
    if wanted.state == State.RUNNING:
        # Most rows that say so are of runs that were lost long ago.
        alive = runs.c.task_key.in_(maybe_running(now, lost_after))
        queries = [_query(wanted, values, [*among, alive]).where(~silent)]
    else:
        queries = [_query(wanted, values, among)]
    ending = {field: value for field, value in values.items() if field in _WHEN_LOST}
    if ending and ending.items() <= _WHEN_LOST.items():
        others = {field: value for field, value in values.items() if field not in ending}
        queries.append(_query(wanted, others | {"state": State.RUNNING.value}, among).where(silent))
    return queries


def _query(wanted: RunFilter, values: dict[str, Any], among: list[sa.ColumnElement[bool]]) -> Any:
    """Its rows are the id, the task key and the sort key. `among` are conditions that leave only a few runs."""
    lead = "among" if among else _leading_filter(values, wanted)

    def column(name: str, is_indexed: bool) -> sa.ColumnElement[Any]:
        return runs.c[name] if is_indexed else Unindexed(runs.c[name])

    conditions = [*among]
    for field, value in values.items():
        conditions.append(column(field, field == lead or (field, lead) == ("agent", "number")) == value)
    started_at, run_id = column("started_at", lead not in ("among", "task_key", "session")), runs.c.id
    for place, (name, value) in enumerate(wanted.tags.items()):
        tag = tags.alias()
        has_it: tuple[Any, ...] = (tag.c.run_id == runs.c.id, tag.c.name == name, tag.c.value == value)
        if (lead, place) == ("tag", 0):
            conditions += has_it
            started_at, run_id = tag.c.started_at, tag.c.run_id
        else:
            conditions.append(sa.exists().where(*has_it))
    if wanted.finding is not None:
        has_it = (findings.c.run_id == runs.c.id, findings.c.code == wanted.finding)
        conditions += has_it if lead == "finding" else [sa.exists().where(*has_it)]
        if lead == "finding":
            started_at, run_id = findings.c.started_at, findings.c.run_id
    if wanted.attempt is not None:
        conditions.append(runs.c.attempt == wanted.attempt)
    if wanted.since is not None:
        conditions.append(started_at >= wanted.since)
    if wanted.until is not None:
        conditions.append(started_at < wanted.until)
    if wanted.live_only:
        conditions.append(runs.c.source.is_(None))
    if wanted.roots_only:
        conditions.append(runs.c.parent_id.is_(None))
    order = (started_at, run_id) if wanted.session is None else (column("number", lead == "session"),)
    query = sa.select(runs.c.id, runs.c.task_key, *(each.label(None) for each in order)).where(*conditions)
    return newest_first(query, order, wanted.before).limit(wanted.limit)


def _leading_filter(values: dict[str, Any], wanted: RunFilter) -> str | None:
    """The one that probably leaves the fewest runs."""
    common = ("agent", "state") if values.get("state") == State.FINISHED else ("agent",)
    rare = [field for field in _RAREST_FIRST if field in values and field not in common]
    joined = [name for name, is_wanted in (("finding", wanted.finding), ("tag", wanted.tags)) if is_wanted]
    return next(iter([*rare, *joined, *(field for field in common if field in values)]), None)
