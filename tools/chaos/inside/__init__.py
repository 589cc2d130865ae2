"""The code that runs in the victims."""
