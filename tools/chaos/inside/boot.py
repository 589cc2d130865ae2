"""A victim's life: its role on the main thread, and the harness's orders on another."""

import faulthandler
import os
import random
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection

from lasthop._cli import main as lasthop_command
from lasthop._rules import storms
from tools.chaos import far_host
from tools.chaos.inside import billing, forks, loops
from tools.chaos.inside.runs import confirm_stored
from tools.chaos.notes import note, sign_notes_as, write_notes_to

_COMMANDS = {
    "worker": "worker tools.chaos.inside.fleet",
    "server": "serve --port 0",
    "gateway": "gateway --port 0 --upstream openai={CHAOS_PROVIDER}",
}
_LOOPS = {"agent": loops.work_on_tasks, "flooder": loops.flood_the_queue, "waker": loops.send_wakes}
_true_time_ns = time.time_ns


def live(role: str, name: str, seed: str, environment: dict[str, str], orders: Connection, output: Connection) -> None:
    os.environ.update(environment)
    if namespace := environment.get("CHAOS_FAR_HOST"):
        far_host.move_to(namespace)
    os.chdir(environment["CHAOS_FOLDER"])
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output.fileno(), stream.fileno())
    sys.stdout = sys.stderr = os.fdopen(sys.stdout.fileno(), "w", buffering=1, closefd=False)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    sign_notes_as(name)
    write_notes_to(environment["CHAOS_NOTES"])
    random.seed(f"{seed} {name}")
    signal.signal(signal.SIGXFSZ, lambda *_: note("write refused"))
    threading.Thread(target=_obey, args=(orders,), daemon=True).start()
    if role in _COMMANDS:
        sys.argv = ["lasthop", *_COMMANDS[role].format_map(environment).split()]
        _hurry_alerts()
        lasthop_command()
    else:
        print("Running")
        _LOOPS[role]()
        note("resting")
        threading.Event().wait()


def _hurry_alerts() -> None:
    """Else the last storm's alert would take five minutes."""
    storms.WINDOW_S = 3
    storms._FOR_A_FEW = storms._FOR_A_STORM = storms._Patience(0.5, 2)


def _obey(orders: Connection) -> None:
    actions = {
        "step clock": _step_clock,
        "fork": lambda fault: forks.fork(billing.bill_in_a_new_run, fault),
        "fork at a write": billing.fork_requests.append,
        "reset": loops.reset,
        "rest": loops.resting.set,
        "flush": confirm_stored,
    }
    while True:
        try:
            order, *arguments = orders.recv()
        except (EOFError, OSError):
            os.kill(os.getpid(), signal.SIGKILL)  # the harness is gone
        actions[order](*arguments)


def _step_clock(offset_s: float, fault: str) -> None:
    time.time_ns = lambda: _true_time_ns() + int(offset_s * 1e9)
    time.time = lambda: time.time_ns() / 1e9
    note("clock stepped", fault=fault)
