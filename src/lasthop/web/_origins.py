"""Which other sites' pages may call the API. None may send cookies."""

import re
from collections.abc import Sequence
from typing import Any

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from lasthop._runtime.base.containment import log
from lasthop.web._addresses import path_below_prefix
from lasthop.web._routing import NEXT_CURSOR

_LOOPBACK = re.compile(r"https?://(?:(?:[a-z0-9-]+\.)*localhost|127(?:\.\d{1,3}){3}|\[::1\])(?::\d{1,5})?", re.ASCII)
_OPEN_TO_LOOPBACK = "/api/v1/sessions/"
_MOST_LOGGED = 20
_SHARED: dict[str, Any] = {
    "allow_methods": ("GET", "POST", "DELETE"),
    "allow_headers": ("authorization", "content-type"),
    "expose_headers": ("link", NEXT_CURSOR),
}


def open_to(origins: Sequence[str], app: ASGIApp) -> ASGIApp:
    """Pages on loopback need not be listed for a session's notices and receipts."""
    logged: set[str] = set()
    for_sessions = _Cors(app, logged, allow_origins=origins, allow_origin_regex=_LOOPBACK.pattern)
    for_the_rest = _Cors(app, logged, allow_origins=origins)

    async def shared(scope: Scope, receive: Receive, send: Send) -> None:
        path = path_below_prefix(scope)
        await (for_sessions if path.startswith(_OPEN_TO_LOOPBACK) else for_the_rest)(scope, receive, send)

    return shared


class _Cors(CORSMiddleware):
    """A browser hides from a page why it was refused, so the server's log says it."""

    def __init__(self, app: ASGIApp, logged: set[str], **allowed: Any) -> None:
        super().__init__(app, **_SHARED, **allowed)
        self._logged = logged

    def preflight_response(self, request_headers: Headers) -> Response:
        origin = request_headers["origin"]
        if not (self.is_allowed_origin(origin) or origin in self._logged or len(self._logged) >= _MOST_LOGGED):
            self._logged.add(origin)
            log.warning(
                "A page at %.200r was refused. If it is yours, add that origin to LASTHOP_ALLOWED_ORIGINS.", origin
            )
        return super().preflight_response(request_headers)
