"""What a script is made of."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Call:
    """A tool call that the model makes."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    id: str | None = None


@dataclass(frozen=True)
class Reply:
    """A model's reply. It is sent in the format of the request's API, and streamed if the request asks for that."""

    text: str = ""
    calls: Sequence[Call] = ()
    _: KW_ONLY
    cut_after: str | None = None
    """The reply breaks off after this part of the last call's JSON arguments, or else of the text."""
    out_of_tokens: bool = False
    """The provider ends the reply properly and reports its output limit. Otherwise a cut stream just ends."""
    model: str | None = None
    """The model that served it. By default the one that was asked for."""
    input_tokens: int = 120
    output_tokens: int = 20
    delay_s: float = 0
    """The wait before the response begins."""


@dataclass(frozen=True)
class HttpError:
    """A refusal, in the error format of the request's API."""

    status: int
    message: str = "Scripted error."
    _: KW_ONLY
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def rate_limited(cls, wait_s: float | None = None) -> "HttpError":
        """A 429. The wait is in the message and not in Retry-After, so that an SDK does not sleep through it."""
        wait = "" if wait_s is None else f" Please try again in {wait_s:g}s."
        return cls(429, f"Rate limit reached for requests per minute.{wait}", code="rate_limit_exceeded")

    @classmethod
    def out_of_credit(cls) -> "HttpError":
        """A 429 that no retry can fix."""
        return cls(429, "The account has no credit left.", code="insufficient_quota")


@dataclass(frozen=True)
class RawResponse:
    """Exact bytes. Each item of an iterable `body` is sent as one chunk, when the iterable yields it."""

    body: bytes | str | Iterable[bytes]
    _: KW_ONLY
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=lambda: {"content-type": "application/json"})
    reset: bool = False
    """Close the connection without ending the body."""
    delay_s: float = 0


@dataclass(frozen=True)
class ReceivedRequest:
    """A request that the scripted provider got."""

    path: str
    headers: Mapping[str, str]
    """With their names in lower case."""
    body: bytes

    @property
    def json(self) -> Any:
        """The body, parsed."""
        return json.loads(self.body)


Step = Reply | HttpError | RawResponse
