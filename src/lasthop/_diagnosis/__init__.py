"""Facts in; verdict, explanation and report out. No I/O."""
