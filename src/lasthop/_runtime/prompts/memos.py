"""Keeps on the tape what Lasthop itself put into a prompt.

That text depends on the ledger, the pins, the calibration and a summariser, which have all moved on by the time of a
retry or replay. Its requests match the tape only if it is given the same text again.
"""

import functools
import os
from collections import Counter
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from lasthop._facts.tape import TapedCall
from lasthop._runtime.base.containment import contained
from lasthop._runtime.state.attempt import Attempt
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.tape.replay import Replay, ReplayEnds
from lasthop._runtime.tape.writer import call_key
from lasthop._wire.values import parse

_asked: WeakKeyDictionary[Attempt, Counter[str]] = WeakKeyDictionary()


class Memo:
    """A tape entry in the shape of a nested tool call. Its `seq` is negative, since no fact goes with it."""

    def __init__(self, run: LiveRun, name: str, about: str) -> None:
        self._run, self._tool = run, f"lasthop.{name}"
        asked = _asked.setdefault(run.attempt, Counter())
        asked[about] += 1
        self._arguments = {"about": about, "time": asked[about]}
        self._key = call_key(self._tool, self._arguments)

    def recall(self) -> Any:
        """What the recorded attempt kept here, or None. The attempt's past must have been loaded."""
        attempt, body = self._run.attempt, None
        if attempt.replay is not None:
            body = self._replayed(attempt.replay)
        elif attempt.resume and (served := attempt.resume.take_call(self._key, is_from_served_turn=True, accounted={})):
            body = served.body
        return None if body is None else parse(body)

    def keep(self, plain: Any, *, needs_a_turn: bool) -> None:
        """With `needs_a_turn`, a retry is served it only if the run went on to a model turn, as a failed call is."""
        run = self._run
        if run.keeps_content and run.is_recorded:
            place = {"run_id": run.header.id, "seq": -1 - int.from_bytes(os.urandom(6)), "at": run.now()}
            kind = {"proposed": True, "nested": True, "failed": needs_a_turn}
            with contained:
                seal = functools.partial(
                    run.attempt.tape_writer.sealed_call,
                    self._tool,
                    self._arguments,
                    plain,
                    is_final=True,
                    **place,
                    **kind,
                )
                run.put(run.attempt.tape_writer.draft(seal))

    def _replayed(self, replay: Replay) -> bytes | None:
        # Only the replay of a run inside a tool expects its nested entries to be used up.
        with suppress(ReplayEnds):
            return replay.take_call(self._key, self._tool, self._arguments).body
        entries = (each for each in replay.recording.entries if isinstance(each, TapedCall) and each.key == self._key)
        return next((replay.recording.blob(entry.body) for entry in entries), None)
