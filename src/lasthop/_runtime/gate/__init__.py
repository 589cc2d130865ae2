"""The write gate: `admit` before a write runs, and `settle` after it."""
