"""Who may do what: the admin token, the console's cookie and a session's viewer token."""

import hashlib
import hmac
import math
import secrets
import time
from typing import Annotated, NamedTuple
from urllib.parse import quote, unquote

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from lasthop._facts.moments import DAY_S
from lasthop._facts.redaction import redact_id
from lasthop._operations import viewer_tokens
from lasthop._operations.viewer_tokens import Viewer
from lasthop.web._routing import opened_store

SIGN_IN_LIFE_S = 7 * DAY_S
ANONYMOUS = "operator"

_bearer_of = HTTPBearer(auto_error=False, description="The admin token or, for its session's notices, a viewer token.")
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer_of)]


class Operator(NamedTuple):
    name: str = ANONYMOUS
    csrf_token: str | None = None
    """Set if a cookie signed the operator in."""


class AdminToken:
    def __init__(self, configured: str | None) -> None:
        self.is_generated = configured is None
        self.value = configured or secrets.token_urlsafe(24)

    def matches(self, given: str) -> bool:
        return are_equal(given, self.value)

    def cookie_for(self, name: str) -> str:
        """Signed with the token, so that changing the token signs everyone out."""
        signed = f"{int(time.time()) + SIGN_IN_LIFE_S}.{secrets.token_hex(8)}.{quote(name, safe='')}"
        return f"{signed}.{self._signature('cookie', signed)}"

    def operator_of(self, cookie: str) -> Operator | None:
        signed, _, signature = cookie.rpartition(".")
        if not are_equal(signature, self._signature("cookie", signed)):
            return None
        expires_at, _, name = signed.split(".", 2)
        return Operator(unquote(name), self._signature("csrf", signed)) if time.time() < int(expires_at) else None

    def _signature(self, purpose: str, text: str) -> str:
        return hmac.new(self.value.encode(), f"{purpose} {text}".encode(errors="replace"), hashlib.sha256).hexdigest()


def admin_token_of(request: Request) -> AdminToken:
    token: AdminToken = request.app.state.admin_token
    return token


def cookie_name(request: Request) -> str:
    """Browsers share cookies between the ports of a host."""
    return f"lasthop_console_{request.url.port or ''}"


async def operator(request: Request, bearer: _Bearer) -> Operator:
    token = admin_token_of(request)
    if bearer is not None:
        if token.matches(bearer.credentials):
            return Operator()
        if bearer.credentials.startswith(f"{viewer_tokens.PREFIX}."):
            raise HTTPException(403, "A viewer token opens its own session's notices, and nothing else.")
        raise unauthorised("This is not the admin token.")
    signed_in = token.operator_of(request.cookies.get(cookie_name(request), ""))
    if signed_in is None:
        raise unauthorised("Send the admin token as `Authorization: Bearer TOKEN`, or sign in.")
    if request.method not in ("GET", "HEAD"):
        check_same_site(request)
        if not are_equal(str((await request.form()).get("csrf_token")), signed_in.csrf_token or ""):
            raise HTTPException(403, "This request did not come from a current page of the console. Reload the page.")
    request.state.operator = signed_in
    return signed_in


def check_same_site(request: Request) -> None:
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    # A proxy may change the Host, so the browser's own word comes first.
    is_foreign = origin is not None and origin.partition("://")[2] != request.headers.get("host")
    if site not in ("same-origin", "none") and (site is not None or is_foreign):
        raise HTTPException(403, "This request came from another site.")


async def viewer(request: Request, session: str, bearer: _Bearer) -> Viewer:
    """The right to the session in the path. Its `session` is that id as the store has it."""
    if bearer is None or admin_token_of(request).matches(bearer.credentials):
        await operator(request, bearer)
        return Viewer(redact_id(session), math.inf, may_decide=True, is_operator=True)
    found = None
    if (token := bearer.credentials).startswith(f"{viewer_tokens.PREFIX}."):
        found = viewer_tokens.viewer_of(await opened_store(), token)
    if found is None:
        raise unauthorised("This token is not valid, or has expired.")
    if found.session not in (session, redact_id(session)):
        raise HTTPException(403, "This token is for another session.")
    return found


async def viewer_of(request: Request) -> Viewer:
    """`viewer` without FastAPI's dependencies, which cost as much as a whole empty route."""
    return await viewer(request, request.path_params["session"], await _bearer_of(request))


def unauthorised(reason: str) -> HTTPException:
    return HTTPException(401, reason, {"www-authenticate": "Bearer"})


def are_equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


AsOperator = Annotated[Operator, Depends(operator)]
AsViewer = Annotated[Viewer, Depends(viewer)]
