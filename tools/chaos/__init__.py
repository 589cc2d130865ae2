"""Injects faults into real Lasthop processes, and then checks the guarantees from outside. Linux only."""
