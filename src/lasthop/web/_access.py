"""Who may do what: an operator by their role, and an end user by a session's viewer token.

An operator's route that only reads takes a reader. Any other takes an admin, unless `for_role` says otherwise.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, NamedTuple, TypeVar

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from lasthop._facts.effects import Person
from lasthop._facts.errors import StoreError
from lasthop._facts.operators.people import Account, Role
from lasthop._facts.redaction import redact_id
from lasthop._operations import people, viewer_tokens
from lasthop._operations.viewer_tokens import Viewer
from lasthop.web._admin_token import AdminToken, are_equal, signature
from lasthop.web._routing import off_the_loop, opened_store, store

ANONYMOUS = "operator"

_Endpoint = TypeVar("_Endpoint", bound=Callable[..., Any])
_READS = ("GET", "HEAD")
_bearer_of = HTTPBearer(
    auto_error=False, description="An API token, the admin token or, for its session's notices, a viewer token."
)
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer_of)]


class Operator(NamedTuple):
    name: str = ANONYMOUS
    role: Role = Role.ADMIN
    is_verified: bool = False
    """False for whoever has the admin token, and may type any name."""
    sign_in: str | None = None
    """The id of the sign-in, if a cookie came with the request; and `csrf_token` what its forms must send."""
    csrf_token: str | None = None

    def signing(self, typed_name: str) -> Person:
        return Person(self.name, is_verified=True) if self.is_verified else Person(typed_name)


def for_role(role: Role) -> Callable[[_Endpoint], _Endpoint]:
    """Goes below the route's own decorator."""

    def mark(endpoint: _Endpoint) -> _Endpoint:
        vars(endpoint)["least_role"] = role
        return endpoint

    return mark


def admin_token_of(request: Request) -> AdminToken:
    token: AdminToken = request.app.state.admin_token
    return token


def cookie_name(request: Request) -> str:
    """Browsers share cookies between the ports of a host."""
    return f"lasthop_console_{request.url.port or ''}"


async def operator(request: Request, bearer: _Bearer) -> Operator:
    usual = Role.READER if request.method in _READS else Role.ADMIN
    return await _operator_with(getattr(request.scope["endpoint"], "least_role", usual), request, bearer)


async def holder_of(request: Request, token: str) -> Operator | None:
    """Of the admin token or an API token."""
    if admin_token_of(request).matches(token):
        return Operator()
    account = await _account_of(token) if token.startswith(people.TOKEN_PREFIX) else None
    return None if account is None else Operator(account.name, account.role, is_verified=True)


def check_role(found: Operator, least: Role) -> None:
    if not found.role.includes(least):
        raise HTTPException(403, f"This takes the role {least}, and {found.name} has the role {found.role}.")


def check_same_site(request: Request) -> None:
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    # A proxy may change the Host, so the browser's own word comes first.
    is_foreign = origin is not None and origin.partition("://")[2] != request.headers.get("host")
    if site not in ("same-origin", "none") and (site is not None or is_foreign):
        raise HTTPException(403, "This request came from another site.")


async def viewer(request: Request, session: str, bearer: _Bearer) -> Viewer:
    """The right to the session in the path. Its `session` is that id as the store has it."""
    if bearer is None or not bearer.credentials.startswith(f"{viewer_tokens.PREFIX}."):
        it = await _operator_with(Role.READER if request.method in _READS else Role.DECIDER, request, bearer)
        name = it.name if it.is_verified else None
        return Viewer(redact_id(session), math.inf, it.role.includes(Role.DECIDER), is_operator=True, name=name)
    if (found := viewer_tokens.viewer_of(await opened_store(), bearer.credentials)) is None:
        raise unauthorised("This token is not valid, or has expired.")
    if found.session not in (session, redact_id(session)):
        raise HTTPException(403, "This token is for another session.")
    return found


async def viewer_of(request: Request) -> Viewer:
    """`viewer` without FastAPI's dependencies, which cost as much as a whole empty route."""
    return await viewer(request, request.path_params["session"], await _bearer_of(request))


def unauthorised(reason: str) -> HTTPException:
    return HTTPException(401, reason, {"www-authenticate": "Bearer"})


async def _operator_with(least: Role, request: Request, bearer: HTTPAuthorizationCredentials | None) -> Operator:
    if bearer is None:
        found = request.state.operator = await _signed_in(request)
        if request.method not in _READS:
            check_same_site(request)
            if not are_equal(str((await request.form()).get("csrf_token")), found.csrf_token or ""):
                raise HTTPException(
                    403, "This request did not come from a current page of the console. Reload the page."
                )
    elif holder := await holder_of(request, bearer.credentials):
        found = holder
    elif bearer.credentials.startswith(f"{viewer_tokens.PREFIX}."):
        raise HTTPException(403, "A viewer token opens its own session's notices, and nothing else.")
    else:
        raise unauthorised("This token is not valid. It may have been revoked.")
    request.state.role = found.role
    check_role(found, least)
    return found


async def _signed_in(request: Request) -> Operator:
    cookie, token = request.cookies.get(cookie_name(request), ""), admin_token_of(request)
    if cookie.startswith(people.SIGN_IN_PREFIX):
        if account := await _account_of(cookie):
            return Operator(account.name, account.role, True, cookie, signature(cookie, "csrf"))
    elif sign_in := token.sign_in_of(cookie):
        known = token.known_sign_ins
        with suppress(StoreError):
            has_ended = await _briefly(lambda: people.has_signed_out(store(is_current=False), sign_in.id))
            known[sign_in.id] = known.get(sign_in.id, True) and not has_ended
        if known.get(sign_in.id):
            return Operator(sign_in.name, sign_in=sign_in.id, csrf_token=signature(token.value, "csrf", sign_in.id))
    raise unauthorised("Send a token as `Authorization: Bearer TOKEN`, or sign in.")


async def _account_of(secret: str) -> Account | None:
    account: Account | None = await _briefly(lambda: people.account_of(store(is_current=False), secret))
    return account


async def _briefly(look_up: Callable[[], Any]) -> Any:
    return await off_the_loop(look_up, is_brief=True)


AsOperator = Annotated[Operator, Depends(operator)]
AsViewer = Annotated[Viewer, Depends(viewer)]
