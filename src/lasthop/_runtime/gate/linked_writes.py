"""What linked tasks have done with a write's tool, and of which its model knows nothing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from lasthop._facts.effects import Effect
from lasthop._rules.links import WARNED_FOR_S, can_be_linked, counts_across_tasks
from lasthop._runtime.gate.data import WriteRequest
from lasthop._runtime.gate.settling import open_store
from lasthop._runtime.state.live_run import LiveRun

if TYPE_CHECKING:
    from lasthop._store.ledger.transaction import LedgerTransaction


class LinkedWrites(NamedTuple):
    carried_over: Sequence[Effect] = ()
    """The gate decides on these too."""
    recent: Sequence[Effect] = ()
    """A new write may be a duplicate of one of these."""


def concerns_linked_tasks(run: LiveRun, request: WriteRequest) -> bool:
    return request.proposal is not None and not request.repeatable and can_be_linked(run.attempt.root)


def linked_writes(run: LiveRun, request: WriteRequest, ledger: "LedgerTransaction") -> LinkedWrites:
    if request.proposal is None or not concerns_linked_tasks(run, request):
        return LinkedWrites()
    store, root, state = open_store(run), run.attempt.root, run.attempt.gate
    carried_over, recent = [], []
    for task in store.ledger.linked_within(ledger, root):
        of_tool = filter(request.has_tool_of, task.effects)
        if not (writes := list(filter(counts_across_tasks, of_tool))):
            continue
        turns = store.ledger.turns_within(ledger, task.task_key)
        shown = state.evidence.shown_in(request.proposal.turn.body, writes, turns, store)
        accounted = state.knowledge.accounted
        # What this task was served is its own from then on: to ask for it again is to ask twice.
        unknown = [each for each in writes if each.id not in shown or each.id in accounted]
        if root.carry_over and task.gap_s <= root.carry_over and run.guards:
            carried_over += unknown
        if task.gap_s <= WARNED_FOR_S:
            recent += [each for each in unknown if each.id not in accounted]
    return LinkedWrites(carried_over, recent)
