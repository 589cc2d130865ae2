"""`lasthop replay`"""

import os
import re
import tempfile
from collections.abc import Iterator
from typing import Annotated

import typer

from lasthop._cli.commands.execute import check_command, run_command
from lasthop._cli.lookup import find_run
from lasthop._cli.options import AsJson, Url
from lasthop._cli.output import fail, print_json, remark, say
from lasthop._diagnosis.reports.wording import error_line
from lasthop._diagnosis.verdicts.phrases import counted
from lasthop._facts.moments import iso_time
from lasthop._facts.vocabulary import Cause, Confidence, Mode, TapeState
from lasthop._operations import access
from lasthop._operations.runs import recording_of, tape_reads
from lasthop._public import replaying
from lasthop._public.commands import RECORDING_VARIABLE, CommandRun
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.journal import process
from lasthop._runtime.tape.recording import Recording, read_recording
from lasthop._store.db.files import write_private_file

_DIVERGED_STATUS = 3
_PYTHON = re.compile(r"(?:python|pypy|py)[\d.]*[tw]?(?:\.exe)?", re.IGNORECASE)
_PYTHON_OPTION = re.compile(r"-(?=.)([bBdEiIOPqRsStuvx\d.]*)(?:([cmWX])(.*))?", re.DOTALL)


def replay(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run, as for `why`, or an exported recording.")],
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Such as: python agent.py")
    ] = None,
    export: Annotated[str | None, typer.Option(metavar="FILE", help="Write a portable recording.")] = None,
    reads: Annotated[bool, typer.Option("--reads", help="List who has read this run's prompts and replies.")] = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Reproduce a run with no network and no tool executed, or export it as a recording.

    The exit status is the command's, or 3 if the command diverged from the recording.
    """
    if [bool(command), export is not None, reads].count(True) != 1:
        fail("Give one of: a command after --, --export FILE, or --reads.", 2)
    if reads:
        _print_reads(find_run(url, run).verdict.run_id, as_json)
        return
    if command:
        check_command(command)
    if replaying.is_path(run) and "#" not in run:
        process.configure(Settings.load(url=url, mode=Mode.GUARD)).prunes = False
        recording = read_recording(run)
    else:
        diagnosis = find_run(url, run)
        recording = recording_of(access.open_store(), diagnosis, "replay" if command else "export")
    if recording.tape == TapeState.PARTIAL:
        remark("Not all of this run's calls were recorded, so a replay may stop where one is missing.")
    if command:
        raise SystemExit(_replay(recording, command))
    _export(recording, export or "")


def _replay(recording: Recording, command: list[str]) -> int:
    if _ignores_lasthop(command):
        fail("Python would ignore Lasthop under -I, -E or -S, and the program's tools would really run.", 2)
    if recording.through_gateway and not any(_PYTHON.fullmatch(os.path.basename(word)) for word in command):
        fail("Only Python is replayed. Any other program would really run, with its tools and requests.", 2)
    run = CommandRun(replaying.options_for(recording), recording)
    with tempfile.TemporaryDirectory(prefix="lasthop-") as folder:
        path = os.path.join(folder, "recording.json")
        write_private_file(path, recording.to_json())
        status, diagnosis = run_command(command, run, {RECORDING_VARIABLE: path})
    if diagnosis is None:
        return status
    if diagnosis.verdict.classification_confidence == Confidence.UNKNOWN:
        fail("Nothing was replayed: no Python process in the command loaded Lasthop.")
    if diagnosis.verdict.cause == Cause.REPLAY_DIVERGED:
        fail(error_line(diagnosis) or "The replay diverged.", _DIVERGED_STATUS)
    cause = recording.failure and recording.failure.cause
    is_same = (diagnosis.verdict.state, diagnosis.verdict.cause) == (recording.state, cause)
    outcome = "ended the same way" if is_same else f"was {recording.state}" + (f" ({cause})" if cause else "")
    remark(f"The recorded run {outcome}.")
    return status


def _ignores_lasthop(command: list[str]) -> bool:
    """A launcher such as `env` or `uv run` may stand before Python, and the first word may be a Python of any name."""
    pythons = [place for place, word in enumerate(command) if place == 0 or _PYTHON.fullmatch(os.path.basename(word))]
    return any(not {"I", "E", "S"}.isdisjoint(_python_flags(command[place + 1 :])) for place in pythons)


def _python_flags(arguments: list[str]) -> Iterator[str]:
    """`getopt` would read on past -m and -c, into the program's own options."""
    words = iter(arguments)
    for word in words:
        if word == "--check-hash-based-pycs":
            next(words, None)
            continue
        if (match := _PYTHON_OPTION.fullmatch(word)) is None:
            return
        flags, with_value, value = match.groups()
        yield from flags
        if with_value in ("c", "m"):
            return
        if with_value and not value:
            next(words, None)


def _export(recording: Recording, path: str) -> None:
    unfinished = f"{path}.{os.getpid()}.tmp"
    try:
        write_private_file(unfinished, recording.to_json())
        os.replace(unfinished, path)
    except OSError as error:
        if os.path.exists(unfinished):
            os.unlink(unfinished)
        fail(f"Cannot write {path}: {error.strerror}")
    say(
        f"Wrote {counted(sum(entry.is_a_call for entry in recording.entries), 'call')} to {path}. "
        "It holds prompts, replies and results: read it before you share it."
    )


def _print_reads(run_id: str, as_json: bool) -> None:
    reads = [
        {"at": iso_time(read.at), "reader": read.reader, "purpose": read.purpose}
        for read in tape_reads(access.open_store(), run_id)
    ]
    if as_json:
        print_json(reads)
        return
    for line in ["  ".join(read.values()) for read in reads] or ["Nobody has read this run's prompts and replies."]:
        say(line)
