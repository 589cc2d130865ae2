"""Writes an event in AWS's binary event stream."""

import base64
import binascii
import json
import struct
from typing import Any

_STRING = 7


def aws_frame(event: dict[str, Any], *, is_converse: bool) -> bytes:
    """Converse names an event by its one key. InvokeModel passes on the maker's own event as a chunk."""
    chunk = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    kind, payload = next(iter(event.items())) if is_converse else ("chunk", chunk)
    return frame_with({":event-type": kind, ":content-type": "application/json", ":message-type": "event"}, payload)


def frame_with(named: dict[str, str], payload: dict[str, Any]) -> bytes:
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _STRING, len(value)) + value.encode()
        for name, value in named.items()
    )
    body = headers + json.dumps(payload).encode()
    return _with_checksum(_with_checksum(struct.pack(">II", len(body) + 16, len(headers))) + body)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", binascii.crc32(data))
