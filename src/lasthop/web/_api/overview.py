"""Runs by state and by blocking stage over time, and their top causes."""

from typing import Annotated

from fastapi import APIRouter, Query

from lasthop._operations import totals
from lasthop._operations.totals import Overview
from lasthop.web._filters import OverviewQuery
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route, tags=["runs"])


@router.get("/overview")
def get_overview(query: Annotated[OverviewQuery, Query()]) -> Overview:
    return totals.overview(store(), query.window, query.agent)
