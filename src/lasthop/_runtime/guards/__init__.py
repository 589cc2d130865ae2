"""What tool calls and model requests share: limits, waits before a retry, and whom a failure is blamed on."""
