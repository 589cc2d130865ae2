"""How a request that cannot be served is answered: as JSON on the API, and as a page in the console."""

from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from lasthop._facts.errors import InvalidDecision, InvalidReceipt, InvalidResult, NotFound, RecordingError, StoreError
from lasthop._facts.redaction import storable
from lasthop.web._addresses import own_path, without_the_stores_address
from lasthop.web._filters import problem_in
from lasthop.web._pages.rendering import render

SCHEMA = {"title": "Failure", "type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}

_FOR_PROGRAMS = ("/api/", "/v1/", "/metrics", "/healthz", "/openapi.json", "/static/")
_OPEN_TO_END_USERS = ("/api/v1/sessions/", "/healthz")
_STATUSES = {
    NotFound: 404,
    InvalidResult: 422,
    InvalidDecision: 409,
    RecordingError: 409,
    StoreError: 503,
    InvalidReceipt: 422,
    ClientDisconnect: 400,
}
_TITLES = {
    403: "Not allowed",
    404: "Not found",
    409: "That cannot be done",
    502: "Sign-in is not working",
    503: "The store is not available",
}


def answer_failures(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, ValidationError, *_STATUSES):
        app.add_exception_handler(kind, answer_failure)


async def answer_failure(request: Request, error: Exception) -> Response:
    status, detail, headers = _described(error)
    path, detail = own_path(request), without_the_stores_address(storable(detail))
    if status == 503 and path.startswith(_OPEN_TO_END_USERS):
        detail = "The store is not available."  # the cause may name a host or a role
    if path.startswith(_FOR_PROGRAMS):
        return JSONResponse({"detail": detail}, status, headers)
    if status == 401:
        back = f"{path}?{request.url.query}".removesuffix("?") if request.method == "GET" else "/"
        response = render(request, "sign_in.html", status, back=back)
    else:
        response = render(
            request, "failure.html", status, title=_TITLES.get(status, "That is not valid"), detail=detail
        )
    response.headers.update(headers)
    return response


def _described(error: Exception) -> tuple[int, str, Mapping[str, str]]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail, error.headers or {}
    if isinstance(error, RequestValidationError | ValidationError):
        return 422, " ".join(map(problem_in, error.errors())), {}
    if isinstance(error, InvalidReceipt) and error.may_come_later:
        return 404, str(error), {}
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return status, str(error), {"retry-after": "5"} if status == 503 else {}
