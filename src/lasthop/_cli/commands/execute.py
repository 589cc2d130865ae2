"""`lasthop exec`. This process holds the run; each Python process that the command starts records into it."""

import os
import shutil
import signal
import subprocess
from typing import Annotated

import typer

from lasthop._cli.options import Tags, Url
from lasthop._cli.output import fail, remark
from lasthop._diagnosis.reports.wording import headline
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.errors import LasthopError
from lasthop._facts.vocabulary import Mode
from lasthop._operations.runs import diagnose
from lasthop._public.commands import CommandRun
from lasthop._runtime.base.arguments import RunOptions
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.journal import process
from lasthop._runtime.journal.process import EXIT_WAIT_S

_BOOTSTRAP = os.path.join(os.path.dirname(os.path.dirname(__file__)), "bootstrap")


def execute(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Such as: python agent.py")],
    agent: Annotated[str | None, typer.Option(help="The agent's name. By default the script's.")] = None,
    session: Annotated[str | None, typer.Option(help="The session that the run belongs to.")] = None,
    task: Annotated[str | None, typer.Option(help="The task; a retry gives the same one.")] = None,
    deadline: Annotated[float | None, typer.Option(help="Seconds after which model and tool calls halt.")] = None,
    tag: Tags = None,
    url: Url = None,
) -> None:
    """Record an unchanged Python program as one run. Its output and exit status stay as they are."""
    settings = Settings.load(url=url)
    check_command(command)
    if any("=" not in each for each in tag or ()):
        fail("--tag takes NAME=VALUE", 2)
    if settings.mode is Mode.OFF:
        raise SystemExit(_shell_status(_wait_for(command, dict(os.environ))))
    try:
        tags = dict(each.split("=", 1) for each in tag or ())
        options = RunOptions.checked(agent or _script_name(command), session, task, deadline, tags, tape=True)
    except ValueError as error:
        fail(str(error), 2)

    process.configure(settings)
    raise SystemExit(run_command(command, CommandRun(options))[0])


def check_command(command: list[str]) -> None:
    if shutil.which(command[0]) is None:
        hint = f" To run a script, write: -- python {command[0]}" if command[0].endswith(".py") else ""
        fail(f"Cannot run {command[0]!r}: no such command.{hint}", 127)


def run_command(
    command: list[str], run: CommandRun, variables: dict[str, str] | None = None
) -> tuple[int, Diagnosis | None]:
    """Run the command inside this run. Returns its exit status, and the diagnosis if the store could give one."""
    python_path = os.pathsep.join(filter(None, (_BOOTSTRAP, os.environ.get("PYTHONPATH"))))
    status = _wait_for(command, {**run.open(), "PYTHONPATH": python_path, **(variables or {})})
    run.close(status)
    return _shell_status(status), _print_verdict(run)


def _script_name(command: list[str]) -> str:
    module = command[command.index("-m") + 1 :][:1] if "-m" in command else []
    script = next((word for word in command if word.endswith(".py")), None)
    return os.path.basename(script or (module or command)[0]).removesuffix(".py") or "script"


def _wait_for(command: list[str], environment: dict[str, str]) -> int:
    try:
        child = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        remark(f"Cannot run {command[0]!r}: {error.strerror}")
        return 126

    def forward(number: int, frame: object) -> None:
        if number != signal.SIGINT or not _is_in_foreground():
            child.send_signal(number)

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    previous = {number: signal.signal(number, forward) for number in numbers}
    try:
        return child.wait()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _is_in_foreground() -> bool:
    """A terminal sends Ctrl-C to the child too, which must not get it twice."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return os.name != "posix"


def _shell_status(status: int) -> int:
    return 128 - status if status < 0 else status


def _print_verdict(run: CommandRun) -> Diagnosis | None:
    recorder, diagnosis = run.recorder, None
    line = f"run {run.id} is in the spool until the store can take it"
    try:
        # The command has already waited for a store that is away.
        if not recorder.is_away and recorder.flush(EXIT_WAIT_S):
            diagnosis = diagnose(recorder.connector.open(), run.id)
            line = f"{headline(diagnosis)}. See: lasthop why {run.id}"
    except LasthopError as error:
        line = str(error)
    recorder.close(deadline=0)
    remark(line)
    return diagnosis
