"""Trades a token, or an identity provider's word, for the console's cookie; and ends it."""

import base64
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

import msgspec
from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from lasthop._facts.errors import StoreError
from lasthop._facts.operators.people import Account, Role
from lasthop._operations import people
from lasthop._runtime.journal import process
from lasthop.web._access import ANONYMOUS, AsOperator, admin_token_of, check_same_site, cookie_name, for_role, holder_of
from lasthop.web._addresses import console_url, home_of
from lasthop.web._admin_token import COOKIE_LIFE_S, AdminSignIn
from lasthop.web._api.bodies import Name
from lasthop.web._oidc import BegunSignIn, IdentityProvider
from lasthop.web._pages.forms import Text
from lasthop.web._pages.rendering import redirect, render
from lasthop.web._routing import Route, off_the_loop, store

router = APIRouter(route_class=Route)

_CALLBACK = "/sign-in/callback"
_TIME_AT_THE_PROVIDER_S = 900


@router.get("/sign-in")
async def sign_in_by_link(request: Request, token: str | None = None) -> Response:
    if token is None:
        return render(request, "sign_in.html", back="/")
    return await _with_token(request, token, ANONYMOUS, "/")


@router.post("/sign-in")
async def sign_in_by_form(
    request: Request, token: Text = "", name: Annotated[Name, Form()] = ANONYMOUS, back: Text = "/"
) -> Response:
    check_same_site(request)
    return await _with_token(request, token, name, back)


@router.get("/sign-in/oidc")
async def go_to_the_provider(request: Request, back: str = "/") -> Response:
    address, begun = await _provider(request).begin(console_url(request) + _CALLBACK, back[:2000])
    response, kept = RedirectResponse(address, 303), base64.urlsafe_b64encode(msgspec.json.encode(begun)).decode()
    return _with_cookie(request, response, _cookie_of(begun.state), kept.rstrip("="), _TIME_AT_THE_PROVIDER_S)


@router.get(_CALLBACK)
async def return_from_the_provider(request: Request, state: str = "", code: str = "", error: str = "") -> Response:
    provider, begun = _provider(request), None
    with suppress(ValueError):
        kept = base64.urlsafe_b64decode(request.cookies.get(_cookie_of(state), "") + "==")
        begun = msgspec.json.decode(kept, type=BegunSignIn)
    if begun is None or begun.state != state:
        raise HTTPException(403, f"This sign-in is too old, or did not begin here. Begin at {console_url(request)}/.")
    if error or not code:
        raise HTTPException(403, f"The identity provider did not sign you in ({error[:100] or 'it sent no code'}).")
    account = await provider.account_for(code, begun, console_url(request) + _CALLBACK)
    response = await _as_account(request, account, None, begun.back)
    response.delete_cookie(_cookie_of(state), home_of(request))
    return response


@router.post("/name")
def rename(
    request: Request, operator: AsOperator, name: Annotated[Name, Form()] = ANONYMOUS, back: Text = "/"
) -> Response:
    if operator.is_verified:
        raise HTTPException(403, "Your name is the one under which you signed in.")
    sign_in = AdminSignIn(operator.sign_in, name) if operator.sign_in else admin_token_of(request).new_sign_in(name)
    return _as_admin(request, sign_in, back)


@router.post("/sign-out")
@for_role(Role.READER)
def sign_out(request: Request, operator: AsOperator) -> Response:
    response = redirect(request, "/sign-in")
    if operator.sign_in is not None:
        if not operator.is_verified:
            admin_token_of(request).known_sign_ins[operator.sign_in] = False
        try:
            people.sign_out(store(is_current=False), operator.sign_in, COOKIE_LIFE_S)
        except StoreError:
            detail = (
                "This browser is signed out. "
                "The store is not available, so a copy of its cookie may still work elsewhere."
            )
            response = render(request, "failure.html", 503, title="Signed out in part", detail=detail)
    response.delete_cookie(cookie_name(request), home_of(request))
    return response


async def _with_token(request: Request, token: str, name: str, back: str) -> Response:
    holder = await holder_of(request, token.strip())
    if holder is None:
        return render(request, "sign_in.html", 401, back=back, is_wrong=True)
    if holder.is_verified:
        return await _as_account(request, Account(holder.name, holder.role), token.strip(), back)
    return _as_admin(request, admin_token_of(request).new_sign_in(name), back)


def _as_admin(request: Request, sign_in: AdminSignIn, back: str) -> Response:
    cookie = admin_token_of(request).cookie_for(sign_in)
    return _with_cookie(request, redirect(request, back), cookie_name(request), cookie, COOKIE_LIFE_S)


async def _as_account(request: Request, account: Account, token: str | None, back: str) -> Response:
    cookie = await off_the_loop(lambda: people.sign_in(store(is_current=False), account, token))
    return _with_cookie(request, redirect(request, back), cookie_name(request), cookie, people.SIGN_IN_LIFE_S)


def _with_cookie(request: Request, response: Response, name: str, value: str, life_s: int) -> Response:
    # A proxy that ends TLS may not say so.
    public = urlsplit(process.recorder().settings.console_url or "")
    is_secure = request.url.scheme == "https" or (public.scheme, public.hostname) == ("https", request.url.hostname)
    # Lax, so that links from the application's own site and from alerts work.
    response.set_cookie(name, value, life_s, path=home_of(request), secure=is_secure, httponly=True, samesite="lax")
    return response


def _cookie_of(state: str) -> str:
    """Several tabs may be signing in at once."""
    return f"lasthop_signing_in_{state[:8]}"


def _provider(request: Request) -> IdentityProvider:
    provider: IdentityProvider | None = request.app.state.identity_provider
    if provider is None:
        raise HTTPException(404, "No identity provider is set. See LASTHOP_OIDC_ISSUER.")
    return provider
