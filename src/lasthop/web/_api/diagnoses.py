"""Saved investigations: a snapshot of what was observed, and what people make of it."""

from typing import Annotated, Literal
from urllib.parse import parse_qs, unquote_plus

from fastapi import APIRouter, Query
from pydantic import AfterValidator, Field

from lasthop._facts.operators.investigations import CaseFile, Investigation, InvestigationStatus, Note, NoteKind
from lasthop._facts.operators.people import Role
from lasthop._facts.redaction import storable
from lasthop._operations import investigations
from lasthop.web._access import AsOperator, Operator, for_role
from lasthop.web._api.bodies import Signed
from lasthop.web._api.errors import error_filter
from lasthop.web._filters import DiagnosisQuery, ErrorQuery, RunQuery, Words
from lasthop.web._paging import Page, page_of
from lasthop.web._routing import Route, store

router = APIRouter(prefix="/diagnoses", route_class=Route, tags=["diagnoses"])

Source = Literal["run", "error_group", "runs", "errors"]
PathId = Annotated[str, AfterValidator(storable)]


def _not_blank(text: str) -> str:
    if not text:
        raise ValueError("is empty")
    return text


class NewDiagnosis(Signed):
    source: Source
    query: Words = Field(
        default="", description="The run's id, the group's fingerprint, or a filter such as `state=lost`."
    )
    title: Words = Field(default="", description="By default it describes the source.")


class NewNote(Signed):
    kind: Literal["note", "hypothesis", "conclusion"] = "note"
    text: Annotated[Words, AfterValidator(_not_blank)]


class NewStatus(Signed):
    status: InvestigationStatus


class Withdrawal(Signed):
    because: Words = ""


@router.get("")
def list_diagnoses(query: Annotated[DiagnosisQuery, Query()]) -> Page[Investigation]:
    """Newest first."""
    found = investigations.matching(store(), query.as_filter())
    return page_of(found, query.limit, lambda each: (0, each.id), lambda each: each)


@router.post("", status_code=201)
@for_role(Role.DECIDER)
def save_diagnosis(new: NewDiagnosis, operator: AsOperator) -> CaseFile:
    """Takes a snapshot of the evidence, which outlives retention."""
    return saved(new, operator, is_a_click=False)


def saved(new: NewDiagnosis, operator: Operator, *, is_a_click: bool) -> CaseFile:
    snapshot, by = _snapshot_of(new.source, new.query), operator.signing(new.by).name
    return investigations.save(
        store(), snapshot, title=new.title, source=new.source, query=new.query, by=by, is_a_click=is_a_click
    )


@router.get("/{diagnosis_id}")
def get_diagnosis(diagnosis_id: PathId) -> CaseFile:
    return investigations.case_file(store(), diagnosis_id)


@router.delete("/{diagnosis_id}", status_code=204)
def delete_diagnosis(diagnosis_id: PathId) -> None:
    investigations.delete(store(), diagnosis_id)


@router.post("/{diagnosis_id}/notes", status_code=201)
@for_role(Role.DECIDER)
def add_note(diagnosis_id: PathId, new: NewNote, operator: AsOperator) -> Note:
    return investigations.add_note(store(), diagnosis_id, new.kind, new.text, operator.signing(new.by).name)


@router.post("/{diagnosis_id}/notes/{note_id}/withdraw", status_code=204)
@for_role(Role.DECIDER)
def withdraw_note(diagnosis_id: PathId, note_id: PathId, withdrawal: Withdrawal, operator: AsOperator) -> None:
    """The note stays in sight, with who withdrew it and why."""
    by = operator.signing(withdrawal.by).name
    investigations.withdraw_note(store(), diagnosis_id, note_id, by, withdrawal.because or None)


@router.post("/{diagnosis_id}/status", status_code=204)
@for_role(Role.DECIDER)
def set_status(diagnosis_id: PathId, new: NewStatus, operator: AsOperator) -> None:
    investigations.add_note(
        store(), diagnosis_id, NoteKind.STATUS.value, new.status.value, operator.signing(new.by).name
    )


def _snapshot_of(source: Source, query: str) -> investigations.Snapshot:
    if source == "run":
        return investigations.of_run(store(), query)
    if source == "error_group":
        return investigations.of_group(error_filter(ErrorQuery(fingerprint=query or "none")))
    described = unquote_plus(query).replace("&", ", ") or "all"
    given = {name: each if name == "tag" else each[-1] for name, each in parse_qs(query).items()}
    unpaged = {**given, "cursor": None, "limit": investigations.MAX_ITEMS}
    if source == "runs":
        return investigations.of_runs(store(), f"Runs: {described}", RunQuery.model_validate(unpaged).as_filter())
    return investigations.of_errors(f"Errors: {described}", error_filter(ErrorQuery.model_validate(unpaged)))
