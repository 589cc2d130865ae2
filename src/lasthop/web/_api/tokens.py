"""API tokens."""

from typing import Annotated

from fastapi import APIRouter
from msgspec import Struct
from pydantic import AfterValidator

from lasthop._facts.operators.people import ApiToken, Role
from lasthop._operations import people
from lasthop.web._access import AsOperator, for_role
from lasthop.web._api.bodies import Signed
from lasthop.web._routing import Route, store

router = APIRouter(prefix="/tokens", route_class=Route, tags=["tokens"])


class NewToken(Signed):
    name: Annotated[str, AfterValidator(people.checked_token_name)]
    role: Role


class CreatedToken(Struct):
    name: str
    role: str
    token: str
    """It is given only this once."""


@router.get("")
@for_role(Role.ADMIN)
def list_tokens() -> list[ApiToken]:
    return people.tokens(store())


@router.post("", status_code=201)
def create_token(new: NewToken, operator: AsOperator) -> CreatedToken:
    secret = people.create_token(store(), new.name, new.role, operator.signing(new.by).name)
    return CreatedToken(new.name, new.role, secret)


@router.delete("/{name}", status_code=204)
def revoke_token(name: str) -> None:
    """It ends at once on every server, and so do the sign-ins made with it."""
    people.revoke_token(store(), name)
