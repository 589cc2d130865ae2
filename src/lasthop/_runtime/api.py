"""`init`, `flush`, `why` and `session`."""

import os
from typing import TYPE_CHECKING, Literal

from lasthop._facts.errors import NotFound, StoreError
from lasthop._facts.records import RunFilter
from lasthop._facts.redaction import storable
from lasthop._facts.vocabulary import Mode
from lasthop._runtime import process
from lasthop._runtime.opening import Id, checked_id
from lasthop._runtime.settings import Settings
from lasthop._runtime.waiting import in_thread

if TYPE_CHECKING:
    from lasthop._diagnosis.reducer import Diagnosis
    from lasthop._diagnosis.verdict import Verdict
    from lasthop._store.store import Store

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
    max_reply_mb: float | None = None,
    spool_dir: str | os.PathLike[str] | None = None,
) -> None:
    """Set Lasthop up. Each argument can also be a LASTHOP_* variable. It does not wait for the store.

    Raises `SettingsError` for a value that cannot be used. A later call replaces the settings for new runs.
    """
    process.configure(Settings.load(**locals()))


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
    if not isinstance(run_id, str):
        raise TypeError(f"why() takes a run's id, such as run.id, not {type(run_id).__name__}")
    return diagnose(open_store(), run_id).verdict


async def awhy(run_id: str) -> "Verdict":
    return await in_thread(why, run_id)


def open_store() -> "Store":
    """The store, after this process's facts and any spooled ones have been offered to it."""
    recorder = process.recorder()
    if (
        recorder.settings.mode is Mode.OFF
        and recorder.settings.url.path
        and not os.path.exists(recorder.settings.url.path)
    ):
        raise StoreError("Lasthop's mode is off, so nothing has been recorded.")
    store = recorder.connector.open(_WAIT_S * 2)
    recorder.flush(_WAIT_S)
    return store


def diagnose(store: "Store", run_id: str) -> "Diagnosis":
    """`run_id` may be the start of an id, if only one run has it."""
    prefix = storable(run_id.strip().lower())
    found = store.diagnose(RunFilter(id_prefix=prefix, limit=2)) if len(prefix) >= _SHORTEST_PREFIX else []
    if len(found) != 1:
        problem = "More than one run starts with" if found else "No run has the id"
        raise NotFound(f"{problem} {run_id!r} in {process.recorder().settings.url}. `lasthop runs` lists them.")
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

    async def astatus(self) -> "Verdict | None":
        return await in_thread(self.status)

    async def acancel(self, by: str = "user") -> None:
        await in_thread(self.cancel, by)

    def __repr__(self) -> str:
        return f"<lasthop session {self.id!r}>"


def session(id: Id) -> Session:
    """The session with this id."""
    return Session(id)
