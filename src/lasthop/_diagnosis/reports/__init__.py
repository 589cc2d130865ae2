"""Verdicts as people read them: wording, advice, notices, costs and agents' health."""
