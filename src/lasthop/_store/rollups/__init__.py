"""Totals over many runs, kept so that reading them stays quick."""
