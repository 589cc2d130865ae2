"""Errors about Lasthop's own set-up. Each message is one line that names the cause."""


class LasthopError(Exception):
    """The base of every error that Lasthop raises."""


class SettingsError(LasthopError, ValueError):
    """A setting has a value that cannot be used."""

    @classmethod
    def missing_extra(cls, feature: str, extra: str, error: ImportError) -> "SettingsError":
        return cls(f"{feature} needs {error.name}. Install it with: pip install 'lasthop[{extra}]'")


class StoreError(LasthopError):
    """The store cannot be reached or used."""


class InvalidDecision(LasthopError, ValueError):
    """The effect is not in a state to which this decision applies."""


class RecordingError(LasthopError):
    """A run cannot be replayed, or a recording cannot be read."""


class NotFound(LasthopError, LookupError):
    """The store holds nothing under that id."""
