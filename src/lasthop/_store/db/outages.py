"""The errors of a store that cannot be used."""

from lasthop._facts.errors import StoreError
from lasthop._facts.redaction import redact_text
from lasthop._store.db.cures import cure_for
from lasthop._store.db.location import Location

LOCKED = "database is locked"
"""SQLite's own words."""
_NO_ANSWER = "no answer within"
_BEFORE_A_CURE = ". To fix it, "


class HeldByAnother(Exception):
    """Another transaction holds a lock, and the caller would rather not wait for it."""


def unusable(location: Location, reason: str | BaseException) -> StoreError:
    # SQLAlchemy's own message quotes the statement and its parameters; the driver's does not.
    reason = getattr(reason, "orig", None) or reason
    line = redact_text(str(reason).strip().partition("\n")[0]) or type(reason).__name__
    problem, cure = f"Cannot use the store at {location}: {line}", cure_for(location, reason)
    return lasting(problem, cure) if cure else StoreError(problem)


def lasting(problem: str, cure: str) -> StoreError:
    """A fault of the set-up, which waiting will not end."""
    return StoreError(problem.removesuffix(".") + _BEFORE_A_CURE + cure)


def when_usable(error: Exception) -> str:
    """Ends a sentence such as "Retry ..."."""
    return "once that is fixed" if _BEFORE_A_CURE in str(error) else "when the store is back"


def no_answer(location: Location, timeout: float) -> StoreError:
    return unusable(location, f"{_NO_ANSWER} {timeout:g} s")


def is_hang(error: StoreError) -> bool:
    """The caller has waited in vain, as the next one may. A refusal costs no time."""
    return _NO_ANSWER in str(error) or LOCKED in str(error)
