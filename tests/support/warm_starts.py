"""Starts a Python script as a fork of a process that has imported some libraries, which is most of a script's time.

Lasthop itself is imported anew. The fork is this process's child, and ends as any program does.
"""

import ctypes
import functools
import gc
import importlib
import json
import os
import runpy
import socket
import subprocess
import sys
import threading
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_one_at_a_time = threading.Lock()


def start(command, imported, env, **pipes):
    """Like `Popen`. `env` is added to this process's. A start that must be an interpreter's own is left to one."""
    script = [part for part in command[1:] if part != "-u"] if command[0] == sys.executable else command
    is_a_script = str(script[0]).endswith((".py", "/lasthop"))
    is_read_at_start = any(name.startswith(("PYTHON", "LC_", "LANG")) and name != "PYTHONUNBUFFERED" for name in env)
    if imported and is_a_script and not is_read_at_start and sys.platform == "linux":
        return _Fork(script, _importer_of(imported), text=True, env=os.environ | env, **pipes)
    return subprocess.Popen(command, text=True, env=os.environ | env, **pipes)


class _Fork(subprocess.Popen):
    def __init__(self, script, importer, **options):
        self._importer = importer
        super().__init__(script, **options)

    def _execute_child(self, script, *given):
        env, pipes = given[5], given[9:15]
        order = json.dumps({"argv": list(map(str, script)), "env": env, "cwd": os.getcwd()}).encode()
        # Its own parent ends at once, and meanwhile this process adopts orphans.
        with _one_at_a_time:
            _adopt_orphans(True)
            try:
                socket.send_fds(self._importer, [order], [pipes[0], pipes[3], pipes[5]])
                self.pid, self._child_created = int(self._importer.recv(100)), True
            finally:
                _adopt_orphans(False)
        self._close_pipe_fds(*pipes)


def _adopt_orphans(is_on):
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(is_on), 0, 0, 0)


@functools.cache
def _importer_of(libraries):
    """A socket to this file as a program, which ends when this process does."""
    own, its = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with its:
        command = [sys.executable, "-P", __file__, *libraries]
        subprocess.Popen(command, stdin=its, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd="/")
    return own


def _order_for_this_fork():
    with socket.socket(fileno=os.dup(0)) as tests:
        while (received := socket.recv_fds(tests, 2**20, 3))[0]:
            reader, writer = os.pipe()
            if not (between := os.fork()):
                if not (script := os.fork()):
                    os.close(reader), os.close(writer)
                    return json.loads(received[0]), received[1]
                os.write(writer, b"%d" % script)
                os._exit(0)
            os.waitpid(between, 0)
            pid = os.read(reader, 100)
            for descriptor in (reader, writer, *received[1]):
                os.close(descriptor)
            tests.send(pid)
    os._exit(0)


def _become(order, pipes):
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    sys.stdout = open(1, "w", buffering=1, closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, closefd=False, errors="backslashreplace")  # noqa: SIM115
    sys.argv = order["argv"]
    sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[0])))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    for library in sys.argv[1:]:
        with suppress(ModuleNotFoundError):  # the stacks' environments have fewer
            importlib.import_module(library)
    gc.freeze()
    _become(*_order_for_this_fork())
