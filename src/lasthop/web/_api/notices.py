"""One session's notices. Every open page asks for them, so these routes read their parameters by hand."""

import asyncio
import functools
import random
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response
from msgspec import Struct
from msgspec.structs import replace
from starlette.types import Receive

from lasthop._diagnosis.reports.notice import Notice
from lasthop._operations.notice_readings import SessionReading
from lasthop._operations.viewer_tokens import Viewer
from lasthop.web._access import viewer_of
from lasthop.web._holding import Held
from lasthop.web._routing import documented
from lasthop.web._watching import Watcher

router = APIRouter(prefix="/sessions/{session:path}", tags=["notices"])

_LONGEST_WAIT_S = 55
_SESSION = {"name": "session", "in": "path", "required": True, "schema": {"type": "string"}}
_SEEN = {
    "name": "seen",
    "in": "query",
    "description": "The `tag` of the last answer, or empty at first.",
    "schema": {"type": "string"},
}
_WAIT = {
    "name": "wait",
    "in": "query",
    "description": "How many seconds the server may wait for a change from `seen`.",
    "schema": {"type": "number", "minimum": 0, "maximum": _LONGEST_WAIT_S, "default": 0},
}


class SessionView(Struct, omit_defaults=True):
    state: str | None
    """That of the session's latest run."""
    may_decide: bool
    notices: list[Notice]
    finished: Notice | None = None
    """Of the latest run, if it has finished and lists writes under `not_done`."""
    tag: str | None = None
    """Only if `seen` was given. Pass it as the next `seen`."""


def _taking(*parameters: dict[str, Any]) -> dict[str, Any]:
    return {"parameters": list(parameters), "security": [{"HTTPBearer": []}]}


@router.get("/notice", responses={200: documented(Notice | None)}, openapi_extra=_taking(_SESSION))
async def get_notice(request: Request) -> Response:
    """What to tell the user now, or null."""
    viewer = await viewer_of(request)
    reading = await _watcher(request).current(viewer.session)
    return _json(next(iter(_for(viewer, reading.notices)), None))


@router.get(
    "/notices",
    responses={200: documented(SessionView), 204: {"description": "`seen` still holds."}},
    openapi_extra=_taking(_SESSION, _SEEN, _WAIT),
)
async def list_notices(request: Request) -> Response:
    """A notice for each task that is neither finished nor dismissed."""
    viewer, seen = await viewer_of(request), request.query_params.get("seen")
    watcher, wait_s = _watcher(request), _wait_s(request.query_params.get("wait", "0"))
    if seen and wait_s and watcher.can_wait:
        return Held(functools.partial(_news, watcher, viewer, seen, wait_s))
    return _view(viewer, await watcher.current(viewer.session), seen)


def _view(viewer: Viewer, reading: SessionReading | None, seen: str | None) -> Response:
    if reading is None or reading.tag == seen:
        return Response(status_code=204)
    found, tag = _for(viewer, reading.notices), None if seen is None else reading.tag
    return _json(SessionView(reading.state, viewer.may_decide, found, reading.finished, tag))


def _wait_s(given: str) -> float:
    with suppress(ValueError):
        if 0 <= float(given) <= _LONGEST_WAIT_S:
            return float(given)
    raise HTTPException(422, f"wait must be a number of seconds from 0 to {_LONGEST_WAIT_S}.")


def _watcher(request: Request) -> Watcher:
    state = request.app.state
    watcher: Watcher | None = state.watcher
    if watcher is None or watcher.loop is not asyncio.get_running_loop():
        watcher = state.watcher = Watcher(state.texts)
    return watcher


async def _news(watcher: Watcher, viewer: Viewer, seen: str, wait_s: float, receive: Receive) -> Response:
    # Pages that came at one moment, as after a restart, drift apart.
    wait_s = min(wait_s * random.uniform(0.85, 1), viewer.expires_at - time.time())
    gone = asyncio.ensure_future(_disconnect(receive))
    try:
        return _view(viewer, await watcher.other_than(viewer.session, seen, wait_s, gone), seen)
    finally:
        gone.cancel()


async def _disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _json(answer: object) -> Response:
    return Response(msgspec.json.encode(answer), media_type="application/json")


def _for(viewer: Viewer, found: list[Notice]) -> list[Notice]:
    if viewer.is_operator:
        return [
            replace(each, errors_path=f"errors?{urlencode({'run_id': each.run_id})}") if each.run_id else each
            for each in found
        ]
    return found
