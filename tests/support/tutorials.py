"""Follows a tutorial as its reader does: saves its files, types its commands, and compares what they print."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.ports import free_port
from tests.support.processes import APPLICATIONS_LIBRARIES, cli, finish
from tests.support.samples import ROOT

GATEWAYS_PORT, GATEWAY_IS_READY = "8766", "For your application"


def steps(name):
    """The commands that install, and the blocks after them. Another gateway may have the usual port."""
    text = (ROOT / "docs" / name).read_text().replace(GATEWAYS_PORT, str(free_port()))
    (_, install), *blocks = re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return install, blocks


def follow(blocks, commands=None):
    """`commands` is the folder of an environment that the tutorial has made. Without it, this one is used."""
    printed = ""
    with ExitStack() as other_terminals:
        for language, text in blocks:
            if language == "sh":
                other_terminals.enter_context(_left_running(text, commands))
            elif language == "console":
                for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
                    if " ID " in command:
                        command = command.replace("ID", re.findall(r"effects resolve (\w+)", printed)[-1])
                    answer = _typed(command, commands)
                    pattern = ".*".join(map(re.escape, shown.strip().split("…")))
                    assert re.fullmatch(pattern, answer.strip(), re.DOTALL), f"$ {command}\n{answer}"
                    printed += answer
            else:
                Path(text.split()[1]).write_text(text)


def _typed(command, commands):
    program, *arguments = shlex.split(command)
    if commands:
        done = finish(["sh", "-c", command], env={"PATH": f"{commands}{os.pathsep}{os.environ['PATH']}"})
    elif program == "python":
        done = finish([sys.executable, *arguments], imported=APPLICATIONS_LIBRARIES)
    else:
        done = cli(*arguments) if program == "lasthop" else finish(["sh", "-c", command])
    return done.stderr + done.stdout


@contextmanager
def _left_running(command, commands):
    command = command if commands else command.replace(".venv/bin/python", shlex.quote(sys.executable))
    with subprocess.Popen(command, shell=True, stdout=subprocess.PIPE, text=True, start_new_session=True) as terminal:
        try:
            assert any(GATEWAY_IS_READY in line for line in terminal.stdout)
            yield
        finally:
            os.killpg(terminal.pid, signal.SIGKILL)
