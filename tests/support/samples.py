"""What providers and tracers send, as files."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
_TESTS = ROOT / "tests"

PROVIDER_FAILURES = [
    json.loads(line)
    for name in ("provider-failures", "provider-failures-2")
    for line in (_TESTS / f"data/{name}.jsonl").read_text(encoding="utf-8").splitlines()
]
RECORDINGS = _TESTS.parents[1] / "shared" / "traces"
"""Public recordings. They lie beside the checkout, and their tests skip without them."""
IMPORTS = _TESTS / "data" / "imports"
"""One conversation in each form that other tools save. Its third call, of `send_email`, fails."""


def records_of(name):
    text, decoder, records = (IMPORTS / name).read_text(encoding="utf-8"), json.JSONDecoder(), []
    while text := text.lstrip():
        record, end = decoder.raw_decode(text)
        records.append(record)
        text = text[end:]
    return records[0] if len(records) == 1 else records
