"""Notices when google-genai retries by itself, so that Lasthop does not retry as well."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from lasthop._runtime.base.patching import patch
from lasthop._runtime.turns.resender import client_retries


def install(genai: ModuleType) -> None:
    patch(genai._api_client.BaseApiClient, "_request", _requesting)
    patch(genai._api_client.BaseApiClient, "_async_request", _requesting_async)


def _requesting(plain: Any) -> Callable[..., Any]:
    def request(self: Any, http_request: Any, http_options: Any = None, *args: Any, **kwargs: Any) -> Any:
        with _noting_retries(self._http_options, http_options):
            return plain(self, http_request, http_options, *args, **kwargs)

    return request


def _requesting_async(plain: Any) -> Callable[..., Any]:
    async def request(self: Any, http_request: Any, http_options: Any = None, *args: Any, **kwargs: Any) -> Any:
        with _noting_retries(self._http_options, http_options):
            return await plain(self, http_request, http_options, *args, **kwargs)

    return request


@contextmanager
def _noting_retries(*options: Any) -> Iterator[None]:
    """The client's options, and the request's."""
    token = client_retries.set(any(dict(each or {}).get("retry_options") is not None for each in options))
    try:
        yield
    finally:
        client_retries.reset(token)
