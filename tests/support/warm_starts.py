"""Runs a Python script in a fork of a process that has imported some libraries, which is most of a short script's time.

Lasthop itself is imported anew, and the fork ends as any program does. This file is also that first process.
"""

import functools
import gc
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

_TIME_LIMIT_S = 120
_one_at_a_time = threading.Lock()


def run_warm(libraries, script_and_arguments, env):
    with tempfile.TemporaryDirectory() as folder, _one_at_a_time:
        outputs, parent = [Path(folder, name) for name in ("out", "err")], _parent_with(libraries)
        order = {"argv": script_and_arguments, "env": env, "cwd": os.getcwd(), "outputs": list(map(str, outputs))}
        try:
            print(json.dumps(order), file=parent.stdin, flush=True)
            status = int(parent.stdout.readline())
        except BaseException:
            _parent_with.cache_clear()  # its late answer must not be taken for the next script's
            raise
        return subprocess.CompletedProcess(script_and_arguments, status, *(each.read_text() for each in outputs))


@functools.cache
def _parent_with(libraries):
    """It ends when this process does."""
    command = [sys.executable, "-P", __file__, *libraries]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd="/")


def _order_for_this_fork():
    for line in sys.stdin:
        if not (child := os.fork()):
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    os._exit(0)


def _become(order):
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    for descriptor, path in enumerate([os.devnull, *order["outputs"]]):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), descriptor)
    signal.alarm(_TIME_LIMIT_S)
    sys.argv = order["argv"]
    sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[0])))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    for library in sys.argv[1:]:
        importlib.import_module(library)
    gc.freeze()
    _become(_order_for_this_fork())
