"""A client's tools, errors and outcomes, in the runtime's own terms."""

import copy
import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from lasthop._facts.redaction import redact_id
from lasthop._gateway.protocol import CallOutcome, ClientError, NewCall, Refused, Tool
from lasthop._rules.outside_requests import OutsideRequest
from lasthop._runtime.catalog.recorded_results import Ran
from lasthop._runtime.catalog.registry import Catalog
from lasthop._runtime.catalog.results import DoubtfulCall, ForeignError
from lasthop._runtime.catalog.spec import ToolOptions, ToolSpec

EXECUTOR = "client"
"""No host has this name, so nobody can take a client for dead."""


class ClientTool(ToolSpec):
    not_applied: frozenset[str] = frozenset()

    def as_called(self, asked: NewCall) -> "ClientTool":
        spec = copy.copy(self)
        spec.is_write = (asked.effect or self.options.effect) == "write"
        if asked.key is not None:
            spec.options = spec.options._replace(key=lambda **arguments: asked.key)
        if asked.summary is not None:
            spec.options = spec.options._replace(summary=asked.summary.replace("{", "{{").replace("}", "}}"))
        return spec


def declare(catalog: Catalog, tools: Iterable[Tool], reconcile: Callable[[DoubtfulCall], Any]) -> None:
    """All of them, or none."""
    for spec in [_spec_of(tool, reconcile) for tool in tools]:
        catalog.add(spec)


def _spec_of(tool: Tool, reconcile: Callable[[DoubtfulCall], Any]) -> ClientTool:
    given: Any = msgspec.structs.asdict(tool) | {"reconcile": reconcile if tool.reconcile else None}
    name, not_applied = given.pop("name"), given.pop("not_applied")
    if re.search(r"\{[^{}]*:[^{}]*(?:\d{4}|\{)", tool.summary or ""):
        raise Refused(422, "invalid_request", f"The summary of {name} has a field that may be too wide")
    try:
        spec = ClientTool(name, ToolOptions.checked(**given))
    except ValueError as error:
        raise Refused(422, "invalid_request", f"{name}: {error}") from None
    spec.executor, spec.not_applied = EXECUTOR, frozenset(not_applied)
    return spec


def as_exception(error: ClientError) -> ForeignError:
    """Its type and place become facts, which hold no content. So they are kept only if they look like such."""
    raised = ForeignError(error.code or "", error.message, applied=error.applied, retry_after_s=error.retry_after_s)
    raised.type_name = redact_id(error.type) if re.fullmatch(r"[\w.$*:-]{1,64}", error.type, re.ASCII) else "Error"
    if error.location and re.fullmatch(r"[\w.\[\]-]{1,100}:\d{1,7}", error.location):
        raised.location = redact_id(error.location)
    return raised


def as_ran(outcome: CallOutcome, not_applied: Iterable[str] = ()) -> Ran:
    if (error := outcome.error) is None:
        return Ran(outcome.result)
    if error.applied is None and (error.type in not_applied or outcome.applied is False):
        error = msgspec.structs.replace(error, applied=False)
    return Ran(error=as_exception(error))


def unseen_requests(outcome: CallOutcome) -> list[OutsideRequest]:
    """The gateway does not see what a tool does. Unless its client knows better, a failed one may have written."""
    return [] if outcome.applied is False else [OutsideRequest("POST")]
