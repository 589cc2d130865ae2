"""The errors of a store that cannot be used."""

from lasthop._facts.errors import StoreError
from lasthop._facts.redaction import redact_text
from lasthop._store.db.location import Location

LOCKED = "database is locked"
"""SQLite's own words."""
_NO_ANSWER = "no answer within"


class HeldByAnother(Exception):
    """Another transaction holds a lock, and the caller would rather not wait for it."""


def unusable(location: Location, reason: str | BaseException) -> StoreError:
    # SQLAlchemy's own message quotes the statement and its parameters; the driver's does not.
    line = str(getattr(reason, "orig", None) or reason).strip().partition("\n")[0]
    return StoreError(f"Cannot use the store at {location}: {redact_text(line) or type(reason).__name__}")


def no_answer(location: Location, timeout: float) -> StoreError:
    return unusable(location, f"{_NO_ANSWER} {timeout:g} s")


def is_hang(error: StoreError) -> bool:
    """The caller has waited in vain, as the next one may. A refusal costs no time."""
    return _NO_ANSWER in str(error) or LOCKED in str(error)
