"""The failures that raise no error. A finding never changes a run's state, and a healthy run has none."""
