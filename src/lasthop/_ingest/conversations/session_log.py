"""What the logs have in common that an agent appends to, one entry at a time."""

import hashlib
from abc import ABC, abstractmethod
from typing import ClassVar

from lasthop._ingest.digests import canonical
from lasthop._ingest.spans import MAX_SPANS
from lasthop._ingest.transcript import Transcript, tags_in
from lasthop._wire.values import Json


class SessionLog(ABC):
    """Entries are read in the order of their writing. So a branch that was left still counts: its calls were made."""

    FORM: ClassVar[str]
    MAX_ENTRIES: ClassVar[int] = 10 * MAX_SPANS

    def __init__(self, session: str | None) -> None:
        self.transcript = Transcript(self.FORM, tags=tags_in({"session_id": session}))
        self._digest = hashlib.sha256()

    @staticmethod
    @abstractmethod
    def is_marked(entry: Json) -> bool:
        """No other form has such an entry."""

    @staticmethod
    @abstractmethod
    def session_of(entry: Json) -> str | None:
        """None for an entry that belongs to the session of the one before it."""

    @abstractmethod
    def read(self, entry: Json) -> None: ...

    def goes_on_with(self, entry: Json) -> bool:
        """Although the entry names another session."""
        return False

    def add(self, entry: Json) -> None:
        self._digest.update(canonical(entry))
        self.read(entry)

    def whole(self) -> Transcript:
        self.transcript.id = self._digest.hexdigest()[:32]
        return self.transcript
