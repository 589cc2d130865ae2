"""Runs and their facts, and what is said about them afterwards."""
