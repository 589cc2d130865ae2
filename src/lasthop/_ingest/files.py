"""Finds trace files, and reads them as text whatever their compression and encoding."""

import codecs
import gzip
import io
import json
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

STANDARD_INPUT = "-"
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".gz")
_GZIP = b"\x1f\x8b"
_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_PIECE = 64 * 1024


class Source(NamedTuple):
    path: str
    is_named: bool
    """False if it was only found in a folder."""
    problem: str | None = None

    @property
    def name(self) -> str:
        return "standard input" if self.path == STANDARD_INPUT else self.path


def sources_in(paths: Sequence[str]) -> Iterator[Source]:
    for path in paths:
        if path == STANDARD_INPUT or not os.path.isdir(path):
            yield Source(path, True)
            continue
        errors: list[OSError] = []
        found = 0
        for folder, folders, names in os.walk(path, onerror=errors.append):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for name in sorted(names):
                if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                    found += 1
                    yield Source(os.path.join(folder, name), False)
        yield from (Source(error.filename, True, error.strerror) for error in errors)
        if not (found or errors):
            yield Source(path, True, f"this folder holds no file that ends in {', '.join(_SUFFIXES)}")


class _Counted(io.RawIOBase):
    """Reports the bytes read. It gives `head` again first, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: BinaryIO, advance: Callable[[int], None]) -> None:
        self._head, self._rest, self._advance = head, rest, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._head = self._head + self._rest.read(len(buffer) - len(self._head)), b""
        buffer[: len(data)] = data
        self._advance(len(data))
        return len(data)


class Text:
    """A file that turns out to be damaged ends there, and `problem` says why."""

    def __init__(self, stream: BinaryIO, advance: Callable[[int], None]) -> None:
        self.problem: str | None = None
        head = stream.read(len(_GZIP))
        plain = io.BufferedReader(_Counted(head, stream, advance))
        self._stream: io.BufferedIOBase = gzip.GzipFile(fileobj=plain) if head == _GZIP else plain
        self._decoder: codecs.IncrementalDecoder | None = None

    def read(self) -> str:
        while self.problem is None:
            try:
                piece = self._stream.read1(_PIECE) if self._decoder else self._stream.read(4)
            except (OSError, EOFError, zlib.error) as error:
                is_damaged = isinstance(error, EOFError | zlib.error | gzip.BadGzipFile)
                self.problem = f"the gzip data is damaged or cut off ({error})" if is_damaged else str(error)
                break
            self._decoder = self._decoder or codecs.getincrementaldecoder(_encoding_of(piece))("replace")
            if (text := self._decoder.decode(piece, final=not piece)) or not piece:
                return text
        return ""


def _encoding_of(head: bytes) -> str:
    """By its byte order mark, or by the zeros beside its first characters. One zero is only damage."""
    return "utf-8" if head.count(0) == 1 and head[:2] not in _MARKS else json.detect_encoding(head)
