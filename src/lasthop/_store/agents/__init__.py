"""Autonomous agents: their wakes, tasks and workers."""
