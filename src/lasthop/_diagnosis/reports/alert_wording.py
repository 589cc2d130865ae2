"""An event as programs and people get it, and whether alerts are getting through."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from msgspec import Struct

from lasthop._diagnosis.verdicts.phrases import counted, duration
from lasthop._facts.causes import describe
from lasthop._facts.moments import iso_time
from lasthop._facts.operators.events import DestinationStatus, EventType, FeedEvent, SweepStatus

_SILENT_AFTER_S = 60
# For one event, and for a storm.
_TITLES = {
    EventType.DECISION_NEEDED: (
        "A write of {agent} waits for a decision",
        "{count} writes of {agent} wait for decisions",
    ),
    EventType.DECISION_MADE: ("{decided_by} decided on a write of {agent}: {decision}", ""),
    EventType.DECISION_TAKEN_BACK: ("{decided_by} took back a decision on a write of {agent}", ""),
    EventType.RUN_STOPPED: ("A run of {agent} stopped: {cause}", "{count} runs of {agent} stopped: {cause}"),
    EventType.RUN_LOST: ("A run of {agent} is lost", "{count} runs of {agent} are lost"),
    EventType.DEAD_LETTER_ADDED: ("{agent} gave up on a task: {cause}", "{agent} gave up on {count} tasks: {cause}"),
    EventType.AGENT_OVERDUE: ("{agent} is overdue", "{agent} is overdue in {count} sessions"),
    EventType.ERROR_GROUP_ADDED: ("A new kind of error: {error_type}", "{count} new kinds of error"),
    EventType.SURGE_DETECTED: ("A surge in {agent}: {trouble} in {runs} runs", "{count} surges in {agent}"),
    EventType.ALERT_TEST: ("This is a test alert", ""),
}
_LISTED = ("session", "task", "tool", "location")


class EventView(Struct, frozen=True):
    id: str
    type: str
    timestamp: str
    data: dict[str, Any]
    """Ids, codes and `url`, its page in the console. An alert for a storm has a `count`."""


class AlertCheck(NamedTuple):
    status: str
    """`ok`, `warning`, `failed`, or `off` if there is no destination."""
    detail: str


def event_view(event: FeedEvent, console_url: str) -> EventView:
    return EventView(event.id, event.type, iso_time(event.at), event.data | {"url": console_url + event.path})


def title_of(event: EventView) -> str:
    data, cause = event.data, describe(event.data.get("cause")).label
    words = {name: str(value) for name, value in data.items()} | {
        "cause": cause,
        "decision": str(data.get("decision")).replace("_", " "),
        "error_type": data.get("error_type") or f"a logged {data.get('level')}",
        "trouble": data.get("finding", cause),
    }
    return _TITLES[EventType(event.type)]["count" in data].format_map(words)


def as_message(event: EventView) -> tuple[str, str]:
    """A title and a body. A user may have chosen an id, so none of it can be a chat's markup or mention."""
    data = {
        name: _inert(value) if name in (*_LISTED, "agent") and value else value for name, value in event.data.items()
    }
    lines = [f"{name.capitalize()}: {data[name]}" for name in _LISTED if data.get(name)]
    title = title_of(EventView(event.id, event.type, event.timestamp, data))
    return f"Lasthop: {title}", "\n".join([*lines, data["url"]])


def alert_checks(
    sweeps: Sequence[SweepStatus], destinations: Sequence[DestinationStatus], now: float
) -> list[AlertCheck]:
    """`sweeps` are latest first."""
    live = [each for each in sweeps if now - each.at < _SILENT_AFTER_S]
    checks = [
        AlertCheck("failed", f"Looking for new events fails in {each.process}: {each.error}")
        for each in live
        if each.error
    ]
    if not destinations:
        cure = "Set LASTHOP_WEBHOOK_URL or LASTHOP_ALERT_URLS for a server or a worker."
        return [*checks, AlertCheck("off", f"Nobody is told when a write waits for a decision. {cure}")]
    if not live:
        since = f" for {duration(now - sweeps[0].at)}" if sweeps else ""
        problem = f"No server or worker has looked for new events{since}, so no alert is sent."
        checks.append(AlertCheck("failed", f"{problem} Start `lasthop serve` or `lasthop worker`."))
    return [*checks, *(_of_destination(each, now) for each in destinations)]


def _of_destination(it: DestinationStatus, now: float) -> AlertCheck:
    waiting = f"{counted(it.waiting, 'alert')} waiting"
    if now - it.seen_at >= _SILENT_AFTER_S:
        unused = f"no server or worker has run with this destination for {duration(now - it.seen_at)}"
        return AlertCheck("warning", f"{it.name}: {unused}; {waiting}")
    if it.failing_since is not None:
        return AlertCheck(
            "failed", f"{it.name} has failed for {duration(now - it.failing_since)}, {waiting}: {it.error}"
        )
    if it.given_up:
        return AlertCheck("warning", f"{it.name}: {counted(it.given_up, 'alert')} could not be delivered in three days")
    latest = f"last delivered {duration(now - it.delivered_at)} ago" if it.delivered_at else "nothing delivered yet"
    return AlertCheck("ok", f"{it.name}: {latest}")


def _inert(text: str) -> str:
    return re.sub(r"[^\w .,:/#+=-]|(?<=:)/", lambda match: quote(match[0], safe="", errors="replace"), text)
