"""A receipt names one emission and carries a secret, of which the store has only the hash."""

import hashlib
import re
import secrets
from typing import NamedTuple

from lasthop._facts.errors import InvalidReceipt

_FORM = re.compile(r"lhr1\.([0-9a-f]{24})\.([1-9]\d{0,8})\.([0-9a-f]{32})", re.ASCII)


def new_receipt(run_id: str, sequence: int) -> str:
    return f"lhr1.{run_id}.{sequence}.{secrets.token_hex(16)}"


class Receipt(NamedTuple):
    run_id: str
    sequence: int
    proof: str


def read_receipt(receipt: object) -> Receipt:
    match = _FORM.fullmatch(receipt) if isinstance(receipt, str) else None
    if match is None:
        raise InvalidReceipt("This is not a receipt. One comes from revision.emitted(), and starts with 'lhr1.'.")
    return Receipt(match[1], int(match[2]), hashlib.sha256(match[0].encode()).hexdigest()[:32])
