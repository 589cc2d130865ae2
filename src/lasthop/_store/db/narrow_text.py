"""Keeps any Unicode text in a PostgreSQL database whose encoding, such as LATIN1, has only some characters.

A character that it lacks is stored as the control character SUB and six hexadecimal digits. So is SUB itself.
"""

import codecs
import re
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.types.string import StrDumperUnknown, TextLoader

_ESCAPED = re.compile("\x1a((?:0[0-9a-f]|10)[0-9a-f]{4})")
_WIDE = (None, "UTF8", "SQL_ASCII")
_TO_CHECK = re.compile("[^\x00-\x19\x1b-\x7f]")


def escape_where_needed(connection: psycopg.Connection[Any]) -> None:
    """The connection itself must speak UTF-8, which SQL_ASCII stores as it comes."""
    encoding = connection.info.parameter_status("server_encoding")
    if encoding is None or encoding in _WIDE:
        return
    try:
        codec = codecs.lookup(encoding.replace("WIN", "cp").replace("KOI8", "KOI8_")).name
    except LookupError:
        codec = "ascii"

    def escape(match: re.Match[str]) -> str:
        is_kept = match[0] != "\x1a" and match[0].encode(codec, "ignore").decode(codec, "ignore") == match[0]
        return match[0] if is_kept else f"\x1a{ord(match[0]):06x}"

    class Escaping(StrDumperUnknown):
        def dump(self, obj: str) -> Buffer | None:
            return super().dump(_TO_CHECK.sub(escape, obj))

    connection.adapters.register_dumper(str, Escaping)
    connection.adapters.register_loader("text", _Unescaping)


def unescaped_rows(connection: psycopg.Connection[Any], rows: list[list[Any]]) -> list[list[Any]]:
    """For rows that came as JSON, in which the loader could not see the escapes."""
    if connection.info.parameter_status("server_encoding") in _WIDE:
        return rows
    return [[_unescaped(value) if isinstance(value, str) else value for value in row] for row in rows]


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)


class _Unescaping(TextLoader):
    def load(self, data: Buffer) -> str:
        return _unescaped(str(data, "utf-8"))
