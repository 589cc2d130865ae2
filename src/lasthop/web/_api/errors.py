"""Error records and their groups."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query

from lasthop._facts.error_records import ErrorFilter, ErrorGroup, ErrorRecord
from lasthop._facts.errors import NotFound, StoreError
from lasthop._operations import errors
from lasthop.web._api.runs import diagnosis_of
from lasthop.web._filters import ErrorQuery
from lasthop.web._paging import Page, page_of
from lasthop.web._routing import Route

router = APIRouter(prefix="/errors", route_class=Route, tags=["errors"])


@router.get("")
def list_errors(query: Annotated[ErrorQuery, Query()]) -> Page[ErrorRecord]:
    """Newest first."""
    found = errors.records(error_filter(query))
    return page_of(found, query.limit, lambda record: (record.at, record.id), lambda record: record)


@router.get("/groups")
def list_error_groups(query: Annotated[ErrorQuery, Query()]) -> Page[ErrorGroup]:
    """The matching records by fingerprint, the most recent first."""
    found = errors.groups(error_filter(query))
    return page_of(found, query.limit, lambda group: (group.last_at, group.fingerprint), lambda group: group)


@router.get("/{error_id}")
def get_error(error_id: str) -> ErrorRecord:
    return errors.find_record(error_id)


def error_filter(query: ErrorQuery) -> ErrorFilter:
    if query.run_id is None:
        return query.as_filter(())
    # Errors may outlive their run, and are wanted most when the store is away.
    with suppress(NotFound, StoreError):
        diagnosis = diagnosis_of(query.run_id)
        return query.as_filter(diagnosis.task.family_of(diagnosis.verdict.run_id))
    return query.as_filter([query.run_id])
