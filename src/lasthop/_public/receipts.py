"""`lasthop.acknowledge`"""

from typing import Literal

from lasthop._facts.vocabulary import Mode
from lasthop._operations import access
from lasthop._operations.receipts import acknowledge_in
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.journal import process


def acknowledge(receipt: str, status: Literal["received", "rendered"], *, up_to: int | None = None) -> None:
    """Record that the client has this revision, or has put it on its screen. Neither implies the other.

    It may come late, twice and from any process. With `up_to`, it stands for the run's emissions from the first to
    that sequence number, which must not be past the receipt's own. Raises `InvalidReceipt` or `StoreError`.
    """
    if process.recorder().settings.mode is not Mode.OFF:
        acknowledge_in(access.open_store(), receipt, status, up_to)


async def aacknowledge(receipt: str, status: Literal["received", "rendered"], *, up_to: int | None = None) -> None:
    await in_thread(acknowledge, receipt, status, up_to=up_to)
