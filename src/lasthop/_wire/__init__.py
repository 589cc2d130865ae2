"""Provider formats: bytes in, facts out. No I/O."""
