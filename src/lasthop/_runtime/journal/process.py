"""The process's recorder, and what happens to it at `init`, `fork` and exit."""

import atexit
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NoReturn

from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.settings import Settings
from lasthop._store.db.fork_barrier import fork_barrier

if TYPE_CHECKING:
    from lasthop._runtime.journal.recorder import Recorder

EXIT_WAIT_S = 1.4
exit_hooks: list[Callable[[], None]] = []
"""Called at exit after the recorders have closed, also in a forked child, where `atexit` is skipped."""

_chosen: Settings | None = None
_recorder: "Recorder | None" = None
_all_recorders: "weakref.WeakSet[Recorder]" = weakref.WeakSet()
_lock = threading.RLock()  # a signal handler may log, and so ask for the recorder, while it is being made
_plain_exit = os._exit


def choose(settings: Settings) -> None:
    """The first recorder is made when it is needed. Its spool is placed now, before a change of directory."""
    global _chosen
    _chosen = _with_spool_placed(settings)
    if _recorder is not None:
        configure(_chosen)


def configure(settings: Settings) -> "Recorder":
    with fork_barrier:
        from lasthop._runtime.journal.recorder import Recorder

    global _recorder
    settings = _with_spool_placed(settings)
    with _lock:
        if _recorder is None or _recorder.settings != settings:
            if _recorder is not None:
                _recorder.is_retired = True
            _recorder = Recorder(settings)
            _all_recorders.add(_recorder)
        return _recorder


def recorder() -> "Recorder":
    """Without `init`, the LASTHOP_* variables and the defaults apply."""
    return _recorder or configure(_chosen or Settings.load())


@contextmanager
def temporarily(settings: Settings) -> Iterator[None]:
    global _chosen, _recorder
    before, _recorder = (_chosen, _recorder), None
    configure(settings)
    try:
        yield
    finally:
        recorder().is_retired = True
        _chosen, _recorder = before


def recorders() -> "list[Recorder]":
    return list(_all_recorders)


def _with_spool_placed(settings: Settings) -> Settings:
    return settings._replace(spool_dir=settings.spool_roots[0])


def close_all() -> None:
    deadline = time.monotonic() + EXIT_WAIT_S
    for each in recorders():
        with contained:
            each.close(deadline)
    for close in exit_hooks:
        with contained:
            close()
    if getattr(sys, "last_type", None) is KeyboardInterrupt and not hasattr(sys, "ps1"):
        # CPython forgets an unhandled Ctrl-C when anything calls `exec`, as imports do, and would exit with 1.
        with suppress(KeyboardInterrupt):
            exec("raise KeyboardInterrupt")


def _in_forked_child() -> None:
    global _lock
    _lock = threading.RLock()
    for each in recorders():
        with contained:
            each.reset_after_fork()
            for run in list(each.open_runs.values()):
                run.continue_in_fork()
    # Forked children, multiprocessing's among them, leave through `os._exit`, which skips `atexit`.
    os._exit = _close_and_exit


def _close_and_exit(status: int) -> NoReturn:
    try:
        close_all()
    finally:
        _plain_exit(status)


atexit.register(close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_forked_child)
