"""Saved investigations: a snapshot of what was observed, and what people make of it."""

import time
from typing import TYPE_CHECKING

from lasthop._facts.errors import NotFound
from lasthop._facts.investigations import CaseFile, Investigation, InvestigationStatus, Note, NoteKind
from lasthop._facts.moments import iso_time
from lasthop._operations.snapshots import Snapshot
from lasthop._runtime.base.ids import new_id

if TYPE_CHECKING:
    from lasthop._store.store import Store

_MAX_TITLE = 200


def matching(store: "Store", status: str | None, before: str | None, limit: int) -> list[Investigation]:
    """Newest first."""
    return store.investigations.find(status, before, limit)


def save(store: "Store", snapshot: Snapshot, *, title: str, source: str, query: str, by: str) -> CaseFile:
    if not snapshot.evidence:
        raise NotFound("Nothing matches, so there is no evidence to save.")
    saved = Investigation(
        id=new_id(),
        title=(title or snapshot.title)[:_MAX_TITLE],
        status=InvestigationStatus.OPEN.value,
        source=source,
        query=query,
        is_truncated=snapshot.is_truncated,
        created_by=by,
        created_at=iso_time(time.time()),
    )
    store.investigations.save(saved, snapshot.evidence)
    return case_file(store, saved.id)


def case_file(store: "Store", investigation_id: str) -> CaseFile:
    return store.investigations.open(investigation_id)


def delete(store: "Store", investigation_id: str) -> None:
    store.investigations.delete(investigation_id)


def add_note(store: "Store", investigation_id: str, kind: str, text: str, by: str) -> Note:
    """A note of the kind `status` also sets the investigation's status to its text."""
    note = Note(id=new_id(), kind=kind, text=text, by=by, at=iso_time(time.time()))
    store.investigations.add_note(investigation_id, note, status=text if kind == NoteKind.STATUS else None)
    return note


def withdraw_note(store: "Store", investigation_id: str, note_id: str, by: str, because: str | None) -> None:
    store.investigations.withdraw(investigation_id, note_id, by, iso_time(time.time()), because)
