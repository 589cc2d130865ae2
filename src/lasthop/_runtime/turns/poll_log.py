"""Records the polls of a reply that the provider makes in the background."""

from lasthop._facts.facts import Failure
from lasthop._runtime.turns.request_log import RequestEnd, RequestLog
from lasthop._wire.reply import ModelReply


class PollLog(RequestLog):
    """A further request of its turn. It leaves no record if it only learns that the model is still at work."""

    _response: tuple[int, dict[str, str], ModelReply | None] | None = None

    def sent(self) -> None:
        self.turn = self._sending.turn or 0

    def responded(self, status: int, headers: dict[str, str], reply: ModelReply | None) -> None:
        self.status, self._response = status, (status, headers, reply)

    def ended(self, ending: RequestEnd, reply: ModelReply | None, *, streamed: bool) -> Failure | None:
        if reply is not None and reply.deferred:
            return None
        super().sent()
        if self._response is not None:
            super().responded(*self._response)
        self.provider_may_have_acted(ending, reply, is_a_turn=True)
        return super().ended(ending, reply, streamed=streamed)
