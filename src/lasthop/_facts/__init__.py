"""The vocabulary, the fact types and redaction."""
