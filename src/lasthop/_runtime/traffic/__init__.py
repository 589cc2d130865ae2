"""Watches what a run does beside its model turns, for evidence of what it may have changed."""
