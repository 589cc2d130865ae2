"""An open store: the one door through which the rest of Lasthop reaches SQL."""

from collections import Counter
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from lasthop._diagnosis.reducer import Diagnosis, TaskReducer
from lasthop._facts.errors import StoreError
from lasthop._facts.records import Batch, Intent, RunFilter, RunHeader, Settlement
from lasthop._store import journal, ledger, queries, retention
from lasthop._store.database import Database
from lasthop._store.fork_gate import fork_gate
from lasthop._store.location import Location
from lasthop._store.migrate import migrate
from lasthop._store.registry import Numbers
from lasthop._store.schema import REVISION, settings


class Store:
    def __init__(self, location: Location, lost_after: float | None = None) -> None:
        self._lost_after = lost_after
        with fork_gate:
            self._database = _database_at(location)
        try:
            migrate(self._database)
            with self._database.read() as connection:
                secret = connection.execute(sa.select(settings.c.value).where(settings.c.name == "secret")).scalar_one()
        except BaseException:
            self._database.close()
            raise
        self._secret = bytes.fromhex(secret)

    def close(self) -> None:
        self._database.close()

    def append(self, batch: Batch) -> Numbers:
        return journal.append(self._database, batch)

    def beat(self, run_ids: Sequence[str]) -> None:
        journal.beat(self._database, run_ids)

    def cancel_session(self, session: str, by: str) -> None:
        journal.cancel_session(self._database, session, by)

    def cancelled_runs(self, run_ids: Sequence[str]) -> dict[str, str]:
        return journal.cancelled_runs(self._database, run_ids)

    def begin_effect(self, intent: Intent, new_runs: Sequence[RunHeader], timeout: float) -> Numbers:
        return ledger.begin(self._database, self._secret, intent, new_runs, timeout)

    def settle_effect(self, settlement: Settlement, timeout: float) -> None:
        # Not synced: a result that a power cut loses leaves the write in doubt, which is safe.
        with self._database.write(timeout) as connection:
            ledger.settle(connection, settlement)

    def diagnose(self, wanted: RunFilter) -> list[Diagnosis]:
        """The matching runs, newest first."""
        with self._database.read() as connection:
            silent = queries.is_silent(self._database.now(connection), self._lost_after)
            found = queries.find_runs(connection, wanted, silent)
            tasks = queries.load_tasks(connection, list({key for _, key in found}), silent)
        reducers = {key: TaskReducer(task) for key, task in tasks.items()}
        return [reducers[key].diagnose(run_id) for run_id, key in found]

    def prune_steps(self, keep_s: float) -> Iterator[Counter[str]]:
        return retention.prune_steps(self._database, keep_s)

    def last_pruned(self) -> float | None:
        return retention.last_pruned(self._database)

    def describe(self) -> str:
        """Takes the write lock, so it also shows that the store can be written."""
        with self._database.write() as connection:
            connection.execute(sa.update(settings).where(settings.c.name == "secret").values(name="secret"))
            return f"{self._database.version(connection)}, schema {REVISION}"

    def health(self) -> dict[str, int]:
        with self._database.read() as connection:
            return queries.health(connection, queries.is_silent(self._database.now(connection), self._lost_after))


def _database_at(location: Location) -> Database:
    if location.path is not None:
        from lasthop._store.sqlite import SQLite

        return SQLite(location)
    try:
        from lasthop._store.postgresql import PostgreSQL
    except ImportError as error:
        raise StoreError(f"PostgreSQL needs psycopg: install Lasthop with its [postgres] extra ({error.msg})") from None
    return PostgreSQL(location)
