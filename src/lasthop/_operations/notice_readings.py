"""A session's notices as they were read, which a server keeps for as long as the store confirms them."""

import hashlib
import math
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import replace

from lasthop._diagnosis.reports.notice import Notice
from lasthop._diagnosis.verdicts.phrases import rounded_up
from lasthop._operations.notices import finished_notice, overdue_in, writers_of, written_by
from lasthop._runtime.journal import process

if TYPE_CHECKING:
    from lasthop._store.runs.notice_marks import Basis
    from lasthop._store.runs.notices import SessionStanding
    from lasthop._store.store import Store


class SessionReading(NamedTuple):
    state: str | None
    run_id: str | None
    """Of the latest run, so that one which came and went between two polls is news."""
    notices: list[Notice]
    finished: Notice | None
    tag: str
    """The same in every process for the same words."""
    store: "Store"
    basis: "Basis"
    written_at: float
    holds_until: float
    source: "SessionStanding | None"
    """It is large, so it is kept only if time alone will change the notices."""


def read(store: "Store", session: str, texts: Mapping[str, str], *, any_finished: bool) -> SessionReading:
    slow_after = process.recorder().settings.slow_after
    source, basis = store.notices.of_session(session, slow_after, any_finished=any_finished)
    return _written(store, source, basis, texts)


def confirmed(
    store: "Store", readings: Sequence[SessionReading], texts: Mapping[str, str]
) -> list[SessionReading | None]:
    """Each as it stands now, or None if its session must be read again. One statement serves them all."""
    bases = [reading.basis for reading in readings]
    unchanged = store.notices.unchanged(bases, process.recorder().settings.slow_after) if bases else []
    now = time.time()

    def as_of_now(reading: SessionReading) -> SessionReading | None:
        if reading.store is not store or reading.basis.may_be_overdue:
            return None
        if reading.written_at <= now < reading.holds_until:
            return reading
        return reading.source and _written(store, reading.source, reading.basis, texts)

    return [as_of_now(reading) if is_same else None for reading, is_same in zip(readings, unchanged, strict=True)]


def _written(store: "Store", source: "SessionStanding", basis: "Basis", texts: Mapping[str, str]) -> SessionReading:
    overdue = overdue_in(store, basis.session, texts) if basis.may_be_overdue else []
    now = time.time()
    writers = writers_of(source.standing, texts, now)
    notices = [*overdue, *written_by(writers)]
    finished = finished_notice(source.finished, texts, is_asked_for=source.any_finished) if source.finished else None
    until = min((writer.holds_until for writer in writers), default=math.inf)
    words = msgspec.json.encode([source.state, source.run_id, [_in_words(notice) for notice in notices], finished])
    tag = hashlib.blake2b(words, digest_size=12).hexdigest()
    kept = source if until < math.inf else None
    return SessionReading(source.state, source.run_id, notices, finished, tag, store, basis, now, until, kept)


def _in_words(notice: Notice) -> object:
    """A wait of an hour is news once a minute, and not with every millisecond."""
    lengths = [rounded_up(seconds or 0) for seconds in (notice.retry_in_s, notice.quiet_s)]
    return replace(notice, retry_in_s=None, quiet_s=None), lengths
