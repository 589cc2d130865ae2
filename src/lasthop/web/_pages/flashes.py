"""What a page says after a button has done its work."""

from lasthop._diagnosis.verdicts.phrases import counted

FLASHES = {
    "happened": "Recorded: it happened. A retry will not repeat it.",
    "not_happened": "Recorded: it did not happen. A retry may run it.",
    "allowed": "Allowed once. It runs when a retry asks for it again.",
    "declined": "Declined. A retry that asks for it again is told so, and goes on without it.",
    "taken_back": "Taken back. The question is open again.",
    "woken": "Woken. It runs as soon as a worker takes it.",
    "reset": "The session is reset, and its timer goes on. A worker starts nothing there until the cancelled handler "
    "has returned or is left behind, and any reset hook has run.",
    "requeue": "Requeued. It stays on this page until a worker runs it.",
    "discard": "Discarded. Its runs and writes stay, and it can be restored.",
    "restore": "Restored. It is a dead letter again.",
    "unchanged": "Nothing changed: that was done already.",
    "processed": "Marked {} processed. The agent will not run for a marked wake.",
    "cancelled": "Cancelled {}.",
    "revoked": "The token is revoked.",
    "saved": "Saved, with a snapshot of the evidence.",
    "deleted": "The diagnosis is deleted.",
}


def flash_for(done: str) -> str | None:
    """`done` is a key. After a dot it may have a number of wakes."""
    key, _, count = done.partition(".")
    text = FLASHES.get(key)
    is_a_count = count.isascii() and count.isdigit() and len(count) < 12
    return text and text.replace("{}", counted(int(count), "wake") if is_a_count else "the wakes")
