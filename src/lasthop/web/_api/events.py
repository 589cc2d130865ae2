"""The feed of what needs attention."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from lasthop._alerts import watch
from lasthop._diagnosis.reports.alert_wording import AlertCheck, EventView, event_view
from lasthop._operations import events
from lasthop.web._addresses import console_url
from lasthop.web._filters import EventQuery
from lasthop.web._paging import Page
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route, tags=["events"])


@router.get("/events")
def list_events(request: Request, query: Annotated[EventQuery, Query()]) -> Page[EventView]:
    """Oldest first. Every page that is not empty has a cursor: keep the latest, and ask again with it later."""
    return events_page(request, query, newest_first=False)


def events_page(request: Request, query: EventQuery, *, newest_first: bool) -> Page[EventView]:
    opened, position = store(), int(query.before[0]) if query.before else None
    watch.of_this_process().catch_up()
    found = events.feed(opened, position, query.type, query.agent, query.limit, newest_first=newest_first)
    may_have_more = found and (not newest_first or len(found) == query.limit)
    views = [event_view(event, console_url(request)) for _, event in found]
    return Page(views, f"{found[-1][0]}_{found[-1][1].id}" if may_have_more else None)


def alert_checks() -> list[AlertCheck]:
    return events.checks(store())
