"""A session's tasks."""

from typing import Annotated

from fastapi import APIRouter, Query

from lasthop._operations.tasks import TaskView, first_attempts, task_of
from lasthop.web._filters import TaskQuery
from lasthop.web._paging import Page, page_of
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route, tags=["runs"])


@router.get("/tasks")
def list_tasks(query: Annotated[TaskQuery, Query()]) -> Page[TaskView]:
    """Each with its attempts and writes. Newest first, by when it was first asked for."""
    found = first_attempts(store(), query.session, query.before, query.limit + 1)
    return page_of(found, query.limit, lambda each: (each.verdict.number or 0, each.verdict.run_id), task_of)
