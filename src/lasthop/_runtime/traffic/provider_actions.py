"""Whether a model request may itself have changed something, through a tool that the provider runs."""

from lasthop._facts.vocabulary import Blindness
from lasthop._rules.outside_requests import OutsideRequest, turns_down
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.traffic.blind_spots import Suspicion, is_harmless_host, is_outside_tools, running_write
from lasthop._runtime.traffic.watching import HttpRequest
from lasthop._wire.reply import ModelReply
from lasthop._wire.request import ModelRequest


class ProviderActions:
    """For one request that goes to the provider."""

    def __init__(self, run: LiveRun, asked: ModelRequest, request: HttpRequest) -> None:
        self._run, self._asked, self._request = run, asked, request
        self._write, self._is_outside = running_write(), is_outside_tools(run)
        self._suspicion = Suspicion(run, Blindness.HOSTED_TOOL) if asked.lets_provider_act else None

    def ended(self, status: int | None, reply: ModelReply | None, *, was_sent: bool, is_a_turn: bool) -> bool:
        """True if it may have acted. Without `is_a_turn`, nothing has shown that this was a model's API at all."""
        was_accepted = was_sent and not (status is not None and turns_down(status))
        if reply is not None and reply.reached_outside:
            has_acted = True
        else:
            is_whole = reply is not None and reply.finished and reply.error is None and not reply.deferred
            shows_no_use = is_whole and reply is not None and not reply.used_own_tool
            has_acted = self._asked.lets_provider_act and was_accepted and not shows_no_use
        if has_acted:
            (self._suspicion or Suspicion(self._run, Blindness.HOSTED_TOOL)).confirm()
        elif self._suspicion is not None:
            self._suspicion.rule_out()

        host, port = self._request.host, self._request.port
        is_other_post = was_accepted and not is_a_turn and not is_harmless_host(self._run, host, port)
        if self._write is not None and (has_acted or is_other_post):
            self._write.requests.append(OutsideRequest("POST", status=status))
        elif is_other_post and self._is_outside:
            Suspicion(self._run, Blindness.REQUEST, f"POST {host}").confirm()
        return has_acted
