"""A run's tape with its ending: what a replay needs, from the store or from a file. The file is a stored format."""

import base64
import getpass
import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from lasthop._facts.errors import RecordingError
from lasthop._facts.facts import Failure
from lasthop._facts.records import TapeRead
from lasthop._facts.tape import LINK_SEPARATOR, AnyEntry
from lasthop._facts.vocabulary import TapeState
from lasthop._runtime.base.ids import new_id

if TYPE_CHECKING:
    from lasthop._diagnosis.verdicts.reducer import Diagnosis
    from lasthop._store.store import Store

FORMAT = "lasthop-recording"
VERSION = 1
_MAX_FILE_BYTES = 1024 * 1024 * 1024


class Recording(Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    run_id: str
    agent: str
    mode: str
    state: str
    failure: Failure | None
    tape: str
    entries: list[AnyEntry]
    texts: dict[str, str] = {}
    """The blobs that are text, so that a person can review the file before committing it."""
    binaries: dict[str, str] = {}

    def blob(self, digest: str | None) -> bytes | None:
        if digest in self.texts:
            return self.texts[digest or ""].encode(errors="replace")
        return base64.b64decode(self.binaries[digest or ""]) if digest in self.binaries else None

    def chain(self, link: str | None) -> Iterator[tuple[str, bytes | None]]:
        """A request's links with their messages, from the last to the first."""
        for _ in self.texts:  # a damaged file's links may form a ring
            if not (link and (pair := self.blob(link))):
                return
            before, _, message = (part.decode() for part in pair.partition(LINK_SEPARATOR))
            yield link, self.blob(message)
            link = before

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"


def recording_of(store: "Store", diagnosis: "Diagnosis", purpose: str, reader: str | None = None) -> Recording:
    verdict, runs = diagnosis.verdict, diagnosis.task.runs
    if verdict.source:
        raise RecordingError(f"Run {verdict.run_id} cannot be replayed: it was imported, and so has no tape.")
    if verdict.tape == TapeState.OFF:
        raise RecordingError(f"Run {verdict.run_id} cannot be replayed: its tape was off (tape=False or TAPE_DAYS=0).")
    if verdict.tape == TapeState.EXPIRED:
        raise RecordingError(f"Run {verdict.run_id} cannot be replayed: its tape has expired, or was forgotten.")
    run_ids = diagnosis.task.family_of(verdict.run_id)
    header = diagnosis.run.header
    root = runs[header.root_id].header if header.root_id in runs else header
    tape = store.read_tape(
        root, run_ids, TapeRead(new_id(), verdict.run_id, time.time(), reader or whoever_runs_this(), purpose)
    )
    recording = Recording(
        run_id=verdict.run_id,
        agent=verdict.agent,
        mode=header.mode,
        state=verdict.state,
        failure=diagnosis.ending.failure,
        tape=verdict.tape,
        entries=tape.entries,
    )
    for digest, content in tape.blobs.items():
        try:
            recording.texts[digest] = content.decode()
        except UnicodeDecodeError:
            recording.binaries[digest] = base64.b64encode(content).decode()
    return recording


def read_recording(path: str | os.PathLike[str]) -> Recording:
    try:
        with open(path, "rb") as file:
            content = file.read(_MAX_FILE_BYTES)
        # The standard library's reader also takes a BOM and UTF-16, which editors on Windows write.
        document: Any = json.loads(content)
    except OSError as error:
        raise RecordingError(f"Cannot read the recording {os.fspath(path)}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise RecordingError(f"The recording {os.fspath(path)} is not valid JSON: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise RecordingError(
            f"{os.fspath(path)} is not a Lasthop recording. Make one with `lasthop replay RUN --export FILE`."
        )
    if type(document.get("version")) is int and document["version"] > VERSION:
        raise RecordingError(
            f"The recording {os.fspath(path)} is from a newer release (version {document['version']}). Upgrade Lasthop."
        )
    try:
        recording = msgspec.convert(document, Recording)
        for encoded in recording.binaries.values():
            base64.b64decode(encoded)
    except ValueError as error:
        raise RecordingError(f"The recording {os.fspath(path)} is damaged: {error}") from None
    return recording


def whoever_runs_this() -> str:
    user = "unknown"
    with suppress(OSError, KeyError):
        user = getpass.getuser()
    return f"{user}@{socket.gethostname()}"
