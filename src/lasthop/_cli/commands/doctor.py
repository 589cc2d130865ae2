"""`lasthop doctor`"""

import errno
import os
import stat
import sys
import time
from collections.abc import Iterator
from importlib import metadata
from typing import TYPE_CHECKING, NamedTuple

from lasthop._cli.lookup import existing_store, nothing_recorded
from lasthop._cli.options import AsJson, Url
from lasthop._cli.output import print_json, say
from lasthop._diagnosis.reports.coverage import coverage_of
from lasthop._diagnosis.verdicts.phrases import counted, duration
from lasthop._facts.errors import StoreError
from lasthop._facts.records import RunFilter
from lasthop._facts.version import __version__
from lasthop._facts.vocabulary import Mode
from lasthop._operations import agents, effects, events, retention, runs, totals
from lasthop._runtime.base.platforms import serverless_platform
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.errors.api import existing_error_store
from lasthop._runtime.journal.spool import Spool
from lasthop._store.db.files import can_write
from lasthop._store.db.outages import unusable

if TYPE_CHECKING:
    from lasthop._store.store import Store

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red"}
_LATEST_RUNS = 20
_SEEN_CLIENTS = (
    *("httpx2", "httpx", "requests", "urllib3", "aiohttp", "botocore"),
    *("openai", "anthropic", "google-genai", "ollama", "cohere", "litellm"),
)
_UNSEEN_CLIENTS = ("google-cloud-aiplatform", "google-generativeai", "xai-sdk")


class Check(NamedTuple):
    name: str
    status: str
    detail: str


def doctor(as_json: AsJson = False, url: Url = None) -> None:
    """Check the set-up, and say what Lasthop could see in the latest runs. Exits with 1 if something is broken."""
    settings = Settings.load(url=url)
    checks = [_settings(settings), *_store(settings, url), _spool(settings), _errors(settings), *_clients()]
    if as_json:
        print_json([check._asdict() for check in checks])
    else:
        for check in checks:
            say((f"{check.status:<8}", _STYLES[check.status]), (f"{check.name:<11}", "bold"), check.detail)
    if any(check.status == "failed" for check in checks):
        raise SystemExit(1)


def _settings(settings: Settings) -> Check:
    detail = f"Lasthop {__version__} on Python {sys.version.split()[0]}, mode {settings.mode}"
    if settings.mode is Mode.OFF:
        return Check("settings", "warning", f"{detail}: nothing is recorded")
    if settings.serverless:
        detail += f", serverless ({serverless_platform() or 'as set'})"
    return Check(
        "settings", "ok", f"{detail}; content is kept {settings.tape_days:g} days, runs {settings.keep_days:g}"
    )


def _store(settings: Settings, url: str | None) -> Iterator[Check]:
    try:
        store = existing_store(url)
        if store is None:
            if settings.url.path is not None and not can_write(settings.url.path):
                raise unusable(settings.url, PermissionError(errno.EACCES, "its folder cannot be written"))
            yield Check("store", "ok", nothing_recorded())
            yield from _sharing(settings, url)
            return
        yield Check("store", "ok", f"{settings.url} ({store.describe()})")
        yield from _sharing(settings, url)
        yield from _contents(store)
        yield from _coverage(store)
        yield from _agents(store, settings)
        yield from _alerts(store)
    except StoreError as error:
        yield Check("store", "failed", str(error))
        return
    path = settings.url.path
    if path is not None and os.name == "posix" and stat.S_IMODE(os.stat(path).st_mode) & 0o077:
        yield Check("privacy", "warning", f"Other users can read the store. Run: chmod 600 {path}")


def _sharing(settings: Settings, url: str | None) -> Iterator[Check]:
    if settings.url.path is not None and (platform := serverless_platform()):
        yield Check(
            "sharing",
            "warning",
            f"On {platform} a SQLite file ends with its instance, so a retry in another repeats every write. "
            "Set LASTHOP_URL=postgresql://...",
        )
    elif not (url or os.environ.get("LASTHOP_URL")):
        yield Check(
            "sharing",
            "warning",
            "The default store is local to this folder. A retry in another container cannot see it, and so "
            "repeats every write. To deploy, set LASTHOP_URL=postgresql://...",
        )


def _coverage(store: "Store") -> Iterator[Check]:
    latest = runs.matching(store, RunFilter(roots_only=True, live_only=True, limit=_LATEST_RUNS))
    seen = coverage_of(each for each in latest if "replay_of" not in each.verdict.tags)
    if seen.runs:
        span = f"In the latest {counted(seen.runs, 'run')}"
        yield Check("calls", "ok" if seen.calls else "warning", f"{span}: {', '.join(seen.calls) or 'no model call'}")
        yield Check("tools", "ok", f"Guarded: {', '.join(seen.tools) or 'none was called'}")
        yield from (Check("not seen", "warning", gap) for gap in seen.gaps)


def _contents(store: "Store") -> Iterator[Check]:
    health, pruned = totals.health_of(store), retention.last_pruned(store)
    counts = f"{counted(health['runs'], 'run')}, {health['running']:,} running"
    if health["lost"]:
        yield Check("runs", "warning", f"{counts}, {health['lost']:,} lost. See `lasthop runs --state lost`.")
    else:
        yield Check("runs", "ok", counts)
    in_doubt = f"{counted(health['in_doubt'], 'write')} in doubt"
    if health["in_doubt"]:
        yield Check("ledger", "warning", f"{in_doubt}. Check each in `lasthop effects --status in_doubt`.")
    else:
        yield Check("ledger", "ok", in_doubt)
    dropped = f"{counted(health['dropped'], 'record')} dropped"
    if health["dropped"]:
        yield Check("journal", "warning", f"{dropped}, so some runs are incomplete. See the application's log.")
    else:
        yield Check("journal", "ok", dropped)
    yield Check(
        "retention", "ok", f"last pruned {duration(max(0, time.time() - pruned))} ago" if pruned else "not pruned yet"
    )


def _agents(store: "Store", settings: Settings) -> Iterator[Check]:
    for agent in agents.statuses(store, settings.slow_after):
        if (gap := agent.first_gap) is None:
            shown = (link for link in agent.chain if link.status == "ok" or link.stage in ("queue", "run"))
            seen = (f"{link.stage}: {link.evidence.removesuffix('.')}" for link in shown)
            yield Check("agents", "ok", f"{agent.name}. {'. '.join(seen)}")
        else:
            # One run that failed says nothing against the set-up, and an agent that nothing wakes may be retired.
            is_idle = gap.stage == "worker" and not (agent.pending or agent.open_tasks)
            status = "warning" if is_idle or (gap.stage in ("run", "model") and not agent.hung_tasks) else "failed"
            yield Check("agents", status, f"{agent.name} stops at {gap.stage}: {gap.evidence}")
        yield from (Check("agents", "warning", f"{agent.name}: {warning}") for warning in agent.warnings)
        yield from (Check("agents", "ok", f"{agent.name}: {note}") for note in agent.notes)


def _alerts(store: "Store") -> Iterator[Check]:
    for status, detail in events.checks(store):
        if status == "off":
            status = "warning" if effects.undecided(store, None, 1) else "ok"
        yield Check("alerts", status, detail)


def _spool(settings: Settings) -> Check:
    spool = Spool(settings)
    size = spool.size()
    if not any(can_write(os.path.join(folder, "batch")) for folder in spool.folders):
        cure = "Set LASTHOP_SPOOL_DIR to a writable folder."
        return Check("spool", "warning", f"{spool.folders[0]} cannot be written, so an outage may lose records. {cure}")
    if not (size.waiting or size.damaged):
        return Check("spool", "ok", "empty")
    folders = " and ".join(filter(os.path.isdir, spool.folders))
    return Check(
        "spool",
        "warning",
        f"{counted(size.waiting, 'file')} waiting for the store, {size.damaged} damaged, in {folders}",
    )


def _errors(settings: Settings) -> Check:
    try:
        with existing_error_store(settings.errors_location) as store:
            if store is None:
                return Check("errors", "ok", "none recorded")
            totals = store.totals()
    except StoreError as error:
        return Check("errors", "failed", str(error))
    return Check(
        "errors",
        "warning" if totals["dropped"] else "ok",
        f"{counted(totals['stored'], 'record')}, {totals['suppressed']:,} rate-limited, {totals['dropped']:,} dropped, "
        f"in {settings.errors_location}",
    )


def _clients() -> Iterator[Check]:
    yield Check("clients", "ok", ", ".join(_installed(_SEEN_CLIENTS)))
    if unseen := list(_installed(_UNSEEN_CLIENTS)):
        yield Check("clients", "warning", f"{', '.join(unseen)}: model calls over gRPC are not seen")


def _installed(names: tuple[str, ...]) -> Iterator[str]:
    for name in names:
        try:
            yield f"{name} {metadata.version(name)}"
        except metadata.PackageNotFoundError:
            continue
