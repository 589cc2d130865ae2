"""Error records and their groups. They have a store of their own."""

from lasthop._facts.error_records import ErrorFilter, ErrorGroup, ErrorRecord
from lasthop._facts.errors import NotFound
from lasthop._facts.redaction import storable
from lasthop._runtime.errors.api import open_error_store


def records(wanted: ErrorFilter) -> list[ErrorRecord]:
    """Newest first."""
    return open_error_store().records(wanted)


def groups(wanted: ErrorFilter) -> list[ErrorGroup]:
    return open_error_store().groups(wanted)


def find_record(error_id: str) -> ErrorRecord:
    for found in records(ErrorFilter(id=storable(error_id), limit=1)):
        return found
    raise NotFound(f"No error record has the id {error_id!r}. It may have expired.")
