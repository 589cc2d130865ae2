"""The server, to mount in your own application, and the three ways to record that application's errors."""

from collections.abc import Mapping as _Mapping
from typing import TYPE_CHECKING as _TYPE_CHECKING

from lasthop._facts.errors import missing_extra as _missing_extra
from lasthop._runtime.errors.api import capture
from lasthop._runtime.errors.handler import ErrorHandler
from lasthop.web._error_middleware import ErrorMiddleware

if _TYPE_CHECKING:
    from starlette.types import ASGIApp

__all__ = ["ErrorHandler", "ErrorMiddleware", "capture", "create_app"]


def create_app(*, texts: _Mapping[str, str] | None = None) -> "ASGIApp":
    """The notice, the console and the API as one ASGI application, which works under any prefix.

    It uses the settings of `lasthop.init`. `texts` replaces the notice's texts by their keys.
    """
    try:
        from lasthop.web._app import mountable_app
    except ModuleNotFoundError as error:
        raise _missing_extra("The server", "web", error) from None
    return mountable_app(texts)
