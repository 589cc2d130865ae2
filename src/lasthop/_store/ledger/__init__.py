"""What a call stores while it waits: writes, the tape before them, run numbers, counts and pins."""
