"""Decides whether Lasthop itself sends a model request again, and under which layer."""

from contextvars import ContextVar

from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Layer, Retry, Stage
from lasthop._runtime.guards import backoff
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.traffic.watching import HttpRequest

client_retries: ContextVar[bool] = ContextVar("lasthop_client_retries", default=False)
"""Set where a client of the kinds below has been told to retry by itself."""

# An unknown client may have a retry loop of its own, and two layers would multiply.
_CLIENTS_THAT_DO_NOT_RETRY = ("google-genai-sdk/", "ollama-python/")


class Resender:
    """The retries that one turn has left."""

    def __init__(self, run: LiveRun, request: HttpRequest, *, is_own_transport: bool) -> None:
        settings, may_resend = run.recorder.settings, run.guards and run.attempt.replay is None
        is_known = any(map(request.headers.get("user-agent", "").__contains__, _CLIENTS_THAT_DO_NOT_RETRY))
        # google-genai has another client for Interactions, which does retry.
        needs_help = is_known and not client_retries.get() and "/interactions" not in request.path
        self.layer: Layer | None = None
        """That of the retry that was decided last."""
        self._run = run
        self._made = 0
        self._left = {
            Layer.TRANSPORT: settings.transport_retries if may_resend and needs_help and not is_own_transport else 0,
            Layer.GENERATION: run.turns.generation_retries if may_resend else 0,
        }

    @property
    def may_regenerate(self) -> bool:
        return self._left[Layer.GENERATION] > 0

    def delay_after(self, failure: Failure) -> float | None:
        """For a failure of which the caller has seen nothing. None if the request is not sent again."""
        was_generated = failure.stage != Stage.PROVIDER_DISPATCH or failure.retry == Retry.REGENERATE
        layer = Layer.GENERATION if was_generated else Layer.TRANSPORT
        if not self._left[layer] or failure.retry not in (Retry.LATER, Retry.REGENERATE) or self._run.stops.pending():
            return None
        delay = backoff.delay_before(self._made + 1, failure.retry_after_s, self._run)
        if delay is not None:
            self._left[layer] -= 1
            self._made, self.layer = self._made + 1, layer
        return delay
