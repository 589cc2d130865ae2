"""`lasthop.replay`: a run that is answered from a recording."""

import os

from lasthop._operations import access
from lasthop._operations.runs import diagnose, recording_of
from lasthop._public.run import Run
from lasthop._runtime.base.arguments import RunOptions
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.tape.recording import Recording, read_recording
from lasthop._runtime.tape.replay import Replay


def replay(run_id: str | os.PathLike[str]) -> Run:
    """Use it in place of `run()`, around the same agent code, to reproduce a run with no network and no tool executed.

    It takes a run's id, or the path of an exported recording. Where the code does something else than the recorded
    run did, it raises `Halt` with the cause `replay_diverged`. Raises `RecordingError` if there is no tape.
    """
    recording = load_recording(run_id, "replay")
    run = Run(options_for(recording))
    run._life.replay = Replay(recording)
    return run


async def areplay(run_id: str | os.PathLike[str]) -> Run:
    """`replay`, for async code."""
    return await in_thread(replay, run_id)


def is_path(source: object) -> bool:
    return isinstance(source, os.PathLike) or (isinstance(source, str) and any(mark in source for mark in "./\\"))


def load_recording(source: str | os.PathLike[str], purpose: str) -> Recording:
    if isinstance(source, os.PathLike) or is_path(source):
        return read_recording(source)
    store = access.open_store()
    return recording_of(store, diagnose(store, source), purpose)


def options_for(recording: Recording) -> RunOptions:
    """With no session and no task, so that a replay is never taken for an attempt."""
    return RunOptions.checked(recording.agent, None, None, None, {"replay_of": recording.run_id}, tape=False)
