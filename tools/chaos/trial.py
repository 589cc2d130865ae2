"""One store's turn: work, faults, rest, evidence."""

import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import eventually
from tools.chaos.checks import violations
from tools.chaos.evidence import Evidence
from tools.chaos.exporter import Exporter
from tools.chaos.gathering import come_to_rest, gather
from tools.chaos.injector import Injector
from tools.chaos.plan import plan_faults
from tools.chaos.scene import Scene, new_scene


@dataclass
class Trial:
    store: str
    landed: Counter[str]
    missed: int
    evidence: Evidence
    violations: dict[str, list[str]]
    seconds: float


def run_trial(store: str, count: int, seed: int, agent_mode: str, folder: Path) -> Trial:
    began, own_seed = time.monotonic(), f"{seed} {store}"
    folder.mkdir()
    with new_scene(store, folder, own_seed, agent_mode) as scene, (folder / "faults.log").open("w", 1) as log:
        injector = Injector(scene, store, log)
        with Exporter(scene.victims["server"], own_seed):
            eventually(lambda: _is_under_way(scene), patience_s=180)
            injector.carry_out(plan_faults(store, count, own_seed))
        come_to_rest(scene)
        evidence = gather(scene)
    return Trial(store, injector.landed, injector.missed, evidence, violations(evidence), time.monotonic() - began)


def _is_under_way(scene: Scene) -> bool:
    traces = Counter(each["trace"] for each in scene.notebook.notes("spans acknowledged"))
    has_whole_trace = max(traces.values(), default=0) > 1
    return has_whole_trace and bool(scene.notebook.notes("wakes handled")) and scene.service.has_finished_a_retry
