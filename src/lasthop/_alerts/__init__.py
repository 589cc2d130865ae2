"""Finds what needs attention, and tells people and programs. Any number of processes may do so for one store."""
