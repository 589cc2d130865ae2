"""How a run opens and closes."""
