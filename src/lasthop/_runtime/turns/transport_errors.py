"""What it means when a request gets no response, or its response breaks off."""

import sys
from types import FrameType
from typing import Any

from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause, Owner, Retry, Stage
from lasthop._runtime.base import frameworks
from lasthop._runtime.base.halts import BrokenTurn, guard_error
from lasthop._runtime.turns.adapter import ErrorKind

_NEVER_SENT = (ErrorKind.UNSENDABLE, ErrorKind.NOT_CONNECTED, ErrorKind.CONNECT_TIMEOUT, ErrorKind.POOL_TIMEOUT)
_BEFORE_RESPONSE: dict[ErrorKind | None, tuple[Cause, dict[str, Any]]] = {
    ErrorKind.UNSENDABLE: (Cause.CONNECTION_FAILED, {"retry": Retry.AFTER_CHANGE}),
    ErrorKind.NOT_CONNECTED: (Cause.CONNECTION_FAILED, {}),
    ErrorKind.CONNECT_TIMEOUT: (Cause.CONNECTION_FAILED, {"timeout_owner": Owner.PROVIDER}),
    ErrorKind.POOL_TIMEOUT: (Cause.CONNECTION_FAILED, {"timeout_owner": Owner.UNKNOWN}),
    ErrorKind.TIMEOUT: (Cause.PROVIDER_TIMEOUT, {"timeout_owner": Owner.PROVIDER}),
    ErrorKind.BROKEN: (Cause.PROVIDER_ERROR, {}),
}
_SDKS_THAT_WRAP = ("openai", "anthropic")


def may_have_arrived(kind: ErrorKind | None) -> bool:
    return kind not in _NEVER_SENT


def failure_before_response(kind: ErrorKind | None, error_type: str) -> Failure | None:
    if kind not in _BEFORE_RESPONSE:
        return None
    cause, details = _BEFORE_RESPONSE[kind]
    return Failure.of(Stage.PROVIDER_DISPATCH, cause, error_type=error_type, **details)


def broken_connection(error: BaseException, failure: Failure) -> BrokenTurn:
    """A BrokenTurn that is also the connection error which the caller's handlers expect."""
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
        if package not in ("lasthop", "contextlib", *frameworks.HTTP_LIBRARIES):
            return package if package in _SDKS_THAT_WRAP else None
        frame = frame.f_back
    return None
