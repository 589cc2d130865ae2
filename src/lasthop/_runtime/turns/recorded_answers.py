"""Finds the answer to a model request in a replay, in an earlier attempt, or in a conversation that starts over."""

import time
from collections.abc import Callable, Collection

from lasthop._facts.tape import TapedRequest
from lasthop._runtime.base.containment import contained
from lasthop._runtime.state.conversations import KeptReply, OpenConversation
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.tape.replay import Replay, ReplayEnds
from lasthop._runtime.tape.resume import ServedRequest
from lasthop._runtime.tape.writer import TapedQuestion
from lasthop._wire.reader import whole_reply
from lasthop._wire.reply import ReplyCall
from lasthop._wire.request import ModelRequest


class RecordedAnswers:
    """For one request."""

    def __init__(self, run: LiveRun, asked: ModelRequest, body: bytes, conversation: OpenConversation | None) -> None:
        self.question: TapedQuestion | None = None
        """Set once a tape has been searched for it."""
        self._run, self._asked, self._body, self._conversation = run, asked, body, conversation
        self._form = (asked.api.value, asked.streamed)
        self._messages_hash = conversation.asked if conversation else 0
        self._writes_before = len(conversation.writes) if conversation else 0

    def take(self, runs_no_code: Callable[[ReplyCall], bool]) -> ServedRequest | None:
        """Raises Halt where a replay cannot go on."""
        attempt = self._run.attempt
        if attempt.replay is None and (again := self._from_before_the_start_over()):
            return again
        if attempt.replay is None and attempt.resume is None:
            return None
        with contained:
            self.question = attempt.tape_writer.question(self._asked, self._body)
        if attempt.replay is not None:
            return self._from_replay(attempt.replay, runs_no_code)
        if attempt.resume and self.question and self._conversation:
            return attempt.resume.take_request(self.question, self._conversation.id, self._accounted)
        return None

    def keep(self, headers: dict[str, str], body: bytes, served: ServedRequest | None) -> None:
        """A healthy reply."""
        if self._conversation is not None and self._run.guards:
            made_at = served.entry.generated_at if served else time.time()
            self._conversation.keep(
                self._messages_hash, KeptReply(self._form, headers, body, made_at, self._writes_before)
            )

    def _from_before_the_start_over(self) -> ServedRequest | None:
        kept = self._conversation.take_kept_reply(self._form) if self._conversation else None
        if kept is None:
            return None
        entry = TapedRequest(
            run_id=self._run.header.id,
            seq=0,
            at=kept.generated_at,
            key="",
            api=self._asked.api.value,
            model=self._asked.model,
            turn=0,
            head="",
            messages=None,
            generated_at=kept.generated_at,
            status=200,
            headers=kept.headers,
            is_healthy=True,
        )
        return ServedRequest(
            entry, kept.body, time.time() - kept.generated_at > self._run.recorder.settings.stale_after
        )

    def _accounted(self) -> Collection[str]:
        gate = self._run.attempt.gate
        with contained:
            gate.evidence.learn_from_request(self._body)
        return list(gate.knowledge.accounted)

    def _from_replay(self, replay: Replay, runs_no_code: Callable[[ReplyCall], bool]) -> ServedRequest:
        catalog = self._run.attempt.catalog
        try:
            served = replay.take_request(self.question.key if self.question else "", self._asked, self._body)
            for tool in (call.name for call in self._calls_in(served) if not runs_no_code(call)):
                replay.check_interceptable(
                    tool, is_declared=catalog.find(tool) is not None, is_decorated=catalog.is_decorated(tool)
                )
        except ReplayEnds as end:
            raise self._run.end_replay(end) from None
        return served

    def _calls_in(self, served: ServedRequest) -> list[ReplyCall]:
        """In `guard` mode, a broken reply's calls never reach the caller."""
        entry = served.entry
        if entry.status is None or entry.status >= 300 or (self._run.guards and not entry.is_healthy):
            return []
        return list(whole_reply(self._asked, entry.headers, served.body).calls.values())
