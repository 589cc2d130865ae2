"""An agent's timer: an interval, or a cron expression in a time zone."""

import math
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from croniter import croniter

from lasthop._facts.moments import length_of
from lasthop._facts.wakes import Timer
from lasthop._runtime.base.arguments import is_number

_SHORTEST_S = 0.1
_HOURS = 1


def checked_timer(session: str, every: float | timedelta | str, timezone: str) -> Timer:
    try:
        ZoneInfo(timezone)
    except (KeyError, ValueError, TypeError, OSError):
        raise ValueError(f"timezone must be a name such as 'Europe/Berlin', not {timezone!r}") from None
    given = every.total_seconds() if isinstance(every, timedelta) else every
    given = (length_of(given) or given) if isinstance(given, str) else given
    if isinstance(given, str):
        timer = Timer(session, given, timezone)
        try:
            first_slot(timer, datetime.now().timestamp())
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"every={every!r} is neither a length such as '30s' or '5m', nor a cron expression that ever fires, "
                f"such as '0 9 * * 1-5' ({error})"
            ) from None
        return timer
    if not is_number(given) or not _SHORTEST_S <= given < math.inf:
        raise ValueError(f"every must be at least {_SHORTEST_S} seconds, or a cron expression; not {every!r}")
    return Timer(session, float(given), timezone)


def first_slot(timer: Timer, now: float) -> float:
    return slot_after(timer, now, now)


def slot_after(timer: Timer, slot: float, now: float) -> float:
    """The first slot after `now`. An interval keeps the rhythm of `slot`."""
    if not isinstance(timer.every, str):
        return slot + ((now - slot) // timer.every + 1) * timer.every
    zone = ZoneInfo(timer.timezone)
    slots = croniter(timer.every, datetime.fromtimestamp(now, zone), second_at_beginning=True)
    at = float(slots.get_next(float))
    # When the clocks go back an hour comes twice. As in cron, only a schedule for every hour fires in both.
    while slots.expanded[_HOURS] != ["*"] and datetime.fromtimestamp(at, zone).fold:
        at = float(slots.get_next(float))
    return at
