"""What a process holds in memory about an open run and its attempt."""
