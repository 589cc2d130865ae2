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
from lasthop._public.setup import install_hooks
from lasthop._runtime.base.arguments import RunOptions
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.journal import process
from lasthop._runtime.runs.closing import failure_of, finish_replay, unpublished
from lasthop._runtime.state import context
from lasthop._runtime.state.attempt import Attempt
from lasthop._runtime.state.live_run import Scope
from lasthop._runtime.tape.recording import read_recording
from lasthop._runtime.tape.replay import Replay

RUN_VARIABLE = "_LASTHOP_EXEC_RUN"
RECORDING_VARIABLE = "_LASTHOP_EXEC_RECORDING"
NESTED_VARIABLE = "_LASTHOP_EXEC_NESTED"


def attach() -> None:
    header = msgspec.json.decode(os.environ[RUN_VARIABLE], type=RunHeader)
    recorder = process.recorder()
    replay = Replay(read_recording(os.environ[RECORDING_VARIABLE])) if header.replay_of else None
    scope = Scope(recorder, header, Attempt(recorder, header, replay=replay))
    scope.become_guest()
    scope.beats = True
    scope.run = Run(RunOptions(header.agent, header.session, header.task, header.deadline, header.tags, tape=True))
    scope.run._life.opened = scope
    recorder.opened(scope)
    context.bind_whole_process(scope)
    install_hooks()

    # Through the spool: starting the recorder now would import the store while the script imports its own modules.
    attached = f.Attached(scope.next_seq(), scope.now(), os.getpid())
    if not recorder.spool.put(Batch(new_id(), time.time(), [RunFacts(header, [attached])])):
        scope.put(attached)

    # The crash of a process that the script started is the script's to handle.
    if NESTED_VARIABLE not in os.environ:
        os.environ[NESTED_VARIABLE] = "1"
        _record_crashes(scope)
        atexit.register(lambda: None if hasattr(sys, "last_value") else _end_cleanly(scope))


def _end_cleanly(scope: Scope) -> None:
    finish_replay(scope)
    if scope.stop is None and (failure := unpublished(scope)):
        scope.put(f.Crashed(scope.next_seq(), scope.now(), failure))


def _record_crashes(scope: Scope) -> None:
    previous = sys.excepthook

    def record(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        with contained:
            seq = scope.next_seq()
            failure = failure_of(scope, error, seq)
            scope.put(f.Crashed(seq, scope.now(), failure) if failure else f.Attached(seq, scope.now(), os.getpid()))
        previous(kind, error, trace)

    sys.excepthook = record
