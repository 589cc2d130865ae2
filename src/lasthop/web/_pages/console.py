"""The pages that only read."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from lasthop._diagnosis.reports.alert_wording import title_of
from lasthop._diagnosis.verdicts.ending import BLOCKERS
from lasthop._facts.error_records import LEVELS
from lasthop._facts.errors import NotFound, StoreError
from lasthop._facts.operators.events import EventType
from lasthop._facts.operators.investigations import InvestigationStatus
from lasthop._facts.operators.people import Role
from lasthop._facts.vocabulary import Cause, FindingCode, State
from lasthop.web._access import for_role
from lasthop.web._api import diagnoses, effects, errors, events, runs, tasks, tokens, totals
from lasthop.web._filters import (
    DiagnosisQuery,
    ErrorQuery,
    EventQuery,
    OverviewQuery,
    PagedQuery,
    RunQuery,
    TaskQuery,
)
from lasthop.web._pages import charts
from lasthop.web._pages.filtering import filtered_page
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
def runs_page(request: Request) -> Response:
    def look_up(query: RunQuery) -> dict[str, Any]:
        about = DiagnosisQuery(session=query.session, task=query.task)
        saved = diagnoses.list_diagnoses(about).items if query.session or query.task else []
        return {"page": runs.list_runs(query), "total": runs.count_runs(query), "diagnoses": saved}

    choices = {"states": State, "blockers": BLOCKERS, "causes": sorted(Cause), "findings": sorted(FindingCode)}
    return filtered_page(request, "runs.html", RunQuery, look_up, **choices)


@router.get("/session")
def session_page(request: Request, id: str, cursor: str = "") -> Response:
    """Its id is not in the path, where a browser would take one such as ".." for a step."""
    query = TaskQuery.model_validate({"session": id, "cursor": cursor})
    saved = diagnoses.list_diagnoses(DiagnosisQuery(session=id)).items
    return render(request, "session.html", query=query, page=tasks.list_tasks(query), diagnoses=saved)


@router.get("/runs/{run_id}")
def run_page(request: Request, run_id: str) -> Response:
    detail = runs.get_detail(run_id)
    return render(request, "run.html", run=detail, waterfall=charts.laid_out(detail.waterfall))


@router.get("/decisions")
def decisions_page(request: Request, query: Annotated[PagedQuery, Query()]) -> Response:
    page, decided = effects.list_decisions(query), effects.lately_decided()
    return render(request, "decisions.html", query=query, page=page, decided=decided, checks=events.alert_checks())


@router.get("/alerts")
def alerts_page(request: Request) -> Response:
    def look_up(query: EventQuery) -> dict[str, Any]:
        return {"page": events.events_page(request, query, newest_first=True)}

    fixed = {"checks": events.alert_checks(), "types": EventType, "title_of": title_of}
    return filtered_page(request, "alerts.html", EventQuery, look_up, **fixed)


@router.get("/tokens")
@for_role(Role.ADMIN)
def tokens_page(request: Request) -> Response:
    return render(request, "tokens.html", tokens=tokens.list_tokens(), roles=Role, created=None)


@router.get("/errors")
def error_groups_page(request: Request) -> Response:
    return _errors_page(request, errors.list_error_groups)


@router.get("/errors/records")
def error_records_page(request: Request) -> Response:
    return _errors_page(request, errors.list_errors)


def _errors_page(request: Request, look_up: Callable[[ErrorQuery], object]) -> Response:
    return filtered_page(request, "errors.html", ErrorQuery, lambda query: {"page": look_up(query)}, levels=LEVELS)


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
    saved = []
    with suppress(StoreError):  # errors are wanted most when the store is away
        saved = diagnoses.list_diagnoses(DiagnosisQuery(fingerprint=record.fingerprint)).items
    return render(request, "error.html", error=record, group=group, alike=errors.list_errors(alike), diagnoses=saved)


@router.get("/diagnoses")
def diagnoses_page(request: Request, query: Annotated[DiagnosisQuery, Query()]) -> Response:
    return render(
        request, "diagnoses.html", query=query, page=diagnoses.list_diagnoses(query), statuses=InvestigationStatus
    )


@router.get("/diagnoses/{diagnosis_id}")
def diagnosis_page(request: Request, diagnosis_id: diagnoses.PathId) -> Response:
    return render(request, "diagnosis.html", case=diagnoses.get_diagnosis(diagnosis_id), statuses=InvestigationStatus)
