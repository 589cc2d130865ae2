"""Records one HTTP request of a turn as facts."""

import re
from typing import Any

from lasthop._facts import facts as f
from lasthop._facts.redaction import redact_text
from lasthop._facts.vocabulary import Outcome, Stage
from lasthop._runtime import frameworks
from lasthop._runtime.scope import Scope
from lasthop._runtime.tool_spec import declared_tools
from lasthop._wire.reply import Reply
from lasthop._wire.request import Api, ModelRequest
from lasthop._wire.values import name

_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id", "cf-ray")
_MAX_RETRIABLE = 256
_TOOL_NAME = re.compile(r"[\w.:/-]{1,128}", re.ASCII)


class TurnLog:
    def __init__(self, scope: Scope, model_request: ModelRequest, request: Any, body: bytes) -> None:
        self.status: int | None = None
        self._scope = scope
        self._request = model_request
        self._body_hash = hash(body)
        self._seq = scope.next_seq()
        url = request.url
        self._address = f"{url.scheme}://{url.host}/{url.path.split('/')[1]}"
        self._turn = self._turn_retried(request.headers.get("x-stainless-retry-count"))
        undeclared = any(not _is_declared(tool) for tool in model_request.tools)
        model = model_request.model and redact_text(model_request.model)
        scope.put(f.RequestSent(self._seq, scope.now(), self._turn, model_request.api, url.host, model, undeclared))
        scope.attempt.saw_request(body)

    def _turn_retried(self, retry_count: str | None) -> int:
        """The turn that this request sends again, or a new one. The openai and anthropic SDKs say which it is."""
        waiting = self._scope.retriable_turns
        for entry in reversed(list(waiting)):
            body_hash, turn, was_redirected = entry
            if body_hash == self._body_hash and (was_redirected or retry_count != "0"):
                try:
                    waiting.remove(entry)
                except ValueError:  # a parallel request took it
                    continue
                return turn
        return self._seq

    def responded(self, status: int, headers: Any) -> None:
        self.status = status
        request_id = next((name(headers[header]) for header in _REQUEST_ID_HEADERS if header in headers), None)
        scope = self._scope
        scope.put(
            f.ResponseBegan(scope.next_seq(), scope.now(), self._seq, status, request_id and redact_text(request_id))
        )

    def ended(
        self,
        outcome: Outcome,
        failure: f.Failure | None,
        message: str,
        reply: Reply | None,
        *,
        streamed: bool,
        unseen_calls: bool,
    ) -> f.Failure | None:
        scope = self._scope
        fact = f.RequestEnded(
            scope.next_seq(), scope.now(), self._seq, outcome, streamed=streamed, unseen_calls=unseen_calls
        )
        try:
            if reply is not None:
                self._add_reply(fact, reply)
            fact.failure = failure
            fact.failure = failure and scope.first_seen(failure, fact.seq, message)
        finally:
            scope.put(fact)
        if outcome is not Outcome.UNKNOWN:
            scope.last_turn = (fact.failure, self.status) if fact.failure else None
        is_redirect = self.status is not None and 300 <= self.status < 400
        if is_redirect or (failure and not streamed and failure.stage != Stage.RESPONSE_PARSE):
            scope.retriable_turns.append((self._body_hash, self._turn, is_redirect))
            del scope.retriable_turns[:-_MAX_RETRIABLE]
        return fact.failure

    def _add_reply(self, fact: f.RequestEnded, reply: Reply) -> None:
        scope = self._scope
        scope.attempt.values.append(["".join(reply.text), *(call.arguments for call in reply.calls.values())])
        fact.served_model = reply.model and redact_text(reply.model)
        fact.unseen_calls = fact.unseen_calls or reply.reached_outside
        if reply.usage != f.Usage():
            fact.usage = reply.usage
            if self._request.api is not Api.OLLAMA:
                fact.price_as, fact.price_at = fact.served_model or self._request.model, self._address
        if fact.outcome == Outcome.OK:
            names = [
                (call, call.name if _TOOL_NAME.fullmatch(call.name) else "unnamed") for call in reply.calls.values()
            ]
            fact.calls = tuple(
                f.ProposedCall(redact_text(tool), tool in declared_tools, call.by_provider or _is_output_tool(tool))
                for call, tool in names
            )
            scope.broken_calls.clear()
            scope.proposed_calls.update(call.tool for call in fact.calls if call.declared)


def _is_output_tool(tool: str) -> bool:
    return tool.startswith(frameworks.OUTPUT_TOOL_PREFIX) and tool not in declared_tools


def _is_declared(tool: str) -> bool:
    return tool in declared_tools or _is_output_tool(tool)
