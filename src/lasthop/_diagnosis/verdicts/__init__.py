"""A task's facts in; each run's state, cause, findings and retry safety out."""
