"""Carries out a plan, one fault at a time on each target, and tries each until it has landed."""

import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import TextIO

from tools.chaos.notes import note
from tools.chaos.plan import Fault
from tools.chaos.scene import Scene

_GIVE_UP_AFTER_S = 90
_USUAL_WORK_S = {"agent": 0.1, "worker": 0.08, "flooder": 0.1, "waker": 0.002, "server": 0.008, "gateway": 0.1}


class Injector:
    def __init__(self, scene: Scene, store: str, log: TextIO) -> None:
        self.landed: Counter[str] = Counter()
        self.missed = 0
        """Injected, with no evidence of live work under them."""
        self._scene, self._store, self._log = scene, store, log
        self._counting = threading.Lock()
        self._is_over, self._last_landed_at = False, 0.0

    def carry_out(self, plan: list[Fault]) -> None:
        by_target = defaultdict(list)
        for fault in plan:
            by_target[fault.target_on(self._store)].append(fault)
        with ThreadPoolExecutor(len(by_target) or 1) as pool:
            try:
                list(pool.map(lambda faults: list(map(self._land, faults)), by_target.values()))
            finally:
                self._is_over = True

    def _land(self, fault: Fault) -> None:
        dice, trying_since = random.Random(fault.seed), time.monotonic()
        while not self._is_over:
            began = time.monotonic()
            has_landed = self._try(fault, dice)
            # Work must get done between faults, and most of all between those that stop everyone.
            is_outage = fault.target_on(self._store) != fault.victim
            time.sleep(0.05 + (time.monotonic() - began) * dice.uniform(1, 3) * (is_outage or has_landed / 2))
            if has_landed:
                self._last_landed_at = time.monotonic()
                return
            if time.monotonic() - max(trying_since, self._last_landed_at) > _GIVE_UP_AFTER_S:
                self._scene.report_a_hang(f"{fault.kind.name} found no live work in {fault.victim}")
                self._is_over = True

    def _try(self, fault: Fault, dice: random.Random) -> bool:
        victim, is_outage = self._scene.victims[fault.victim], fault.target_on(self._store) != fault.victim
        if not victim.is_up or not (is_outage or self._scene.notebook.wait_until_busy(victim.life.name, 1)):
            return False
        time.sleep(dice.uniform(0, _USUAL_WORK_S[victim.role]))
        name, began = victim.life.name, time.monotonic()
        try:
            has_landed = fault.kind.inject(self._scene, victim, dice)
        except (ProcessLookupError, FileNotFoundError):
            has_landed = False  # another fault has killed the victim, or its supervisor reports that it ended
        with self._counting:
            self.landed[fault.kind.name] += has_landed
            self.missed += not has_landed
            note("fault", began=began, process=None if is_outage else name)
            outcome = "landed" if has_landed else "missed"
            print(f"{began:.3f} to {time.monotonic():.3f}", fault.kind.name, name, outcome, file=self._log)
        return has_landed
