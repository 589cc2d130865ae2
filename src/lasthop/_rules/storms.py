"""When events become alerts. A storm of events of one type, agent and cause becomes one alert with a count."""

from collections.abc import Iterable
from typing import NamedTuple

from lasthop._facts.operators.events import EventType, FeedEvent, Gathering

SINGLY = 5
"""So many alerts of one kind are sent one by one within a window."""
WINDOW_S = 300


class _Patience(NamedTuple):
    until_quiet_for_s: float
    at_most_s: float

    def has_run_out(self, gathering: Gathering, now: float) -> bool:
        # Not within these spans also once the clock has been set back.
        is_quiet = not 0 <= now - gathering.latest_at < self.until_quiet_for_s
        return is_quiet or now - gathering.opened_at >= self.at_most_s


_FOR_A_FEW, _FOR_A_STORM = _Patience(2, 10), _Patience(10, 60)
# Programs act on each of these, and people cannot make a storm of them.
_NEVER_GATHERED = (EventType.DECISION_MADE, EventType.DECISION_TAKEN_BACK)


def alerts_from(gatherings: dict[str, Gathering], events: Iterable[FeedEvent], now: float) -> list[FeedEvent]:
    """Takes the events into `gatherings`, and takes out of those what is ready to be sent."""
    ready = []
    for event in events:
        if event.type in _NEVER_GATHERED:
            ready.append(event)
        else:
            _gather(gatherings.setdefault(_kind_of(event), Gathering()), event, now)
    for kind, gathering in list(gatherings.items()):
        gathering.sent_at = [at for at in gathering.sent_at if 0 <= now - at < WINDOW_S]
        is_after_a_storm = 0 <= now - gathering.storm_sent_at < WINDOW_S
        if gathering.count and not is_after_a_storm:
            ready += _released(gathering, now)
        elif not (gathering.sent_at or is_after_a_storm):
            del gatherings[kind]
    return sorted(ready, key=lambda alert: alert.at)


def _kind_of(event: FeedEvent) -> str:
    if event.type == EventType.ERROR_GROUP_ADDED:
        return event.type
    return repr([event.type, *map(event.data.get, ("agent", "cause", "finding"))])


def _gather(gathering: Gathering, event: FeedEvent, now: float) -> None:
    if not gathering.count:
        gathering.opened_at, gathering.shared = now, event.data
    gathering.shared = {name: value for name, value in gathering.shared.items() if event.data.get(name) == value}
    gathering.first = [*gathering.first, event][:SINGLY]
    gathering.count, gathering.latest_at = gathering.count + 1, now


def _released(gathering: Gathering, now: float) -> list[FeedEvent]:
    is_storm = gathering.count + len(gathering.sent_at) > SINGLY
    if not (_FOR_A_STORM if is_storm else _FOR_A_FEW).has_run_out(gathering, now):
        return []
    alerts = gathering.first
    if not is_storm:
        gathering.sent_at += [now] * gathering.count
    else:
        gathering.storm_sent_at = now
        if gathering.count > 1:
            first, data = alerts[0], gathering.shared | {"count": gathering.count}
            alerts = [FeedEvent(first.id.replace("evt_", "storm_"), first.type, first.at, data, _list_of(first))]
    gathering.first, gathering.count, gathering.shared = [], 0, {}
    return alerts


def _list_of(event: FeedEvent) -> str:
    return "/decisions" if event.type == EventType.DECISION_NEEDED else f"/alerts?type={event.type}"
