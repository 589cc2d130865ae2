"""Settings come from `init`'s arguments, then from LASTHOP_* variables, then from these defaults."""

import os
from typing import Any, NamedTuple

from lasthop._facts.moments import DAY_S
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base.platforms import serverless_platform
from lasthop._runtime.base.setting_values import parse_setting
from lasthop._store.db.location import DEFAULT_URL, Location

DEFAULT_LOST_AFTER_S = 30.0
_LEDGER_CONTENT_DAYS = 7
_FOR_THE_SERVER = (
    "admin_token",
    "ingest_token",
    "client_token",
    "writes",
    "reads",
    "allowed_",
    "webhook_",
    "alert_",
    "oidc_",
)
"""How their names start."""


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
    task_header: str | None = None
    """The name of a header, such as `x-task-id`, in which each model request carries its task's correlation id."""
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
    console_url: str | None = None
    """Where people reach the console, such as `https://ops.example.com/lasthop`. Alerts link to it, and sign-ins return
    to it."""
    webhook_url: str | None = None
    """Where a server or worker posts alerts."""
    webhook_secret: str | None = None
    """Signs them, by Standard Webhooks: `whsec_` and then base64."""
    webhook_types: tuple[str, ...] = ()
    """Patterns, separated by commas, for the types of event that the webhook gets. All, unless set."""
    webhook_agents: tuple[str, ...] = ()
    """The same for their agents."""
    alert_urls: tuple[str, ...] = ()
    """Apprise's addresses, separated by spaces, for Slack, e-mail, a pager and others."""
    alert_types: tuple[str, ...] = ()
    """Patterns, separated by commas, for the types of event that they get. All, unless set."""
    alert_agents: tuple[str, ...] = ()
    """The same for their agents."""
    oidc_issuer: str | None = None
    """The address of the OpenID Connect provider through which people sign in."""
    oidc_client_id: str | None = None
    """The console's, at that provider."""
    oidc_client_secret: str | None = None
    """Unless the console is a public client."""
    oidc_scopes: tuple[str, ...] = ()
    """`openid email profile` unless set, and `groups` if the provider offers it."""
    oidc_groups_claim: str = "groups"
    """The claim that lists a person's groups. A dot leads into an object, as in `realm_access.roles`."""
    oidc_readers: tuple[str, ...] = ()
    """The groups, separated by commas, whose members may look."""
    oidc_deciders: tuple[str, ...] = ()
    """Those that may also decide."""
    oidc_admins: tuple[str, ...] = ()
    """Those that may also read tapes and administer."""

    @classmethod
    def load(cls, **arguments: object) -> "Settings":
        values: dict[str, Any] = {"url": Location.from_url(DEFAULT_URL), "serverless": bool(serverless_platform())}
        for name in cls._fields:
            value, origin = arguments.get(name), name
            if value is None:
                origin = f"LASTHOP_{name.upper()}"
                value = os.environ.get(origin, "").strip() or None
            if value is not None:
                values[name] = parse_setting(name, origin, value)
        return cls(**values)

    def as_environment(self) -> dict[str, str]:
        """What another process needs to record as this one does."""
        values = {name: value for name, value in self._asdict().items() if not name.startswith(_FOR_THE_SERVER)}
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
