"""What the console's buttons do."""

import json
from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException, Request, Response

from lasthop.web._access import ANONYMOUS, AsOperator
from lasthop.web._api import agents, diagnoses, effects, runs
from lasthop.web._api.bodies import Name, Signed
from lasthop.web._api.diagnoses import NewDiagnosis, NewNote, NewStatus, PathId, Withdrawal
from lasthop.web._pages.rendering import redirect, render
from lasthop.web._pages.sign_in import signed_in, signed_out
from lasthop.web._routing import Route

router = APIRouter(route_class=Route)

Text = Annotated[str, Form()]
Choice = Annotated[Literal["happened", "not_happened", "allowed", "declined", "taken_back"], Form()]
_RULINGS = {"allowed": effects.allow_effect, "declined": effects.decline_effect, "taken_back": effects.take_back}


@router.post("/runs/{run_id}/tape")
def tape_page(request: Request, run_id: str, operator: AsOperator) -> Response:
    lines = runs.read_tape(run_id, Signed(by=operator.name))
    return render(request, "tape.html", verdict=runs.get_run(run_id), lines=lines)


@router.post("/effects/{effect_id}")
def decide(
    request: Request,
    effect_id: str,
    operator: AsOperator,
    choice: Choice,
    version: Annotated[int | None, Form()] = None,
    result: Text = "",
    back: Text = "/decisions",
) -> Response:
    if rule := _RULINGS.get(choice):
        rule(effect_id, effects.Ruling(by=operator.name, version=version))
    else:
        happened = choice == "happened"
        given = _json(result) if happened and result.strip() else None
        resolution = effects.Resolution(happened=happened, result=given, by=operator.name, version=version)
        effects.resolve_effect(effect_id, resolution)
    return redirect(request, back, choice)


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise HTTPException(422, f"The result is not JSON ({error}). Put text in double quotes.") from None


@router.post("/diagnoses")
def save_diagnosis(
    request: Request, operator: AsOperator, source: Text, query: Text = "", title: Text = ""
) -> Response:
    new = NewDiagnosis.model_validate({"source": source, "query": query, "title": title, "by": operator.name})
    return redirect(request, f"/diagnoses/{diagnoses.save_diagnosis(new).id}", "saved")


@router.post("/diagnoses/{diagnosis_id}/notes")
def add_note(request: Request, diagnosis_id: PathId, operator: AsOperator, kind: Text, text: Text = "") -> Response:
    diagnoses.add_note(diagnosis_id, NewNote.model_validate({"kind": kind, "text": text, "by": operator.name}))
    return redirect(request, f"/diagnoses/{diagnosis_id}")


@router.post("/diagnoses/{diagnosis_id}/notes/{note_id}/withdraw")
def withdraw(
    request: Request, diagnosis_id: PathId, note_id: PathId, operator: AsOperator, because: Text = ""
) -> Response:
    diagnoses.withdraw_note(diagnosis_id, note_id, Withdrawal(because=because, by=operator.name))
    return redirect(request, f"/diagnoses/{diagnosis_id}")


@router.post("/diagnoses/{diagnosis_id}/status")
def set_status(request: Request, diagnosis_id: PathId, operator: AsOperator, status: Text) -> Response:
    diagnoses.set_status(diagnosis_id, NewStatus.model_validate({"status": status, "by": operator.name}))
    return redirect(request, f"/diagnoses/{diagnosis_id}")


@router.post("/diagnoses/{diagnosis_id}/delete")
def delete_diagnosis(request: Request, diagnosis_id: PathId) -> Response:
    diagnoses.delete_diagnosis(diagnosis_id)
    return redirect(request, "/diagnoses", "deleted")


@router.post("/agents/run")
def run_now(request: Request, agent: Text, session: Text) -> Response:
    agents.run_now(agents.RunNow(agent=agent, session=session))
    return redirect(request, "/agents", "woken")


@router.post("/agents/reset")
def reset_session(request: Request, session: Text) -> Response:
    agents.reset_session(agents.AboutSession(session=session))
    return redirect(request, "/agents", "reset")


@router.post("/dead-letters/{task_id}/{action}")
def handle_dead_letter(request: Request, task_id: PathId, action: Literal["requeue", "discard"]) -> Response:
    (agents.requeue_dead_letter if action == "requeue" else agents.discard_dead_letter)(task_id)
    return redirect(request, "/agents", action)


@router.post("/name")
def rename(request: Request, name: Annotated[Name, Form()] = ANONYMOUS, back: Text = "/") -> Response:
    return signed_in(request, name, back)


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    return signed_out(request)
