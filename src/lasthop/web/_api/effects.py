"""The ledger, and the decisions that it waits for."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field, StrictBool

from lasthop._diagnosis.reports.effect_views import EffectView, Question, view_of
from lasthop._facts.operators.people import Role
from lasthop._operations import decisions, effects, events
from lasthop.web._access import AsOperator, for_role
from lasthop.web._api.bodies import EffectVersion, Signed
from lasthop.web._filters import EffectQuery, PagedQuery
from lasthop.web._paging import Page, page_of
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route, tags=["effects"])

_LATELY_DECIDED = 20


class Ruling(Signed):
    version: EffectVersion = None


class Resolution(Ruling):
    happened: StrictBool
    result: Any = Field(default=None, description="What a retry gets as the tool's result.")


@router.get("/effects")
def list_effects(query: Annotated[EffectQuery, Query()]) -> Page[EffectView]:
    """Newest first."""
    return page_of(
        effects.matching(store(), query.as_filter()), query.limit, effects.place_of, lambda row: view_of(*row)
    )


@router.get("/decisions")
def list_decisions(query: Annotated[PagedQuery, Query()]) -> Page[Question]:
    """Writes in doubt, and refused calls that wait for a decision. Newest first."""
    opened = store()
    waiting = effects.undecided(opened, query.before, query.limit + 1)
    return page_of(waiting, query.limit, effects.place_of, lambda row: effects.question_about(opened, row))


def lately_decided() -> list[EffectView]:
    return [view_of(*row) for row in events.lately_decided(store(), _LATELY_DECIDED)]


@router.post("/effects/{effect_id}/resolve", status_code=204)
@for_role(Role.DECIDER)
def resolve_effect(effect_id: str, resolution: Resolution, operator: AsOperator) -> None:
    """Says whether a write in doubt happened."""
    by = operator.signing(resolution.by)
    decisions.resolve(store(), effect_id, resolution.happened, resolution.result, by, resolution.version)


@router.post("/effects/{effect_id}/allow", status_code=204)
@for_role(Role.DECIDER)
def allow_effect(effect_id: str, ruling: Ruling, operator: AsOperator) -> None:
    """Lets one refused call run in the task's next attempt."""
    decisions.allow(store(), effect_id, operator.signing(ruling.by), ruling.version)


@router.post("/effects/{effect_id}/decline", status_code=204)
@for_role(Role.DECIDER)
def decline_effect(effect_id: str, ruling: Ruling, operator: AsOperator) -> None:
    """Says that a refused call must not run. A retry that makes it again is told so, and goes on."""
    decisions.decline(store(), effect_id, operator.signing(ruling.by), ruling.version)


@router.post("/effects/{effect_id}/take-back", status_code=204)
@for_role(Role.DECIDER)
def take_back(effect_id: str, ruling: Ruling, operator: AsOperator) -> None:
    """Undoes "it did not happen", `allow` or `decline`, unless a retry has acted on it."""
    decisions.take_back(store(), effect_id, operator.signing(ruling.by), ruling.version)
