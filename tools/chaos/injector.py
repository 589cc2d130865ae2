"""Carries out a plan, a few faults at a time, and tries each until it has landed."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import TextIO

from tools.chaos.notes import note
from tools.chaos.plan import Fault
from tools.chaos.scene import Scene

_AT_A_TIME = 7
_GIVE_UP_AFTER_S = 180
_USUAL_WORK_S = {"agent": 0.1, "worker": 0.08, "flooder": 0.1, "waker": 0.002, "server": 0.008, "gateway": 0.1}


class Injector:
    def __init__(self, scene: Scene, store: str, log: TextIO) -> None:
        self.landed: Counter[str] = Counter()
        self.missed = 0
        """Injected, with no evidence of live work under them."""
        self._scene, self._store, self._log = scene, store, log
        self._outage, self._counting = threading.Lock(), threading.Lock()
        self._is_over = False

    def carry_out(self, plan: list[Fault]) -> None:
        with ThreadPoolExecutor(_AT_A_TIME) as pool:
            try:
                list(pool.map(self._land, plan))
            finally:
                self._is_over = True

    def _land(self, fault: Fault) -> None:
        dice, tried_for_s = random.Random(fault.seed), 0.0
        is_outage = self._store in fault.kind.stops_the_store
        while not self._is_over:
            with self._outage if is_outage else nullcontext():
                began = time.monotonic()
                has_landed = self._try(fault, dice, is_outage)
                time.sleep(dice.uniform(0, 0.6) if has_landed else 0.05)  # work must get done between faults
            if has_landed:
                return
            if (tried_for_s := tried_for_s + time.monotonic() - began) > _GIVE_UP_AFTER_S:
                self._scene.report_a_hang(f"{fault.kind.name} found no live work in {fault.victim}")
                self._is_over = True

    def _try(self, fault: Fault, dice: random.Random, is_outage: bool) -> bool:
        victim = self._scene.victims[fault.victim]
        with victim.under_fault:
            if not victim.is_up or not (is_outage or self._scene.notebook.wait_until_busy(victim.life.name, 1)):
                return False
            time.sleep(dice.uniform(0, _USUAL_WORK_S[victim.role]))
            name, began = victim.life.name, time.monotonic()
            try:
                has_landed = fault.kind.inject(self._scene, victim, dice)
            except (ProcessLookupError, FileNotFoundError):
                has_landed = False  # the victim ended by itself, which its supervisor reports
        with self._counting:
            self.landed[fault.kind.name] += has_landed
            self.missed += not has_landed
            note("fault", began=began, process=None if is_outage else name)
            outcome = "landed" if has_landed else "missed"
            print(f"{began:.3f} to {time.monotonic():.3f}", fault.kind.name, name, outcome, file=self._log)
        return has_landed
