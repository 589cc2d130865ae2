"""Runs: their verdicts, all that the run page shows, and their tapes."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from msgspec import Struct

from lasthop._diagnosis.reports.report import report_of
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._diagnosis.verdicts.verdict import Verdict
from lasthop._operations import findings, runs
from lasthop._operations.conversation.reading import conversation_of
from lasthop._operations.conversation.views import AgentStep
from lasthop._operations.run_detail import RunDetail, detail_of
from lasthop._operations.runs import recording_of
from lasthop._runtime.tape.transcript import Line, transcript_of
from lasthop.web._access import AsOperator
from lasthop.web._api.bodies import Signed
from lasthop.web._filters import RunQuery
from lasthop.web._paging import Page, page_of
from lasthop.web._routing import Route, store

router = APIRouter(prefix="/runs", route_class=Route, tags=["runs"])

_FINDINGS_PATIENCE_S = 15
_MOST_COUNTED = 100_000


class RunCount(Struct):
    count: int
    has_more: bool
    """Counting stops at 100,000."""


@router.get("")
def list_runs(query: Annotated[RunQuery, Query()]) -> Page[Verdict]:
    """Newest first."""
    wanted, opened = query.as_filter(), store()
    findings.require_for(opened, wanted, _FINDINGS_PATIENCE_S)
    return page_of(
        list(runs.matching(opened, wanted)),
        query.limit,
        lambda each: wanted.cursor_at(each.run),
        lambda each: each.verdict,
    )


@router.get("/count")
def count_runs(query: Annotated[RunQuery, Query()]) -> RunCount:
    """How many match, on all pages."""
    wanted, opened = query.as_filter(), store()
    findings.require_for(opened, wanted, _FINDINGS_PATIENCE_S)
    count = runs.count(opened, wanted, _MOST_COUNTED + 1)
    return RunCount(min(count, _MOST_COUNTED), has_more=count > _MOST_COUNTED)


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
    return detail_of(store(), run_id)


@router.post("/{run_id}/tape")
def read_tape(run_id: str, reader: Signed, operator: AsOperator) -> list[Line]:
    """The run's prompts, replies, arguments and results. The read is logged first."""
    return transcript_of(recording_of(store(), diagnosis_of(run_id), "console", operator.signing(reader.by)))


@router.post("/{run_id}/conversation")
def read_conversation(run_id: str, reader: Signed, operator: AsOperator) -> AgentStep:
    """The same as a tree of agents, turns and calls, with nothing in it twice. The read is logged first."""
    return conversation_of(store(), diagnosis_of(run_id), operator.signing(reader.by))


def diagnosis_of(run_id: str) -> Diagnosis:
    return runs.diagnose(store(), run_id)
