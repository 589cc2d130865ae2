"""Lets a guard's error out of botocore, which would wrap it and send the request again."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from lasthop._runtime.base.halts import GuardError
from lasthop._runtime.base.patching import patch


def install(sessions: ModuleType) -> None:
    patch(sessions.URLLib3Session, "send", _sending)


def _sending(plain: Any) -> Callable[..., Any]:
    def send(self: Any, request: Any) -> Any:
        try:
            return plain(self, request)
        except Exception as error:
            if not isinstance(wrapped := error.__context__, GuardError) or not _wraps(error, wrapped):
                raise
        raise wrapped

    return send


def _wraps(error: Exception, other: Exception) -> bool:
    return getattr(error, "kwargs", {}).get("error") is other
