"""Collects the notes of all processes, and answers what was under way at a moment."""

import json
import math
import os
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tools.chaos.notes import note, write_notes_to

Note = dict[str, Any]


@dataclass
class Work:
    """A `run`, a `gateway run`, a `write`, the sending of a `wake`, or a request with `spans`."""

    kind: str
    process: str
    began: float
    details: Note
    ended: float = math.inf


class Notebook:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.work: dict[str, Work] = {}
        self._open: dict[str, set[str]] = defaultdict(set)
        self._notes: dict[str, list[Note]] = defaultdict(list)
        self._changed = threading.Condition()
        self._reader = threading.Thread(target=self._read, daemon=True)

    def __enter__(self) -> Self:
        os.mkfifo(self.path)
        self._reader.start()
        write_notes_to(str(self.path))
        return self

    def __exit__(self, *exception: object) -> None:
        note("closed")
        self._reader.join()

    def notes(self, event: str, **wanted: Any) -> list[Note]:
        with self._changed:
            return [each for each in self._notes[event] if wanted.items() <= each.items()]

    def wait_for(self, event: str, patience_s: float, **wanted: Any) -> Note | None:
        give_up_at = time.monotonic() + patience_s
        while not (found := self.notes(event, **wanted)) and time.monotonic() < give_up_at:
            time.sleep(0.01)
        return found[0] if found else None

    def open_work(self, process: str) -> list[Work]:
        with self._changed:
            return [self.work[each] for each in self._open[process]]

    def wait_until_busy(self, process: str, patience_s: float, counts: Callable[[Work], object] = bool) -> Work | None:
        with self._changed:
            return self._changed.wait_for(lambda: next(filter(counts, self.open_work(process)), None), patience_s)

    def had_work(self, since: float, until: float, counts: Callable[[Work], bool]) -> bool:
        """Whether one piece of work was open for all of this time."""
        self.catch_up()
        with self._changed:
            return any(
                work.began <= since and until <= work.ended and counts(work) for work in reversed(self.work.values())
            )

    def catch_up(self) -> None:
        note("mark", id=(mark := uuid.uuid4().hex))
        self.wait_for("mark", math.inf, id=mark)

    def _read(self) -> None:
        with self.path.open() as lines, self.path.with_suffix(".jsonl").open("w") as kept:
            for line in lines:
                kept.write(line)
                if (each := json.loads(line))["event"] == "closed":
                    return
                with self._changed:
                    self._take(each)
                    self._changed.notify_all()

    def _take(self, each: Note) -> None:
        if each["event"] == "began":
            self.work[each["id"]] = Work(each["kind"], each["process"], each["at"], each)
            self._open[each["process"]].add(each["id"])
        elif each["event"] == "ended":
            self.work[each["id"]].ended = each["at"]
            self._open[self.work[each["id"]].process].discard(each["id"])
        else:
            self._notes[each["event"]].append(each)
