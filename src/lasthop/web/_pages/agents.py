"""The Agents page, the whole lists behind it, and their buttons."""

from collections.abc import Iterable
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from lasthop._diagnosis.reports.agent_watch import SessionStatus
from lasthop._diagnosis.reports.agent_work import AtStake
from lasthop._facts.operators.people import Role
from lasthop._facts.wakes import WakeFilter
from lasthop._operations import agents as actions
from lasthop.web._access import for_role
from lasthop.web._api import agents
from lasthop.web._api.agents import AgentQuery, LetterQuery, WakeQuery
from lasthop.web._api.diagnoses import PathId
from lasthop.web._pages.forms import Text
from lasthop.web._pages.rendering import redirect, render
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route)

MaybeText = Annotated[str | None, Form()]
_FIRST = 10
"""The rows of each list that the Agents page shows. The rest are a link away."""


@router.get("/agents")
def agents_page(request: Request) -> Response:
    statuses = agents.list_agents()
    return render(
        request,
        "agents.html",
        agents=statuses,
        first=_FIRST,
        at_stake=_at_stake(each for agent in statuses for each in agent.sessions[:_FIRST]),
        counts=actions.count_dead_letters(store(), (None, None)),
        letters=agents.list_dead_letters(LetterQuery(limit=_FIRST)),
        queued=agents.list_dead_letters(LetterQuery(state="queued", limit=_FIRST)),
        discarded=agents.list_dead_letters(LetterQuery(state="discarded", limit=3)),
        backlog=actions.count_pending(store(), WakeFilter()),
        pending=agents.list_wakes(WakeQuery(pending=True, order="oldest", limit=_FIRST)),
        processed=agents.list_wakes(WakeQuery(pending=False, limit=_FIRST)),
    )


@router.get("/agents/sessions")
def sessions_page(request: Request, query: Annotated[AgentQuery, Query()]) -> Response:
    page = agents.list_agent_sessions(query)
    return render(request, "agent_sessions.html", query=query, page=page, at_stake=_at_stake(page.items))


@router.get("/agents/wakes")
def wakes_page(request: Request, query: Annotated[WakeQuery, Query()]) -> Response:
    backlog = actions.count_pending(store(), query.as_filter()) if query.pending else (0, None)
    return render(request, "wakes.html", query=query, page=agents.list_wakes(query), backlog=backlog)


@router.get("/agents/dead-letters")
def dead_letters_page(request: Request, query: Annotated[LetterQuery, Query()]) -> Response:
    counts = actions.count_dead_letters(store(), query.lane)
    return render(request, "dead_letters.html", query=query, page=agents.list_dead_letters(query), counts=counts)


@router.post("/agents/run")
@for_role(Role.DECIDER)
def run_now(request: Request, agent: Text, session: Text, back: Text = "/agents") -> Response:
    agents.run_now(agents.RunNow(agent=agent, session=session))
    return redirect(request, back, "woken")


@router.post("/agents/reset")
def reset_session(request: Request, session: Text, back: Text = "/agents") -> Response:
    agents.reset_session(agents.AskedReset(session=session))
    return redirect(request, back, "reset")


@router.post("/wakes/mark")
@for_role(Role.DECIDER)
def mark_wakes(
    request: Request,
    state: Annotated[Literal["processed", "cancelled"], Form()],
    ids: Annotated[list[str] | None, Form()] = None,
    agent: MaybeText = None,
    session: MaybeText = None,
    asked_until: Annotated[float | None, Form()] = None,
    back: Text = "/agents",
) -> Response:
    asked = agents.AskedMark(state=state, ids=ids, agent=agent, session=session, asked_until=asked_until)
    return redirect(request, back, f"{state}.{agents.mark_wakes(asked).count}")


@router.post("/dead-letters/{task_id}/{action}")
@for_role(Role.DECIDER)
def handle_dead_letter(
    request: Request,
    task_id: PathId,
    action: Literal["requeue", "discard", "restore"],
    attempts: Annotated[int | None, Form()] = None,
    back: Text = "/agents",
) -> Response:
    if action == "requeue":
        _, has_changed = actions.requeue(store(), task_id, attempts)
    else:
        _, has_changed = (actions.discard if action == "discard" else actions.restore)(store(), task_id)
    return redirect(request, back, action if has_changed else "unchanged")


def _at_stake(sessions: Iterable[SessionStatus]) -> dict[str, list[AtStake]]:
    return actions.at_stake(store(), sorted({each.session for each in sessions}))
