"""What a request's fate proves about the outside system. Having no answer proves nothing."""

import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from lasthop._rules.tool_results import ReturnedFailure, classify_text, is_refusal
from lasthop._wire.conversation import texts_in
from lasthop._wire.values import NOT_JSON, TooComplex, parse

_GAVE_UP_WAITING = (408, 499)
_SEND_IT_ELSEWHERE = (307, 308)
_SHORTEST_QUOTE = 8


def turns_down(status: int, *, has_key: bool = False) -> bool:
    """A 409 to a request with an idempotency key may mean that an earlier one is being carried out."""
    is_refused = 400 <= status < 500 and status not in _GAVE_UP_WAITING and not (status == 409 and has_key)
    return is_refused or status in _SEND_IT_ELSEWHERE


class OutsideRequest(Struct, eq=False):
    """An HTTP request that is not a model turn, and as much as is known of how it went."""

    method: str
    is_harmless: bool = False
    has_key: bool = False
    unsent_by: BaseException | None = None
    """The error that kept it from being sent."""
    status: int | None = None
    reply: bytes | None = None
    """Set once the whole reply has come. Empty if it is too long to matter."""

    @property
    def was_turned_down(self) -> bool:
        if self.status is None:
            return self.unsent_by is not None
        is_refused_inside = self.status == 200 and bool(self.reply) and is_refusal(self._parsed_reply())
        return is_refused_inside or turns_down(self.status, has_key=self.has_key)

    @property
    def may_have_changed_something(self) -> bool:
        return not (self.is_harmless or self.was_turned_down)

    @property
    def is_like_a_search(self) -> bool:
        return self.method == "POST" and self.status == 200 and self.reply is not None

    def is_quoted_in(self, message: str) -> bool:
        """Whether an exception's text has this reply's status, or something that the reply said."""
        if self.status is None:
            return False
        said = [(self.reply or b"").decode(errors="replace").strip(), *texts_in(self._parsed_reply())]
        has_status = self.status >= 400 and re.search(rf"(?<![\w.]){self.status}\b(?!\.\d)", message)
        return bool(has_status) or any(len(each) >= _SHORTEST_QUOTE and each in message for each in said)

    def as_failure(self, result: object) -> ReturnedFailure | None:
        """For a tool that returns the body of an error, as `return post(…).json()` does."""
        if self.status is None or self.status < 400 or not self.reply or self.is_harmless:
            return None
        body = self.reply.decode(errors="replace")
        if type(result) not in (dict, list, str) or result not in (body, self._parsed_reply()):
            return None
        return classify_text(" ".join(texts_in(self._parsed_reply())) or body, f"status {self.status}")

    def _parsed_reply(self) -> object:
        with suppress(TooComplex, RecursionError):
            return parse(self.reply or b"")
        return NOT_JSON


def changing(requests: Sequence[OutsideRequest]) -> list[OutsideRequest]:
    return [request for request in list(requests) if request.may_have_changed_something]
