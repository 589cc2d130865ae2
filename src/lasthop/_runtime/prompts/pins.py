"""Constraints that are kept for the session, outside its history."""

import time

from lasthop._facts.errors import StoreError
from lasthop._facts.records import Pin
from lasthop._facts.redaction import REDACTED, redact_text
from lasthop._facts.wakes import BY_RESET
from lasthop._runtime.base.containment import contained, log
from lasthop._runtime.guards.metering import note_unenforced
from lasthop._runtime.state.live_run import LiveRun
from lasthop._wire.conversation import held_texts

MAX_PIN_LENGTH = 10_000
_WAIT_S = 2.0


def change(run: LiveRun, text: str, *, is_removed: bool) -> None:
    if not isinstance(text, str):
        raise TypeError(f"A pin is text, not {type(text).__name__}")
    if not 0 < len(text.strip()) <= MAX_PIN_LENGTH:
        raise ValueError(f"A pin has 1 to {MAX_PIN_LENGTH:,} characters, not {len(text.strip()):,}")
    given, text = text.strip(), redact_text(text.strip())
    run.attempt.pin_changes[text] = None if is_removed else given
    if text != given and not is_removed:
        log.warning("A part of this pin looks like a secret, so later runs get it as: %s", text)
    is_reset = (stop := run.stops.pending()) is not None and stop.failure.by == BY_RESET
    if run.is_recorded and not is_reset:
        run.put(Pin(run.attempt.root.conversation, text, time.time(), is_removed))
        run.recorder.has_unsaved_notes = True


def pins_of(run: LiveRun) -> list[str]:
    """Oldest first. The first call of an attempt waits briefly for the store, and without it gives what is known."""
    if run.attempt.stored_pins is None:
        _load(run)
    attempt = run.attempt
    has_earlier_runs = attempt.root.session is not None or attempt.root.task is not None
    if attempt.stored_pins is None and has_earlier_runs and attempt.meter.is_news("pins"):
        note_unenforced(run, "pins", "pins")
    return _known(run)


def missing_from(run: LiveRun, body: bytes) -> int:
    """Never waits for the store. A request that comes before the session's pins are loaded is not held to them."""
    attempt = run.attempt
    if attempt.stored_pins is None and not attempt.is_loading_pins and attempt.root.session is not None:
        attempt.is_loading_pins = True
        if attempt.replay is None:
            attempt.load_pins_soon()
    pinned = {pin for pin in _known(run) if REDACTED not in pin}
    return len(pinned - held_texts(body, pinned)) if pinned else 0


def _known(run: LiveRun) -> list[str]:
    pinned = {text: text for text in run.attempt.stored_pins or ()} | run.attempt.pin_changes
    return list(filter(None, pinned.values()))


def _load(run: LiveRun) -> None:
    recorder, attempt = run.recorder, run.attempt
    if not run.is_recorded:
        attempt.stored_pins = []
    elif not recorder.hangs:
        with contained:
            try:
                attempt.stored_pins = recorder.stored_pins(attempt.root.conversation, _WAIT_S)
            except StoreError as error:
                recorder.note_hang(error)
