"""Sorts entries that stand outside any list into their sessions."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from lasthop._facts.traces import TRANSCRIPT
from lasthop._ingest.conversations.claude_code import ClaudeCodeLog
from lasthop._ingest.conversations.codex import CodexLog
from lasthop._ingest.conversations.gemini_cli import GeminiCliLog
from lasthop._ingest.conversations.histories import as_fields, is_spoken, owner_of, transcript_of
from lasthop._ingest.conversations.pi import PiLog
from lasthop._ingest.conversations.session_log import SessionLog
from lasthop._ingest.known_parts import is_known_type
from lasthop._ingest.spans import MAX_SPANS, UNREADABLE, Broken
from lasthop._ingest.transcript import Transcript
from lasthop._wire.values import Json, fields

_LOGS: tuple[type[SessionLog], ...] = (ClaudeCodeLog, CodexLog, PiLog, GeminiCliLog)


class _Rows(SessionLog):
    """Messages in a provider's form, one on each line."""

    FORM, MAX_ENTRIES = TRANSCRIPT, MAX_SPANS

    def __init__(self, session: str | None) -> None:
        super().__init__(session)
        self.messages: list[Json] = []

    @staticmethod
    def is_marked(entry: Json) -> bool:
        return is_spoken(entry)

    @staticmethod
    def session_of(entry: Json) -> str | None:
        return ":".join(owner_of(entry) or ()) or (None if not is_spoken(entry) else "")

    def read(self, entry: Json) -> None:
        if is_spoken(entry) or "role" in entry or not is_known_type(entry.get("type")):
            self.messages.append(entry)

    def are_all_wrapped(self) -> bool:
        return all(each.keys().isdisjoint(("role", "content", "parts")) for each in self.messages)

    def whole(self) -> Transcript:
        transcript = transcript_of(self.messages, as_fields(owner_of(self.messages[0]) if self.messages else None))
        transcript.unread += self.transcript.unread
        return transcript


def log_marked_by(entry: object) -> type[SessionLog] | None:
    return next((log for log in _LOGS if log.is_marked(entry)), None) if type(entry) is dict else None


class _Open:
    def __init__(self, log: SessionLog, line: int) -> None:
        self.log, self.line, self.entries = log, line, 0


class OpenLogs:
    """The sessions of one file. An entry without a mark belongs to the form of the one before it."""

    def __init__(self) -> None:
        self._open: dict[Hashable, _Open] = {}
        """The one that has been quiet longest comes first."""
        self._held = 0
        self._is_next_damaged = False

    @property
    def _latest(self) -> SessionLog | None:
        return next(reversed(self._open.values())).log if self._open else None

    def form_of(self, entry: Any) -> type[SessionLog] | None:
        """None if it may be something else than an entry."""
        latest = self._latest
        if marked := log_marked_by(entry):
            return marked
        if latest and not isinstance(latest, _Rows) and not fields(entry).keys().isdisjoint(("type", "$set")):
            return type(latest)
        return _Rows if is_spoken(entry) else None

    def add(self, form: type[SessionLog], line: int, entry: Json, before: Sequence[Json] = ()) -> None:
        """`before` are the entries without a mark that the file began with."""
        session, latest = form.session_of(entry), self._latest
        if form is not _Rows and isinstance(latest, _Rows) and latest.are_all_wrapped():
            # They were this log's entries, and only lacked its mark.
            _, rows = self._open.popitem()
            self._held, line, before = self._held - rows.entries, rows.line, [*latest.messages, *before]
            self._is_next_damaged |= bool(latest.transcript.unread)
        key: Hashable = (form, session)
        if latest and type(latest) is form and (session is None or latest.goes_on_with(entry)):
            key = key if session is not None and key in self._open else next(reversed(self._open))
        own = self._open[key] = self._open.pop(key) if key in self._open else _Open(form(session), line)
        if latest is not own.log and self._is_next_damaged:
            own.log.transcript.skip(UNREADABLE)
        self._is_next_damaged = False
        for each in (*before, entry) if own.entries < form.MAX_ENTRIES else ():
            own.log.add(each)
        own.entries += 1
        self._held += 1

    def add_unknown(self, line: int, record: object) -> bool:
        """Whether a session was open to take it."""
        if (latest := self._latest) is None or type(record) is not dict:
            return False
        self.add(type(latest), line, record)
        return True

    def note_damage(self) -> None:
        """A record could not be read. It was of the session before it, or of the next."""
        self._is_next_damaged = True
        if latest := self._latest:
            latest.transcript.skip(UNREADABLE)

    def overflow(self) -> Iterator[tuple[int, str, Transcript | Broken]]:
        while self._held > MAX_SPANS and len(self._open) > 1:
            yield from self._take(next(iter(self._open)))

    def rest(self) -> Iterator[tuple[int, str, Transcript | Broken]]:
        for key in sorted(self._open, key=lambda key: self._open[key].line):
            yield from self._take(key)

    def _take(self, key: Hashable) -> Iterator[tuple[int, str, Transcript | Broken]]:
        own = self._open.pop(key)
        self._held -= own.entries
        log = own.log
        if own.entries > log.MAX_ENTRIES:
            yield own.line, log.FORM, Broken(f"a conversation has more than {log.MAX_ENTRIES:,} entries")
        # Some files hold only titles and settings.
        elif (transcript := log.whole()).steps or transcript.unread.keys() - {UNREADABLE}:
            yield own.line, transcript.form, transcript
