"""Tells that an exception only says that the application's own client has gone."""

import traceback

from lasthop._runtime.base import frameworks
from lasthop._runtime.base.exceptions import is_failure, links

_ONLY_IN_SERVERS = frozenset(
    {
        *("starlette.ClientDisconnect", "starlette.WebSocketDisconnect", "uvicorn.ClientDisconnected"),
        *("litestar.WebSocketDisconnect", "falcon.WebSocketDisconnected", "werkzeug.ClientDisconnected"),
    }
)
_CLOSED = frozenset(
    {
        *("websockets.ConnectionClosed", "simple_websocket.ConnectionClosed", "tornado.WebSocketClosedError"),
        *("builtins.ConnectionResetError", "builtins.BrokenPipeError"),
    }
)
"""A connection that the agent has opened raises these too, so it matters whose method they left."""
_SERVER_ENDS = frozenset(
    {
        *("websockets.ServerConnection", "websockets.WebSocketServerProtocol", "simple_websocket.Server"),
        *("tornado.WebSocketHandler", "aiohttp.StreamResponse"),
    }
)
_STARLETTE_SOCKET = frozenset({"starlette.WebSocket"})


def is_disconnect(error: BaseException) -> bool:
    """A group is one only if it holds no other failure."""
    if isinstance(error, BaseExceptionGroup):
        failures = list(filter(is_failure, error.exceptions))
        return bool(failures) and all(map(is_disconnect, failures))
    return any(map(_says_so, links(error)))


def _says_so(error: BaseException) -> bool:
    if frameworks.is_one_of(error, _CLOSED):
        return any(frameworks.is_one_of(owner, _SERVER_ENDS) for owner in _owners(error, "send", "write", "recv"))
    if isinstance(error, RuntimeError):
        # Once one task has heard of the disconnect, the next use of the socket raises this.
        sockets = (each for each in _owners(error, "send", "receive") if frameworks.is_one_of(each, _STARLETTE_SOCKET))
        if any(getattr(each, "client_state").name == "DISCONNECTED" for each in sockets):  # noqa: B009
            return True
    return frameworks.is_one_of(error, _ONLY_IN_SERVERS)


def _owners(error: BaseException, *verbs: str) -> list[object]:
    """The objects whose methods it has left, of those whose names begin so."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return [frame.f_locals.get("self") for frame in frames if frame.f_code.co_name.startswith(verbs)]
