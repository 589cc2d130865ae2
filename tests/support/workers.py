"""Real workers, whose handlers write what they saw to a file that the test reads."""

import json
import os
import signal
import textwrap
import time
from contextlib import ExitStack, closing
from pathlib import Path

import lasthop
from tests.support.processes import IMPORTABLE, LASTHOP, eventually, write_script
from tests.support.stores import StoreUnderTest

_NOTES = Path("notes.jsonl")
_IMPORTS = IMPORTABLE + "import asyncio, os, time, lasthop\nfrom tests.support.workers import note, wait_for\n"


def note(run, wakes=(), **more):
    seen = {"at": time.time(), "pid": os.getpid(), "wakes": [wake.id for wake in wakes], **more}
    seen["reasons"] = [wake.reason for wake in wakes]
    if run is not None:
        seen |= {name: getattr(run, name) for name in ("id", "task", "number", "attempt", "epoch", "session")}
    with _NOTES.open("a") as notes:
        notes.write(json.dumps(seen) + "\n")


def notes(count=0, **wanted):
    """Those that match, once there are `count` of them."""

    def matching():
        lines = _NOTES.read_text().split("\n")[:-1] if _NOTES.exists() else []
        return [seen for seen in map(json.loads, lines) if wanted.items() <= seen.items()]

    eventually(lambda: len(matching()) >= count)
    return matching()


def wait_for(name):
    eventually(Path(name).exists)


def freeze(worker, store):
    """On SQLite a process that stopped inside a write would stop all the others too, so the locks are held here."""
    queue = StoreUnderTest(store.url.replace(".db", "-queue.db"))
    with ExitStack() as locks:
        for each in (store, queue) if store.is_sqlite else ():
            locks.enter_context(closing(each.lock_out_writers()))
        worker.send_signal(signal.SIGSTOP)
        os.waitpid(worker.pid, os.WUNTRACED)


def start_workers(processes, source, count=1, *options, env=None):
    module = write_script(_IMPORTS + textwrap.dedent(source), "agents_here.py")
    env = {"PYTHONUNBUFFERED": "1", **(env or {})}
    started = [processes.start([LASTHOP, "worker", module, *options], env) for _ in range(count)]
    for worker in started:
        assert worker.stdout.readline().startswith("Running")
    return started


def wake(reason="changed", session="s", **options):
    return lasthop.wake("fleet", session=session, reason=reason, **options)
