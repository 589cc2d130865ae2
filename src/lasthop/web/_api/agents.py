"""Autonomous agents: whether they can run, their wakes and dead letters, Run now and Reset."""

from typing import Annotated

from fastapi import APIRouter, Query
from msgspec import Struct
from pydantic import Field

from lasthop._diagnosis.reports.agent_watch import AgentStatus, DeadLetter, WakeView
from lasthop._facts.operators.people import Role
from lasthop._operations import agents
from lasthop._public import sessions, wakes
from lasthop._runtime.journal import process
from lasthop.web._access import for_role
from lasthop.web._api.bodies import Body
from lasthop.web._filters import Id, StrictQuery
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route, tags=["agents"])

_NotBlank = Annotated[str, Field(max_length=500, pattern=r"\S")]


class AgentQuery(StrictQuery):
    agent: Id | None = None
    session: Id | None = None
    limit: int = Field(default=50, ge=1, le=10_000)


class WakeQuery(AgentQuery):
    pending: bool | None = None


class AboutSession(Body):
    session: _NotBlank


class RunNow(AboutSession):
    agent: _NotBlank
    reason: _NotBlank = "Run now"


class Woken(Struct):
    id: str


class Epoch(Struct):
    epoch: int


@router.get("/agents")
def list_agents() -> list[AgentStatus]:
    """Each with its chain from timer to model, and up to 20 sessions."""
    return agents.statuses(store(), process.recorder().settings.slow_after)


@router.post("/agents/run", status_code=202)
@for_role(Role.DECIDER)
def run_now(asked: RunNow) -> Woken:
    """Adds a human wake."""
    return Woken(wakes.wake(asked.agent, session=asked.session, reason=asked.reason, priority="human"))


@router.post("/agents/reset")
def reset_session(about: AboutSession) -> Epoch:
    return Epoch(sessions.session(about.session).reset())


@router.get("/wakes")
def list_wakes(query: Annotated[WakeQuery, Query()]) -> list[WakeView]:
    """Latest first."""
    return agents.wakes(store(), query.agent, query.session, query.pending, query.limit)


@router.get("/dead-letters")
def list_dead_letters(query: Annotated[AgentQuery, Query()]) -> list[DeadLetter]:
    """Newest first."""
    found = agents.set_aside(store(), query.agent, query.session, query.limit)
    return list(map(DeadLetter.of, found))


@router.post("/dead-letters/{task_id}/requeue", status_code=204)
@for_role(Role.DECIDER)
def requeue_dead_letter(task_id: Id) -> None:
    agents.requeue(store(), task_id)


@router.post("/dead-letters/{task_id}/discard", status_code=204)
@for_role(Role.DECIDER)
def discard_dead_letter(task_id: Id) -> None:
    agents.discard(store(), task_id)
