"""Cuts a stream's bytes into events, wherever the network happened to split them."""

import base64
import binascii
import struct
from collections.abc import Iterator
from typing import Protocol

from lasthop._wire.values import NOT_JSON, Json, fields, parse, text

DONE: Json = {"[DONE]": True}
MALFORMED: Json = {"[MALFORMED]": True}
_MAX_DATA_LINES = 10_000

Event = tuple[Json, int]
"""An event, and the offset of the line or frame that completed it."""


class Framer(Protocol):
    whole_until: int
    """The offset at which the latest whole event ends. The one being yielded does not count yet."""

    def feed(self, data: bytes) -> Iterator[Event]: ...

    def close(self) -> Iterator[Event]: ...

    @property
    def buffered(self) -> int: ...


class JsonLines:
    _has_one_line_events = True

    def __init__(self) -> None:
        self.whole_until = 0
        self._partial = bytearray()
        self._offset = 0
        self._after_carriage_return = False

    @property
    def buffered(self) -> int:
        return len(self._partial)

    def feed(self, data: bytes) -> Iterator[Event]:
        if self._after_carriage_return and data.startswith(b"\n"):
            data = data[1:]
            self.whole_until += self.whole_until == self._offset
            self._offset += 1
        self._after_carriage_return = data.endswith(b"\r")
        for line in data.splitlines(keepends=True):
            if line[-1] not in b"\r\n":
                self._partial += line
                return
            if self._partial:
                line = b"".join((self._partial, line))
                self._partial = bytearray()
            start = self._offset
            self._offset += len(line)
            event = self._read_line(line.strip() if start else line.removeprefix(b"\xef\xbb\xbf").strip())
            if event is not None:
                yield event, start
            if self._has_one_line_events or line[0] in b"\r\n":
                self.whole_until = self._offset

    def close(self) -> Iterator[Event]:
        # A last line may lack its newline. If it does not parse it was cut, which the missing end will show.
        return (event for event in self.feed(b"\n\n") if event[0] is not MALFORMED)

    def _read_line(self, line: bytes) -> Json | None:
        if not line:
            return None
        event = parse(line)
        return event if type(event) is dict else MALFORMED


class ServerSentEvents(JsonLines):
    """Yields an event as soon as its data is whole, since some clients act before the blank line."""

    _has_one_line_events = False

    def __init__(self) -> None:
        super().__init__()
        self._name = b""
        self._data = bytearray()
        self._data_lines = 0

    @property
    def buffered(self) -> int:
        return len(self._partial) + len(self._data)

    def _read_line(self, line: bytes) -> Json | None:
        if line.startswith(b"data:"):
            return self._read_data(line[5:].lstrip())
        if not line:
            return self._end_of_event()
        if line.startswith(b"event:"):
            self._name = line[6:70].strip()
        elif line.startswith((b"{", b"error:")):
            # Gemini and llama.cpp break out of the format to report an error.
            self._name = b"error" if line.startswith(b"error:") else self._name
            return self._read_data(line.removeprefix(b"error:"))
        elif self._data and not line.startswith((b":", b"id:", b"retry:")):
            return self._read_data(line)
        return None

    def _read_data(self, data: bytes) -> Json | None:
        if data.startswith(b"[DONE]"):
            return DONE
        if self._data:
            self._data += b"\n" + data
            self._data_lines += 1
            # Parsing again after every line of an endless event would take quadratic time.
            if not data.endswith(b"}") or self._data_lines * len(self._data) > _MAX_DATA_LINES**2:
                return None
        event = parse(self._data or data)
        if type(event) is not dict:
            self._data = self._data or bytearray(data)
            return None
        if self._data:
            self._data, self._data_lines = bytearray(), 0
        return self._named(event) if self._name else event

    def _named(self, event: Json) -> Json:
        if self._name == b"error" and not event.get("error"):
            return {"error": event or "error"}
        event.setdefault("type", self._name.decode(errors="replace"))
        return event

    def _end_of_event(self) -> Json | None:
        event = None
        if self._data:
            parsed = parse(self._data)
            if type(parsed) is dict:
                event = self._named(parsed)
            elif self._name == b"error":
                event = {"error": self._data[:4096].decode(errors="replace")}
            elif parsed is NOT_JSON and self._data.startswith(b"{"):
                event = MALFORMED
            self._data, self._data_lines = bytearray(), 0
        self._name = b""
        return event


class AwsEventStream:
    """Frames of: total length, headers' length, checksum, headers, payload, checksum."""

    _PRELUDE = 12

    def __init__(self) -> None:
        self.whole_until = 0
        self._buffer = bytearray()
        self._offset = 0
        self._is_out_of_step = False

    @property
    def buffered(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> Iterator[Event]:
        if not self._is_out_of_step:
            self._buffer += data
        while len(self._buffer) >= self._PRELUDE:
            length, headers_length, checksum = struct.unpack_from(">III", self._buffer)
            if checksum != binascii.crc32(self._buffer[:8]) or length < self._PRELUDE + headers_length + 4:
                # Nothing says where the next frame starts, and clients give up here too.
                event, length, self._is_out_of_step = MALFORMED, len(self._buffer), True
            elif len(self._buffer) < length:
                return
            else:
                body = self._PRELUDE + headers_length
                event = self._read_frame(bytes(self._buffer[self._PRELUDE : body]), self._buffer[body : length - 4])
            del self._buffer[:length]
            self._offset += length
            yield event, self._offset - length
            self.whole_until = self._offset

    def close(self) -> Iterator[Event]:
        return iter(())

    def _read_frame(self, headers: bytes, payload: bytearray) -> Json:
        content = fields(parse(payload))
        if error := self._header(headers, b":exception-type") or self._header(headers, b":error-code"):
            return {"error": {"message": self._header(headers, b":error-message"), **content, "type": error}}
        kind = self._header(headers, b":event-type")
        if kind != "chunk":
            return {kind: content}
        try:
            return fields(parse(base64.b64decode(text(content.get("bytes"))))) or MALFORMED
        except ValueError:
            return MALFORMED

    @staticmethod
    def _header(headers: bytes, name: bytes) -> str:
        _, _, rest = headers.partition(bytes([len(name)]) + name + b"\x07")  # 7 is the type "string"
        return rest[2 : 2 + int.from_bytes(rest[:2])].decode(errors="replace")
