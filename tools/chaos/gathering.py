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
from tools.chaos.notebook import Note
from tools.chaos.scene import ALERT_TYPES, Scene
from tools.chaos.writes import applied_bills, seen_writes

_PATIENCE_S = 90
_SLOWEST_RESET_S = 10
_UNDONE_WAKES = """SELECT 1 FROM lasthop_wakes WHERE task IS NULL AND agent = 'fleet'
    UNION ALL SELECT 1 FROM lasthop_agent_tasks WHERE state IN ('queued', 'running') AND agent = 'fleet'"""
_EVENTS = f"SELECT body FROM lasthop_events WHERE type IN {ALERT_TYPES}"
_DOUBTS = "SELECT id FROM lasthop_effects WHERE status IN ('in_doubt', 'in_flight')"
_DEAD_WAKES = "SELECT w.id FROM lasthop_wakes w JOIN lasthop_agent_tasks t ON t.id = w.task WHERE t.state = 'dead'"
_LEDGER = "SELECT c.summary, e.status FROM lasthop_effects e JOIN lasthop_effect_contents c ON c.effect_id = e.id"


def come_to_rest(scene: Scene) -> None:
    notebook, victims = scene.notebook, scene.victims.values()
    _expect(scene, "come up", lambda: all(victim.is_up for victim in victims))
    loops = [victim.life for victim in victims if victim.role in ("agent", "flooder", "waker")]
    for victim in victims:
        victim.life.order("rest")
    ticks = len(notebook.notes("ticked"))
    _expect(scene, "end their work", lambda: all(notebook.notes("resting", process=life.name) for life in loops))
    _expect(scene, "take all wakes", lambda: not scene.store.direct.sql(_UNDONE_WAKES))
    _expect(scene, "fire the timer", lambda: len(notebook.notes("ticked")) > ticks)
    # A killed client's work in the gateway stays open for ever.
    runners = [victim for victim in victims if victim.role != "gateway"]
    _expect(scene, "end their runs", lambda: not any(notebook.open_work(victim.life.name) for victim in runners))
    _expect(scene, "end their forks", lambda: _have_forks_ended(scene))
    _expect(scene, "leave no run running", lambda: not _runs(scene, "--state", "running"))
    _wait_until(lambda: not _untold_doubts(scene) and _alerted_events(scene) >= len(scene.store.direct.sql(_EVENTS)))
    asked_at = time.monotonic()
    _expect(scene, "flush", lambda: _have_flushed(scene, asked_at))


def gather(scene: Scene) -> Evidence:
    notebook, sql = scene.notebook, scene.store.direct.sql
    notebook.catch_up()
    # What was promised is read first, and the store after it.
    seen_runs, bills = _seen_runs(scene), applied_bills(notebook)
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
        writes=seen_writes(notebook),
        messages_typed_again=len(notebook.notes("typed again")),
        called_safe=[(each["task"], each["asked_at"]) for each in notebook.notes("judged", retry_safety="safe")],
        ledger=dict(ledger),
        seen_runs=seen_runs,
        stored_runs=stored_runs,
        counted_drops=int(sql("SELECT coalesce(sum(count), 0) FROM lasthop_losses")[0][0]),
        acknowledged_wakes={each["id"] for each in notebook.notes("wake acknowledged")},
        handled_wakes={wake for each in notebook.notes("wakes handled") for wake in each["ids"]},
        dead_wakes={wake for (wake,) in sql(_DEAD_WAKES)},
        reset_wakes={
            each["id"] for each in notebook.notes("wake acknowledged") if _is_reset_after(scene, each, "asked_at")
        },
        untold_doubts=_untold_doubts(scene),
        events=len(sql(_EVENTS)),
        alerted_events=_alerted_events(scene),
        acknowledged_spans=spans,
        whole_traces={each["trace"] for each in exported if spans_by_trace[each["trace"]] == each["of"]},
        stored_spans={(trace, span[0]) for trace, body in traces for span in json.loads(body)["spans"]},
        breakages=[f"{each['process']}: {each['what']}" for each in notebook.notes("broke")],
    )


def _expect(scene: Scene, what: str, is_so: Callable[[], bool]) -> None:
    if not _wait_until(is_so):
        scene.report_a_hang(f"{_PATIENCE_S} s without faults were not enough for the processes to {what}")


def _wait_until(is_so: Callable[[], bool]) -> bool:
    give_up_at = time.monotonic() + _PATIENCE_S
    while not is_so():
        if time.monotonic() > give_up_at:
            return False
        time.sleep(0.1)
    return True


def _untold_doubts(scene: Scene) -> list[str]:
    events = " ".join(body for (body,) in scene.store.direct.sql(_EVENTS))
    return [effect for (effect,) in scene.store.direct.sql(_DOUBTS) if effect not in events]


def _alerted_events(scene: Scene) -> int:
    bodies = (json.loads(body) for _, headers, body in list(scene.receiver.requests) if body)
    return sum({alert["id"]: alert["data"].get("count", 1) for alert in bodies}.values())


def _is_reset_after(scene: Scene, noted: Note, moment: str) -> bool:
    resets = scene.notebook.notes("reset asked", session=noted.get("session"))
    return any(noted[moment] < reset["at"] + _SLOWEST_RESET_S for reset in resets)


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
    # The timer goes on, and its runs do nothing once the others rest.
    runs = map(json.loads, printed.splitlines())
    return [run for run in runs if run["agent"] != "clock" or run["run_id"] in scene.notebook.work]


def _stored_run(run: dict[str, Any]) -> StoredRun:
    steps = sum(step.get("name") == STEP and step["status"] == "ok" for step in run["timeline"])
    has_ended = run["ended_at"] is not None
    admits_a_gap = any(each["status"] != "done" for each in run["side_effects"]) or bool(
        run["not_done"] or run["not_seen"]
    )
    counts = steps, run["facts_missing"], len(run["turns"]), run["attempt"]
    return StoredRun(run["state"], has_ended, *counts, run["task"], run["retry_safety"], admits_a_gap)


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
            was_reset=_is_reset_after(scene, work.details, "at"),
        )
        for run_id, work in list(notebook.work.items())
        if work.kind == "run"
    }
