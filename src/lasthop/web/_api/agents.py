"""Autonomous agents: whether they can run, their wakes and dead letters, Run now and Reset."""

from typing import Annotated, Literal, Self, TypeVar

from fastapi import APIRouter, Query
from msgspec import Struct
from pydantic import Field, model_validator

from lasthop._diagnosis.reports.agent_watch import AgentStatus, SessionStatus
from lasthop._diagnosis.reports.agent_work import AtStake, DeadLetter, WakeView
from lasthop._facts.operators.people import Role
from lasthop._facts.records import Cursor
from lasthop._facts.wakes import WakeFilter
from lasthop._operations import agents
from lasthop._public import sessions, wakes
from lasthop._runtime.journal import process
from lasthop.web._access import for_role
from lasthop.web._api.bodies import Body
from lasthop.web._filters import Id, PagedQuery
from lasthop.web._paging import Page, page_of
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route, tags=["agents"])

_Item = TypeVar("_Item")
_NotBlank = Annotated[str, Field(max_length=500, pattern=r"\S")]


class AgentQuery(PagedQuery):
    agent: Id | None = None
    session: Id | None = None
    limit: int = Field(default=50, ge=1, le=10_000)

    @property
    def lane(self) -> tuple[str | None, str | None]:
        return self.agent, self.session

    def page(self, rows: list[tuple[Cursor, _Item]]) -> Page[_Item]:
        return page_of(rows, self.limit, lambda row: row[0], lambda row: row[1])


class WakeQuery(AgentQuery):
    task: Id | None = None
    pending: bool | None = None
    order: Literal["latest", "oldest"] = "latest"

    def as_filter(self) -> WakeFilter:
        return WakeFilter(self.agent, self.session, self.task, self.pending)


class LetterQuery(AgentQuery):
    state: Literal["dead", "paused", "queued", "discarded"] | None = Field(
        default=None, description="By default the dead and the paused."
    )


class AboutSession(Body):
    session: _NotBlank


class AskedReset(AboutSession):
    dry_run: bool = Field(default=False, description="Only say what would be dropped.")


class RunNow(AboutSession):
    agent: _NotBlank
    reason: _NotBlank = "Run now"


class AskedMark(Body):
    state: Literal["processed", "cancelled"]
    ids: list[Id] | None = Field(default=None, max_length=10_000)
    agent: Id | None = None
    session: Id | None = None
    asked_until: float | None = Field(
        default=None, allow_inf_nan=False, description="Spares the wakes that came later. In seconds since 1970."
    )

    @model_validator(mode="after")
    def _names_some(self) -> Self:
        if self.model_dump(exclude_none=True).keys() == {"state"}:
            raise ValueError("must say which wakes, by ids, agent, session or asked_until")
        return self


class Woken(Struct):
    id: str


class Marked(Struct):
    count: int


class Epoch(Struct, omit_defaults=True):
    epoch: int
    would_drop: list[AtStake] | None = None
    """Only in a dry run."""


@router.get("/agents")
def list_agents() -> list[AgentStatus]:
    """Each with its chain from timer to model, and its 20 most urgent sessions."""
    return agents.statuses(store(), process.recorder().settings.slow_after)


@router.get("/agents/sessions")
def list_agent_sessions(query: Annotated[AgentQuery, Query()]) -> Page[SessionStatus]:
    """The one woken last comes first."""
    slow_after = process.recorder().settings.slow_after
    return query.page(agents.sessions(store(), slow_after, query.lane, query.before, query.limit + 1))


@router.post("/agents/run", status_code=202)
@for_role(Role.DECIDER)
def run_now(asked: RunNow) -> Woken:
    """Adds a human wake."""
    return Woken(wakes.wake(asked.agent, session=asked.session, reason=asked.reason, priority="human"))


@router.post("/agents/reset")
def reset_session(asked: AskedReset) -> Epoch:
    session = sessions.session(asked.session)
    if asked.dry_run:
        return Epoch(session.epoch(), agents.at_stake(store(), [session.id])[session.id])
    return Epoch(session.reset())


@router.get("/wakes")
def list_wakes(query: Annotated[WakeQuery, Query()]) -> Page[WakeView]:
    """By when they are due."""
    slow_after, oldest_first = process.recorder().settings.slow_after, query.order == "oldest"
    found = agents.wakes(
        store(), query.as_filter(), slow_after, query.before, query.limit + 1, oldest_first=oldest_first
    )
    return query.page(found)


@router.post("/wakes/mark")
@for_role(Role.DECIDER)
def mark_wakes(asked: AskedMark) -> Marked:
    """No run gets the pending wakes that match all that is given."""
    wanted = WakeFilter(**asked.model_dump(exclude={"state"}))
    return Marked(agents.mark_wakes(store(), wanted, is_processed=asked.state == "processed"))


@router.get("/dead-letters")
def list_dead_letters(query: Annotated[LetterQuery, Query()]) -> Page[DeadLetter]:
    """Newest first."""
    return query.page(agents.dead_letters(store(), query.lane, query.state, query.before, query.limit + 1))


@router.post("/dead-letters/{task_id}/requeue", status_code=204)
@for_role(Role.DECIDER)
def requeue_dead_letter(
    task_id: Id,
    attempts: Annotated[int | None, Query(description="The letter's. If it has run since, nothing is done.")] = None,
) -> None:
    agents.requeue(store(), task_id, attempts)


@router.post("/dead-letters/{task_id}/discard", status_code=204)
@for_role(Role.DECIDER)
def discard_dead_letter(task_id: Id) -> None:
    agents.discard(store(), task_id)


@router.post("/dead-letters/{task_id}/restore", status_code=204)
@for_role(Role.DECIDER)
def restore_dead_letter(task_id: Id) -> None:
    """Undoes a discard."""
    agents.restore(store(), task_id)
