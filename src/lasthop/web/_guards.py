"""What every request and response passes: the Host check, the limit on bodies, and the security headers."""

import ipaddress
import re
from collections.abc import Sequence

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lasthop.web._addresses import path_below_prefix

MAX_BODY_BYTES = 1024 * 1024
OTLP_PATH = "/v1/traces"

_HOST = re.compile(r"([\w.-]+|\[[\da-f:.]+\])(?::\d{1,5})?", re.ASCII)
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Guards:
    def __init__(self, app: ASGIApp, allowed_hosts: Sequence[str]) -> None:
        self._app = app
        self._allowed_hosts = allowed_hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app, headers = self._app, Headers(scope=scope)
        if not self._is_our_name(headers.get("host", ""), scope):
            reason = "This server does not answer to that Host. If it should, add the name to LASTHOP_ALLOWED_HOSTS."
            app = JSONResponse({"detail": reason}, 400)
        elif path_below_prefix(scope) == OTLP_PATH:
            pass  # it has a limit of its own, and reads no body before it has seen the token
        elif (body := await _whole_body(receive, headers)) is None:
            app = JSONResponse(
                {"detail": f"The request's body is too large. The limit is {MAX_BODY_BYTES:,} bytes."}, 413
            )
        else:
            receive = _replaying(body, receive)
        await app(scope, receive, send_with_headers)

    def _is_our_name(self, header: str, scope: Scope) -> bool:
        """Another site could point a name of its own at this address, and then read the answers."""
        if (match := _HOST.fullmatch(header.lower())) is None:
            return False
        name = match[1].removesuffix(".")
        for allowed in ("localhost", "*.localhost", *self._allowed_hosts):
            if name == allowed or (allowed.startswith("*") and name.endswith(allowed[1:])):
                return True
        try:
            address = ipaddress.ip_address(name.strip("[]"))
        except ValueError:
            return False
        return address.is_loopback or str(address) == (scope.get("server") or ("",))[0]


async def _whole_body(receive: Receive, headers: Headers) -> Message | None:
    """None if it is too large."""
    stated, body = headers.get("content-length", ""), bytearray()
    if stated.isdecimal() and float(stated) > MAX_BODY_BYTES:
        return None
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > MAX_BODY_BYTES:
            return None
        if not message.get("more_body"):
            return {"type": "http.request", "body": bytes(body)}
    return message


def _replaying(first: Message, receive: Receive) -> Receive:
    pending = [first]

    async def receive_again() -> Message:
        return pending.pop() if pending else await receive()

    return receive_again
