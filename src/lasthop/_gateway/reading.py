"""Reads a request's body, within the gateway's limit."""

from typing import Any, TypeVar

import msgspec
from aiohttp import web

from lasthop._gateway.protocol import Refused

_Sent = TypeVar("_Sent")


async def body_of(request: web.Request) -> bytes:
    limit = request.client_max_size
    try:
        if (request.content_length or 0) <= limit:
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        pass
    except web.RequestPayloadError:
        raise Refused(400, "invalid_request", "The body is cut, or not encoded as its headers say.") from None
    raise Refused(413, "too_large", f"The body is larger than this gateway's {limit / 2**20:g} MiB (--max-body-mb).")


async def sent_in(request: web.Request, kind: type[_Sent]) -> _Sent:
    body = (await body_of(request)).removeprefix(b"\xef\xbb\xbf").strip()
    try:
        return msgspec.convert(_without_nulls(msgspec.json.decode(body or b"{}")), kind)
    except (ValueError, RecursionError) as error:
        raise Refused(422, "invalid_request", f"The body is not valid: {error}") from None


def _without_nulls(sent: Any) -> Any:
    """Go and Java send null for what is not set. The users' own data stays as it is."""
    if type(sent) is not dict:
        return [_without_nulls(each) for each in sent] if type(sent) is list else sent
    kept = {
        name: value
        for name, value in sent.items()
        if value is not None or (name == "result" and sent.get("error") is None)
    }
    return {
        name: _without_nulls(value) if name in ("tools", "error", "policy") else value for name, value in kept.items()
    }
