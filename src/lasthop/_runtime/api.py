"""`init`, `flush`, `why` and `session`."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, TypeVar

from lasthop._facts.errors import NotFound, StoreError
from lasthop._facts.records import RunFilter
from lasthop._facts.redaction import storable
from lasthop._facts.vocabulary import Mode
from lasthop._runtime import process
from lasthop._runtime.opening import Id, checked_id, install_hooks
from lasthop._runtime.settings import Settings
from lasthop._runtime.waiting import in_thread

if TYPE_CHECKING:
    from lasthop._diagnosis.reducer import Diagnosis
    from lasthop._diagnosis.verdict import Verdict
    from lasthop._store.store import Store

_Found = TypeVar("_Found")
_WAIT_S = 10.0
_SHORTEST_PREFIX = 6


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
    allowed_hosts: Iterable[str] | None = None,
    allowed_origins: Iterable[str] | None = None,
) -> None:
    """Set Lasthop up. Each argument can also be a LASTHOP_* variable. It does not wait for the store.

    Raises `SettingsError` for a value that cannot be used. A later call replaces the settings for new runs.
    """
    if process.configure(Settings.load(**locals())).settings.mode is not Mode.OFF:
        # Now, not at the first run: an MCP server's tools are often listed at start-up.
        install_hooks()


def flush(timeout: float = _WAIT_S) -> bool:
    """Wait until all that was recorded is in the store. False if it is not; it is then in the spool."""
    current = process.recorder()
    busy = [each for each in process.recorders() if each is not current and each.outbox.has_news]
    for each in busy:
        each.flush(timeout)
    return current.settings.mode is Mode.OFF or current.flush(timeout)


async def aflush(timeout: float = _WAIT_S) -> bool:
    return await in_thread(flush, timeout)


def why(run_id: str) -> "Verdict":
    """Where a run stopped and what it had done. Raises `NotFound` or `StoreError`."""
    return diagnose(open_store(), run_id).verdict


async def awhy(run_id: str) -> "Verdict":
    return await in_thread(why, run_id)


def open_store() -> "Store":
    """The store, after this process's facts and any spooled ones have been offered to it."""
    recorder = process.recorder()
    if recorder.settings.mode is Mode.OFF and not recorder.connector.may_exist:
        raise StoreError("Lasthop's mode is off, so nothing has been recorded.")
    store = recorder.connector.open(_WAIT_S * 2)
    recorder.flush(_WAIT_S)
    return store


def diagnose(store: "Store", run_id: str) -> "Diagnosis":
    return only_match("run", run_id, lambda prefix: store.diagnose(RunFilter(id_prefix=prefix, limit=2)))


def only_match(kind: str, given: str, search: Callable[[str], list[_Found]]) -> _Found:
    """`given` may be the start of an id, if only one has it."""
    if not isinstance(given, str):
        raise TypeError(f"Give the {kind}'s id, a string, not {type(given).__name__}")
    prefix = storable(given.strip().lower())
    found = search(prefix) if len(prefix) >= _SHORTEST_PREFIX else []
    if len(found) != 1:
        problem = f"More than one {kind} starts with" if found else f"No {kind} has the id"
        raise NotFound(f"{problem} {given!r} in {process.recorder().settings.url}. `lasthop {kind}s` lists them.")
    return found[0]


class Session:
    """A conversation, or an autonomous agent's ongoing life. Get one from `lasthop.session`."""

    def __init__(self, session_id: Id) -> None:
        self.id = checked_id("session", session_id)

    def status(self) -> "Verdict | None":
        """The verdict on the session's latest run, children aside. None if it has no run."""
        if process.recorder().settings.mode is Mode.OFF:
            return None
        latest = open_store().diagnose(RunFilter(session=self.id, roots_only=True, limit=1))
        return latest[0].verdict if latest else None

    def cancel(self, by: str = "user") -> None:
        """Cancel the runs that are open in this session now, in any process. Later runs are not affected."""
        by, recorder = checked_id("by", by), process.recorder()
        for scope in list(recorder.open_runs.values()):
            if scope.header.session == self.id:
                scope.cancel(by, from_outside=True)
        if recorder.settings.mode is not Mode.OFF:
            recorder.connector.open(_WAIT_S).cancel_session(self.id, by)

    def forget(self) -> None:
        """Delete the session's content: tapes, messages, and its writes' summaries, arguments and results.

        Facts and the writes' keys stay, so a retry still repeats nothing.
        """
        if process.recorder().settings.mode is not Mode.OFF or process.recorder().connector.may_exist:
            open_store().forget(self.id)

    async def aforget(self) -> None:
        await in_thread(self.forget)

    async def astatus(self) -> "Verdict | None":
        return await in_thread(self.status)

    async def acancel(self, by: str = "user") -> None:
        await in_thread(self.cancel, by)

    def __repr__(self) -> str:
        return f"<lasthop session {self.id!r}>"


def session(id: Id) -> Session:
    """The session with this id."""
    return Session(id)
