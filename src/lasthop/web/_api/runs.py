"""Runs: their verdicts, all that the run page shows, and their tapes."""

import time
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query
from msgspec import Struct

from lasthop._diagnosis.reports import advice, wording
from lasthop._diagnosis.reports.chain import Link, chain_of
from lasthop._diagnosis.reports.effect_views import EffectView, Question, questions_in, view_of
from lasthop._diagnosis.reports.report import report_of, report_text
from lasthop._diagnosis.verdicts.reducer import Diagnosis, TaskReducer
from lasthop._diagnosis.verdicts.verdict import Finding, Verdict
from lasthop._diagnosis.verdicts.waterfall import Span, waterfall_of
from lasthop._facts.error_records import ErrorFilter, ErrorRecord
from lasthop._facts.errors import StoreError
from lasthop._facts.records import TapeRead
from lasthop._operations import access
from lasthop._runtime.errors.api import open_error_store
from lasthop._runtime.tape.recording import recording_of
from lasthop._runtime.tape.transcript import Line, transcript_of
from lasthop.web._api.bodies import Signed
from lasthop.web._filters import RunQuery
from lasthop.web._paging import Page, page_of
from lasthop.web._routing import Route, store

router = APIRouter(prefix="/runs", route_class=Route, tags=["runs"])

_MAX_RELATED = 20


class RunFinding(Struct):
    run_id: str
    finding: Finding


class RunDetail(Struct, kw_only=True):
    verdict: Verdict
    headline: str
    explanation: str | None
    error: str | None
    actions: dict[str, str]
    """The task's writes in words, by heading."""
    caveats: list[str]
    findings: list[RunFinding]
    """Its own and its descendants'."""
    next_steps: list[str]
    decisions: list[Question]
    chain: list[Link]
    waterfall: list[Span]
    effects: list[EffectView]
    attempts: list[Verdict]
    """The task's latest attempts, newest first."""
    errors: list[ErrorRecord] | None
    """Null if the error records cannot be read."""
    tape_reads: list[TapeRead]
    host: str
    versions: dict[str, str]
    report: str


@router.get("")
def list_runs(query: Annotated[RunQuery, Query()]) -> Page[Verdict]:
    """Newest first."""
    wanted = query.as_filter()
    return page_of(
        store().diagnose(wanted), query.limit, lambda each: wanted.cursor_at(each.run), lambda each: each.verdict
    )


@router.get("/{run_id}")
def get_run(run_id: str) -> Verdict:
    """The same object as `lasthop why --json`."""
    return diagnosis_of(run_id).verdict


@router.get("/{run_id}/report")
def get_report(run_id: str) -> dict[str, Any]:
    return report_of(diagnosis_of(run_id))


@router.get("/{run_id}/detail")
def get_detail(run_id: str) -> RunDetail:
    """All that the run's page shows."""
    diagnosis = diagnosis_of(run_id)
    task, header = diagnosis.task, diagnosis.run.header
    errors = None
    with suppress(StoreError):
        errors = open_error_store().records(ErrorFilter(run_ids=tuple(task.family_of(header.id)), limit=_MAX_RELATED))
    roots = sorted(
        (run for run in task.runs.values() if run.header.parent_id is None), key=lambda run: -(run.number or 0)
    )
    reducer = TaskReducer(task)
    return RunDetail(
        verdict=diagnosis.verdict,
        headline=wording.headline(diagnosis),
        explanation=wording.explanation(diagnosis),
        error=wording.error_line(diagnosis),
        actions=dict(wording.actions(diagnosis)),
        caveats=wording.caveats(diagnosis),
        findings=[RunFinding(*each) for each in diagnosis.family_findings()],
        next_steps=advice.next_steps(diagnosis, time.time()),
        decisions=questions_in(task),
        chain=chain_of(diagnosis),
        waterfall=waterfall_of(task, header.id),
        effects=[view_of(effect, task.runs[effect.run_id].header) for effect in task.effects],
        attempts=[reducer.diagnose(run.header.id).verdict for run in roots[:_MAX_RELATED]],
        errors=errors,
        tape_reads=store(is_current=False).tape_reads(header.id),
        host=header.host,
        versions=header.versions,
        report=report_text(report_of(diagnosis)),
    )


@router.post("/{run_id}/tape")
def read_tape(run_id: str, reader: Signed) -> list[Line]:
    """The run's prompts, replies, arguments and results. The read is logged first."""
    return transcript_of(recording_of(store(), diagnosis_of(run_id), "console", reader.by))


def diagnosis_of(run_id: str) -> Diagnosis:
    return access.diagnose(store(), run_id)
