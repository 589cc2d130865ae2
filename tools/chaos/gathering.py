"""Lets the work come to rest, and reads the evidence while the last processes are still alive."""

import json
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from tools.chaos.evidence import Evidence, SeenRun, StoredRun
from tools.chaos.inside.runs import STEP
from tools.chaos.notes import note
from tools.chaos.scene import Scene

_PATIENCE_S = 120
_UNDONE_WAKES = """SELECT 1 FROM lasthop_wakes WHERE task IS NULL
    UNION ALL SELECT 1 FROM lasthop_agent_tasks WHERE state IN ('queued', 'running')"""
_DEAD_WAKES = "SELECT w.id FROM lasthop_wakes w JOIN lasthop_agent_tasks t ON t.id = w.task WHERE t.state = 'dead'"
_LEDGER = "SELECT c.summary, e.status FROM lasthop_effects e JOIN lasthop_effect_contents c ON c.effect_id = e.id"


def come_to_rest(scene: Scene) -> None:
    notebook, victims = scene.notebook, scene.victims.values()
    _expect("come up", lambda: all(victim.is_up for victim in victims))
    loops = [victim.life for victim in victims if victim.role not in ("worker", "server")]
    for life in loops:
        life.order("rest")
    _expect("end their work", lambda: all(notebook.notes("resting", process=life.name) for life in loops))
    _expect("take all wakes", lambda: not scene.store.direct.sql(_UNDONE_WAKES))
    _expect("end their runs", lambda: not any(notebook.is_busy(victim.life.name) for victim in victims))
    _expect("end their forks", lambda: _have_forks_ended(scene))
    _expect("leave no run running", lambda: not _runs(scene, "--state", "running"))
    asked_at = time.monotonic()
    _expect("flush", lambda: _have_flushed(scene, asked_at))


def gather(scene: Scene) -> Evidence:
    notebook, sql = scene.notebook, scene.store.direct.sql
    notebook.catch_up()
    # What was promised is read first, and the store after it.
    seen_runs, bills = _seen_runs(scene), list(scene.service.bills)
    exported = notebook.notes("spans acknowledged")
    spans = {(each["trace"], span) for each in exported for span in each["ids"]}
    spans_by_trace = Counter(trace for trace, _ in spans)
    stored_runs = {run["run_id"]: _stored_run(run) for run in _runs(scene, "--full")}
    ledger = defaultdict(list)
    for summary, status in sql(_LEDGER):
        ledger[summary.removeprefix("Bill ")].append(status)
    traces = sql("SELECT id, body FROM lasthop_traces")
    return Evidence(
        bills=bills,
        ledger=dict(ledger),
        seen_runs=seen_runs,
        stored_runs=stored_runs,
        counted_drops=int(sql("SELECT coalesce(sum(count), 0) FROM lasthop_losses")[0][0]),
        acknowledged_wakes={each["id"] for each in notebook.notes("wake acknowledged")},
        handled_wakes={wake for each in notebook.notes("wakes handled") for wake in each["ids"]},
        dead_wakes={wake for (wake,) in sql(_DEAD_WAKES)},
        acknowledged_spans=spans,
        whole_traces={each["trace"] for each in exported if spans_by_trace[each["trace"]] == each["of"]},
        stored_spans={(trace, span[0]) for trace, body in traces for span in json.loads(body)["spans"]},
        breakages=[f"{each['process']}: {each['what']}" for each in notebook.notes("broke")],
    )


def _expect(what: str, is_so: Callable[[], bool]) -> None:
    give_up_at = time.monotonic() + _PATIENCE_S
    while not is_so():
        if time.monotonic() > give_up_at:
            note("broke", what=f"{_PATIENCE_S} s without faults were not enough for the processes to {what}")
            return
        time.sleep(0.1)


def _have_forks_ended(scene: Scene) -> bool:
    forked, ended = ({each["fault"] for each in scene.notebook.notes(event)} for event in ("forked", "fork ended"))
    return forked <= ended


def _have_flushed(scene: Scene, since: float) -> bool:
    """Asks those again that have not, since a flush may time out on a busy machine."""
    flushed_up_to = _flushed_up_to(scene)
    behind = [victim.life for victim in scene.victims.values() if flushed_up_to.get(victim.life.name, 0) < since]
    for life in behind:
        life.order("flush")
    return not behind


def _runs(scene: Scene, *options: str) -> list[dict[str, Any]]:
    """As an operator reads them. The command also delivers what killed processes left in the spool."""
    command = [sys.executable, "-m", "lasthop", "runs", "--jsonl", "--limit", "1000000", *options]
    printed = subprocess.check_output(command, env=os.environ | scene.reader_environment, text=True)
    return list(map(json.loads, printed.splitlines()))


def _stored_run(run: dict[str, Any]) -> StoredRun:
    steps = sum(step.get("name") == STEP and step["status"] == "ok" for step in run["timeline"])
    has_ended = run["ended_at"] is not None
    return StoredRun(run["state"], has_ended, steps, run["facts_missing"], len(run["turns"]), run["attempt"])


def _flushed_up_to(scene: Scene) -> dict[str, float]:
    return {each["process"]: each["up_to"] for each in scene.notebook.notes("flushed")}


def _seen_runs(scene: Scene) -> dict[str, SeenRun]:
    notebook = scene.notebook
    killed = {process for victim in scene.victims.values() for process in victim.killed}
    closings = {each["id"]: each for each in notebook.notes("closing")}
    flushed_up_to = _flushed_up_to(scene)
    return {
        run_id: SeenRun(
            work.process,
            work.began,
            steps=closings.get(run_id, {}).get("steps"),
            has_raised=closings.get(run_id, {}).get("has_raised", False),
            was_killed=work.process in killed,
            is_flushed=work.ended <= flushed_up_to.get(work.process, 0),
            may_drop=work.process.startswith("flooder"),
        )
        for run_id, work in list(notebook.work.items())
        if work.kind == "run"
    }
