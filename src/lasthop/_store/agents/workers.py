"""The workers' heartbeats."""

import msgspec
import sqlalchemy as sa

from lasthop._facts.wakes import WorkerRecord
from lasthop._store.db.liveness import is_dead
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import workers

_decode = msgspec.json.Decoder(WorkerRecord).decode


class Workers(Area):
    def beat(self, worker: WorkerRecord, swept_ago_s: float) -> None:
        """Its times are set here, on the store's clock."""
        with self._database.write() as connection:
            now = self._database.now(connection)
            body = msgspec.json.encode(msgspec.structs.replace(worker, heartbeat_at=now, swept_at=now - swept_ago_s))
            self._database.upsert(connection, workers, id=worker.id, body=body.decode())

    def remove(self, worker_id: str) -> None:
        with self._database.write() as connection:
            connection.execute(sa.delete(workers).where(workers.c.id == worker_id))

    def alive_and_lost(self) -> tuple[list[WorkerRecord], list[WorkerRecord]]:
        with self._database.read() as connection:
            return alive_and_lost(connection, self._database.now(connection))


def alive_and_lost(connection: sa.Connection, now: float) -> tuple[list[WorkerRecord], list[WorkerRecord]]:
    known = list(map(_decode, connection.scalars(sa.select(workers.c.body))))
    lost = [each for each in known if each.heartbeat_at + each.lost_after < now or is_dead(each.process)]
    return [each for each in known if each not in lost], lost
