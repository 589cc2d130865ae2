"""The pages that only read."""

import re
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response

from lasthop._diagnosis.reports.alert_wording import title_of
from lasthop._diagnosis.verdicts.ending import BLOCKERS
from lasthop._facts.error_records import LEVELS
from lasthop._facts.errors import NotFound, StoreError
from lasthop._facts.operators.events import EventType
from lasthop._facts.operators.investigations import InvestigationStatus
from lasthop._facts.operators.people import Role
from lasthop._facts.vocabulary import Cause, State
from lasthop.web._access import for_role
from lasthop.web._api import diagnoses, effects, errors, events, runs, tokens, totals
from lasthop.web._filters import (
    DiagnosisQuery,
    ErrorQuery,
    EventQuery,
    OverviewQuery,
    PagedQuery,
    RunQuery,
)
from lasthop.web._pages import charts
from lasthop.web._pages.rendering import redirect, render
from lasthop.web._routing import Route

router = APIRouter(route_class=Route)

_STATES_FROM_THE_AXIS = (
    State.STOPPED,
    State.LOST,
    State.CANCELLED,
    State.PAUSED,
    State.RUNNING,
    State.UNKNOWN,
    State.FINISHED,
)
_RUN_ID = re.compile(r"\b[0-9a-f]{24}(?=(?:[0-9a-f]{8})?\b)|^[0-9a-f]{6,23}$")


@router.get("/")
def overview_page(request: Request, query: Annotated[OverviewQuery, Query()]) -> Response:
    found = totals.get_overview(query)
    return render(
        request,
        "overview.html",
        query=query,
        overview=found,
        by_state=charts.stacked([bucket.states for bucket in found.buckets], _STATES_FROM_THE_AXIS),
        by_blocker=charts.stacked([bucket.blockers for bucket in found.buckets], BLOCKERS),
        decisions=effects.list_decisions(PagedQuery(limit=5)),
        checks=events.alert_checks(),
        has_any_run=bool(found.agents or runs.list_runs(RunQuery(limit=1)).items),
    )


@router.get("/runs")
def runs_page(request: Request, query: Annotated[RunQuery, Query()]) -> Response:
    choices = {"states": State, "blockers": BLOCKERS, "causes": sorted(Cause)}
    return render(request, "runs.html", query=query, page=runs.list_runs(query), **choices)


@router.get("/runs/{run_id}")
def run_page(request: Request, run_id: str) -> Response:
    detail = runs.get_detail(run_id)
    return render(request, "run.html", run=detail, waterfall=charts.laid_out(detail.waterfall))


@router.get("/runs/{run_id}/tape")
def unread_tape_page(request: Request, run_id: str) -> Response:
    """Only a click reads the tape, never a link or a browser's prefetch."""
    return redirect(request, f"/runs/{runs.get_run(run_id).run_id}#tape")


@router.get("/decisions")
def decisions_page(request: Request, query: Annotated[PagedQuery, Query()]) -> Response:
    page, decided = effects.list_decisions(query), effects.lately_decided()
    return render(request, "decisions.html", query=query, page=page, decided=decided, checks=events.alert_checks())


@router.get("/alerts")
def alerts_page(request: Request, query: Annotated[EventQuery, Query()]) -> Response:
    page, checks = events.events_page(request, query, newest_first=True), events.alert_checks()
    return render(request, "alerts.html", query=query, page=page, checks=checks, types=EventType, title_of=title_of)


@router.get("/tokens")
@for_role(Role.ADMIN)
def tokens_page(request: Request) -> Response:
    return render(request, "tokens.html", tokens=tokens.list_tokens(), roles=Role, created=None)


@router.get("/errors")
def error_groups_page(request: Request, query: Annotated[ErrorQuery, Query()]) -> Response:
    return render(request, "errors.html", query=query, page=errors.list_error_groups(query), levels=LEVELS)


@router.get("/errors/records")
def error_records_page(request: Request, query: Annotated[ErrorQuery, Query()]) -> Response:
    return render(request, "errors.html", query=query, page=errors.list_errors(query), levels=LEVELS)


@router.get("/errors/latest")
def latest_error_page(request: Request, query: Annotated[ErrorQuery, Query()]) -> Response:
    for record in errors.list_errors(query.model_copy(update={"limit": 1})).items:
        return redirect(request, f"/errors/{record.id}")
    raise NotFound("No error record matches. It may have expired.")


@router.get("/errors/{error_id}")
def error_page(request: Request, error_id: str) -> Response:
    record = errors.get_error(error_id)
    alike = ErrorQuery(fingerprint=record.fingerprint, limit=10)
    group = next(iter(errors.list_error_groups(alike).items), None)
    return render(request, "error.html", error=record, group=group, alike=errors.list_errors(alike))


@router.get("/diagnoses")
def diagnoses_page(request: Request, query: Annotated[DiagnosisQuery, Query()]) -> Response:
    return render(
        request, "diagnoses.html", query=query, page=diagnoses.list_diagnoses(query), statuses=InvestigationStatus
    )


@router.get("/diagnoses/{diagnosis_id}")
def diagnosis_page(request: Request, diagnosis_id: diagnoses.PathId) -> Response:
    return render(request, "diagnosis.html", case=diagnoses.get_diagnosis(diagnosis_id), statuses=InvestigationStatus)


@router.get("/find")
def find(request: Request, q: str = "") -> Response:
    """Takes what an operator was sent: a debug report, a line of one, or any id."""
    for run_id in _RUN_ID.findall(q.strip())[:5]:
        with suppress(NotFound):
            return redirect(request, f"/runs/{runs.get_run(run_id).run_id}")
        with suppress(NotFound, StoreError):
            return redirect(request, f"/errors/{errors.get_error(run_id).id}")
    text = q.strip()[:500]
    if not text:
        return redirect(request, "/runs")
    for field in ("session", "agent", "task"):
        if runs.list_runs(RunQuery.model_validate({field: text, "limit": 1})).items:
            return redirect(request, f"/runs?{urlencode({field: text})}")
    field = "request_id" if errors.list_errors(ErrorQuery(request_id=text, limit=1)).items else "text"
    return redirect(request, f"/errors/records?{urlencode({field: text})}")
