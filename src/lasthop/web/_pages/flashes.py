"""What a page says after a button has done its work."""

FLASHES = {
    "happened": "Recorded: it happened. A retry will not repeat it.",
    "not_happened": "Recorded: it did not happen. A retry may run it.",
    "allowed": "Allowed once. It runs when a retry asks for it again.",
    "declined": "Declined. A retry that asks for it again is told so, and goes on without it.",
    "taken_back": "Taken back. The question is open again.",
    "woken": "Woken. It runs as soon as a worker takes it.",
    "reset": "The session is reset. Its timer goes on.",
    "requeue": "Requeued. Writes that are done will not be repeated.",
    "discard": "Discarded. Its runs and writes stay.",
    "revoked": "The token is revoked.",
    "saved": "Saved, with a snapshot of the evidence.",
    "deleted": "The diagnosis is deleted.",
}
