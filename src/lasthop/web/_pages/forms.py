"""What the console's buttons do."""

import json
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException, Request, Response

from lasthop._facts.errors import NotFound
from lasthop._facts.operators.people import Role
from lasthop._operations import investigations
from lasthop.web._access import AsOperator, for_role
from lasthop.web._api import diagnoses, effects, tokens
from lasthop.web._api.diagnoses import NewDiagnosis, NewNote, NewStatus, PathId, Withdrawal
from lasthop.web._pages.rendering import redirect, render
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route)

Text = Annotated[str, Form()]
Choice = Annotated[Literal["happened", "not_happened", "allowed", "declined", "taken_back"], Form()]
_RULINGS = {"allowed": effects.allow_effect, "declined": effects.decline_effect, "taken_back": effects.take_back}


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
    return redirect(request, f"/diagnoses/{diagnoses.saved(new, operator, is_a_click=True).id}", "saved")


@router.post("/diagnoses/{diagnosis_id}/notes")
@for_role(Role.DECIDER)
def add_note(request: Request, diagnosis_id: PathId, operator: AsOperator, kind: Text, text: Text = "") -> Response:
    new = NewNote.model_validate({"kind": kind, "text": text})
    investigations.add_note(store(), diagnosis_id, new.kind, new.text, operator.name, is_a_click=True)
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
    with suppress(NotFound):  # a double click
        diagnoses.delete_diagnosis(diagnosis_id)
    return redirect(request, "/diagnoses", "deleted")


@router.post("/tokens")
def create_token(request: Request, operator: AsOperator, role: Text, name: Text = "") -> Response:
    new = tokens.NewToken.model_validate({"name": name.strip(), "role": role, "by": operator.name})
    created = tokens.create_token(new, operator)
    return render(request, "tokens.html", tokens=tokens.list_tokens(), roles=Role, created=created)


@router.post("/tokens/{name}/revoke")
def revoke_token(request: Request, name: str) -> Response:
    with suppress(NotFound):
        tokens.revoke_token(name)
    return redirect(request, "/tokens", "revoked")
