"""Makes a whole Python process part of the run that `lasthop exec` holds."""

import atexit
import os
import sys
import time
from types import TracebackType

import msgspec

from lasthop._facts import facts as f
from lasthop._facts.records import Batch, RunFacts, RunHeader
from lasthop._public.run import Run
from lasthop._runtime.base.arguments import RunOptions
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.hooks import install_hooks
from lasthop._runtime.journal import process
from lasthop._runtime.runs.closing import failure_of, finish_replay, unpublished
from lasthop._runtime.runs.opening import new_run
from lasthop._runtime.state import context
from lasthop._runtime.state.attempt import Attempt
from lasthop._runtime.state.live_run import LiveRun, ProcessRole
from lasthop._runtime.tape.recording import Recording, read_recording
from lasthop._runtime.tape.replay import Replay

RUN_VARIABLE = "_LASTHOP_EXEC_RUN"
RECORDING_VARIABLE = "_LASTHOP_EXEC_RECORDING"
NESTED_VARIABLE = "_LASTHOP_EXEC_NESTED"


def attach() -> None:
    header = msgspec.json.decode(os.environ[RUN_VARIABLE], type=RunHeader)
    recorder = process.recorder()
    replay = Replay(read_recording(os.environ[RECORDING_VARIABLE])) if header.replay_of else None
    live = LiveRun(header, Attempt(recorder, header, replay=replay))
    live.join_as(ProcessRole.COMMAND)
    live.handle = handle = Run(
        RunOptions(header.agent, header.session, header.task, header.deadline, header.tags, tape=True)
    )
    handle._life.opened = live
    recorder.opened(live)
    context.bind_whole_process(live)
    install_hooks()

    # Through the spool: starting the recorder now would import the store while the script imports its own modules.
    attached = f.Attached(live.next_seq(), live.now(), os.getpid())
    if not recorder.spool.put(Batch(new_id(), time.time(), [RunFacts(header, [attached])])):
        live.put(attached)

    # The crash of a process that the script started is the script's to handle.
    if NESTED_VARIABLE not in os.environ:
        os.environ[NESTED_VARIABLE] = "1"
        _record_crashes(live)
        atexit.register(lambda: None if hasattr(sys, "last_value") else _end_cleanly(live))


def _end_cleanly(live: LiveRun) -> None:
    finish_replay(live)
    if live.stops.own is None and (failure := unpublished(live)):
        live.put(f.Crashed(live.next_seq(), live.now(), failure))


def _record_crashes(live: LiveRun) -> None:
    previous = sys.excepthook

    def record(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        with contained:
            seq = live.next_seq()
            failure = failure_of(live, error, seq)
            live.put(f.Crashed(seq, live.now(), failure) if failure else f.Attached(seq, live.now(), os.getpid()))
        previous(kind, error, trace)

    sys.excepthook = record


class CommandRun:
    """The run as `lasthop exec` itself holds it, while its command runs."""

    def __init__(self, options: RunOptions, recording: Recording | None = None) -> None:
        self.live = live = new_run(options, None, None, Replay(recording) if recording else None)
        self.id, self.recorder = live.header.id, live.recorder

    def open(self) -> dict[str, str]:
        """Gives the environment in which a Python process joins the run."""
        self.recorder.opened(self.live)
        inherited = {name: value for name, value in os.environ.items() if name != NESTED_VARIABLE}
        header = msgspec.json.encode(self.live.header).decode()
        return {**inherited, **self.recorder.settings.as_environment(), RUN_VARIABLE: header}

    def close(self, exit_status: int) -> None:
        live, stop = self.live, self.live.stops.own
        live.close(has_stragglers=False)
        live.put(f.RunEnded(live.next_seq(), live.now(), stop.failure if stop else None, exit_status))
