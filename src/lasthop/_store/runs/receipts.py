"""The clients' acknowledgements."""

from collections.abc import Sequence

import sqlalchemy as sa

from lasthop._facts.facts import RevisionStep
from lasthop._facts.receipts import Claim
from lasthop._facts.records import RunHeader
from lasthop._store.db.database import Database
from lasthop._store.runs.queries import headers_of, load_facts
from lasthop._store.schema.tables import receipts


def emissions(connection: sa.Connection, claim: Claim) -> tuple[RunHeader | None, list[RevisionStep]]:
    facts = load_facts(connection, [claim.run_id])[claim.run_id]
    header = headers_of(connection, [claim.run_id]).get(claim.run_id)
    return header, [fact for fact in facts if isinstance(fact, RevisionStep)]


def save(database: Database, connection: sa.Connection, task_key: str, revisions: Sequence[str], step: str) -> None:
    now = database.now(connection)
    rows = [
        {"task_key": task_key, "revision": revision, "step": step, "at": now} for revision in sorted(set(revisions))
    ]
    connection.execute(database.insert(receipts).on_conflict_do_nothing(), rows)
