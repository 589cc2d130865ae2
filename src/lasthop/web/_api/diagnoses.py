"""Saved investigations: a snapshot of what was observed, and what people make of it."""

import time
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import AfterValidator, Field

from lasthop._facts.investigations import CaseFile, Investigation, InvestigationStatus, Note, NoteKind
from lasthop._facts.moments import iso_time
from lasthop._facts.redaction import storable
from lasthop._runtime.base.ids import new_id
from lasthop.web._api.bodies import Signed
from lasthop.web._api.snapshots import Source, snapshot_of
from lasthop.web._filters import DiagnosisQuery, Words
from lasthop.web._paging import Page, page_of
from lasthop.web._routing import Route, store

router = APIRouter(prefix="/diagnoses", route_class=Route, tags=["diagnoses"])

_MAX_TITLE = 200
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
    found = store().investigations.find(query.status, query.before[1] if query.before else None, query.limit + 1)
    return page_of(found, query.limit, lambda each: (0, each.id), lambda each: each)


@router.post("", status_code=201)
def save_diagnosis(new: NewDiagnosis) -> CaseFile:
    """Takes a snapshot of the evidence, which outlives retention."""
    snapshot = snapshot_of(new.source, new.query)
    saved = Investigation(
        id=new_id(),
        title=(new.title or snapshot.title)[:_MAX_TITLE],
        status=InvestigationStatus.OPEN.value,
        source=new.source,
        query=new.query,
        is_truncated=snapshot.is_truncated,
        created_by=new.by,
        created_at=iso_time(time.time()),
    )
    store().investigations.save(saved, snapshot.evidence)
    return get_diagnosis(saved.id)


@router.get("/{diagnosis_id}")
def get_diagnosis(diagnosis_id: PathId) -> CaseFile:
    return store().investigations.open(diagnosis_id)


@router.delete("/{diagnosis_id}", status_code=204)
def delete_diagnosis(diagnosis_id: PathId) -> None:
    store().investigations.delete(diagnosis_id)


@router.post("/{diagnosis_id}/notes", status_code=201)
def add_note(diagnosis_id: PathId, new: NewNote) -> Note:
    note = _note(new.kind, new.text, new.by)
    store().investigations.add_note(diagnosis_id, note)
    return note


@router.post("/{diagnosis_id}/notes/{note_id}/withdraw", status_code=204)
def withdraw_note(diagnosis_id: PathId, note_id: PathId, withdrawal: Withdrawal) -> None:
    """The note stays in sight, with who withdrew it and why."""
    at = iso_time(time.time())
    store().investigations.withdraw(diagnosis_id, note_id, withdrawal.by, at, withdrawal.because or None)


@router.post("/{diagnosis_id}/status", status_code=204)
def set_status(diagnosis_id: PathId, new: NewStatus) -> None:
    status = new.status.value
    store().investigations.add_note(diagnosis_id, _note(NoteKind.STATUS.value, status, new.by), status=status)


def _note(kind: str, text: str, by: str) -> Note:
    return Note(id=new_id(), kind=kind, text=text, by=by, at=iso_time(time.time()))
