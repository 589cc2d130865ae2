"""What providers and tracers send, as files."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
_TESTS = ROOT / "tests"

PROVIDER_FAILURES = [json.loads(line) for line in (_TESTS / "data/provider-failures.jsonl").read_text().splitlines()]
RECORDINGS = _TESTS.parents[1] / "shared" / "traces"
"""Public recordings. They lie beside the checkout, and their tests skip without them."""
