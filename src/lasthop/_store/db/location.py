"""Where a store is, read from its URL."""

import hashlib
import os
import re
from typing import NamedTuple

from lasthop._facts.errors import SettingsError
from lasthop._facts.redaction import redact_text

DEFAULT_URL = "sqlite:///.lasthop/lasthop.db"
_POSTGRESQL = re.compile(r"postgres(?:ql)?(?:\+(?:psycopg2?|asyncpg))?://")
_SQLITE = re.compile(r"sqlite(?:\+(?:pysqlite|aiosqlite))?://")


class Location(NamedTuple):
    url: str
    """Absolute, so that a change of directory does not move the store."""
    path: str | None = None
    """Set for SQLite."""

    @classmethod
    def from_url(cls, url: str) -> "Location":
        url = url.strip()
        if match := _POSTGRESQL.match(url):
            return cls("postgresql://" + url[match.end() :])
        if (match := _SQLITE.match(url)) and (rest := url[match.end() :]) not in ("", "/"):
            if ":memory:" in rest:
                raise SettingsError("An in-memory store would not outlive a crash. Use a file: sqlite:///path/to.db")
            if rest.startswith("/") and "\0" not in rest:
                path = os.path.abspath(os.path.expanduser(rest[1:]))
                return cls(f"sqlite:///{path}", path)
        raise SettingsError(
            f"The store URL {_without_password(url)!r} is not supported. "
            "Use sqlite:///path/to.db or postgresql://user:password@host/database"
        )

    def sibling(self, name: str) -> "Location":
        """On SQLite a file of its own beside this one, so that its users never hold the ledger's lock."""
        if self.path is None:
            return self
        stem, extension = os.path.splitext(self.path)
        return Location.from_url(f"sqlite:///{stem}-{name}{extension}")

    def __str__(self) -> str:
        return self.path or _without_password(self.url)

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    @property
    def fingerprint(self) -> str:
        """Names the store in a path. It stays the same when the password changes."""
        return hashlib.sha256(str(self).encode(errors="replace")).hexdigest()[:16]


def _without_password(url: str) -> str:
    return redact_text(re.sub(r"(://[^/:@]*:).*@", r"\1[redacted]@", url))
