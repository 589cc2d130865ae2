"""The Agents page, and its buttons."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from lasthop._facts.operators.people import Role
from lasthop.web._access import for_role
from lasthop.web._api import agents
from lasthop.web._api.agents import AgentQuery, WakeQuery
from lasthop.web._api.diagnoses import PathId
from lasthop.web._pages.rendering import redirect, render
from lasthop.web._routing import Route

router = APIRouter(route_class=Route)

Text = Annotated[str, Form()]


@router.get("/agents")
def agents_page(request: Request) -> Response:
    return render(
        request,
        "agents.html",
        agents=agents.list_agents(),
        dead_letters=agents.list_dead_letters(AgentQuery()),
        pending=agents.list_wakes(WakeQuery(pending=True, limit=20)),
        processed=agents.list_wakes(WakeQuery(pending=False, limit=20)),
    )


@router.post("/agents/run")
@for_role(Role.DECIDER)
def run_now(request: Request, agent: Text, session: Text) -> Response:
    agents.run_now(agents.RunNow(agent=agent, session=session))
    return redirect(request, "/agents", "woken")


@router.post("/agents/reset")
def reset_session(request: Request, session: Text) -> Response:
    agents.reset_session(agents.AboutSession(session=session))
    return redirect(request, "/agents", "reset")


@router.post("/dead-letters/{task_id}/{action}")
@for_role(Role.DECIDER)
def handle_dead_letter(request: Request, task_id: PathId, action: Literal["requeue", "discard"]) -> Response:
    (agents.requeue_dead_letter if action == "requeue" else agents.discard_dead_letter)(task_id)
    return redirect(request, "/agents", action)
