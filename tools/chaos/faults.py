"""Each fault. It returns True only with evidence that it landed on live work."""

import os
import random
import resource
import signal
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.processes import eventually
from tools.chaos.inside.loops import SESSIONS_TO_RESET
from tools.chaos.scene import LEDGER_TIMEOUT_S, LOST_AFTER_S, Scene
from tools.chaos.victims import Life, Victim

_PATIENCE_S = 3
_BLOCKED_S = 0.1


def kill(scene: Scene, victim: Victim, dice: random.Random) -> bool:
    life, before = victim.life, time.monotonic()
    life.kill()
    eventually(lambda: victim.life is not life)
    return _was_working(scene, life, before, time.monotonic())


def freeze(scene: Scene, victim: Victim, dice: random.Random) -> bool:
    pid, before = victim.life.pid, time.monotonic()
    os.kill(pid, signal.SIGSTOP)
    try:
        eventually(lambda: Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T")
        time.sleep(LOST_AFTER_S * dice.uniform(1.2, 2))
        return _was_working(scene, victim.life, before, time.monotonic())
    finally:
        os.kill(pid, signal.SIGCONT)


def restart_postgres(scene: Scene, victim: Victim, dice: random.Random) -> bool:
    """A clean shutdown, or a crash with its recovery."""
    return _under_any_work(scene, lambda: scene.store.restart(dice.choice(("fast", "immediate"))))


def kill_pooler(scene: Scene, victim: Victim, dice: random.Random) -> bool:
    return _under_any_work(scene, scene.store.restart_pooler)


def fail_over(scene: Scene, victim: Victim, dice: random.Random) -> bool:
    return _under_any_work(scene, scene.store.fail_over)


def cut_off(scene: Scene, victim: Victim, dice: random.Random) -> bool:
    """The victim's host loses the database, and can still reach the service. It landed in the middle of a write."""
    life = victim.life
    if not scene.notebook.wait_until_busy(life.name, _PATIENCE_S, lambda work: work.kind == "write"):
        return False
    time.sleep(dice.uniform(0, 0.03))
    with scene.far_host.cut_off():
        cut_at = time.monotonic()
        time.sleep(dice.choice((0.3, LOST_AFTER_S * 1.5, LOST_AFTER_S * 3)))
    return scene.notebook.had_work(cut_at, cut_at, lambda work: (work.process, work.kind) == (life.name, "write"))


def reset(scene: Scene, victim: Victim, dice: random.Random) -> bool:
    """An operator resets a session in which the worker has a run."""
    life, fault = victim.life, uuid.uuid4().hex
    run = scene.notebook.wait_until_busy(life.name, 1, lambda work: work.details.get("session") in SESSIONS_TO_RESET)
    if run is None:
        return False
    scene.victims["waker"].life.order("reset", run.details["session"], fault)
    done = scene.notebook.wait_for("reset", _PATIENCE_S, fault=fault)
    return done is not None and done["asked_at"] <= run.ended


def lose_commit_reply(scene: Scene, victim: Victim, dice: random.Random) -> bool:
    lost_at = scene.relay.lose_next_commit_reply(victim.name, _PATIENCE_S)
    return lost_at is not None and _was_working(scene, victim.life, lost_at, lost_at)


def lock_store(scene: Scene, victim: Victim, dice: random.Random) -> bool:
    """It landed if a wake or a request with spans, neither of which can end without a commit, waited for its end."""
    try:
        lock = scene.store.direct.lock_out_writers()
    except sqlite3.OperationalError:
        return False
    with closing(lock):
        time.sleep(dice.choice((0.3, 0.3, 0.6, LEDGER_TIMEOUT_S * 1.6)))
        now, up = time.monotonic(), _processes_up(scene)
    return scene.notebook.had_work(
        now - _BLOCKED_S, now, lambda work: work.kind in ("wake", "spans") and work.process in up
    )


def fill_store(scene: Scene, victim: Victim, dice: random.Random) -> bool:
    """The victim's files, its spool among them, cannot grow. It landed if the kernel or PostgreSQL refused a write."""
    life, refused_before = victim.life, _refusals(scene, victim.life)
    with scene.store.refusing_rows(), _file_size_limit(life.pid, dice.choice((0, 0, 1000, 64_000))):
        time.sleep(dice.uniform(0.2, 0.6))
    return _refusals(scene, life) > refused_before


def step_clock(scene: Scene, victim: Victim, dice: random.Random) -> bool:
    """And back again. On SQLite the victim's clock is the store's, so what it dates ahead waits for that time."""
    life, fault = victim.life, uuid.uuid4().hex
    life.order("step clock", dice.choice((-3600, -60, -3, 3, *((60, 3600) if scene.store.postgres else ()))), fault)
    stepped = scene.notebook.wait_for("clock stepped", _PATIENCE_S, fault=fault)
    time.sleep(dice.uniform(0.1, 0.8))
    life.order("step clock", 0, "")
    return stepped is not None and _was_working(scene, life, stepped["at"], stepped["at"])


def fork(scene: Scene, victim: Victim, dice: random.Random) -> bool:
    """The child races its parent for a write, or makes one in a run of its own."""
    life, fault = victim.life, uuid.uuid4().hex
    is_at_a_write = victim.role in ("agent", "worker") and dice.random() < 0.6
    life.order("fork at a write" if is_at_a_write else "fork", fault)
    forked = scene.notebook.wait_for("forked", _PATIENCE_S, fault=fault)
    return forked is not None and _was_working(scene, life, forked["asked_at"], forked["asked_at"])


def _under_any_work(scene: Scene, outage: Callable[[], None]) -> bool:
    before, up = time.monotonic(), _processes_up(scene)
    outage()
    return scene.notebook.had_work(before, before, lambda work: work.process in up)


def _refusals(scene: Scene, life: Life) -> int:
    if scene.store.postgres:
        return scene.store.refused_statements()
    scene.notebook.catch_up()
    return len(scene.notebook.notes("write refused", process=life.name))


def _processes_up(scene: Scene) -> set[str]:
    """A killed process's work stays open for ever, and must not count."""
    return {victim.life.name for victim in scene.victims.values() if victim.is_up}


def _was_working(scene: Scene, life: Life, since: float, until: float) -> bool:
    return scene.notebook.had_work(since, until, lambda work: work.process == life.name)


@contextmanager
def _file_size_limit(pid: int, size: int) -> Iterator[None]:
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
