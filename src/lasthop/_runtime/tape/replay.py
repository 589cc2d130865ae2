"""Answers every model request and tool call from a recording, and halts on the first that it does not hold."""

import json
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from lasthop._facts.facts import Failure
from lasthop._facts.redaction import redact
from lasthop._facts.tape import AnyEntry, TapedCall, TapedRequest
from lasthop._facts.vocabulary import HALT_CAUSES, Cause, Stage, TapeState
from lasthop._runtime.tape.recording import Recording
from lasthop._runtime.tape.resume import ServedCall, ServedRequest
from lasthop._runtime.tape.writer import head_of, taped_message
from lasthop._wire.conversation import is_system
from lasthop._wire.request import ModelRequest
from lasthop._wire.splitter import split_request
from lasthop._wire.values import parse

_EXCERPT = 60


class ReplayEnds(Exception):
    """The replay cannot go on: it has diverged, or has come to the halt that ended the recorded run."""

    def __init__(self, detail: str, failure: Failure | None = None) -> None:
        super().__init__(detail)
        self.failure = failure or Failure.of(Stage.ORCHESTRATION, Cause.REPLAY_DIVERGED)


class _Difference(NamedTuple):
    path: str
    recorded: Any
    now: Any


class Replay:
    """A recording, from which each call takes its answer."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        # What happened inside a tool is not replayed, because the tool does not run.
        outermost = [entry for entry in recording.entries if not entry.nested] or recording.entries
        self._left = [entry for entry in outermost if entry.key and not getattr(entry, "was_resent", False)]
        self._intercepted = {entry.tool for entry in recording.entries if isinstance(entry, TapedCall)}
        self._lock = threading.Lock()

    def take_request(self, key: str, request: ModelRequest, body: bytes) -> ServedRequest:
        with self._lock:
            entry = self._take(lambda entry: entry.key == key and getattr(entry, "model", None) == request.model)
            if not isinstance(entry, TapedRequest):
                raise self._unmatched_request(request, body)
            if entry.error == "Halt":
                raise self._recorded_halt() or ReplayEnds("Lasthop stopped the recorded run during this request.")
            turn = (entry.run_id, entry.turn)
            is_retried = any(
                isinstance(other, TapedRequest) and (other.run_id, other.turn) == turn for other in self._left
            )
            return ServedRequest(entry, self._body(entry, "The reply to this request"), is_retried=is_retried)

    def take_call(self, key: str, tool: str, arguments: Any) -> ServedCall:
        with self._lock:
            entry = self._take(lambda entry: entry.key == key)
            if not isinstance(entry, TapedCall):
                raise self._unmatched_call(tool, redact(arguments))
            if entry.interrupted and not entry.raised:
                raise self._recorded_halt() or ReplayEnds(
                    f"The recorded call of {tool} was cancelled, and has no result."
                )
            return ServedCall(entry, self._body(entry, f"The result of {tool}"))

    def check_interceptable(self, tool: str, *, is_declared: bool, is_decorated: bool) -> None:
        """A call that the recorded run did not intercept would run for real, unless that run ended before it."""
        ended_before = not any(isinstance(entry, TapedRequest) for entry in self._left)
        if not is_declared or (tool not in self._intercepted and not (is_decorated and ended_before)):
            raise ReplayEnds(
                f"The next reply calls {tool}, which Lasthop cannot intercept, so it would really run. "
                "Declare it with @lasthop.tool or lasthop.declare, in the recorded run too."
            )

    def check_used_up(self) -> None:
        """At a clean end."""
        if left := [entry for entry in self._left if not getattr(entry, "interrupted", False)]:
            raise ReplayEnds(f"The code ended, but the recording goes on with {_name(left[0])}.")
        if halt := self._recorded_halt():
            raise halt

    def _take(self, matches: Any) -> AnyEntry | None:
        position = next((position for position, entry in enumerate(self._left) if matches(entry)), None)
        return None if position is None else self._left.pop(position)

    def _body(self, entry: AnyEntry, what: str) -> bytes:
        body = self.recording.blob(entry.body)
        if body is None:
            raise ReplayEnds(f"{what} was not captured: it was too large, was not data, or held a secret.")
        return body

    def _recorded_halt(self) -> ReplayEnds | None:
        failure = self.recording.failure
        if failure is None or failure.cause not in HALT_CAUSES:
            return None
        again = Failure.of(
            failure.stage, failure.cause, timeout_owner=failure.timeout_owner, by=failure.by, breach=failure.breach
        )
        return ReplayEnds("Lasthop stopped the recorded run here.", again)

    def _nothing_like(self, what: str) -> ReplayEnds:
        if not self._left and (halt := self._recorded_halt()):
            return halt
        expected = f"goes on with {_name(self._left[0])}" if self._left else "ends here"
        partial = (
            " The recording has gaps, so the recorded run may have done the same."
            if self.recording.tape == TapeState.PARTIAL
            else ""
        )
        return ReplayEnds(f"The code {what}, but the recording {expected}.{partial}")

    def _unmatched_call(self, tool: str, arguments: Any) -> ReplayEnds:
        expected = next((entry for entry in self._left if isinstance(entry, TapedCall) and entry.tool == tool), None)
        recorded = parse(self.recording.blob(expected.arguments) or b"null") if expected else None
        if expected and (difference := next(_differences(recorded, arguments, "arguments"), None)):
            return ReplayEnds(f"A call of {tool} {_describe(difference)}")
        return self._nothing_like(f"called {tool}")

    def _unmatched_request(self, request: ModelRequest, body: bytes) -> ReplayEnds:
        conversation = split_request(body)
        messages = [message for message in map(taped_message, conversation.messages) if not is_system(message)]
        now = {"model": request.model, **head_of(request, conversation.continues), "messages": messages}
        # Parallel branches each have a next request. The one that agrees longest is this branch's.
        recorded = [self._request_of(entry) for entry in self._left[:50] if isinstance(entry, TapedRequest)]
        nearest = max(
            recorded,
            key=lambda each: _agreement(json.dumps(each, sort_keys=True), json.dumps(now, sort_keys=True)),
            default=None,
        )
        if nearest and (difference := next(_differences(nearest, now, "request"), None)):
            return ReplayEnds(f"A model request {_describe(difference)}")
        return self._nothing_like("sent a model request")

    def _request_of(self, entry: TapedRequest) -> dict[str, Any]:
        messages = [parse(message or b"null") for _, message in self.recording.chain(entry.messages)]
        head = parse(self.recording.blob(entry.head) or b"{}")
        return {"model": entry.model, **(head if isinstance(head, dict) else {}), "messages": messages[::-1]}


def _name(entry: AnyEntry) -> str:
    return f"a call of {entry.tool}" if isinstance(entry, TapedCall) else "a model request"


def _differences(recorded: Any, now: Any, path: str) -> Iterator[_Difference]:
    if isinstance(recorded, dict) and isinstance(now, dict):
        for key in {**recorded, **now}:
            yield from _differences(recorded.get(key), now.get(key), f"{path}.{key}")
    elif isinstance(recorded, list) and isinstance(now, list):
        for index in range(max(len(recorded), len(now))):
            pair = [side[index] if index < len(side) else None for side in (recorded, now)]
            yield from _differences(pair[0], pair[1], f"{path}[{index}]")
    elif recorded != now:
        yield _Difference(path, recorded, now)


def _agreement(one: str, other: str) -> int:
    """The length of their common beginning."""
    return next(
        (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), min(len(one), len(other))
    )


def _describe(difference: _Difference) -> str:
    texts = [json.dumps(side, ensure_ascii=False, default=str) for side in (difference.recorded, difference.now)]
    start = max(0, _agreement(*texts) - _EXCERPT // 2)
    recorded, now = (
        ("…" if start else "") + text[start : start + 2 * _EXCERPT] + ("…" if text[start + 2 * _EXCERPT :] else "")
        for text in texts
    )
    return f"differs from the recording at {difference.path}: recorded {recorded}, now {now}"
