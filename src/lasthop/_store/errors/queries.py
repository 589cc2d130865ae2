"""Finds error records and their groups. What has expired is never found, pruned or not."""

import time
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from lasthop._facts.error_records import LEVELS, ErrorFilter, ErrorGroup, ErrorRecord
from lasthop._facts.redaction import storable
from lasthop._store.db.database import in_chunks
from lasthop._store.errors.tables import bodies, errors, tags, tallies

_decode = msgspec.json.Decoder(ErrorRecord).decode


def find_records(connection: sa.Connection, wanted: ErrorFilter) -> list[ErrorRecord]:
    query = _newest_first(sa.select(errors.c.id).where(*_matching(wanted)), errors.c.at, errors.c.id, wanted)
    return _load(connection, list(connection.scalars(query)))


def first_of_new_groups(connection: sa.Connection, since: float) -> list[ErrorRecord]:
    earlier = errors.alias()
    is_earlier = sa.tuple_(earlier.c.at, earlier.c.id) < sa.tuple_(errors.c.at, errors.c.id)
    has_earlier = sa.exists().where(earlier.c.fingerprint == errors.c.fingerprint, is_earlier)
    return _load(connection, list(connection.scalars(sa.select(errors.c.id).where(errors.c.at >= since, ~has_earlier))))


def find_groups(connection: sa.Connection, wanted: ErrorFilter) -> list[ErrorGroup]:
    matching = _matching(wanted)
    sums = (
        sa.func.count().label("size"),
        sa.func.min(errors.c.at).label("first"),
        sa.func.max(errors.c.at).label("last"),
    )
    groups = sa.select(errors.c.fingerprint, *sums).where(*matching).group_by(errors.c.fingerprint).subquery()
    page = _newest_first(sa.select(groups), groups.c.last, groups.c.fingerprint, wanted).subquery()
    latest_id = sa.select(sa.func.max(errors.c.id)).where(
        errors.c.fingerprint == page.c.fingerprint, errors.c.at == page.c.last, *matching
    )
    suppressed = sa.select(sa.func.sum(tallies.c.suppressed)).where(
        tallies.c.fingerprint == page.c.fingerprint, *_tallied_within(wanted)
    )
    rows = connection.execute(
        sa.select(page, latest_id.label("id"), suppressed.label("suppressed")).order_by(
            page.c.last.desc(), page.c.fingerprint.desc()
        )
    ).all()
    is_about_records = any((wanted.id, wanted.run_ids, wanted.task, wanted.session, wanted.request_id, wanted.tags))
    return [
        ErrorGroup(
            fingerprint=row.fingerprint,
            error_type=latest.error_type,
            message=latest.message,
            location=latest.location,
            level=latest.level,
            count=row.size,
            suppressed=0 if is_about_records else int(row.suppressed or 0),
            suppressed_unmatched=int(row.suppressed or 0) if is_about_records else 0,
            first_at=row.first,
            last_at=row.last,
        )
        for row, latest in zip(rows, _load(connection, [row.id for row in rows]), strict=True)
    ]


def totals(connection: sa.Connection) -> dict[str, int]:
    now = time.time()
    stored = connection.execute(sa.select(sa.func.count()).where(errors.c.expires_at > now)).scalar_one()
    sums = sa.select(sa.func.sum(tallies.c.suppressed), sa.func.sum(tallies.c.dropped))
    suppressed, dropped = connection.execute(sums.where(tallies.c.expires_at > now)).one()
    return {"stored": stored, "suppressed": int(suppressed or 0), "dropped": int(dropped or 0)}


def _matching(wanted: ErrorFilter) -> list[sa.ColumnElement[bool]]:
    # The sum keeps SQLite from choosing the index on expiry, which nearly every row passes.
    conditions = [errors.c.expires_at + 0 > time.time()]
    for field in ("id", "fingerprint", "task", "session", "request_id"):
        if (value := getattr(wanted, field)) is not None:
            conditions.append(errors.c[field] == storable(value))
    if wanted.run_ids:
        conditions.append(errors.c.run_id.in_([storable(run_id) for run_id in wanted.run_ids]))
    for name, value in wanted.tags.items():
        tagged = sa.select(tags.c.error_id).where(tags.c.name == storable(name), tags.c.value == storable(value))
        conditions.append(errors.c.id.in_(tagged))
    if wanted.level is not None:
        least = LEVELS.get(wanted.level.lower())
        conditions.append(errors.c.level.in_([name for name, rank in LEVELS.items() if least and rank >= least]))
    if wanted.text:
        has_text = bodies.c.folded.contains(storable(wanted.text).casefold(), autoescape=True)
        conditions.append(sa.exists().where(bodies.c.error_id == errors.c.id, has_text))
    if wanted.since is not None:
        conditions.append(errors.c.at >= wanted.since)
    if wanted.until is not None:
        conditions.append(errors.c.at <= wanted.until)
    return conditions


def _tallied_within(wanted: ErrorFilter) -> list[sa.ColumnElement[bool]]:
    start = sa.cast(tallies.c.minute * 60, sa.Double)
    conditions = [tallies.c.expires_at > time.time()]
    if wanted.since is not None:
        conditions.append(start > wanted.since - 60)
    if wanted.until is not None:
        conditions.append(start <= wanted.until)
    return conditions


def _newest_first(
    query: "sa.Select[Any]", at: sa.ColumnElement[float], key: sa.ColumnElement[str], wanted: ErrorFilter
) -> "sa.Select[Any]":
    """The key breaks ties, so that a page may end among rows with equal times."""
    if wanted.before is not None:
        last_at, last_key = wanted.before
        query = query.where(at <= last_at, (at < last_at) | (key < storable(last_key)))
    return query.order_by(at.desc(), key.desc()).limit(max(0, wanted.limit))


def _load(connection: sa.Connection, ids: list[str]) -> list[ErrorRecord]:
    query = sa.select(errors.c.id, errors.c.level, errors.c.status, errors.c.request_id, bodies.c.body).join(
        bodies, bodies.c.error_id == errors.c.id
    )
    found = {
        # An amendment changes only the columns.
        row.id: replace(_decode(row.body), level=row.level, status=row.status, request_id=row.request_id)
        for chunk in in_chunks(ids)
        for row in connection.execute(query.where(errors.c.id.in_(chunk)))
    }
    return [found[error_id] for error_id in ids]
