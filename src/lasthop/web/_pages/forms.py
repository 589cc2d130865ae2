"""What the console's buttons do."""

import json
from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException, Request, Response

from lasthop._facts.operators.people import Role
from lasthop.web._access import AsOperator, for_role
from lasthop.web._api import diagnoses, effects, runs, tokens
from lasthop.web._api.bodies import Signed
from lasthop.web._api.diagnoses import NewDiagnosis, NewNote, NewStatus, PathId, Withdrawal
from lasthop.web._pages.rendering import redirect, render
from lasthop.web._routing import Route

router = APIRouter(route_class=Route)

Text = Annotated[str, Form()]
Choice = Annotated[Literal["happened", "not_happened", "allowed", "declined", "taken_back"], Form()]
_RULINGS = {"allowed": effects.allow_effect, "declined": effects.decline_effect, "taken_back": effects.take_back}


@router.post("/runs/{run_id}/tape")
def tape_page(request: Request, run_id: str, operator: AsOperator) -> Response:
    lines = runs.read_tape(run_id, Signed(by=operator.name), operator)
    return render(request, "tape.html", verdict=runs.get_run(run_id), lines=lines)


@router.post("/effects/{effect_id}")
@for_role(Role.DECIDER)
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
        rule(effect_id, effects.Ruling(by=operator.name, version=version), operator)
    else:
        happened = choice == "happened"
        given = _json(result) if happened and result.strip() else None
        resolution = effects.Resolution(happened=happened, result=given, by=operator.name, version=version)
        effects.resolve_effect(effect_id, resolution, operator)
    return redirect(request, back, choice)


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise HTTPException(422, f"The result is not JSON ({error}). Put text in double quotes.") from None


@router.post("/diagnoses")
@for_role(Role.DECIDER)
def save_diagnosis(
    request: Request, operator: AsOperator, source: Text, query: Text = "", title: Text = ""
) -> Response:
    new = NewDiagnosis.model_validate({"source": source, "query": query, "title": title, "by": operator.name})
    return redirect(request, f"/diagnoses/{diagnoses.save_diagnosis(new, operator).id}", "saved")


@router.post("/diagnoses/{diagnosis_id}/notes")
@for_role(Role.DECIDER)
def add_note(request: Request, diagnosis_id: PathId, operator: AsOperator, kind: Text, text: Text = "") -> Response:
    diagnoses.add_note(
        diagnosis_id, NewNote.model_validate({"kind": kind, "text": text, "by": operator.name}), operator
    )
    return redirect(request, f"/diagnoses/{diagnosis_id}")


@router.post("/diagnoses/{diagnosis_id}/notes/{note_id}/withdraw")
@for_role(Role.DECIDER)
def withdraw(
    request: Request, diagnosis_id: PathId, note_id: PathId, operator: AsOperator, because: Text = ""
) -> Response:
    diagnoses.withdraw_note(diagnosis_id, note_id, Withdrawal(because=because, by=operator.name), operator)
    return redirect(request, f"/diagnoses/{diagnosis_id}")


@router.post("/diagnoses/{diagnosis_id}/status")
@for_role(Role.DECIDER)
def set_status(request: Request, diagnosis_id: PathId, operator: AsOperator, status: Text) -> Response:
    diagnoses.set_status(diagnosis_id, NewStatus.model_validate({"status": status, "by": operator.name}), operator)
    return redirect(request, f"/diagnoses/{diagnosis_id}")


@router.post("/diagnoses/{diagnosis_id}/delete")
def delete_diagnosis(request: Request, diagnosis_id: PathId) -> Response:
    diagnoses.delete_diagnosis(diagnosis_id)
    return redirect(request, "/diagnoses", "deleted")


@router.post("/tokens")
def create_token(request: Request, operator: AsOperator, role: Text, name: Text = "") -> Response:
    new = tokens.NewToken.model_validate({"name": name.strip(), "role": role, "by": operator.name})
    created = tokens.create_token(new, operator)
    return render(request, "tokens.html", tokens=tokens.list_tokens(), roles=Role, created=created)


@router.post("/tokens/{name}/revoke")
def revoke_token(request: Request, name: str) -> Response:
    tokens.revoke_token(name)
    return redirect(request, "/tokens", "revoked")
