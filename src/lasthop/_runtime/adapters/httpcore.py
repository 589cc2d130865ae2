"""Tells a request's exchange which socket it uses, in httpcore and httpcore2, which carry httpx's requests.

Stop must end a wait for the first byte, and no public hook gives the socket of a reused connection.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime.base.frameworks import EXCHANGE_KEY
from lasthop._runtime.base.patching import patch


def install(httpcore: ModuleType) -> None:
    def wrap(plain: Any) -> Callable[..., Any]:
        def handle(self: Any, request: Any) -> Any:
            if (exchange := request.extensions.get(EXCHANGE_KEY)) is not None:
                stream: Any = getattr(self, "_network_stream", None)
                exchange.uses(lambda: stream.get_extra_info("socket"))
            return plain(self, request)

        return handle

    patch(httpcore.HTTP11Connection, "handle_request", wrap)
    patch(httpcore.AsyncHTTP11Connection, "handle_async_request", wrap)
