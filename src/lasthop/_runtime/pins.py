"""Constraints that are kept for the session, outside its history."""

import time
from contextlib import suppress

from lasthop._facts.errors import StoreError
from lasthop._facts.records import Pin
from lasthop._facts.redaction import REDACTED, redact_text
from lasthop._facts.vocabulary import Mode
from lasthop._runtime import waiting
from lasthop._runtime.containment import contained, log
from lasthop._runtime.scope import Scope
from lasthop._wire.conversation import holds_text

MAX_PIN_LENGTH = 10_000
_WAIT_S = 2.0


def change(scope: Scope, text: str, *, is_removed: bool) -> None:
    if not isinstance(text, str):
        raise TypeError(f"A pin is text, not {type(text).__name__}")
    if not 0 < len(text.strip()) <= MAX_PIN_LENGTH:
        raise ValueError(f"A pin has 1 to {MAX_PIN_LENGTH:,} characters, not {len(text.strip()):,}")
    text = redact_text(text.strip())
    scope.attempt.pin_changes[text] = not is_removed
    if scope.header.mode != Mode.OFF and scope.attempt.replay is None:
        scope.put(Pin(scope.attempt.root.conversation, text, time.time(), is_removed))
        scope.recorder.has_unsaved_pins = True


def pins_of(scope: Scope) -> list[str]:
    """Oldest first. The first call of an attempt waits briefly for the store, and without it gives what is known."""
    if scope.attempt.stored_pins is None:
        _load(scope)
    return _known(scope)


def missing_from(scope: Scope, body: bytes) -> int:
    """Never waits for the store. A request that comes before the session's pins are loaded is not held to them."""
    attempt = scope.attempt
    if attempt.stored_pins is None and not attempt.is_loading_pins and attempt.root.session is not None:
        attempt.is_loading_pins = True
        with suppress(RuntimeError):  # no thread can start while the interpreter shuts down
            waiting.start(_load, scope, is_quiet=True)
    return sum(REDACTED not in pin and not holds_text(body, pin) for pin in _known(scope))


def _known(scope: Scope) -> list[str]:
    pinned = dict.fromkeys(scope.attempt.stored_pins or (), True) | scope.attempt.pin_changes
    return [text for text, is_pinned in pinned.items() if is_pinned]


def _load(scope: Scope, *, is_quiet: bool = False) -> None:
    recorder, attempt = scope.recorder, scope.attempt
    if scope.header.mode == Mode.OFF or attempt.replay is not None or time.monotonic() < recorder.hangs_until:
        return
    with contained:
        try:
            attempt.stored_pins = recorder.stored_pins(attempt.root.conversation, _WAIT_S)
        except StoreError as error:
            recorder.note_hang(error)
            if not is_quiet:
                log.warning("The pins of earlier runs cannot be read now. %s", error)
