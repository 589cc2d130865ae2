"""Forks a victim, threads, connections and all."""

import faulthandler
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable

from tools.chaos.notes import note, sign_notes_as

_HUNG_AFTER_S = 80


def fork(child_work: Callable[[], object], fault: str) -> None:
    asked_at = time.monotonic()
    if child := os.fork():
        note("forked", fault=fault, asked_at=asked_at)
        threading.Thread(target=_reap, args=(child,), daemon=True).start()
        return
    status = 1
    try:
        sign_notes_as(f"fork {os.getpid()} for {fault}")
        faulthandler.register(signal.SIGALRM, 2, chain=True)  # sys.stderr may have come with its lock held
        signal.alarm(_HUNG_AFTER_S)
        child_work()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        note("fork ended", fault=fault)
        os._exit(status)


def _reap(child: int) -> None:
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        note("broke", what=f"its fork {child} ended with status {status}")
