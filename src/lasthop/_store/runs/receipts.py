"""The clients' acknowledgements."""

from collections.abc import Sequence

from lasthop._facts.facts import RevisionStep
from lasthop._facts.records import RunHeader
from lasthop._store.ledger.numbering import headers_of
from lasthop._store.runs.queries import load_facts
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import receipts


class Receipts(Area):
    def emissions(self, run_id: str) -> tuple[RunHeader | None, list[RevisionStep]]:
        with self._database.read() as connection:
            facts, header = load_facts(connection, [run_id])[run_id], headers_of(connection, [run_id]).get(run_id)
        return header, [fact for fact in facts if isinstance(fact, RevisionStep)]

    def acknowledge(self, task_key: str, revisions: Sequence[str], step: str) -> None:
        with self._database.write() as connection:
            row = {"task_key": task_key, "step": step, "at": self._database.now(connection)}
            rows = [{**row, "revision": revision} for revision in sorted(set(revisions))]
            connection.execute(self._database.insert(receipts).on_conflict_do_nothing(), rows)
