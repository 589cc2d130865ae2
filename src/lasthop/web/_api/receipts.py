"""A client's word that it has, or shows, a revision."""

from typing import Literal

from fastapi import APIRouter, Depends
from pydantic import Field, StrictInt

from lasthop._facts.operators.people import Role
from lasthop._operations.receipts import acknowledge_in
from lasthop.web._access import AsViewer, for_role, operator
from lasthop.web._api.bodies import Body
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route, tags=["receipts"])


class Acknowledgement(Body):
    receipt: str
    status: Literal["received", "rendered"]
    up_to: StrictInt | None = Field(default=None, description="Stands for the run's emissions up to this number.")


@router.post("/sessions/{session:path}/receipts", status_code=204)
def acknowledge_in_session(viewer: AsViewer, given: Acknowledgement) -> None:
    """404 if the emission is not stored, or not yet; 422 if the receipt is forged or another session's."""
    acknowledge_in(store(), given.receipt, given.status, given.up_to, viewer.session)


@router.post("/receipts", status_code=204, dependencies=[Depends(operator)])
@for_role(Role.DECIDER)
def acknowledge(given: Acknowledgement) -> None:
    """For a server of yours that relays its clients' receipts."""
    acknowledge_in(store(), given.receipt, given.status, given.up_to)
