"""Which other sites' pages may call the API."""

from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from lasthop.web._routing import NEXT_CURSOR


def open_to(origins: Sequence[str], app: ASGIApp) -> ASGIApp:
    return CORSMiddleware(
        app,
        allow_origins=origins,
        allow_methods=("GET", "POST", "DELETE"),
        allow_headers=("authorization", "content-type"),
        expose_headers=("link", NEXT_CURSOR),
    )
