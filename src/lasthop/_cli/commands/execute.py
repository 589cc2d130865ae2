"""`lasthop exec`. This process holds the run; each Python process that the command starts records into it."""

import os
import re
import shutil
import signal
import subprocess
from typing import Annotated

import typer

from lasthop._cli.commands.gateway import MAX_BODY_MB, MAX_RUNS
from lasthop._cli.limits import budget_from, policy_from, read_policy
from lasthop._cli.options import PolicyFile, Tags, Upstreams, Url
from lasthop._cli.output import fail, remark
from lasthop._diagnosis.reports.wording import headline
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.errors import LasthopError, missing_extra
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
    deadline: Annotated[
        float | None, typer.Option(help="Seconds after which model and tool calls are refused.")
    ] = None,
    tag: Tags = None,
    url: Url = None,
    budget: Annotated[
        list[str] | None, typer.Option(metavar="NAME=NUMBER", help="Such as model_calls=20. May be repeated.")
    ] = None,
    policy: PolicyFile = None,
    gateway: Annotated[
        bool, typer.Option("--gateway", help="For any language: record its model requests through a gateway.")
    ] = False,
    upstream: Upstreams = None,
) -> None:
    """Record an unchanged program as one run. Its output and exit status stay as they are."""
    settings = Settings.load(url=url)
    check_command(command)
    if any("=" not in each for each in tag or ()):
        fail("--tag takes NAME=VALUE", 2)
    if upstream and not gateway:
        fail("--upstream needs --gateway", 2)
    if settings.mode is Mode.OFF:
        raise SystemExit(_shell_status(_wait_for(command, dict(os.environ))))
    try:
        tags = dict(each.split("=", 1) for each in tag or ())
        options = RunOptions.checked(agent or _script_name(command, gateway), session, task, deadline, tags, tape=True)
    except ValueError as error:
        fail(str(error), 2)
    rules = policy_from(read_policy(policy)) if policy else None
    options = options._replace(budget=budget_from(budget) if budget else None, policy=rules, through_gateway=gateway)

    process.configure(settings)
    if gateway:
        raise SystemExit(_run_through_a_gateway(command, options, upstream or []))
    raise SystemExit(run_command(command, CommandRun(options))[0])


def _run_through_a_gateway(command: list[str], options: RunOptions, given: list[str]) -> int:
    try:
        from lasthop._gateway.for_a_command import gateway_for, upstreams_of_the_environment
        from lasthop._gateway.upstreams import upstreams_from
    except ModuleNotFoundError as error:
        raise missing_extra("lasthop exec --gateway", "gateway", error) from None

    upstreams, run = upstreams_of_the_environment() | upstreams_from(given), CommandRun(options)
    run.open()
    with gateway_for(run, command[0], upstreams, MAX_BODY_MB, MAX_RUNS) as variables:
        status = _wait_for(command, {**os.environ, **variables})
    run.close(status)
    _print_verdict(run)
    return _shell_status(status)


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


def _script_name(command: list[str], is_any_language: bool) -> str:
    ending = re.compile(r"\.(?:py|[cm]?[jt]s|go|rb|php|sh|jar)$" if is_any_language else r"\.py$")
    module = command[command.index("-m") + 1 :][:1] if "-m" in command else []
    script = next(filter(ending.search, command), None)
    return ending.sub("", os.path.basename(script or (module or command)[0])) or "script"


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
    line = f"run {run.id} is kept on disk until the store can take it"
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
