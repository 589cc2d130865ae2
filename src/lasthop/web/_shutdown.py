"""Sees that the host's server wants to stop. ASGI tells an application only after its last request has ended."""

import asyncio
import sys
from collections.abc import Callable
from typing import Any


def sign_of_shutdown() -> Callable[[], bool] | None:
    """None unless uvicorn serves on this event loop."""
    if (uvicorn := sys.modules.get("uvicorn.server")) is None:
        return None
    for task in asyncio.all_tasks():
        coroutine: Any = task.get_coro()
        while frame := getattr(coroutine, "cr_frame", None):
            if frame.f_globals is vars(uvicorn) and isinstance(server := frame.f_locals.get("self"), uvicorn.Server):
                return lambda: _is_stopping(server)
            coroutine = coroutine.cr_await
    return None


def _is_stopping(server: Any) -> bool:
    # At its limit of requests, it only closes its listeners.
    return server.should_exit or not all(listener.is_serving() for listener in getattr(server, "servers", ()))
