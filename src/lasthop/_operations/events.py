"""The feed of events, and whether alerts are getting through."""

from typing import TYPE_CHECKING

from lasthop._diagnosis.reports.alert_wording import AlertCheck, alert_checks
from lasthop._facts.operators.events import EventType, types_matching
from lasthop._facts.records import EffectFilter
from lasthop._operations.effects import EffectRow

if TYPE_CHECKING:
    from lasthop._store.events.feed import Placed
    from lasthop._store.store import Store


def feed(
    store: "Store", position: int | None, types: list[str], agent: str | None, limit: int, *, newest_first: bool
) -> "list[Placed]":
    """From that position on, in either direction."""
    wanted = types_matching(types) if types else []
    if newest_first:
        return store.events.before(position, wanted, agent, limit)
    return store.events.after(position or 0, wanted, agent, limit)


def lately_decided(store: "Store", limit: int) -> list[EffectRow]:
    made = store.events.before(None, [EventType.DECISION_MADE.value], None, limit)
    ids = dict.fromkeys(event.data["effect_id"] for _, event in made)
    return [row for each in ids for row in store.ledger.find(EffectFilter(id_prefix=each)) if row[0].decision]


def checks(store: "Store") -> list[AlertCheck]:
    now, sweeps = store.sweeps.statuses()
    return alert_checks(sweeps, store.deliveries.statuses(), now)


def console_url(store: "Store") -> str | None:
    """As the latest server to know it has said."""
    return store.sweeps.console_url()
