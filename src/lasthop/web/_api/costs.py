"""Cost per completed task, and outcomes by served model."""

import time
from typing import Annotated

from fastapi import APIRouter, Query

from lasthop._diagnosis.reports.costs import CostReport
from lasthop._facts.moments import DAY_S
from lasthop._operations import totals
from lasthop.web._filters import CostQuery
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route, tags=["cost"])


@router.get("/cost")
def get_cost(query: Annotated[CostQuery, Query()]) -> CostReport:
    """The same object as `lasthop cost --json`."""
    return totals.costs(store(), first_day(query.days), query.agent)


def first_day(days: int) -> float:
    return (time.time() // DAY_S + 1 - days) * DAY_S
