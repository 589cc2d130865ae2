"""`lasthop.acknowledge`"""

import hmac
import time
from typing import TYPE_CHECKING, Literal

from lasthop._facts.errors import InvalidReceipt
from lasthop._facts.receipts import claim_of
from lasthop._facts.vocabulary import BlockStep, Mode
from lasthop._operations import access
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.journal import process

if TYPE_CHECKING:
    from lasthop._store.store import Store

_EARLY_BY_AT_MOST_S = 2.0
_POLL_S = 0.1


def acknowledge(receipt: str, status: Literal["received", "rendered"], *, up_to: int | None = None) -> None:
    """Record that the client has this revision, or has put it on its screen. Neither implies the other.

    It may come late, twice and from any process. With `up_to`, it stands for the run's emissions from the first to
    that sequence number, which must not be past the receipt's own. Raises `InvalidReceipt` or `StoreError`.
    """
    if process.recorder().settings.mode is not Mode.OFF:
        acknowledge_in(access.open_store(), receipt, status, up_to)


async def aacknowledge(receipt: str, status: Literal["received", "rendered"], *, up_to: int | None = None) -> None:
    await in_thread(acknowledge, receipt, status, up_to=up_to)


def acknowledge_in(store: "Store", receipt: str, status: str, up_to: int | None, session: str | None = None) -> None:
    """With `session`, a receipt of any other is refused as if it were forged."""
    if status not in (BlockStep.RECEIVED, BlockStep.RENDERED):
        raise ValueError(f'status must be "received" or "rendered", not {status!r}')
    claim = claim_of(receipt)
    if up_to is not None and (type(up_to) is not int or not 1 <= up_to <= claim.sequence):
        raise InvalidReceipt(f"up_to must be a sequence number from 1 to this receipt's own, {claim.sequence}.")
    # A client can be quicker than the background writer of the process that emitted.
    give_up_at = time.monotonic() + _EARLY_BY_AT_MOST_S
    while True:
        header, steps = store.emissions(claim)
        same = [fact for fact in steps if fact.sequence == claim.sequence]
        if same or time.monotonic() > give_up_at:
            break
        time.sleep(_POLL_S)
    if not same:
        raise InvalidReceipt(
            "No emission has this receipt. If it is real, its run is not stored yet, or has expired.", True
        )
    own = next((fact for fact in same if hmac.compare_digest(fact.proof or "", claim.proof)), None)
    if own is None or header is None or session not in (None, header.session):
        raise InvalidReceipt("This receipt is not valid.")
    # A receipt shows that its own send worked. It cannot vouch for an earlier one that failed or is still going on.
    sent = {own.revision} | {fact.revision for fact in steps if fact.step == BlockStep.EMITTED}
    earlier = (fact for fact in steps if 0 < fact.sequence <= (up_to or 0) and fact.lane == own.lane)
    covered = [own] if up_to is None else [fact for fact in earlier if fact.revision in sent]
    if covered:
        store.acknowledge(header.task_key, [fact.revision for fact in covered], str(status))
