"""Batches that wait on disk while the store is away. Any process that reaches the store delivers them.

No lock is needed: a file appears whole, by rename, and delivering it twice changes nothing.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from lasthop._facts.records import Batch
from lasthop._runtime.base.containment import log
from lasthop._runtime.base.settings import Settings
from lasthop._store.db.files import make_private_folder, write_private_file

MAX_BYTES = 256 * 1024 * 1024
_SUFFIX = ".v1.json"
_DAMAGED = ".damaged"
_RECOUNT_S = 5.0


class SpoolSize(NamedTuple):
    waiting: int
    damaged: int
    bytes: int


class Spool:
    def __init__(self, settings: Settings) -> None:
        self.folders = [os.path.join(root, settings.url.fingerprint) for root in settings.spool_roots]
        self._bytes = 0
        self._recount_at = 0.0

    def put(self, batch: Batch) -> bool:
        """False if the spool is full or cannot be written."""
        content = msgspec.json.encode(batch)
        if time.monotonic() > self._recount_at:
            self._bytes, self._recount_at = self.size().bytes, time.monotonic() + _RECOUNT_S
        if self._bytes + len(content) > MAX_BYTES:
            return False
        for folder in self.folders:
            path = os.path.join(folder, batch.id)
            try:
                make_private_folder(folder)
                write_private_file(f"{path}.tmp", content)
                os.replace(f"{path}.tmp", path + _SUFFIX)
            except OSError:
                with suppress(OSError):
                    os.unlink(f"{path}.tmp")
            else:
                self._bytes += len(content)
                return True
        return False

    def waiting(self) -> list[str]:
        """The files, oldest first."""
        return [entry.path for entry in sorted(self._entries(), key=lambda e: e.name) if entry.name.endswith(_SUFFIX)]

    def read(self, path: str) -> Batch | None:
        """None if another process has delivered it, or if it is damaged."""
        try:
            with open(path, "rb") as file:
                return msgspec.json.decode(file.read(), type=Batch)
        except OSError:
            return None
        except (ValueError, RecursionError) as error:
            self.set_aside(path, error)
            return None

    def remove(self, path: str) -> None:
        with suppress(OSError):
            os.unlink(path)

    def set_aside(self, path: str, error: Exception) -> None:
        log.warning(
            "The records in %s cannot be stored (%s), so their runs lack them. The file is kept as *%s.",
            path,
            error,
            _DAMAGED,
        )
        with suppress(OSError):
            os.replace(path, path + _DAMAGED)

    def size(self) -> SpoolSize:
        waiting = damaged = size = 0
        for entry in self._entries():
            with suppress(OSError):
                size += entry.stat().st_size
                waiting += entry.name.endswith(_SUFFIX)
                damaged += entry.name.endswith(_DAMAGED)
        return SpoolSize(waiting, damaged, size)

    def _entries(self) -> Iterator[os.DirEntry[str]]:
        for folder in self.folders:
            with suppress(OSError), os.scandir(folder) as entries:
                yield from entries
