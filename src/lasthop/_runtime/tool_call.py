"""One call of a tool. Sync and async wrappers share every decision here."""

import hashlib
import time
from contextvars import ContextVar
from typing import Any

import msgspec

from lasthop._facts import facts as f
from lasthop._facts.errors import StoreError
from lasthop._facts.records import Intent, Settlement
from lasthop._facts.redaction import redact
from lasthop._facts.vocabulary import Cause, EffectStatus, Outcome, Stage
from lasthop._runtime import frameworks
from lasthop._runtime.blame import blame, is_failure
from lasthop._runtime.containment import contain, contained, log
from lasthop._runtime.halts import BrokenTurn, guard_error
from lasthop._runtime.ids import new_id
from lasthop._runtime.plain import to_plain
from lasthop._runtime.scope import Scope, Stop
from lasthop._runtime.tool_spec import ToolSpec

_enclosing_write: ContextVar[str | None] = ContextVar("lasthop_write", default=None)


class ToolCall:
    def __init__(self, scope: Scope, spec: ToolSpec, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        scope.check(for_write=spec.is_write)
        if scope.proposed_calls[spec.name] > 0:
            scope.proposed_calls[spec.name] -= 1
        elif spec.name in scope.broken_calls:
            raise guard_error(
                BrokenTurn, scope.broken_calls[spec.name], f"{spec.name} does not run from a broken reply."
            )
        self._scope = scope
        self._spec = spec
        self._started: int | None = None
        self._effect_id = new_id() if spec.is_write else None
        self._outer_write = _enclosing_write.get()
        # Arguments that do not fit raise here, before any intent is recorded.
        self._arguments = spec.arguments(args, kwargs) if spec.is_write else {}
        scope.attempt.values.append((args, kwargs))

    def record_intent(self) -> None:
        """Blocks until the intent is on disk. If it cannot be, the write must not happen."""
        scope, recorder = self._scope, self._scope.recorder
        assert self._effect_id is not None
        timeout = recorder.settings.ledger_timeout
        scope.attempt.writes_in_flight.add(self._effect_id)
        try:
            store = recorder.connector.open(timeout)
            recorder.take_numbers(
                store.begin_effect(self._intent(self._effect_id), recorder.unnumbered(scope), timeout)
            )
        except Exception as error:
            if not isinstance(error, StoreError):
                contain(error)
            if scope.guards:
                self.withdraw()
                failure = f.Failure.of(Stage.TOOL_EXECUTION, Cause.LEDGER_UNAVAILABLE)
                detail = f"{self._spec.name} was not run, because it could not be recorded first. {error}"
                raise scope.set_stop(Stop(failure, detail, writes_only=True)).to_halt() from None
            log.warning("%s runs without a record in the ledger. %s", self._spec.name, error)
        if stop := scope.pending_stop(for_write=True):
            self.withdraw()
            raise stop.to_halt()

    def withdraw(self) -> None:
        """The tool will not run. Its intent may have been committed even if the store never said so."""
        if self._effect_id is not None:
            self.settle_later(Settlement(self._effect_id, EffectStatus.REFUSED, self._scope.now()))

    def _intent(self, effect_id: str) -> Intent:
        plain = to_plain(self._arguments)
        digest = hashlib.sha256(ascii(_sorted(plain)).encode()).hexdigest()
        return Intent(
            id=effect_id,
            run=self._scope.header,
            tool=self._spec.name,
            key=digest,
            arguments_digest=digest,
            arguments=msgspec.json.encode(redact(plain)),
            summary=self._spec.summarise(self._arguments),
            at=self._scope.now(),
            expires_at=time.time() + self._scope.recorder.settings.ledger_content_s,
            parent_id=self._outer_write,
        )

    def __enter__(self) -> None:
        scope = self._scope
        if self._started is None:
            self._started = scope.next_seq()
            scope.put(f.ToolStarted(self._started, scope.now(), self._spec.name, self._effect_id))
        if self._effect_id is not None:
            _enclosing_write.set(self._effect_id)

    def __exit__(self, *exception: object) -> None:
        if self._effect_id is not None:
            _enclosing_write.set(self._outer_write)

    def returned(self, result: Any) -> Settlement | None:
        scope = self._scope
        scope.attempt.values.append(result)
        is_empty = (
            not self._spec.is_write if result is None else type(result) in (list, dict, tuple, set, str) and not result
        )
        scope.put(
            f.ToolEnded(scope.next_seq(), scope.now(), self._started or 0, Outcome.EMPTY if is_empty else Outcome.OK)
        )
        if self._effect_id is None:
            return None
        stored = None
        with contained:
            stored = msgspec.json.encode(redact(to_plain(result)))
        return Settlement(self._effect_id, EffectStatus.DONE, scope.now(), stored)

    def raised(self, error: BaseException) -> Settlement | None:
        scope = self._scope
        ended = f.ToolEnded(scope.next_seq(), scope.now(), self._started or 0, Outcome.UNKNOWN)
        ended.paused = frameworks.is_one_of(error, frameworks.PAUSE_SIGNALS)
        asks_again = frameworks.is_one_of(error, frameworks.RETRY_SIGNALS)
        with contained:
            if asks_again:
                ended.outcome = Outcome.FAILED
            elif is_failure(error):
                ended.outcome = Outcome.FAILED
                ended.failure = blame(scope, error, ended.seq, Stage.TOOL_EXECUTION, Cause.TOOL_FAILED)
        scope.put(ended)
        if self._effect_id is None:
            return None
        # An exception does not show that the outside system did nothing.
        status = EffectStatus.FAILED if ended.paused or asks_again else EffectStatus.IN_DOUBT
        return Settlement(self._effect_id, status, scope.now())

    def settle(self, settlement: Settlement | None) -> None:
        """The write has happened, so a store that fails now must not keep its result from the caller."""
        if settlement is None:
            return
        recorder = self._scope.recorder
        try:
            if recorder.connector.store is not None:
                recorder.connector.store.settle_effect(settlement, recorder.settings.ledger_timeout)
            self._scope.attempt.writes_in_flight.discard(settlement.effect_id)
        except Exception as error:
            if not isinstance(error, StoreError):
                contain(error)
            self.settle_later(settlement)

    def settle_later(self, settlement: Settlement) -> None:
        self._scope.attempt.writes_in_flight.discard(settlement.effect_id)
        self._scope.put(settlement)


def _sorted(plain: Any) -> Any:
    if isinstance(plain, dict):
        return {key: _sorted(plain[key]) for key in sorted(plain)}
    return [_sorted(item) for item in plain] if isinstance(plain, list) else plain
