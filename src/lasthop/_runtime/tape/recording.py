"""A run's tape with its ending: what a replay needs, from the store or from a file. The file is a stored format."""

import base64
import json
import os
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from lasthop._facts.errors import RecordingError
from lasthop._facts.facts import Failure
from lasthop._facts.tape import LINK_SEPARATOR, AnyEntry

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
    through_gateway: bool = False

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
