"""`run.block`: a piece of a task's answer, and its revisions on their way to the user; and `lasthop.acknowledge`."""

import inspect
import re
import time
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self

from msgspec.structs import replace

from lasthop._facts import facts as f
from lasthop._facts.moments import DAY_S
from lasthop._facts.receipts import new_receipt, read_receipt
from lasthop._facts.records import Message
from lasthop._facts.redaction import redact_text
from lasthop._facts.vocabulary import BlockStep, Cause, Mode, Stage
from lasthop._operations import access
from lasthop._operations.receipts import acknowledge_in
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.exceptions import is_failure
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.plain import call_digest, to_plain
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.guards.blame import blame
from lasthop._runtime.journal import process
from lasthop._runtime.journal.outbox import Undigested
from lasthop._runtime.state.live_run import LiveRun
from lasthop._runtime.state.publishing import outline_revision

_REASON_CODE = re.compile(r"[A-Za-z][\w.:-]{0,63}", re.ASCII)
_MAX_KEPT_FEEDBACK = 50_000
_NOT_READ: Any = object()


class Block:
    """A piece of the task's answer. Get one from `run.block`."""

    def __init__(self, live: LiveRun, name: str) -> None:
        self.id = name
        self._live = live
        _record(live, f.BlockNamed(live.next_seq(), live.now(), name))

    def propose(self, content: Any, *, by_model: bool = True) -> "Revision":
        """A new revision: text, or any data. Only its digest is kept.

        Pass `by_model=False` for what your own code wrote, such as a fallback, so that no turn is credited with it.
        """
        live, plain = self._live, _as_plain(content)
        digest = call_digest("revision", plain)
        fact = f.RevisionProposed(live.next_seq(), live.now(), self.id, new_id(), digest)
        live.attempt.content.values.append(plain)
        if by_model:
            with contained:
                fact.turn, fact.is_turn_inferred = live.attempt.publishing.turn_behind(live.header.id, self.id, plain)
        source = live.attempt.publishing.source_of(live.header.id, fact.turn) if type(plain) is str else None
        _record(live, Undigested(fact, outline_revision, (plain, source)) if source else fact)
        return Revision(live, fact)

    def __repr__(self) -> str:
        return f"<lasthop block {self.id!r}>"


class Revision:
    """One version of a block. Each method records one fact, in any order, and none waits for the store."""

    def __init__(self, live: LiveRun, proposal: f.RevisionProposed) -> None:
        self.id = proposal.revision
        self.is_saved = False
        """True after a commit whose readback, if there was one, is this revision."""
        self.sequence: int | None = None
        """Its latest emission's place among the run's, from 1."""
        self._live = live
        self._block, self._digest = proposal.block, proposal.digest

    def previewed(self) -> Self:
        """It was shown as a draft, as while it streamed."""
        return self._add(self._step(BlockStep.PREVIEWED))

    def validated(self) -> Self:
        """It has passed your check."""
        return self._add(self._step(BlockStep.VALIDATED))

    def reject(self, reason_code: str, feedback: str | None = None) -> Self:
        """It has failed your check.

        `feedback` is the text that you will send to the model. Lasthop looks for it in later requests.
        """
        if not (
            isinstance(reason_code, str)
            and _REASON_CODE.fullmatch(reason_code)
            and redact_text(reason_code) == reason_code
        ):
            raise ValueError(
                "A reason code is a short identifier, such as 'total_missing'. Free text goes in feedback=."
            )
        if not isinstance(feedback, str | None):
            raise TypeError(f"feedback must be text, not {type(feedback).__name__}")
        fact = self._step(BlockStep.REJECTED)
        fact.reason, fact.has_feedback = str.__str__(reason_code), bool(feedback and feedback.strip())
        fact.failure = self._failure(fact, Stage.PUBLICATION_VALIDATION, Cause.REJECTED)
        if feedback and fact.has_feedback:
            with contained:
                self._keep_feedback(fact.seq, feedback)
        return self._add(fact)

    def committed(self, readback: Any = _NOT_READ) -> Self:
        """It is saved. `readback` is what your store gives back; if that differs, it counts as not saved."""
        self.is_saved = readback is _NOT_READ or call_digest("revision", _as_plain(readback)) == self._digest
        fact = self._step(BlockStep.COMMITTED if self.is_saved else BlockStep.MISMATCHED)
        if not self.is_saved:
            fact.failure = self._failure(fact, Stage.PUBLICATION_COMMIT, Cause.READBACK_MISMATCH)
        return self._add(fact)

    def emitted(self) -> str:
        """It is handed to the transport. Send the receipt with it, for the client to acknowledge."""
        return self._add_with_receipt(BlockStep.EMITTED)

    @contextmanager
    def sending(self) -> Iterator[str]:
        """Around the send itself. It is emitted if the block ends cleanly; an exception is a failure of delivery."""
        # The receipt is valid from now, since the client may answer before the send has returned.
        receipt = self._add_with_receipt(BlockStep.OFFERED)
        try:
            yield receipt
        except BaseException as error:
            if is_failure(error):
                self._send_failed(error)
            raise
        self._add(self._step(BlockStep.EMITTED))

    def _send_failed(self, error: BaseException) -> None:
        fact = self._step(BlockStep.SEND_FAILED)
        with contained:
            failure = blame(self._live, error, fact.seq, Stage.DELIVERY, Cause.SEND_FAILED)
            if failure.stage == Stage.DELIVERY:  # and not a halt that was passing through
                fact.failure = replace(failure, subject=f"block {self._block}")
                self._live.attempt.remember(error, fact.failure)
        self._add(fact)

    def _add_with_receipt(self, step: BlockStep) -> str:
        fact, receipt = self._step(step), new_receipt(self._live.header.id, self._live.next_emission())
        _, fact.sequence, fact.proof = read_receipt(receipt)
        self.sequence = fact.sequence
        self._add(fact)
        return receipt

    def _step(self, step: BlockStep) -> f.RevisionStep:
        return f.RevisionStep(self._live.next_seq(), self._live.now(), self._block, self.id, step.value)

    def _failure(self, fact: f.RevisionStep, stage: Stage, cause: Cause) -> f.Failure:
        subject = ": ".join(filter(None, (f"block {self._block}", fact.reason)))
        return f.Failure.of(stage, cause, subject=subject, source=f.fact_id(self._live.header.id, fact.seq))

    def _add(self, fact: f.RevisionStep) -> Self:
        self._live.attempt.publishing.steps.append(fact)
        _record(self._live, fact)
        return self

    def _keep_feedback(self, seq: int, feedback: str) -> None:
        live = self._live
        live.attempt.publishing.feedback[self.id] = feedback
        if live.keeps_content and live.header.mode != Mode.OFF and len(feedback) <= _MAX_KEPT_FEEDBACK:
            # Whole, so that a later attempt can look for it. It may quote the answer, so a report has none of it.
            live.put(
                Message(live.header.id, seq, redact_text(feedback), "", time.time() + live.header.tape_days * DAY_S)
            )
            live.recorder.has_unsaved_notes = True

    def __repr__(self) -> str:
        return f"<lasthop revision {self.id} of block {self._block!r}>"


def _as_plain(content: Any) -> Any:
    if isinstance(content, Iterator | AsyncIterator | Awaitable) or inspect.isroutine(content):
        raise TypeError(f"A revision is text or data, not a {type(content).__name__}. Read, await or call it first.")
    is_binary = isinstance(content, bytes | bytearray | memoryview)
    return bytes(content).decode(errors="surrogateescape") if is_binary else to_plain(content)


def _record(live: LiveRun, fact: f.AnyFact | Undigested) -> None:
    if live.header.mode != Mode.OFF:
        live.put(fact)


def acknowledge(receipt: str, status: Literal["received", "rendered"], *, up_to: int | None = None) -> None:
    """Record that the client has this revision, or has put it on its screen. Neither implies the other.

    It may come late, twice and from any process. With `up_to`, it stands for the run's emissions from the first to
    that sequence number, which must not be past the receipt's own. Raises `InvalidReceipt` or `StoreError`.
    """
    if process.recorder().settings.mode is not Mode.OFF:
        acknowledge_in(access.open_store(), receipt, status, up_to)


async def aacknowledge(receipt: str, status: Literal["received", "rendered"], *, up_to: int | None = None) -> None:
    """`acknowledge`, for async code."""
    await in_thread(acknowledge, receipt, status, up_to=up_to)
