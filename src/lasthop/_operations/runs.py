"""Finds runs, and reads their tapes."""

import base64
import re
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._diagnosis.verdicts.verdict import Verdict
from lasthop._facts.effects import Person
from lasthop._facts.errors import NotFound, RecordingError
from lasthop._facts.records import RunFilter, TapeRead
from lasthop._facts.redaction import redact_id
from lasthop._facts.vocabulary import TapeState
from lasthop._operations.access import only_match, person_named
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.tape.recording import Recording

if TYPE_CHECKING:
    from lasthop._store.store import Store

_PAGE = 200


def diagnose(store: "Store", run_id: str) -> Diagnosis:
    def search(prefix: str) -> list[Diagnosis]:
        found = store.runs.diagnose(RunFilter(id_prefix=prefix, limit=2))
        # The id of a trace that began with `trace_headers` starts with that run's.
        return [each for each in found if each.verdict.run_id == prefix] or found

    return only_match("run", run_id, search)


def named(store: "Store", name: str) -> Diagnosis:
    """By its id, or by its number, as in `billing #3`."""
    numbered = re.fullmatch(r"(.*?) ?#([0-9]{1,15})", name)
    if numbered is None:
        return diagnose(store, name)
    found = store.runs.diagnose(RunFilter(agent=redact_id(numbered[1]) or None, number=int(numbered[2]), limit=2))
    if len(found) != 1:
        problem = "Several sessions have a run" if found else "There is no run"
        raise NotFound(f"{problem} {name!r}. Use an id from `lasthop runs`.")
    return found[0]


def matching(store: "Store | None", wanted: RunFilter) -> Iterator[Diagnosis]:
    """Newest first, and read page by page, so that any limit fits in memory."""
    while store and wanted.limit and (page := store.runs.diagnose(replace(wanted, limit=min(wanted.limit, _PAGE)))):
        yield from page
        if len(page) < _PAGE:
            return
        wanted = replace(wanted, before=wanted.cursor_at(page[-1].run), limit=wanted.limit - len(page))


def count(store: "Store | None", wanted: RunFilter, at_most: int) -> int:
    return store.runs.count(wanted, at_most) if store else 0


def of_import(store: "Store", import_id: str) -> Iterator[Diagnosis]:
    ids = [""]
    while ids := store.traces.of_import(import_id, ids[-1], _PAGE):
        yield from store.runs.diagnose(RunFilter.of_ids(ids))


def tape_reads(store: "Store", run_id: str) -> list[TapeRead]:
    return store.tapes.reads_of(run_id)


def recording_of(store: "Store", diagnosis: Diagnosis, purpose: str, reader: Person | None = None) -> Recording:
    log_read(store, diagnosis, purpose, reader)
    return recording_after_log(store, diagnosis)


def log_read(store: "Store", diagnosis: Diagnosis, purpose: str, reader: Person | None) -> None:
    """If that fails, nothing may be read."""
    _check_tape(diagnosis.verdict)
    by = reader or person_named(None)
    store.tapes.log(TapeRead(new_id(), diagnosis.verdict.run_id, time.time(), by.name, purpose, by.is_verified))


def _check_tape(verdict: Verdict) -> None:
    if verdict.source:
        raise RecordingError(
            f"Run {verdict.run_id} cannot be replayed: it was imported, so its calls were not recorded."
        )
    if verdict.tape == TapeState.OFF:
        raise RecordingError(
            f"Run {verdict.run_id} cannot be replayed: its calls were not recorded (tape=False or TAPE_DAYS=0)."
        )
    if verdict.tape == TapeState.EXPIRED:
        raise RecordingError(f"Run {verdict.run_id} cannot be replayed: its recording has expired, or was deleted.")


def recording_after_log(store: "Store", diagnosis: Diagnosis) -> Recording:
    verdict, runs = diagnosis.verdict, diagnosis.task.runs
    _check_tape(verdict)
    run_ids = diagnosis.task.family_of(verdict.run_id)
    header = diagnosis.run.header
    root = runs[header.root_id].header if header.root_id in runs else header
    tape = store.tapes.read(root, run_ids)
    recording = Recording(
        run_id=verdict.run_id,
        agent=verdict.agent,
        mode=header.mode,
        state=verdict.state,
        failure=diagnosis.ending.failure,
        tape=verdict.tape,
        entries=tape.entries,
        through_gateway=header.through_gateway,
    )
    for digest, content in tape.blobs.items():
        try:
            recording.texts[digest] = content.decode()
        except UnicodeDecodeError:
            recording.binaries[digest] = base64.b64encode(content).decode()
    return recording
