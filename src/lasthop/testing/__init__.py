"""A scripted model provider on loopback, for testing agents through their real SDKs."""

from lasthop.testing._assertions import assert_policy
from lasthop.testing._provider import ScriptedProvider
from lasthop.testing._script import Call, HttpError, RawResponse, ReceivedRequest, Reply

__all__ = ["Call", "HttpError", "RawResponse", "ReceivedRequest", "Reply", "ScriptedProvider", "assert_policy"]
