"""Notices the connections and subprocesses whose traffic Lasthop cannot read.

By patches and not by an audit hook, which every `id`, `open` and `import` of the process would pay for.
"""

import errno
import os
import socket
import sys
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

from lasthop._facts.vocabulary import Blindness
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.patching import patch
from lasthop._runtime.state import context
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.traffic.blind_spots import Suspicion, is_harmless_host, is_outside_tools, running_write
from lasthop._runtime.traffic.watching import is_read

_PLUMBING = (
    *(
        __name__,
        context.__name__,
        "socket",
        "ssl",
        "socks",
        "subprocess",
        "os",
        "asyncio",
        "anyio",
        "trio",
        "gevent",
        "contextlib",
    ),
    *("sentry_sdk.integrations", "opentelemetry.instrumentation", "ddtrace.contrib", "wrapt"),
)
# Their requests are read elsewhere; or they only ask about the machine, fetch credentials, or report.
_EXPLAINED = (
    *("lasthop", "http.client", "urllib3", "aiohttp", "aiohappyeyeballs", "mcp"),
    *("platform", "distro", "ctypes.util", "uuid", "google.auth", "botocore.credentials", "azure.identity"),
    *("logging", "langsmith", "logfire", "sentry_sdk", "ddtrace"),
)
_MAX_NAMES = 1024
_names: dict[str, str] = {}
"""By address: the host that a run last looked it up for."""


def install(module: ModuleType) -> None:
    if module is socket:
        patch(socket, "getaddrinfo", _looking_up)
        for name in ("connect", "connect_ex"):
            patch(socket.socket, name, _connecting)
    else:
        patch(module.Popen, "__init__", _starting)
        patch(os, "system", _running)


def _looking_up(plain: Any) -> Callable[..., Any]:
    def getaddrinfo(host: Any, *args: Any, **kwargs: Any) -> Any:
        found = plain(host, *args, **kwargs)
        if host and context.bound() is not None:
            if len(_names) > _MAX_NAMES:
                _names.clear()
            _names.update((each[4][0], os.fsdecode(host)) for each in found)
        return found

    return getaddrinfo


def _connecting(plain: Any) -> Callable[..., Any]:
    def connect(self: socket.socket, address: Any) -> Any:
        run = _run_that_cannot_see() if self.type == socket.SOCK_STREAM and not is_read.get() else None
        try:
            outcome = plain(self, address)
        except BlockingIOError:  # an event loop's, which is under way
            _note_connection(run, address)
            raise
        if outcome in (None, 0, errno.EINPROGRESS):
            _note_connection(run, address)
        return outcome

    return connect


def _note_connection(run: LiveRun | None, address: Any) -> None:
    if run is not None:
        with contained:
            host, port = (str(address[0]), address[1]) if isinstance(address, tuple) else ("localhost", None)
            name = _names.get(host, host)
            if not (is_harmless_host(run, name, port) or is_harmless_host(run, host, port)):
                _note(run, Blindness.CONNECTION, f"{name}:{port}" if port else name)


def _starting(plain: Any) -> Callable[..., Any]:
    def start(self: Any, *args: Any, **kwargs: Any) -> None:
        run = _run_that_cannot_see()
        plain(self, *args, **kwargs)
        if run is not None:
            _note_program(run, self.args, self.pid)

    return start


def _running(plain: Any) -> Callable[..., Any]:
    def system(command: Any) -> Any:
        if (run := _run_that_cannot_see()) is not None:
            _note_program(run, command, 0)
        return plain(command)

    return system


def _note_program(run: LiveRun, command: Any, pid: int) -> None:
    """Only the program's name: its arguments are content, and so is anything in a shell's command line."""
    with contained:
        program = os.path.basename(os.fsdecode(command[0])) if isinstance(command, list | tuple) else ""
        _note(run, Blindness.SUBPROCESS, "" if " " in program else program, pid)


def _note(run: LiveRun, what: Blindness, name: str, pid: int = 0) -> None:
    if call := running_write():
        call.has_unread_work = True
    elif what is Blindness.CONNECTION:
        Suspicion(run, what, name).confirm()
    else:  # each one counts, since it may yet record into the task
        Suspicion(run, what, name, pid)


def _run_that_cannot_see() -> LiveRun | None:
    run = context.run_for_calls()
    matters = run is not None and (is_outside_tools(run) or running_write() is not None)
    return run if matters and not _is_in(_caller(), _EXPLAINED) else None


def _caller() -> str:
    """The nearest module that is more than a way to a socket or a process."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and _is_in(str(frame.f_globals.get("__name__")), _PLUMBING):
        frame = frame.f_back
    return "" if frame is None else str(frame.f_globals.get("__name__"))


def _is_in(module: str, packages: tuple[str, ...]) -> bool:
    return any(module == package or module.startswith(f"{package}.") for package in packages)
