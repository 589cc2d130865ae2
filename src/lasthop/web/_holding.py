"""Lets a route answer later, outside FastAPI.

Each object that a waiting request keeps alive costs the host in full garbage collections, and FastAPI's are many.
"""

from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from lasthop._facts.errors import StoreError

_HELD = "lasthop.held"


class Held(Response):
    """Stands for the response that `answer` will give."""

    def __init__(self, answer: Callable[[Receive], Awaitable[Response]]) -> None:
        super().__init__()
        self._answer = answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[_HELD].append(self._answer)


class Holding:
    def __init__(self, app: ASGIApp, answer_failure: Callable[[Request, Exception], Awaitable[Response]]) -> None:
        self._app = app
        self._answer_failure = answer_failure

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        held: list[Callable[[Receive], Awaitable[Response]]] = []
        scope[_HELD] = held
        await self._app(scope, receive, send)
        if held:
            try:
                response = await held.pop()(receive)
            except StoreError as error:
                response = await self._answer_failure(Request(scope), error)
            await response(scope, receive, send)
