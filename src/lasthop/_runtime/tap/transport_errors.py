"""What an HTTP library's exception says about a model request."""

import sys
from types import FrameType
from typing import Any

from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause, Owner, Retry, Stage
from lasthop._runtime.halts import BrokenTurn, guard_error

_NEVER_SENT = frozenset({"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError"})
_UNSENDABLE = frozenset({"UnsupportedProtocol", "LocalProtocolError"})
_SDKS_THAT_WRAP = ("openai", "anthropic")


def kinds_of(error: BaseException) -> set[str]:
    """The names of the error's classes in httpx or httpx2. Empty for any other exception."""
    return {base.__name__ for base in type(error).__mro__ if str(base.__module__).startswith("httpx")}


def may_have_arrived(error: BaseException) -> bool:
    return not kinds_of(error) & (_NEVER_SENT | _UNSENDABLE)


def failure_before_response(error: BaseException) -> Failure | None:
    kinds, stage = kinds_of(error), Stage.PROVIDER_DISPATCH
    details: dict[str, Any] = {"error_type": type(error).__name__}
    if kinds & _UNSENDABLE:
        return Failure.of(stage, Cause.CONNECTION_FAILED, retry=Retry.AFTER_CHANGE, **details)
    if kinds & _NEVER_SENT:
        owner = Owner.PROVIDER if "ConnectTimeout" in kinds else Owner.UNKNOWN if "PoolTimeout" in kinds else None
        return Failure.of(stage, Cause.CONNECTION_FAILED, timeout_owner=owner, **details)
    if "TimeoutException" in kinds:
        return Failure.of(stage, Cause.PROVIDER_TIMEOUT, timeout_owner=Owner.PROVIDER, **details)
    # The connection was made and then closed. The request may well have arrived.
    return Failure.of(stage, Cause.PROVIDER_ERROR, **details) if "TransportError" in kinds else None


def broken_connection(error: BaseException, failure: Failure) -> BrokenTurn:
    """A BrokenTurn that is also the connection error which the caller's handlers expect today."""
    sdk = _reading_sdk()
    broken = guard_error(
        BrokenTurn, failure, also=getattr(sys.modules.get(sdk or ""), "APIConnectionError", type(error))
    )
    vars(broken).update(body=None, code=None, param=None, type=None, _request=None)
    return broken


def _reading_sdk() -> str | None:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("lasthop", "httpx", "httpx2", "contextlib"):
            return package if package in _SDKS_THAT_WRAP else None
        frame = frame.f_back
    return None
