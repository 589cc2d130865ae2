"""Imports files one after the other, and notes what could not be read."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import NamedTuple

from lasthop._facts.redaction import redact_text
from lasthop._ingest.detection import CONSOLE, EXPECTED, LAYOUT, Unrecognised, items_in
from lasthop._ingest.files import STANDARD_INPUT, Source, Text
from lasthop._ingest.intake import Intake
from lasthop._ingest.json_records import JsonRecords
from lasthop._ingest.spans import Broken, Stray

# A file that shows nothing known in so many records is of another kind.
_PATIENCE = 1000


class Problem(NamedTuple):
    file: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.reason}"


class Importer:
    def __init__(self, intake: Intake, report: Callable[[Problem], None], advance: Callable[[int], None]) -> None:
        """`advance` is told of the bytes that are read."""
        self.formats: Counter[str] = Counter()
        """Files, by format."""
        self.skipped: list[str] = []
        """Files in a folder that hold JSON of another kind."""
        self._intake, self._report, self._advance = intake, report, advance

    def take(self, source: Source) -> None:
        if source.problem:
            self._report(Problem(source.name, None, source.problem))
            return
        try:
            with nullcontext(sys.stdin.buffer) if source.path == STANDARD_INPUT else open(source.path, "rb") as stream:
                text = Text(stream, self._advance)
                self._take_text(source, text)
        except OSError as error:
            self._report(Problem(source.name, None, error.strerror or str(error)))

    def _take_text(self, source: Source, text: Text) -> None:
        name = redact_text(os.path.basename(source.name))
        known: str | None = None
        held: list[tuple[Problem, Broken]] = []
        is_json = True
        for line, kind, item in items_in(JsonRecords(text.read, LAYOUT)):
            known = known or kind or None
            try:
                self._intake.add(item, kind, f"{name}:{line}")
            except Broken as broken:
                held.append((Problem(source.name, line, str(broken)), broken))
                is_json = is_json and isinstance(broken, Unrecognised)
            if known:
                self._report_all(held, is_shared=known == CONSOLE)
            elif len(held) >= _PATIENCE:
                break
        if text.problem:
            self._report(Problem(source.name, None, text.problem))
        if known:
            self.formats[known] += 1
        elif is_json and not source.is_named:
            self.skipped.append(source.name)
        elif not text.problem:
            first = held[0][0] if held else Problem(source.name, None, "it holds no trace and no conversation")
            self._report(first._replace(reason=f"{first.reason}. {EXPECTED}"))

    def _report_all(self, held: list[tuple[Problem, Broken]], *, is_shared: bool) -> None:
        for problem, broken in held:
            if not (is_shared and isinstance(broken, Stray)):
                self._report(problem)
        held.clear()


def size_of(sources: list[Source]) -> int | None:
    """None if one is a stream."""
    with suppress(OSError):
        if all(os.path.isfile(source.path) for source in sources if not source.problem):
            return sum(os.path.getsize(source.path) for source in sources if not source.problem)
    return None
