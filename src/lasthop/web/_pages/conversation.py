"""A run's conversation, alone or beside another attempt's. Only a click reads it, never a link or a prefetch."""

from urllib.parse import quote, urlencode

from fastapi import APIRouter, Request, Response

from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.operators.people import Role
from lasthop._operations.conversation import reading
from lasthop._operations.conversation.comparing import compared
from lasthop._operations.conversation.views import AgentStep, TurnStep, all_steps
from lasthop._operations.run_detail import detail_of
from lasthop.web._access import AsOperator, Operator, for_role
from lasthop.web._api.runs import diagnosis_of
from lasthop.web._pages.forms import Text
from lasthop.web._pages.rendering import redirect, render
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route)


@router.post("/runs/{run_id}/tape")
def open_conversation(
    request: Request, run_id: str, operator: AsOperator, at: Text = "", beside: Text = ""
) -> Response:
    """It leads to a plain address, so that Back and a reload work."""
    runs = _runs(run_id, beside)
    ticket = reading.ticket_for(store(), runs, operator.signing(operator.name), _holder(operator))
    query = urlencode({"read": ticket} | ({"beside": runs[1].verdict.run_id} if beside else {}))
    return redirect(request, f"/runs/{runs[0].verdict.run_id}/tape?{query}#{quote(at)}".removesuffix("#"))


@router.get("/runs/{run_id}/tape")
@for_role(Role.ADMIN)
def conversation_page(
    request: Request, run_id: str, operator: AsOperator, read: str = "", beside: str = ""
) -> Response:
    runs, opened = _runs(run_id, beside), store()
    if not reading.is_ticket_for(opened, runs, _holder(operator), read):
        return redirect(request, f"/runs/{runs[0].verdict.run_id}#tape")
    if beside:
        runs.sort(key=lambda each: each.run.header.started_at)
        trees = [reading.conversation_after_log(opened, each) for each in runs]
        verdicts = [each.verdict for each in runs]
        return render(request, "comparison.html", verdicts=verdicts, trees=trees, comparison=compared(*trees), **_WALKS)
    tree, detail = reading.conversation_after_log(opened, runs[0]), detail_of(opened, run_id)
    return render(request, "conversation.html", run=detail, tree=tree, **_WALKS)


def _runs(run_id: str, beside: str) -> list[Diagnosis]:
    return [diagnosis_of(each) for each in (run_id, beside) if each]


def _holder(operator: Operator) -> str:
    return f"{operator.sign_in} {operator.name}"


def _count_turns(agent: AgentStep) -> int:
    return sum(isinstance(step, TurnStep) for step in all_steps(agent))


_WALKS = {"count_turns": _count_turns, "kind_of": lambda step: step.__struct_config__.tag}
