"""The tape: recording it, resuming from it and replaying it."""
