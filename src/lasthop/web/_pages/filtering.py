"""A list whose filter has a bad value comes back with its form, and the field is marked."""

from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import Request, Response
from pydantic import ValidationError

from lasthop.web._filters import PagedQuery, problem_in
from lasthop.web._pages.rendering import render
from lasthop.web._paging import Page

_Query = TypeVar("_Query", bound=PagedQuery)


def filtered_page(
    request: Request, template: str, kind: type[_Query], look_up: Callable[[_Query], dict[str, Any]], **choices: Any
) -> Response:
    """`look_up` gives the template's `page`, and whatever else depends on the filter."""
    asked, lists = request.query_params, [name for name, field in kind.model_fields.items() if field.default == []]
    given: dict[str, Any] = {name: asked.getlist(name) if name in lists else asked[name] for name in asked}
    try:
        query = kind.model_validate(given)
    except ValidationError as error:
        problems = {str(each["loc"][0]): problem_in(each) for each in error.errors()}
        typed = kind.model_construct(**{name: value for name, value in given.items() if name in kind.model_fields})
        return render(request, template, 422, query=typed, page=Page([]), problems=problems, **choices)
    return render(request, template, query=query, **look_up(query), **choices)
