"""`store.deliveries`. Any process that has a destination may serve it, and each alert is claimed by one at a time."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import sqlalchemy as sa

from lasthop._facts.moments import DAY_S
from lasthop._facts.operators.events import Delivery, DestinationStatus, FeedEvent, Gathering
from lasthop._store.events.feed import LATEST_POSITION, all_after, decode_event, placed
from lasthop._store.schema.area import Area
from lasthop._store.schema.tables import deliveries, destinations, events

CLAIM_S = 10.0
"""A claim that is not renewed for this long is a dead process's."""
CATCH_UP_S = 3600
"""A new destination gets the events of this last while too."""
GIVE_UP_AFTER_S = 3 * DAY_S
_LONGEST_DELAY_S = 300
_SEEN_EVERY_S = 20
_STEP = 1000

Plan = Callable[[dict[str, Gathering], list[FeedEvent], float], list[FeedEvent]]
"""Takes the new events into the gatherings, at this time, and gives the alerts that are ready."""
_decode_gatherings = msgspec.json.Decoder(dict[str, Gathering]).decode
_STANDING = sa.select(
    *destinations.c["id", "gatherings", "seen_at"],
    (destinations.c.position < sa.func.coalesce(LATEST_POSITION.scalar_subquery(), 0)).label("is_behind"),
    sa.select(sa.func.min(deliveries.c.due_at)).where(deliveries.c.destination == destinations.c.id).label("due_at"),
)


class Deliveries(Area):
    def plan(self, named: Mapping[str, tuple[str, Plan]]) -> set[str]:
        """Moves each destination, given by id with its name, along the feed. Gives those that have an alert due."""
        with self._database.read() as connection:
            now, rows = self._database.now(connection), {row.id: row for row in connection.execute(_STANDING)}
        due = {row.id for row in rows.values() if row.due_at is not None and row.due_at <= now}
        for destination, (name, plan) in named.items():
            row = rows.get(destination)
            is_quiet = row and not row.is_behind and abs(now - row.seen_at) < _SEEN_EVERY_S
            if not (row and is_quiet and not plan(_decode_gatherings(row.gatherings), [], now)):
                due |= {destination} if self._plan(destination, name, plan) else set()
        return due & named.keys()

    def claim(self, destination: str) -> Delivery | None:
        """The oldest alert that is due."""
        with self._database.write() as connection:
            now, is_its = self._database.now(connection), deliveries.c.destination == destination
            due = sa.select(*deliveries.c["id", "body", "attempts"]).where(is_its, deliveries.c.due_at <= now)
            oldest = due.order_by(deliveries.c.due_at).limit(1).with_for_update(skip_locked=True)
            if (row := connection.execute(oldest).first()) is None:
                return None
            claim = sa.update(deliveries).where(is_its, deliveries.c.id == row.id)
            connection.execute(claim.values(due_at=now + CLAIM_S, attempts=row.attempts + 1, is_claimed=True))
        return Delivery(destination, decode_event(row.body), row.attempts + 1)

    def renew(self, delivery: Delivery) -> None:
        with self._database.write() as connection:
            its = sa.update(deliveries).where(*_is_claim(delivery))
            connection.execute(its.values(due_at=self._database.now(connection) + CLAIM_S))

    def succeeded(self, delivery: Delivery) -> None:
        is_its, it = deliveries.c.destination == delivery.destination, destinations.c.id == delivery.destination
        with self._database.write(synced=True) as connection:
            now = self._database.now(connection)
            was_failing = connection.scalar(sa.select(destinations.c.failing_since).where(it).with_for_update())
            connection.execute(
                sa.update(destinations).where(it).values(delivered_at=now, failing_since=None, error=None)
            )
            connection.execute(sa.delete(deliveries).where(is_its, deliveries.c.id == delivery.alert.id))
            if was_failing:  # it is back, so the others need not sit out their waits
                waits = sa.update(deliveries).where(is_its, ~deliveries.c.is_claimed, deliveries.c.due_at > now)
                connection.execute(waits.values(due_at=deliveries.c.created_at))

    def failed(self, delivery: Delivery, error: str) -> None:
        with self._database.write() as connection:
            now, it = self._database.now(connection), destinations.c.id == delivery.destination
            since = sa.func.coalesce(destinations.c.failing_since, now)
            connection.execute(sa.update(destinations).where(it).values(failing_since=since, error=error))
            again_at = now + min(2.0 ** min(delivery.attempts - 1, 20), _LONGEST_DELAY_S)
            due_at = sa.case((deliveries.c.created_at > now - GIVE_UP_AFTER_S, again_at))
            connection.execute(
                sa.update(deliveries).where(*_is_claim(delivery)).values(due_at=due_at, is_claimed=False)
            )

    def statuses(self) -> list[DestinationStatus]:
        def count(condition: sa.ColumnElement[bool]) -> sa.ScalarSelect[int]:
            is_its = deliveries.c.destination == destinations.c.id
            return sa.select(sa.func.count()).where(is_its, condition).scalar_subquery()

        columns = destinations.c["name", "seen_at", "delivered_at", "failing_since", "error"]
        waiting, given_up = count(deliveries.c.due_at.is_not(None)), count(deliveries.c.due_at.is_(None))
        query: Any = sa.select(*columns, waiting, given_up)
        with self._database.read() as connection:
            return [DestinationStatus(*row) for row in connection.execute(query.order_by(destinations.c.name))]

    def _plan(self, destination: str, name: str, plan: Plan) -> bool:
        it = destinations.c.id == destination
        with self._database.write() as connection:
            self._database.lock(connection, [f"destination:{destination}"])
            now = self._database.now(connection)
            if not connection.scalar(sa.select(sa.exists().where(it))):
                old = sa.select(sa.func.max(events.c.position)).where(events.c.added_at < now - CATCH_UP_S)
                first = {"position": connection.scalar(old) or 0, "gatherings": "{}"}
                connection.execute(sa.insert(destinations).values(id=destination, name=name, seen_at=now, **first))
            position, stored = connection.execute(sa.select(*destinations.c["position", "gatherings"]).where(it)).one()
            new, gatherings = placed(connection, all_after(position), _STEP), _decode_gatherings(stored)
            alerts = plan(gatherings, [event for _, event in new], now)
            moved = {
                "position": new[-1][0] if new else position,
                "gatherings": msgspec.json.encode(gatherings).decode(),
            }
            connection.execute(sa.update(destinations).where(it).values(name=name, seen_at=now, **moved))
            if alerts:
                # A microsecond apart, so that they are sent in their order.
                times = (now - (len(alerts) - place) / 1e6 for place in range(len(alerts)))
                rows = [_row(destination, alert, at) for alert, at in zip(alerts, times, strict=True)]
                connection.execute(sa.insert(deliveries), rows)
        return bool(alerts)


def _row(destination: str, alert: FeedEvent, at: float) -> dict[str, object]:
    unsent = {"created_at": at, "due_at": at, "attempts": 0, "is_claimed": False}
    return {"destination": destination, "id": alert.id, "body": msgspec.json.encode(alert).decode(), **unsent}


def _is_claim(delivery: Delivery) -> list[sa.ColumnElement[bool]]:
    return [
        deliveries.c.destination == delivery.destination,
        deliveries.c.id == delivery.alert.id,
        deliveries.c.attempts == delivery.attempts,
    ]
