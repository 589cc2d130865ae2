"""Keeps one process alive for each role, as a supervisor would."""

import multiprocessing
import os
import re
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Self

from lasthop._runtime.base.containment import LOG_PREFIX
from tools.chaos.inside.boot import live
from tools.chaos.notes import note

ROLES = {
    "agent-1": "agent",
    "agent-2": "agent",
    "worker-1": "worker",
    "worker-2": "worker",
    "flooder": "flooder",
    "waker": "waker",
    "server": "server",
    "gateway": "gateway",
}
ON_THE_FAR_HOST = ("agent-2", "worker-2")
_READY = re.compile(r"^Running|(?:ENDPOINT|GATEWAY_URL)=(\S+)")
_forkserver = multiprocessing.get_context("forkserver")
_forkserver.set_forkserver_preload(["tools.chaos.inside.preload"])
# Starting a process polls all others, and two threads that poll one would get a wrong status.
_polling = threading.Lock()


class Life:
    """One process."""

    def __init__(self, role: str, name: str, seed: str, environment: dict[str, str], log: Path) -> None:
        self.name = name
        self.is_ready = self.is_killed = False
        self.endpoint: str | None = None
        (its_orders, self._orders), (output, its_output) = _forkserver.Pipe(False), _forkserver.Pipe(False)
        self._process = _forkserver.Process(target=live, args=(role, name, seed, environment, its_orders, its_output))
        with _polling, its_orders, its_output:
            self._process.start()
        self.pid: int = self._process.pid
        self.log_reader = threading.Thread(target=self._keep_log, args=(output, log), daemon=True)
        """It ends once the process and all its forks have."""
        self.log_reader.start()

    def order(self, *order: object) -> None:
        with suppress(OSError):
            self._orders.send(order)

    def log_stacks(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGUSR1)

    def kill(self) -> None:
        self.is_killed = True
        with _polling:
            if self._process.is_alive():
                self._process.kill()

    def wait(self) -> int:
        wait([self._process.sentinel])
        with _polling:
            self._process.join()
            self._orders.close()
            return self._process.exitcode

    def _keep_log(self, output: Connection, log: Path) -> None:
        with output, open(output.fileno(), errors="replace", closefd=False) as lines, log.open("a", 1) as kept:
            for line in lines:
                kept.write(f"{time.monotonic():.3f} {self.name} {line}")
                if ready := _READY.search(line):
                    self.endpoint, self.is_ready = ready[1], True
                if LOG_PREFIX in line:
                    note("broke", process=self.name, what=f"{LOG_PREFIX}; see {log.name}")


class Victim:
    def __init__(self, name: str, seed: str, environment: dict[str, str], folder: Path) -> None:
        self.name, self.role = name, ROLES[name]
        self._lives: list[Life] = []
        self._seed = seed
        self._environment, self._log = environment, folder / f"{name}.log"
        self._is_over = False
        self._replacing = threading.Lock()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)

    def __enter__(self) -> Self:
        self._start()
        self._supervisor.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._replacing:
            self._is_over = True
            self.life.kill()
        self._supervisor.join()
        for life in self._lives:
            life.log_reader.join()

    @property
    def life(self) -> Life:
        return self._lives[-1]

    @property
    def is_up(self) -> bool:
        return self.life.is_ready and not self.life.is_killed

    @property
    def killed(self) -> set[str]:
        return {life.name for life in self._lives if life.is_killed}

    def _start(self) -> None:
        name = f"{self.name}#{len(self._lives) + 1}"
        self._lives.append(Life(self.role, name, self._seed, self._environment, self._log))

    def _supervise(self) -> None:
        while True:
            life = self.life
            if (status := life.wait()) != -signal.SIGKILL or not life.is_killed:
                # A worker may refuse to start while the store is away.
                if life.is_ready or status != 1:
                    note("broke", process=life.name, what=f"it ended by itself with status {status}")
                life.is_killed = True
                time.sleep(0.2)
            with self._replacing:
                if self._is_over:
                    return
                self._start()
