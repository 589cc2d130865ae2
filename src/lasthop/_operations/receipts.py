"""Checks a client's receipt, and records what it says."""

import hmac
import time
from typing import TYPE_CHECKING

from lasthop._diagnosis.verdicts.blocks import RECEIPTS
from lasthop._facts.errors import InvalidReceipt
from lasthop._facts.receipts import read_receipt
from lasthop._facts.vocabulary import BlockStep

if TYPE_CHECKING:
    from lasthop._store.store import Store

_EARLY_BY_AT_MOST_S = 2.0
_POLL_S = 0.1


def acknowledge_in(store: "Store", receipt: str, status: str, up_to: int | None, session: str | None = None) -> None:
    """With `session`, a receipt of any other is refused as if it were forged."""
    if status not in RECEIPTS:
        raise ValueError(f'status must be "received" or "rendered", not {status!r}')
    given = read_receipt(receipt)
    if up_to is not None and (type(up_to) is not int or not 1 <= up_to <= given.sequence):
        raise InvalidReceipt(f"up_to must be a sequence number from 1 to this receipt's own, {given.sequence}.")
    # A client can be quicker than the background writer of the process that emitted.
    give_up_at = time.monotonic() + _EARLY_BY_AT_MOST_S
    while True:
        header, steps = store.receipts.emissions(given.run_id)
        same = [fact for fact in steps if fact.sequence == given.sequence]
        if same or time.monotonic() > give_up_at:
            break
        time.sleep(_POLL_S)
    if not same:
        raise InvalidReceipt(
            "Nothing that was sent has this receipt. If it is real, its run is not stored yet, or has expired.", True
        )
    own = next((fact for fact in same if hmac.compare_digest(fact.proof or "", given.proof)), None)
    if own is None or header is None or session not in (None, header.session):
        raise InvalidReceipt("This receipt is not valid.")
    # A receipt shows that its own send worked. It says nothing of an earlier one that failed or is still going on.
    sent = {own.revision} | {fact.revision for fact in steps if fact.step == BlockStep.EMITTED}
    earlier = (fact for fact in steps if 0 < fact.sequence <= (up_to or 0) and fact.seq_range == own.seq_range)
    covered = [own] if up_to is None else [fact for fact in earlier if fact.revision in sent]
    if covered:
        store.receipts.acknowledge(header.task_key, [fact.revision for fact in covered], str(status))
