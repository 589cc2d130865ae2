"""One session's notices. Every open page asks for them, so these routes read their parameters by hand."""

import asyncio
import functools
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response
from msgspec import Struct
from msgspec.structs import replace
from starlette.types import Receive

from lasthop._diagnosis.reports.notice import Notice
from lasthop._diagnosis.reports.noticing import OVERDUE
from lasthop._operations.notice_decisions import as_seen_by
from lasthop._operations.notice_readings import SessionReading
from lasthop._operations.viewer_tokens import Viewer
from lasthop.web._access import viewer_of
from lasthop.web._holding import Held
from lasthop.web._routing import documented
from lasthop.web._watching import Topic, Watcher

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
_FINISHED = {
    "name": "finished",
    "in": "query",
    "description": "Also say what the latest run's task did, if that run has finished.",
    "schema": {"type": "boolean", "default": False},
}
_SWITCH = {"true": True, "1": True, "false": False, "0": False}


class SessionView(Struct, omit_defaults=True):
    state: str | None
    """That of the session's latest run."""
    may_decide: bool
    notices: list[Notice]
    finished: Notice | None = None
    """Of the latest run, if it has finished: on request, or with a write not done or an answer without a receipt."""
    tag: str | None = None
    """Only if `seen` was given. Pass it as the next `seen`."""
    run_id: str | None = None
    """That of the latest run, and only if `seen` was given."""


def _taking(*parameters: dict[str, Any]) -> dict[str, Any]:
    return {"parameters": list(parameters), "security": [{"HTTPBearer": []}]}


@router.get("/notice", responses={200: documented(Notice | None)}, openapi_extra=_taking(_SESSION, _FINISHED))
async def get_notice(request: Request) -> Response:
    """What to tell the user now, or null."""
    viewer = await viewer_of(request)
    topic = _topic(request, viewer)
    reading = await _watcher(request).current(topic)
    first = next(iter(reading.notices), None)
    if topic.any_finished and reading.finished and not (first and first.state == OVERDUE):
        first = reading.finished
    return _json(first and _for(viewer, first, request.app.state.texts))


@router.get(
    "/notices",
    responses={200: documented(SessionView), 204: {"description": "`seen` still holds."}},
    openapi_extra=_taking(_SESSION, _SEEN, _WAIT, _FINISHED),
)
async def list_notices(request: Request) -> Response:
    """A notice for each task that is neither finished nor dismissed."""
    viewer, seen = await viewer_of(request), request.query_params.get("seen")
    watcher, wait_s = _watcher(request), _wait_s(request.query_params.get("wait", "0"))
    topic = _topic(request, viewer)
    if seen and wait_s and watcher.can_wait:
        return Held(functools.partial(_news, watcher, viewer, topic, seen, wait_s))
    return _view(watcher.texts, viewer, await watcher.current(topic), seen)


def _view(texts: Mapping[str, str], viewer: Viewer, reading: SessionReading | None, seen: str | None) -> Response:
    if reading is None or reading.tag == seen:
        return Response(status_code=204)
    found = [_for(viewer, notice, texts) for notice in reading.notices]
    finished = reading.finished and _for(viewer, reading.finished, texts)
    for_polls = () if seen is None else (reading.tag, reading.run_id)
    return _json(SessionView(reading.state, viewer.may_decide, found, finished, *for_polls))


def _topic(request: Request, viewer: Viewer) -> Topic:
    if (any_finished := _SWITCH.get(request.query_params.get("finished", "false").lower())) is None:
        raise HTTPException(422, "finished must be true or false.")
    return Topic(viewer.session, any_finished)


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


async def _news(watcher: Watcher, viewer: Viewer, topic: Topic, seen: str, wait_s: float, receive: Receive) -> Response:
    # Pages that came at one moment, as after a restart, drift apart.
    wait_s = min(wait_s * random.uniform(0.85, 1), viewer.expires_at - time.time())
    gone = asyncio.ensure_future(_disconnect(receive))
    try:
        return _view(watcher.texts, viewer, await watcher.other_than(topic, seen, wait_s, gone), seen)
    finally:
        gone.cancel()


async def _disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _json(answer: object) -> Response:
    return Response(msgspec.json.encode(answer), media_type="application/json")


def _for(viewer: Viewer, notice: Notice, texts: Mapping[str, str]) -> Notice:
    notice = as_seen_by(viewer, notice, texts)
    if viewer.is_operator and notice.run_id:
        return replace(notice, errors_path=f"errors?{urlencode({'run_id': notice.run_id})}")
    return notice
