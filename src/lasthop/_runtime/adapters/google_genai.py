"""Notices when google-genai retries by itself, so that Lasthop does not retry as well."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from lasthop._runtime.base.patching import patch
from lasthop._runtime.turns.resender import client_retries


def install(genai: ModuleType) -> None:
    patch(genai._api_client.BaseApiClient, "_request_once", _requesting)
    patch(genai._api_client.BaseApiClient, "_async_request_once", _requesting_async)


def _requesting(plain: Any) -> Callable[..., Any]:
    def request_once(self: Any, *args: Any, **kwargs: Any) -> Any:
        with _noting_retries(self):
            return plain(self, *args, **kwargs)

    return request_once


def _requesting_async(plain: Any) -> Callable[..., Any]:
    async def request_once(self: Any, *args: Any, **kwargs: Any) -> Any:
        with _noting_retries(self):
            return await plain(self, *args, **kwargs)

    return request_once


@contextmanager
def _noting_retries(client: Any) -> Iterator[None]:
    token = client_retries.set(getattr(client._http_options, "retry_options", None) is not None)
    try:
        yield
    finally:
        client_retries.reset(token)
