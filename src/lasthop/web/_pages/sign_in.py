"""Trades the admin token for the console's cookie."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from lasthop.web._access import ANONYMOUS, SIGN_IN_LIFE_S, admin_token_of, check_same_site, cookie_name
from lasthop.web._api.bodies import Name
from lasthop.web._pages.rendering import redirect, render, root_of

router = APIRouter()


@router.get("/sign-in")
async def sign_in_by_link(request: Request, token: str | None = None) -> Response:
    if token is None:
        return render(request, "sign_in.html", back="/")
    return _checked(request, token, ANONYMOUS, "/")


@router.post("/sign-in")
async def sign_in_by_form(
    request: Request,
    token: Annotated[str, Form()] = "",
    name: Annotated[Name, Form()] = ANONYMOUS,
    back: Annotated[str, Form()] = "/",
) -> Response:
    check_same_site(request)
    return _checked(request, token, name, back)


def _checked(request: Request, token: str, name: str, back: str) -> Response:
    if admin_token_of(request).matches(token.strip()):
        return signed_in(request, name, back)
    return render(request, "sign_in.html", 401, back=back, is_wrong=True)


def signed_in(request: Request, name: str, back: str) -> Response:
    response = redirect(request, back)
    response.set_cookie(
        cookie_name(request),
        admin_token_of(request).cookie_for(name),
        SIGN_IN_LIFE_S,
        path=root_of(request) or "/",
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="lax",  # so that the notice's link to the errors works from the application's own site
    )
    return response


def signed_out(request: Request) -> Response:
    response = redirect(request, "/sign-in")
    response.delete_cookie(cookie_name(request), root_of(request) or "/")
    return response
