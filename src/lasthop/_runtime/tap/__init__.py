"""The HTTP tap: sees the model requests that httpx2 and httpx send inside a run."""
