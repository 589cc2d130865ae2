"""The Cost page."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from lasthop._diagnosis.reports.costs import shown_costs
from lasthop._facts.moments import DAY_S, iso_time
from lasthop.web._api import totals
from lasthop.web._filters import CostQuery
from lasthop.web._pages import charts
from lasthop.web._pages.rendering import render
from lasthop.web._routing import Route

router = APIRouter(route_class=Route)


@router.get("/cost")
def cost_page(request: Request, query: Annotated[CostQuery, Query()]) -> Response:
    report, first = totals.get_cost(query), totals.first_day(query.days)
    days = [iso_time(first + place * DAY_S)[:10] for place in range(query.days)]
    models = [row.name for row in sorted(report.by_model, key=lambda row: -(row.cost_usd or 0)) if row.cost_usd]
    plot = charts.stacked([report.daily_cost_by_model.get(day, {}) for day in days], models)
    return render(
        request, "cost.html", query=query, report=report, days=days, models=models, plot=plot, shown_costs=shown_costs
    )
