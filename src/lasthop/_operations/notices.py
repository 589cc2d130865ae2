"""A session's notices, and what its user can do about them."""

import time
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lasthop._diagnosis.reports.notice import Notice
from lasthop._diagnosis.reports.notice_texts import TEXTS, with_replacements
from lasthop._diagnosis.reports.noticing import LIVE_STATES, NoticeWriter, overdue_notice, retry_refusal
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.vocabulary import Mode, State
from lasthop._operations.access import open_store
from lasthop._runtime.journal import process

if TYPE_CHECKING:
    from lasthop._store.runs.notices import Standing
    from lasthop._store.store import Store


def notices_of(
    store: "Store",
    session: str | None,
    task_key: str | None = None,
    texts: Mapping[str, str] = TEXTS,
    *,
    finished: bool = False,
) -> list[Notice]:
    """Those that ask something of the user come first, newest first, and then those of work under way.

    With `finished`, the session's latest run leads if it has finished, being the newest.
    """
    found = _written(store.notices.standing(session, task_key), texts)
    if finished and not (task_key and found) and (diagnosis := store.notices.finished(session, task_key)):
        found.insert(0, finished_notice(diagnosis, texts, is_asked_for=True))
    return found if session is None or task_key is not None else [*overdue_in(store, session, texts), *found]


def finished_notice(diagnosis: Diagnosis, texts: Mapping[str, str], *, is_asked_for: bool) -> Notice:
    """Unless it was asked for, it brings its news and gives no full account."""
    notice = NoticeWriter(diagnosis, texts, now=time.time(), slow_after=0, latest_start=0).write()
    keys = {field: key for field, key in notice.text_keys.items() if field != "changes"}
    return notice if is_asked_for else replace(notice, changes=None, failed=[], not_seen=[], text_keys=keys)


def overdue_in(store: "Store", session: str, texts: Mapping[str, str]) -> list[Notice]:
    late = store.wakes.overdue(session, process.recorder().settings.slow_after)
    return [] if late is None else [overdue_notice(session, *late, texts)]


def writers_of(standing: "Standing", texts: Mapping[str, str], now: float) -> list[NoticeWriter]:
    slow_after = process.recorder().settings.slow_after
    return [
        NoticeWriter(diagnosis, texts, now=now, slow_after=slow_after, latest_start=standing.latest_start)
        for diagnosis in standing.diagnoses
    ]


def written_by(writers: Iterable[NoticeWriter]) -> list[Notice]:
    return sorted((writer.write() for writer in writers), key=lambda notice: notice.state in LIVE_STATES)


def _written(standing: "Standing", texts: Mapping[str, str]) -> list[Notice]:
    return written_by(writers_of(standing, texts, time.time()))


def dismiss(store: "Store", session: str, run_id: str | None) -> bool:
    """False if there is no such notice. Work under way cannot be dismissed."""
    standing = store.notices.standing(session)
    states = {diagnosis.verdict.run_id: diagnosis.verdict.state for diagnosis in standing.diagnoses}
    for notice in _written(standing, TEXTS):
        if run_id in (None, notice.run_id) and states[notice.run_id] != State.RUNNING:
            store.notices.dismiss(notice.run_id, states[notice.run_id])
            return True
    if (finished := store.notices.finished(session)) and run_id == finished.verdict.run_id:
        store.notices.dismiss(finished.verdict.run_id, State.FINISHED.value)
        return True
    return False


def ask_to_retry(store: "Store", session: str, run_id: str, confirmed: str | None) -> tuple[Notice | None, str | None]:
    """The run's notice as it stands now, and why a retry is refused. Of two clicks, one is granted."""
    found: Notice | None = None
    refusal: str | None = "stale"

    def may_retry(standing: "Standing") -> bool:
        nonlocal found, refusal
        notices = _written(standing, TEXTS)
        if found := next((notice for notice in notices if notice.run_id == run_id), None):
            refusal = retry_refusal(found, confirmed)
        elif any(run_id in each.task.runs and each.verdict.state == State.RUNNING for each in standing.diagnoses):
            refusal = "running"
        return refusal is None

    store.notices.grant_retry(session, run_id, may_retry)
    return found, refusal


def notices_in(
    session: str | None, task_key: str | None, texts: Mapping[str, str] | None, finished: bool
) -> list[Notice]:
    chosen = with_replacements(texts)
    if process.recorder().settings.mode is Mode.OFF:
        return []
    return notices_of(open_store(), session, task_key, chosen, finished=finished)
