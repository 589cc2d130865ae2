"""`lasthop.session`"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from lasthop._facts.records import RunFilter
from lasthop._facts.vocabulary import Mode
from lasthop._facts.wakes import BY_RESET
from lasthop._operations import viewer_tokens
from lasthop._operations.access import WAIT_S, open_store
from lasthop._operations.notices import notices_in
from lasthop._runtime.base.arguments import Id, checked_id
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.journal import process
from lasthop._runtime.state.live_run import open_runs

if TYPE_CHECKING:
    from lasthop._diagnosis.reports.notice import Notice
    from lasthop._diagnosis.verdicts.verdict import Verdict


class Session:
    """A conversation, or an autonomous agent's ongoing life. Get one from `lasthop.session`."""

    def __init__(self, session_id: Id) -> None:
        self.id = checked_id("session", session_id)

    def status(self) -> "Verdict | None":
        """The verdict on the session's latest run, children aside. None if it has no run."""
        if process.recorder().settings.mode is Mode.OFF:
            return None
        latest = open_store().runs.diagnose(RunFilter(session=self.id, roots_only=True, live_only=True, limit=1))
        return latest[0].verdict if latest else None

    def notice(self, *, texts: Mapping[str, str] | None = None, finished: bool = False) -> "Notice | None":
        """What to tell the user now: the latest task that did not finish, or else work under way, or else None.

        `texts` replaces texts by their keys. With `finished`, the latest run comes first if it has finished, with what
        its task really did.
        """
        return next(iter(self.notices(texts=texts, finished=finished)), None)

    def notices(self, *, texts: Mapping[str, str] | None = None, finished: bool = False) -> "list[Notice]":
        """One for each task that is neither finished nor dismissed, in the order in which `notice` gives them."""

        return notices_in(self.id, None, texts, finished)

    def dismiss(self, run_id: str | None = None) -> bool:
        """Clear the notice that `notice` gives now, or that of this run. False if there is none to clear."""
        from lasthop._operations import notices

        return process.recorder().settings.mode is not Mode.OFF and notices.dismiss(open_store(), self.id, run_id)

    def viewer_token(
        self,
        expires_in: float = viewer_tokens.DEFAULT_LIFE_S,
        *,
        may_decide: bool = True,
        operator: bool = False,
        user: Id | None = None,
    ) -> str:
        """A token for the browser of this session's user. It opens this session's notices and nothing else.

        `expires_in` is in seconds. Without `may_decide` the user can neither settle a doubt nor allow a held action.
        `operator` adds a link to the console, which has its own sign-in. `user` is the name that is recorded with the
        decisions made with this token.
        """
        store = process.recorder().connector.open(WAIT_S)
        name = None if user is None else checked_id("user", user)
        return viewer_tokens.issue(store, self.id, expires_in, may_decide=may_decide, is_operator=operator, name=name)

    def cancel(self, by: str = "user") -> None:
        """Cancel the runs that are open in this session now, in any process. Later runs are not affected."""
        by, recorder = checked_id("by", by), process.recorder()
        self._cancel_here(by)
        if recorder.settings.mode is not Mode.OFF:
            recorder.connector.open(WAIT_S).sessions.cancel(self.id, by)

    def reset(self) -> int:
        """Start afresh: cancel the live run, and clear pending wakes, debounce state, pins and the notice.

        A worker then calls the agent's `on_reset`. Timers, run numbers and the ledger stay. Gives the new epoch.
        """
        self._cancel_here(BY_RESET)
        return 0 if process.recorder().settings.mode is Mode.OFF else open_store().sessions.reset(self.id, new_id)

    def epoch(self) -> int:
        """How often it has been reset. Refuse a save from a run whose `epoch` is lower."""
        recorder = process.recorder()
        return 0 if recorder.settings.mode is Mode.OFF else recorder.connector.open(WAIT_S).sessions.epoch(self.id)

    def _cancel_here(self, by: str) -> None:
        for live in list(open_runs(process.recorder()).values()):
            if live.header.session == self.id:
                live.cancel(by, from_outside=True)

    def forget(self) -> None:
        """Delete the session's content: tapes, messages, error records, and the data of its wakes and writes.

        Facts and the writes' keys stay, so a retry still repeats nothing.
        """
        from lasthop._runtime.errors.api import forget_errors

        if process.recorder().settings.mode is not Mode.OFF or process.recorder().connector.may_exist:
            open_store().sessions.forget(self.id)
        forget_errors(self.id)

    async def astatus(self) -> "Verdict | None":
        """`status`, for async code."""
        return await in_thread(self.status)

    async def anotice(self, *, texts: Mapping[str, str] | None = None, finished: bool = False) -> "Notice | None":
        """`notice`, for async code."""
        return await in_thread(self.notice, texts=texts, finished=finished)

    async def anotices(self, *, texts: Mapping[str, str] | None = None, finished: bool = False) -> "list[Notice]":
        """`notices`, for async code."""
        return await in_thread(self.notices, texts=texts, finished=finished)

    async def adismiss(self, run_id: str | None = None) -> bool:
        """`dismiss`, for async code."""
        return await in_thread(self.dismiss, run_id)

    async def aviewer_token(
        self,
        expires_in: float = viewer_tokens.DEFAULT_LIFE_S,
        *,
        may_decide: bool = True,
        operator: bool = False,
        user: Id | None = None,
    ) -> str:
        """`viewer_token`, for async code."""
        return await in_thread(self.viewer_token, expires_in, may_decide=may_decide, operator=operator, user=user)

    async def acancel(self, by: str = "user") -> None:
        """`cancel`, for async code."""
        await in_thread(self.cancel, by)

    async def areset(self) -> int:
        """`reset`, for async code."""
        return await in_thread(self.reset)

    async def aepoch(self) -> int:
        """`epoch`, for async code."""
        return await in_thread(self.epoch)

    async def aforget(self) -> None:
        """`forget`, for async code."""
        await in_thread(self.forget)

    def __repr__(self) -> str:
        return f"<lasthop session {self.id!r}>"


def session(id: Id) -> Session:
    """The session with this id."""
    return Session(id)
