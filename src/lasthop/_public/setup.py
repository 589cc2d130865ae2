"""`init`, and the hooks that it installs. It imports little, so the rest of Lasthop loads with its first use."""

import functools
import importlib
import os
from collections.abc import Iterable
from types import ModuleType
from typing import Literal

from lasthop._facts.vocabulary import Mode
from lasthop._runtime.adapters.attach import attach_tap
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.patching import when_imported
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.journal import process
from lasthop._runtime.state import context
from lasthop._store.db.fork_barrier import fork_barrier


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
    transport_retries: int | None = None,
    generation_retries: int | None = None,
    max_reply_mb: float | None = None,
    spool_dir: str | os.PathLike[str] | None = None,
    slow_after: float | None = None,
    errors_url: str | None = None,
    errors_days: float | None = None,
    admin_token: str | None = None,
    ingest_token: str | None = None,
    writes: Iterable[str] | None = None,
    reads: Iterable[str] | None = None,
    otel: bool | None = None,
    allowed_hosts: Iterable[str] | None = None,
    allowed_origins: Iterable[str] | None = None,
) -> None:
    """Set Lasthop up. Each argument can also be a LASTHOP_* variable. It does not wait for the store.

    Raises `SettingsError` for a value that cannot be used. A later call replaces the settings for new runs.
    """
    settings = Settings.load(**locals())
    process.choose(settings)
    if settings.mode is not Mode.OFF:
        # Now, not at the first run: an MCP server's tools are often listed at start-up.
        install_hooks()


@functools.cache
def install_hooks() -> None:
    with contained, fork_barrier:
        context.follow_threads()
        when_imported("multiprocessing.pool", context.follow_thread_pools)
        attach_tap()
        for module_name, integration in frameworks.INTEGRATIONS.items():
            when_imported(module_name, functools.partial(_install, integration))


def _install(integration: str, module: ModuleType) -> None:
    # By name, as a plugin is: the integrations build on this package.
    importlib.import_module(f"lasthop.integrations.{integration}").install(module)
