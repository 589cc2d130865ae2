"""Saved investigations: a snapshot of what was observed, and what people make of it."""

import time
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from lasthop._diagnosis.reports import wording
from lasthop._diagnosis.reports.chain import chain_of
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.error_records import ErrorFilter, ErrorRecord
from lasthop._facts.errors import NotFound
from lasthop._facts.moments import iso_time
from lasthop._facts.operators.investigations import (
    CaseFile,
    Evidence,
    Investigation,
    InvestigationFilter,
    InvestigationStatus,
    Note,
    NoteKind,
)
from lasthop._facts.records import RunFilter
from lasthop._operations import errors, findings, runs
from lasthop._runtime.base.ids import new_id
from lasthop._store.store import Store

_MAX_TITLE = 200
_DOUBLE_CLICK_S = 10
_FINDINGS_PATIENCE_S = 15
MAX_ITEMS = 100

_ERRORS_CONTENT = ("message", "traceback", "path")


class Snapshot(NamedTuple):
    title: str
    evidence: list[Evidence]
    is_truncated: bool


def of_runs(store: Store, title: str, wanted: RunFilter) -> Snapshot:
    findings.require_for(store, wanted, _FINDINGS_PATIENCE_S)
    found = list(runs.matching(store, replace(wanted, limit=MAX_ITEMS + 1)))
    return Snapshot(title, [_of_run(each, is_whole=False) for each in found[:MAX_ITEMS]], len(found) > MAX_ITEMS)


def of_run(store: Store, run_id: str) -> Snapshot:
    diagnosis = runs.diagnose(store, run_id)
    related = ErrorFilter(run_ids=tuple(diagnosis.task.family_of(diagnosis.verdict.run_id)))
    return of_errors(wording.headline(diagnosis), related, _of_run(diagnosis, is_whole=True))


def of_group(wanted: ErrorFilter) -> Snapshot:
    for group in errors.groups(wanted):
        counts = {name: value for name, value in msgspec.structs.asdict(group).items() if name != "message"}
        # Not the message: a title outlives `forget`.
        title = " at ".join(filter(None, (group.error_type or "Logged error", group.location)))
        return of_errors(title, wanted, Evidence("error_group", None, counts, {}))
    return Snapshot("", [], False)


def of_errors(title: str, wanted: ErrorFilter, *first: Evidence) -> Snapshot:
    found = errors.records(replace(wanted, limit=MAX_ITEMS + 1))
    return Snapshot(title, [*first, *map(_of_error, found[:MAX_ITEMS])], len(found) > MAX_ITEMS)


def _of_run(diagnosis: Diagnosis, *, is_whole: bool) -> Evidence:
    facts = {
        "headline": wording.headline(diagnosis),
        "chain": msgspec.to_builtins(chain_of(diagnosis)),
        "verdict": diagnosis.verdict.to_dict(lists=is_whole),
    }
    content = {"error": wording.error_line(diagnosis), "actions": dict(wording.actions(diagnosis))}
    if is_whole:
        content["summaries"] = {effect.id: effect.label for effect in diagnosis.effects}
    return Evidence("run", diagnosis.verdict.session, facts, content)


def _of_error(record: ErrorRecord) -> Evidence:
    facts = msgspec.structs.asdict(record)
    content = {name: facts.pop(name) for name in _ERRORS_CONTENT}
    return Evidence("error", record.session, facts, content)


def matching(store: Store, wanted: InvestigationFilter) -> list[Investigation]:
    """Newest first."""
    return store.investigations.find(wanted)


def save(
    store: Store, snapshot: Snapshot, *, title: str, source: str, query: str, by: str, is_a_click: bool
) -> CaseFile:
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
    return case_file(store, store.investigations.save(saved, snapshot.evidence, _first_click_since(is_a_click)))


def case_file(store: Store, investigation_id: str) -> CaseFile:
    return store.investigations.open(investigation_id)


def delete(store: Store, investigation_id: str) -> None:
    store.investigations.delete(investigation_id)


def add_note(store: Store, investigation_id: str, kind: str, text: str, by: str, *, is_a_click: bool = False) -> Note:
    """A note of the kind `status` also sets the investigation's status to its text."""
    note = Note(id=new_id(), kind=kind, text=text, by=by, at=iso_time(time.time()))
    status = text if kind == NoteKind.STATUS else None
    store.investigations.add_note(investigation_id, note, status=status, unless_since=_first_click_since(is_a_click))
    return note


def withdraw_note(store: Store, investigation_id: str, note_id: str, by: str, because: str | None) -> None:
    store.investigations.withdraw(investigation_id, note_id, by, iso_time(time.time()), because)


def _first_click_since(is_a_click: bool) -> str | None:
    """The same from the same person within this time is a double click. A program may mean it."""
    return iso_time(time.time() - _DOUBLE_CLICK_S) if is_a_click else None
