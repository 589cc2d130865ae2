"""Runs plain functions as endpoints: off the host's loop and thread pool, with msgspec types as their answers."""

import asyncio
import functools
import inspect
import threading
import typing
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from fastapi import Request, Response
from fastapi.routing import APIRoute

from lasthop._facts.errors import StoreError
from lasthop._operations import access
from lasthop._runtime.base import threads
from lasthop._runtime.journal import process
from lasthop.web._paging import Page

if TYPE_CHECKING:
    from lasthop._store.store import Store

SCHEMA_REFERENCE = "#/components/schemas/{name}"
NEXT_CURSOR = "x-next-cursor"
answer_types: list[Any] = []

_Result = TypeVar("_Result")
_STORE_PATIENCE_S = 2.0
_ANSWER_WITHIN_S = 20.0
_waiting_room = threading.BoundedSemaphore(200)
# Apart from the runtime's threads, so that no crowd of requests can keep a write waiting.
_pool = threads.Pool(4, "lasthop-web")
_pool_for_brief_work = threads.Pool(2, "lasthop-web")


def store(*, is_current: bool = True) -> "Store":
    """`is_current` first stores what this process, or a spool, still holds."""
    return (
        access.open_store(_STORE_PATIENCE_S) if is_current else process.recorder().connector.open(_STORE_PATIENCE_S * 2)
    )


async def opened_store() -> "Store":
    return process.recorder().connector.store or await off_the_loop(lambda: store(is_current=False))


async def off_the_loop(work: Callable[[], _Result], *, is_brief: bool = False) -> _Result:
    """A store that hangs must not use up the host's own threads. Brief work does not wait behind a slow page."""
    if not _waiting_room.acquire(blocking=False):
        raise StoreError("Too many requests are waiting for the store.")
    future = (_pool_for_brief_work if is_brief else _pool).start(work)
    future.add_done_callback(lambda _: _waiting_room.release())
    return await in_time(threads.finish(future))


async def in_time(answer: Awaitable[_Result]) -> _Result:
    try:
        async with asyncio.timeout(_ANSWER_WITHIN_S):
            return await answer
    except TimeoutError:
        raise StoreError(f"The store gave no answer within {_ANSWER_WITHIN_S:g} s.") from None


class Route(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        if not inspect.iscoroutinefunction(endpoint):
            status = options.get("status_code") or 200
            options["responses"] = {**(options.get("responses") or {}), status: _documented(endpoint)}
            endpoint = _as_coroutine(endpoint, status)
        options["response_model"] = None
        super().__init__(path, endpoint, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_and_link(request: Request) -> Response:
            response = await handle(request)
            if cursor := response.headers.get(NEXT_CURSOR):
                response.headers["link"] = f'<{request.url.include_query_params(cursor=cursor)}>; rel="next"'
            return response

        return handle_and_link


def _as_coroutine(endpoint: Callable[..., Any], status: int) -> Callable[..., Any]:
    def respond(arguments: dict[str, Any]) -> Response:
        answer = endpoint(**arguments)
        if isinstance(answer, Response):
            return answer
        if status == 204:
            return Response(status_code=status)
        headers = {NEXT_CURSOR: answer.cursor} if isinstance(answer, Page) and answer.cursor else None
        body = msgspec.json.encode(answer.items if isinstance(answer, Page) else answer)
        return Response(body, status, headers, "application/json")

    @functools.wraps(endpoint)
    async def serve(**arguments: Any) -> Response:
        return await off_the_loop(functools.partial(respond, arguments))

    return serve


def _documented(endpoint: Callable[..., Any]) -> dict[str, Any]:
    answer = typing.get_type_hints(endpoint)["return"]
    if answer in (type(None), Response, Response | None):
        return {}
    return documented(answer)


def documented(answer: Any) -> dict[str, Any]:
    """For a route's `responses`."""
    described = {}
    if typing.get_origin(answer) is Page:
        answer = list[typing.get_args(answer)]  # type: ignore[misc]
        described = {"description": "One page. While there are more, `Link` and `X-Next-Cursor` lead to the next."}
    answer_types.append(answer)
    (schema,), _ = msgspec.json.schema_components([answer], ref_template=SCHEMA_REFERENCE)
    return {**described, "content": {"application/json": {"schema": schema}}}
