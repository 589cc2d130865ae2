"""What Lasthop raises when it cannot do what it is asked. Each message is one line that names the cause."""

from lasthop._facts.stored_names import store_under


class LasthopError(Exception):
    """The base of every error that Lasthop raises."""


class SettingsError(LasthopError, ValueError):
    """A setting has a value that cannot be used."""


class StoreError(LasthopError):
    """The store cannot be reached or used."""


class InvalidDecision(LasthopError, ValueError):
    """The effect is not in a state to which this decision applies."""


class InvalidResult(InvalidDecision):
    """The result that came with a decision does not fit the tool's return type."""


class InvalidReceipt(LasthopError, ValueError):
    """The receipt is forged or damaged, or names an emission that the store does not have."""

    def __init__(self, message: str, may_come_later: bool = False) -> None:
        super().__init__(message)
        self.may_come_later = may_come_later


class RecordingError(LasthopError):
    """A run cannot be replayed, or a recording cannot be read."""


class NotFound(LasthopError, LookupError):
    """The store holds nothing under that id."""


def missing_extra(feature: str, extra: str, error: ImportError) -> SettingsError:
    missing = error.name or "a library that did not load"
    return SettingsError(f"{feature} needs {missing}. Install it with: pip install 'lasthop[{extra}]'")


store_under(
    "lasthop._facts.errors",
    LasthopError,
    SettingsError,
    StoreError,
    InvalidDecision,
    InvalidResult,
    InvalidReceipt,
    RecordingError,
    NotFound,
)
