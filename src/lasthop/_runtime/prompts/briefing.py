"""`run.briefing`: what has been tried, for a subagent's prompt."""

import functools
import time
from typing import TYPE_CHECKING

from lasthop._facts.records import RunFilter, TapeRead
from lasthop._facts.tape import Tape
from lasthop._facts.vocabulary import STOPPED_STATES
from lasthop._rules import recap
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.steps import run_sync
from lasthop._runtime.prompts import recollection
from lasthop._runtime.prompts.memos import Memo
from lasthop._runtime.prompts.pins import pins_of
from lasthop._runtime.state.live_run import LiveRun

if TYPE_CHECKING:
    from lasthop._store.store import Store


def briefing(run: LiveRun) -> str:
    attempt, memo = run.attempt, Memo(run, "briefing", run.header.agent)
    run_sync(attempt.load_past())
    recalled = None if attempt.resume and attempt.resume.is_live else memo.recall()
    text = recalled if isinstance(recalled, str) else _compose(run)
    memo.keep(text, needs_a_turn=False)
    return text


def _compose(run: LiveRun) -> str:
    found = None
    if run.is_recorded and run.recorder.flush(recollection.WAIT_S):
        found = recollection.read(run, functools.partial(_tried, run))
    calls, failed_children = found or (None, [])
    return recap.briefing_text(calls, failed_children, recollection.writes_of(run, None), pins_of(run))


def _tried(run: LiveRun, store: "Store") -> tuple[list[str], list[str]] | None:
    """The tool calls and the failed children of the run and its ancestors."""
    run_ids = [each.header.id for each in run.ancestry()]
    family = [found for run_id in run_ids for found in store.runs.diagnose(RunFilter(id_prefix=run_id, limit=1))]
    if not family:
        return None
    tape = Tape()
    if run.keeps_content:
        store.tapes.log(TapeRead(new_id(), run.header.id, time.time(), run.header.agent, "briefing"))
        tape = store.tapes.read(run.attempt.root, run_ids)
    failed = [
        f"{child.agent}: {child.state}" + (f" ({child.cause})" if child.cause else "")
        for each in reversed(family)
        for child in each.verdict.children
        if child.state in STOPPED_STATES
    ]
    return recap.calls_of([each.run for each in family], tape), failed
