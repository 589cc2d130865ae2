"""`lasthop.init`. It imports little, so the rest of Lasthop loads with its first use."""

import os
from collections.abc import Iterable
from typing import Literal

from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.hooks import install_hooks
from lasthop._runtime.journal import process


def init(
    url: str | None = None,
    *,
    mode: Literal["guard", "observe", "off"] | None = None,
    tape_days: float | None = None,
    keep_days: float | None = None,
    lost_after: float | None = None,
    ledger_timeout: float | None = None,
    write_wait: float | None = None,
    stale_after: float | None = None,
    carry_over: float | None = None,
    harmless_hosts: Iterable[str] | None = None,
    task_header: str | None = None,
    transport_retries: int | None = None,
    generation_retries: int | None = None,
    max_reply_mb: float | None = None,
    spool_dir: str | os.PathLike[str] | None = None,
    slow_after: float | None = None,
    shown_tags: Iterable[str] | None = None,
    errors_url: str | None = None,
    errors_days: float | None = None,
    admin_token: str | None = None,
    ingest_token: str | None = None,
    writes: Iterable[str] | None = None,
    reads: Iterable[str] | None = None,
    otel: bool | None = None,
    allowed_hosts: Iterable[str] | None = None,
    allowed_origins: Iterable[str] | None = None,
    serverless: bool | None = None,
    console_url: str | None = None,
    webhook_url: str | None = None,
    webhook_secret: str | None = None,
    webhook_types: Iterable[str] | None = None,
    webhook_agents: Iterable[str] | None = None,
    alert_urls: Iterable[str] | None = None,
    alert_types: Iterable[str] | None = None,
    alert_agents: Iterable[str] | None = None,
    oidc_issuer: str | None = None,
    oidc_client_id: str | None = None,
    oidc_client_secret: str | None = None,
    oidc_scopes: Iterable[str] | None = None,
    oidc_groups_claim: str | None = None,
    oidc_readers: Iterable[str] | None = None,
    oidc_deciders: Iterable[str] | None = None,
    oidc_admins: Iterable[str] | None = None,
) -> None:
    """Set Lasthop up. Each argument can also be a LASTHOP_* variable. It does not wait for the store.

    Raises `SettingsError` for a value that cannot be used. A later call replaces the settings for new runs.
    """
    settings = Settings.load(**locals())
    process.choose(settings)
    if settings.mode is not Mode.OFF:
        # Now, not at the first run: an MCP server's tools are often listed at start-up.
        install_hooks()
