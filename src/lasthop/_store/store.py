"""An open store: the one door through which the rest of Lasthop reaches SQL."""

from collections.abc import Callable

import sqlalchemy as sa

from lasthop._store.agents.statuses import Agents
from lasthop._store.agents.tasks import AgentTasks
from lasthop._store.agents.wakes import Wakes
from lasthop._store.agents.workers import Workers
from lasthop._store.db.dialects import database_at
from lasthop._store.db.fork_barrier import fork_barrier
from lasthop._store.db.location import Location
from lasthop._store.decisions import Decisions
from lasthop._store.events.deliveries import Deliveries
from lasthop._store.events.feed import Feed
from lasthop._store.ledger.area import Ledger
from lasthop._store.ledger.meters import Meters
from lasthop._store.ledger.pins import Pins
from lasthop._store.ledger.tapes import Tapes
from lasthop._store.people import People
from lasthop._store.retention import Retention
from lasthop._store.rollups.totals import Rollups
from lasthop._store.run_search import Runs
from lasthop._store.runs.investigations import Investigations
from lasthop._store.runs.journal import Journal
from lasthop._store.runs.notices import Notices
from lasthop._store.runs.receipts import Receipts
from lasthop._store.runs.surges import Surges
from lasthop._store.runs.traces import Traces
from lasthop._store.schema.area import Secret
from lasthop._store.schema.migrate import migrate
from lasthop._store.schema.rights import check_rights
from lasthop._store.schema.tables import REVISION, settings
from lasthop._store.sessions import Sessions
from lasthop._store.sweeps import Sweeps


class Store:
    """An open store, with one object for each of its areas. Every method raises `StoreError` in an outage."""

    def __init__(
        self, location: Location, lost_after: float | None = None, on_answer: Callable[[], None] = lambda: None
    ) -> None:
        """`on_answer` is called once the database has answered, before any tables are made or changed."""
        self.location = location
        with fork_barrier:
            self._database = database_at(location)
        try:
            migrate(self._database, on_answer=on_answer)
            with self._database.read() as connection:
                key = connection.execute(sa.select(settings.c.value).where(settings.c.name == "secret")).scalar_one()
        except BaseException:
            self._database.close()
            raise
        self.secret = Secret(bytes.fromhex(key))
        shared = (self._database, self.secret, lost_after)
        self.journal = Journal(*shared)
        self.runs = Runs(*shared)
        self.ledger = Ledger(*shared)
        self.decisions = Decisions(*shared)
        self.tapes = Tapes(*shared)
        self.meters = Meters(*shared)
        self.pins = Pins(*shared)
        self.sessions = Sessions(*shared)
        self.notices = Notices(*shared)
        self.receipts = Receipts(*shared)
        self.traces = Traces(*shared)
        self.investigations = Investigations(*shared)
        self.rollups = Rollups(*shared)
        self.retention = Retention(*shared)
        self.agents = Agents(*shared)
        self.agent_tasks = AgentTasks(*shared)
        self.wakes = Wakes(*shared)
        self.workers = Workers(*shared)
        self.events = Feed(*shared)
        self.deliveries = Deliveries(*shared)
        self.sweeps = Sweeps(*shared)
        self.surges = Surges(*shared)
        self.people = People(*shared)

    def close(self) -> None:
        self._database.close()

    def describe(self) -> str:
        """Takes the write lock, so it also shows that the store can be written."""
        with self._database.write() as connection:
            check_rights(self.location, connection)
            connection.execute(sa.update(settings).where(settings.c.name == "secret").values(name="secret"))
            return f"{self._database.version(connection)}, schema {REVISION}"

    def ping(self) -> None:
        with self._database.read(timeout=5) as connection:
            connection.execute(sa.select(settings.c.name).limit(1))
