"""Where a store is, read from its URL."""

import hashlib
import os
import re
from typing import NamedTuple

from lasthop._facts.errors import SettingsError
from lasthop._facts.redaction import redact_text
from lasthop._store.db.url_parameters import parameters_of

DEFAULT_URL = "sqlite:///.lasthop/lasthop.db"
_POSTGRESQL = re.compile(r"postgres(?:ql)?(?:\+\w+)?://")
_SQLITE = re.compile(r"sqlite(?:\+(?:pysqlite|aiosqlite))?://")
_SQLITE_QUERY = re.compile(r"(.+)\?(\w+=[^/&?]*(?:&\w+=[^/&?]*)*)")
# How the application's own driver connects. Lasthop opens the same file in its own way.
_SQLITE_IGNORED = re.compile(
    r"(?:check_same_thread|timeout|isolation_level|detect_types|cached_statements|cache|uri|connection_limit"
    r"|socket_timeout)=.*|mode=rwc?"
)


class Location(NamedTuple):
    url: str
    """Absolute, so that a change of directory does not move the store."""
    path: str | None = None
    """Set for SQLite."""

    @classmethod
    def from_url(cls, url: str) -> "Location":
        url = url.strip()
        if match := _POSTGRESQL.match(url):
            url = "postgresql://" + url[match.end() :]
            parameters_of(url)
            return cls(url)
        if (match := _SQLITE.match(url)) and (rest := url[match.end() :]) not in ("", "/"):
            if ":memory:" in rest:
                raise SettingsError("An in-memory store would not outlive a crash. Use a file: sqlite:///path/to.db")
            if rest.startswith("/") and "\0" not in rest:
                return cls._of_file(_sqlite_path(rest[1:]))
        raise SettingsError(
            f"The store URL {_without_password(url)!r} is not supported. "
            "Use sqlite:///path/to.db or postgresql://user:password@host/database"
        )

    @classmethod
    def _of_file(cls, path: str) -> "Location":
        return cls(f"sqlite:///{path}", path)

    def sibling(self, name: str) -> "Location":
        """On SQLite a file of its own beside this one, so that its users never hold the ledger's lock."""
        if self.path is None:
            return self
        stem, extension = os.path.splitext(self.path)
        return self._of_file(f"{stem}-{name}{extension}")

    def __str__(self) -> str:
        return self.path or _without_password(self.url)

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    @property
    def fingerprint(self) -> str:
        """Names the store in a path. It stays the same when the password changes."""
        return hashlib.sha256(str(self).encode(errors="replace")).hexdigest()[:16]


def _sqlite_path(given: str) -> str:
    whole = os.path.abspath(os.path.expanduser(given))
    # Release 0.1.0 took the parameters for a part of the file's name, and such a store stays where it is.
    if os.path.exists(whole) or not (match := _SQLITE_QUERY.fullmatch(given)):
        return whole
    name, parameters = match[1], match[2].lower().split("&")
    for parameter in parameters:
        if not _SQLITE_IGNORED.fullmatch(parameter):
            raise SettingsError(
                f"The store URL's parameter {parameter.partition('=')[0]!r} is not supported. Remove it"
            )
    return os.path.abspath(os.path.expanduser(name.removeprefix("file:") if "uri=true" in parameters else name))


def _without_password(url: str) -> str:
    return redact_text(re.sub(r"(://[^/:@]*:).*@", r"\1[redacted]@", url))
