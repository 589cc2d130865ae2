"""One store's turn: work, faults, rest, evidence."""

import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import eventually
from tools.chaos import far_host
from tools.chaos.board import STYLES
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
    has_far_host = store == "postgresql" and far_host.can_be_made()
    with (
        new_scene(store, folder, own_seed, agent_mode, has_far_host) as scene,
        (folder / "faults.log").open("w", 1) as log,
    ):
        injector = Injector(scene, store, log)
        with Exporter(scene.victims["server"], own_seed):
            eventually(lambda: _is_under_way(scene), patience_s=180)
            injector.carry_out(plan_faults(store, count, own_seed, has_far_host))
        come_to_rest(scene)
        if found := violations(evidence := gather(scene)):
            scene.store.keep_in(folder)
    return Trial(store, injector.landed, injector.missed, evidence, found, time.monotonic() - began)


def _is_under_way(scene: Scene) -> bool:
    traces = Counter(each["trace"] for each in scene.notebook.notes("spans acknowledged"))
    has_whole_trace = max(traces.values(), default=0) > 1
    board, has_woken = scene.service.board, all(map(scene.notebook.notes, ("wakes handled", "ticked")))
    return has_whole_trace and has_woken and board.has_finished_a_retry and board.finished_styles == set(STYLES)
