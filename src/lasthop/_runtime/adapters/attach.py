"""Patches the HTTP libraries when they are imported. Outside a run, and for other traffic, the patches only pass on."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from lasthop._runtime.base.patching import patch, when_imported
from lasthop._runtime.state import context

EXCHANGE_KEY = "lasthop.exchange"
"""Under this key a request's extensions hold the tap's record of it."""

_needs_httpx: ContextVar[bool] = ContextVar("lasthop_needs_httpx", default=False)


def attach_tap() -> None:
    hooks = {
        "httpx2": _tap_transports,
        "httpx": _tap_transports,
        "httpcore2": _note_sockets,
        "httpcore": _note_sockets,
        "google.genai": _keep_genai_on_httpx,
    }
    for module_name, hook in hooks.items():
        when_imported(module_name, hook)


def _tap_transports(httpx: ModuleType) -> None:
    from lasthop._runtime.adapters.httpx import CustomTransport, Tap

    tap = Tap(httpx)

    def wrap_send(plain: Any) -> Callable[..., Any]:
        return lambda self, request: tap.send(functools.partial(plain, self), request)

    def wrap_async_send(plain: Any) -> Callable[..., Any]:
        async def send(self: Any, request: Any) -> Any:
            return await tap.asend(functools.partial(plain, self), request)

        return send

    def wrap_choice(plain: Any) -> Callable[..., Any]:
        def choose(self: Any, url: Any) -> Any:
            transport = plain(self, url)
            is_tapped = type(transport) in (httpx.HTTPTransport, httpx.AsyncHTTPTransport)
            return transport if is_tapped or context.bound() is None else CustomTransport(tap, transport)

        return choose

    patch(httpx.HTTPTransport, "handle_request", wrap_send)
    patch(httpx.AsyncHTTPTransport, "handle_async_request", wrap_async_send)
    # Only this private method also sees transports of the user's own. Without it they go unrecorded.
    patch(httpx.Client, "_transport_for_url", wrap_choice)
    patch(httpx.AsyncClient, "_transport_for_url", wrap_choice)


def _note_sockets(httpcore: ModuleType) -> None:
    """Stop must end a wait for the first byte, and no public hook gives the socket of a reused connection."""

    def wrap(plain: Any) -> Callable[..., Any]:
        def handle(self: Any, request: Any) -> Any:
            if (exchange := request.extensions.get(EXCHANGE_KEY)) is not None:
                exchange.uses(getattr(self, "_network_stream", None))
            return plain(self, request)

        return handle

    patch(httpcore.HTTP11Connection, "handle_request", wrap)
    patch(httpcore.AsyncHTTP11Connection, "handle_async_request", wrap)


def _keep_genai_on_httpx(genai: ModuleType) -> None:
    """google-genai turns to aiohttp whenever that is installed. Model requests in a run use its httpx client."""
    from lasthop._runtime.turns.resender import client_retries
    from lasthop._wire.request import may_be_model_request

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
            token = _needs_httpx.set(bool(is_free and is_model_request and context.scope_for_calls()))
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
