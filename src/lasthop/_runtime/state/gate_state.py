"""What the write gate remembers between the writes of one attempt."""

from collections.abc import Sequence

from lasthop._facts.effects import Settlement
from lasthop._facts.records import RunHeader, TaskLedger
from lasthop._rules.gate import Knowledge
from lasthop._runtime.catalog.registry import Catalog
from lasthop._runtime.state.conversations import Conversations
from lasthop._runtime.state.write_evidence import WriteEvidence


class GateState:
    """All that `admit` and `settle` keep in memory. The store's ledger stays the authority."""

    def __init__(self, root: RunHeader, catalog: Catalog) -> None:
        self.ledger = TaskLedger(root.task_key)
        """A copy of the task's effects, so that a transaction fetches only what has changed."""
        self.knowledge = Knowledge()
        self.evidence = WriteEvidence(root, self.knowledge, catalog)
        self.conversations = Conversations(self.knowledge)
        self.unsaved_settlements: dict[str, Settlement] = {}
        self.served_redacted: set[str] = set()
        """The effects whose results this attempt got with a secret taken out."""
        self.opaque_arguments: dict[str, Sequence[object]] = {}
        """By effect: the objects that it was called on or with, of which its key sees only a part."""
        self.reset_after_fork()

    def reset_after_fork(self) -> None:
        """The threads that ran these calls do not exist here."""
        self.in_flight: dict[str, str] = {}
        """The effects that this process is running, each with its run's id."""
        self.busy: set[str] = set()
        """The ids of the requests, tool calls and child runs that are under way and may yet account for a write."""
