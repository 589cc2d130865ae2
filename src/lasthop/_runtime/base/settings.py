"""Settings come from `init`'s arguments, then from LASTHOP_* variables, then from these defaults."""

import math
import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from lasthop._facts.errors import SettingsError
from lasthop._facts.moments import DAY_S
from lasthop._facts.redaction import storable
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base.platforms import serverless_platform
from lasthop._store.db.location import DEFAULT_URL, Location

MAX_RETRIES = 10
DEFAULT_LOST_AFTER_S = 30.0
_LEDGER_CONTENT_DAYS = 7
_MAY_BE_ZERO = ("tape_days", "keep_days", "write_wait", "stale_after", "carry_over")
_FOR_THE_SERVER = ("admin_token", "ingest_token", "client_token", "writes", "reads", "allowed_hosts", "allowed_origins")
_SWITCH = {"true": True, "1": True, "on": True, "false": False, "0": False, "off": False}
_HOST = r"(?:[\w-]+(?:\.[\w-]+)*|\[[\da-f:.]+\])"
_LISTED = {
    "harmless_hosts": (
        rf"(?:\*\.)?{_HOST}(?::\d+)?",
        "hosts, such as search.example.com, *.example.com or localhost:6379",
    ),
    "allowed_hosts": (rf"\*|(?:\*\.)?{_HOST}", "names without a port, such as ops.example.com or *.example.com"),
    "allowed_origins": (
        rf"[a-z][a-z+-]*://{_HOST}(?::\d+)?",
        "origins without a path, such as https://app.example.com",
    ),
}


class Settings(NamedTuple):
    """The manual's reference is made from these descriptions."""

    url: Location
    """`sqlite:///.lasthop/lasthop.db` unless set; or `postgresql://user:password@host/database`."""
    mode: Mode = Mode.GUARD
    """`observe` records and never intervenes; `off` does nothing."""
    tape_days: float = 7
    """How long content is kept. 0 keeps none, except that of writes."""
    keep_days: float = 90
    """How long facts and the ledger are kept."""
    lost_after: float | None = None
    """Seconds without a heartbeat until a run reads as `lost`; 30 unless set. It is stored with each run, and a reader
    that sets it overrides that, down to 2."""
    ledger_timeout: float = 5
    """Seconds that a write waits for a silent store. A new PostgreSQL connection may take 4 more."""
    write_wait: float = 20
    """Seconds that a write waits for one in flight, or for parallel branches."""
    stale_after: float = 900
    """Seconds until a served turn's calls that never ran are stale."""
    carry_over: float = 0
    """For how many seconds after a stop a new task of the session is served the stopped one's writes. 0 is off."""
    harmless_hosts: tuple[str, ...] = ()
    """Hosts, separated by commas, on which no request or connection changes anything that a retry could repeat."""
    transport_retries: int = 2
    """How often a model request that got no reply is sent again, for clients that do not retry by themselves."""
    generation_retries: int = 0
    """How often a broken or empty reply is generated again."""
    max_reply_mb: float = 32
    """The most that is held of one model reply."""
    spool_dir: str | None = None
    """Where facts wait for the store: `spool/` beside the SQLite file, or `.lasthop/spool`, unless set. If it cannot
    be written, `$XDG_STATE_HOME/lasthop/spool`, and on a serverless platform then `/tmp/lasthop/spool`."""
    slow_after: float = 30
    """Seconds without a new step until the notice calls a run slow."""
    shown_tags: tuple[str, ...] = ()
    """The names of the tags, separated by commas, that the end user's debug report may show."""
    errors_url: Location | None = None
    """Where error records go. Unless set, a file beside the SQLite store, or the same PostgreSQL."""
    errors_days: float = 30
    """How long error records are kept."""
    admin_token: str | None = None
    """Opens the console and the whole API. Unless set, each server makes one and prints it."""
    ingest_token: str | None = None
    """Opens `POST /v1/traces` only. Unless set, `lasthop serve` makes one and prints it."""
    client_token: str | None = None
    """Opens runs at the gateway, and gets viewer tokens. Unless set, `lasthop gateway` makes one and prints it."""
    writes: tuple[str, ...] = ()
    """Patterns, separated by commas, for the tools that write in imported traces."""
    reads: tuple[str, ...] = ()
    """The same for the tools that only read."""
    otel: bool = False
    """Whether a run links to the current OpenTelemetry span, and puts its verdict there."""
    allowed_hosts: tuple[str, ...] = ()
    """The names, beside the local ones, by which the server is reached."""
    allowed_origins: tuple[str, ...] = ()
    """The other sites, beside those on loopback, that may show the notice."""
    serverless: bool = False
    """Whether a run's end waits until it is stored, for `ledger_timeout` at most. True unless set on the platforms that
    announce themselves, such as AWS Lambda, Vercel and Cloud Run."""

    @classmethod
    def load(cls, **arguments: object) -> "Settings":
        values: dict[str, Any] = {"url": Location.from_url(DEFAULT_URL), "serverless": bool(serverless_platform())}
        for name in cls._fields:
            value, origin = arguments.get(name), name
            if value is None:
                origin = f"LASTHOP_{name.upper()}"
                value = os.environ.get(origin, "").strip() or None
            if value is not None:
                values[name] = _parse(name, origin, value)
        return cls(**values)

    def as_environment(self) -> dict[str, str]:
        """What another process needs to record as this one does."""
        values = {name: value for name, value in self._asdict().items() if name not in _FOR_THE_SERVER}
        values.update(
            url=self.url.url, errors_url=self.errors_url and self.errors_url.url, spool_dir=self.spool_roots[0]
        )
        values.update({name: ",".join(values[name]) or None for name in ("harmless_hosts", "shown_tags")})
        return {f"LASTHOP_{name.upper()}": str(value) for name, value in values.items() if value is not None}

    @property
    def errors_location(self) -> Location:
        return self.errors_url or self.url.sibling("errors")

    @property
    def run_lost_after(self) -> float:
        return self.lost_after or DEFAULT_LOST_AFTER_S

    @property
    def ledger_content_s(self) -> float:
        """A write's summary and result are needed after a stop, even where no tape is kept."""
        return (self.tape_days or _LEDGER_CONTENT_DAYS) * DAY_S

    @property
    def spool_roots(self) -> list[str]:
        """Where facts wait for the store. Each serves when those before it cannot be written."""
        home = os.path.dirname(self.url.path) if self.url.path else os.path.abspath(".lasthop")
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        # Elsewhere /tmp has other users, who could leave facts of their own there.
        spare = [state, os.environ.get("TMPDIR") or "/tmp"] if serverless_platform() else [state]
        others = (os.path.abspath(os.path.join(folder, "lasthop", "spool")) for folder in spare)
        return [self.spool_dir or os.path.join(home, "spool"), *others]


def _parse(name: str, origin: str, value: Any) -> object:
    if name in ("url", "errors_url"):
        return Location.from_url(str(value))
    if name.endswith("_token"):
        if not (isinstance(value, str) and re.fullmatch(r"[!-~]+", value)):
            raise SettingsError(f"{origin} must be ASCII text without spaces, since it is sent in a header")
        return value
    if name in _LISTED:
        return _parse_list(origin, value, *_LISTED[name])
    if name in ("writes", "reads", "shown_tags"):
        return tuple(glob for item in _items(value) for glob in _items(item))
    if name in ("otel", "serverless"):
        if (word := str(value).lower()) not in _SWITCH:
            raise SettingsError(f"{origin} must be true or false, not {value!r}")
        return _SWITCH[word]
    if name == "spool_dir":
        return os.path.abspath(os.path.expanduser(value))
    if name == "mode":
        try:
            return Mode(str(value).lower())
        except ValueError:
            raise SettingsError(f"{origin} must be guard, observe or off, not {value!r}") from None
    if name.endswith("_retries"):
        if str(value) not in map(str, range(MAX_RETRIES + 1)):
            raise SettingsError(f"{origin} must be a whole number from 0 to {MAX_RETRIES}, not {value!r}")
        return int(value)
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number) or number < 0 or (number == 0 and name not in _MAY_BE_ZERO):
        least = "0 or more" if name in _MAY_BE_ZERO else "above 0"
        raise SettingsError(f"{origin} must be a number, {least}, not {value!r}")
    return number


def _items(value: Any) -> list[str]:
    given = value if isinstance(value, Iterable) and not isinstance(value, str) else str(value).split(",")
    return [storable(text) for item in given if (text := str(item).strip())]


def _parse_list(origin: str, value: Any, pattern: str, expected: str) -> tuple[str, ...]:
    items = tuple(item.lower().removesuffix("/") for item in _items(value))
    for item in items:
        if not re.fullmatch(pattern, item):
            raise SettingsError(f"{origin} takes {expected}; not {item!r}")
    return items
