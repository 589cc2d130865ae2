"""google-genai turns to aiohttp whenever that is installed. Model requests in a run use its httpx client."""

from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from lasthop._runtime.base.patching import patch
from lasthop._runtime.state import context
from lasthop._runtime.turns.resender import client_retries
from lasthop._wire.request import may_be_model_request

_needs_httpx: ContextVar[bool] = ContextVar("lasthop_needs_httpx", default=False)


def install(genai: ModuleType) -> None:
    client = getattr(getattr(genai, "_api_client", None), "BaseApiClient", None)
    if client is None:
        return

    def wrap_request(plain: Any) -> Callable[..., Any]:
        async def request_once(self: Any, http_request: Any, *args: Any, **kwargs: Any) -> Any:
            options = self._http_options
            # Whoever configured aiohttp means it to be used.
            is_free = getattr(self, "_async_httpx_client", None) and not (
                getattr(options, "aiohttp_client", None) or getattr(options, "async_client_args", None)
            )
            is_model_request = may_be_model_request(http_request.method.upper(), http_request.url.partition("?")[0])
            token = _needs_httpx.set(bool(is_free and is_model_request and context.run_for_calls()))
            retries = client_retries.set(getattr(options, "retry_options", None) is not None)
            try:
                return await plain(self, http_request, *args, **kwargs)
            finally:
                client_retries.reset(retries)
                _needs_httpx.reset(token)

        return request_once

    def wrap_sync_request(plain: Any) -> Callable[..., Any]:
        def request_once(self: Any, *args: Any, **kwargs: Any) -> Any:
            token = client_retries.set(getattr(self._http_options, "retry_options", None) is not None)
            try:
                return plain(self, *args, **kwargs)
            finally:
                client_retries.reset(token)

        return request_once

    patch(client, "_request_once", wrap_sync_request)
    patch(client, "_async_request_once", wrap_request)
    patch(client, "_use_aiohttp", lambda plain: lambda self: not _needs_httpx.get() and plain(self))
