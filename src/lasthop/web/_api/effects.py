"""The ledger, and the decisions that it waits for."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field, StrictBool

from lasthop._diagnosis.reports.effect_views import EffectView, Question, question_on, view_of
from lasthop._facts.effects import Effect
from lasthop._facts.records import Cursor, EffectFilter, RunHeader
from lasthop._facts.vocabulary import EffectStatus
from lasthop._public import decisions
from lasthop.web._api.bodies import Signed
from lasthop.web._filters import EffectQuery, PagedQuery
from lasthop.web._paging import Page, page_of
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route, tags=["effects"])


class Resolution(Signed):
    happened: StrictBool
    result: Any = Field(default=None, description="What a retry gets as the tool's result.")


@router.get("/effects")
def list_effects(query: Annotated[EffectQuery, Query()]) -> Page[EffectView]:
    """Newest first."""
    return page_of(store().effects(query.as_filter()), query.limit, _place, lambda row: view_of(*row))


@router.get("/decisions")
def list_decisions(query: Annotated[PagedQuery, Query()]) -> Page[Question]:
    """Writes in doubt, and refused calls that wait for a decision. Newest first."""
    opened, wanted = store(), EffectFilter(status=EffectStatus.IN_DOUBT, before=query.before, limit=query.limit + 1)
    waiting = sorted(
        [*opened.effects(wanted), *opened.held_calls(wanted.before, wanted.limit)], key=_place, reverse=True
    )

    def asked(row: tuple[Effect, RunHeader]) -> Question:
        of_task = opened.effects(EffectFilter(task_key=row[0].task_key, status=EffectStatus.DONE))
        return question_on(*row, [effect for effect, _ in reversed(of_task)])

    return page_of(waiting, query.limit, _place, asked)


@router.post("/effects/{effect_id}/resolve", status_code=204)
def resolve_effect(effect_id: str, resolution: Resolution) -> None:
    """Says whether a write in doubt happened."""
    decisions.resolve(effect_id, happened=resolution.happened, result=resolution.result, by=resolution.by)


@router.post("/effects/{effect_id}/allow", status_code=204)
def allow_effect(effect_id: str, signed: Signed) -> None:
    """Lets one refused call run in the task's next attempt."""
    decisions.allow(effect_id, by=signed.by)


@router.post("/effects/{effect_id}/decline", status_code=204)
def decline_effect(effect_id: str, signed: Signed) -> None:
    """Says that a refused call should not run."""
    decisions.decline(effect_id, by=signed.by)


def _place(row: tuple[Effect, RunHeader]) -> Cursor:
    return row[0].started_at, row[0].id
