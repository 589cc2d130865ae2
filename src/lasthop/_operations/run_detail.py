"""All that is known of one run, as its page shows it."""

import time
from contextlib import suppress

from msgspec import Struct

from lasthop._diagnosis.reports import advice, wording
from lasthop._diagnosis.reports.chain import Link, chain_of
from lasthop._diagnosis.reports.effect_views import EffectView, Question, questions_in, view_of
from lasthop._diagnosis.reports.report import report_of, report_text
from lasthop._diagnosis.verdicts.places import Place, Places
from lasthop._diagnosis.verdicts.reducer import TaskReducer
from lasthop._diagnosis.verdicts.trail import trails_of
from lasthop._diagnosis.verdicts.verdict import Finding, Verdict
from lasthop._diagnosis.verdicts.waterfall import Span, waterfall_of
from lasthop._facts.error_records import ErrorFilter, ErrorRecord
from lasthop._facts.errors import StoreError
from lasthop._facts.operators.investigations import Investigation, InvestigationFilter
from lasthop._facts.records import TapeRead
from lasthop._operations.runs import diagnose
from lasthop._runtime.errors.api import open_error_store
from lasthop._store.store import Store

_MAX_RELATED = 20


class RunFinding(Struct):
    run_id: str
    finding: Finding
    places: list[Place] = []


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
    place: Place | None = None
    """Where it stopped; or, unless `failed_at_place`, the last step that was seen."""
    failed_at_place: bool = False
    diagnoses: list[Investigation] = []
    """The saved ones whose evidence has an attempt at its task."""


def detail_of(store: Store, run_id: str) -> RunDetail:
    diagnosis = diagnose(store, run_id)
    task, header = diagnosis.task, diagnosis.run.header
    errors = None
    with suppress(StoreError):
        errors = open_error_store().records(ErrorFilter(run_ids=tuple(task.family_of(header.id)), limit=_MAX_RELATED))
    roots = sorted(
        (run for run in task.runs.values() if run.header.parent_id is None), key=lambda run: -(run.number or 0)
    )
    reducer, places = TaskReducer(task), Places(task, trails_of(task), header.id)
    place, failed_at_place = places.of_failure(diagnosis.ending.failure)
    return RunDetail(
        verdict=diagnosis.verdict,
        headline=wording.headline(diagnosis),
        explanation=wording.explanation(diagnosis),
        error=wording.error_line(diagnosis),
        actions=dict(wording.actions(diagnosis)),
        caveats=wording.caveats(diagnosis),
        findings=[
            RunFinding(run, finding, places.of_facts(finding.evidence)) for run, finding in diagnosis.family_findings()
        ],
        next_steps=advice.next_steps(diagnosis, time.time()),
        decisions=questions_in(task),
        chain=chain_of(diagnosis),
        waterfall=waterfall_of(task, header.id),
        effects=[view_of(effect, task.runs[effect.run_id].header) for effect in task.effects],
        attempts=[reducer.diagnose(run.header.id).verdict for run in roots[:_MAX_RELATED]],
        errors=errors,
        tape_reads=store.tapes.reads_of(header.id),
        host=header.host,
        versions=header.versions,
        report=report_text(report_of(diagnosis)),
        place=place,
        failed_at_place=failed_at_place,
        diagnoses=store.investigations.find(InvestigationFilter(run_ids=tuple(task.runs), limit=_MAX_RELATED)),
    )
