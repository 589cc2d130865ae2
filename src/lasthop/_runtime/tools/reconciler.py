"""Asks tools' `reconcile` functions about the doubts that stand in a write's way."""

import functools
import time
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from lasthop._facts.effects import Effect
from lasthop._facts.errors import StoreError
from lasthop._facts.vocabulary import EffectStatus
from lasthop._rules import settling
from lasthop._rules.gate import Action, Decision
from lasthop._runtime.base.containment import log
from lasthop._runtime.base.frozen import Thaw
from lasthop._runtime.base.steps import Blocking, Callback, Steps
from lasthop._runtime.catalog import registry
from lasthop._runtime.catalog.judging import judge_result
from lasthop._runtime.catalog.recorded_results import stored_result
from lasthop._runtime.catalog.results import NOT_APPLIED, DoubtfulCall
from lasthop._runtime.catalog.spec import ToolSpec
from lasthop._runtime.gate import ledger_link
from lasthop._runtime.gate.intent import Write, has_provably_ended, idempotency_key_of


class Reconciler:
    def __init__(self, write: Write) -> None:
        self._write = write
        self._asked: set[tuple[str, int, bool]] = set()

    def has_questions(self, decision: Decision) -> bool:
        return decision.action in (Action.HALT, Action.REDRIVE) and bool(self._questions(decision))

    def ask(self, decision: Decision, own_arguments: bytes) -> Steps[None]:
        for effect, spec in self._questions(decision):
            self._asked.add(_version(effect))
            # Known before asking: a call that ends while `reconcile` looks may write after the look.
            has_ended = has_provably_ended(effect)
            try:
                answer = yield Callback(functools.partial(self._reconcile, effect, spec, own_arguments))
            except Exception as error:
                log.warning(
                    "reconcile of %s raised %s, so the write stays in doubt.", effect.tool, type(error).__name__
                )
                continue
            if answer is NOT_APPLIED:
                if has_ended:
                    yield Blocking(functools.partial(self._record, effect, False, None))
            elif _is_evidence(spec, answer):
                yield Blocking(functools.partial(self._record, effect, True, stored_result(answer, is_own=False)))

    def _questions(self, decision: Decision) -> list[tuple[Effect, ToolSpec]]:
        own = self._write.spec
        return [
            (effect, spec)
            for effect in decision.obstacles
            if effect.status == EffectStatus.IN_DOUBT and effect.content and _version(effect) not in self._asked
            if (spec := own if effect.tool == own.name else registry.find(effect.tool)) and spec.options.reconcile
        ]

    def _reconcile(self, effect: Effect, spec: ToolSpec, own_arguments: bytes) -> Any:
        assert effect.content is not None
        assert spec.options.reconcile is not None
        arguments = self._write.arguments
        # The waiting call's own arguments are better than the stored ones, which are redacted.
        if spec is not self._write.spec or effect.content.arguments != own_arguments:
            arguments = replace(
                arguments, named=spec.typed_arguments(Thaw()(msgspec.json.decode(effect.content.arguments)))
            )
        return spec.options.reconcile(
            DoubtfulCall(dict(arguments.named), arguments.context, idempotency_key_of(effect))
        )

    def _record(self, asked: Effect, happened: bool, result: bytes | None) -> None:
        """By compare-and-set: the answer is about the effect as it was when the question was asked."""
        scope = self._write.scope
        with suppress(StoreError), ledger_link.transaction_of(asked.task_key, scope) as ledger:
            effect = ledger.current()[asked.id]
            if (effect.status, effect.drives) == (EffectStatus.IN_DOUBT, asked.drives):
                keep_s = scope.recorder.settings.ledger_content_s
                ledger.save(settling.decided(effect, happened, result, "reconcile", time.time(), keep_s))


def _version(effect: Effect) -> tuple[str, int, bool]:
    """A doubt is asked about again only if it was driven again, or its call has ended since."""
    return effect.id, effect.drives, effect.has_ended


def _is_evidence(spec: ToolSpec, answer: Any) -> bool:
    """An error or an empty search result is no evidence of the write. Taking it as one would lose the write."""
    if answer is None or answer is False or (type(answer) in (list, tuple, str) and not answer):
        return False
    failure = judge_result(spec, answer).returned
    return failure is None or failure.code == "invalid_result"
