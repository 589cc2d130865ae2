"""Error records: an exception or log line is redacted, rate-limited, queued, and stored in the background."""
