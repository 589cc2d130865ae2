"""A user's answers to their session's notices. These routes take a viewer token."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from msgspec import Struct
from pydantic import Field, StrictBool

from lasthop._facts.errors import InvalidDecision
from lasthop._operations import agents, decisions, notices
from lasthop.web._access import AsViewer
from lasthop.web._api.bodies import Body
from lasthop.web._filters import Id
from lasthop.web._routing import Route, store

router = APIRouter(prefix="/sessions/{session:path}", route_class=Route, tags=["notices"])

_REFUSED: dict[int | str, dict[str, Any]] = {
    409: {"description": "The notice has changed, or does not allow this. `code` says which."}
}


class Retry(Struct):
    """Start a run with this agent, session and task, unless a worker does."""

    run_id: str
    agent: str
    session: str | None
    task: str | None
    is_queued: bool = False
    """It is an autonomous agent's task, so a worker runs it."""


class AboutRun(Body):
    run_id: Id


class RetryRequest(AboutRun):
    confirmed: str | None = Field(
        default=None, description="The `version` of the notice whose warning the user accepted."
    )


class Answer(Body):
    effect_id: Id
    yes: StrictBool = Field(description="A write in doubt did happen, or a held action may run.")


@router.post("/notice/retry", responses=_REFUSED)
def ask_to_retry(request: Request, viewer: AsViewer, asked: RetryRequest) -> Retry:
    """Decides from the ledger, now, whether the task may be retried. The application then starts the run."""
    notice, refusal = notices.ask_to_retry(store(), viewer.session, asked.run_id, asked.confirmed)
    if refusal is not None or notice is None:
        return _refused(request, refusal or "stale")  # type: ignore[return-value]
    is_queued = notice.task is not None and agents.requeue_if_set_aside(store(), notice.task, viewer.session)
    return Retry(notice.run_id, notice.agent, notice.session, notice.task, is_queued)


@router.post("/notice/dismiss", status_code=204)
def dismiss_notice(viewer: AsViewer, about: AboutRun) -> None:
    """Does nothing if the run has no notice, or is still running."""
    notices.dismiss(store(), viewer.session, about.run_id)


@router.post("/notice/answer", status_code=204, responses=_REFUSED)
def answer_notice(request: Request, viewer: AsViewer, answer: Answer) -> Response | None:
    """Settles a doubt, or rules on a held action, that one of this session's notices shows."""
    if not viewer.may_decide:
        raise HTTPException(403, "This token may not decide on actions.")
    shown, by = notices.notices_of(store(), viewer.session), viewer.person
    in_doubt = {action.id for notice in shown for action in (*notice.in_doubt, *notice.unproven)}
    # Without a task no later run is the same one, so a permission could never be used.
    held = {action.id for notice in shown if notice.task or not answer.yes for action in notice.held}
    with suppress(InvalidDecision):
        if answer.effect_id in in_doubt:
            decisions.resolve(store(), answer.effect_id, answer.yes, None, by, None)
            return None
        if answer.effect_id in held:
            (decisions.allow if answer.yes else decisions.decline)(store(), answer.effect_id, by, None)
            return None
    return _refused(request, "stale")


def _refused(request: Request, code: str) -> Response:
    return JSONResponse({"code": code, "detail": request.app.state.texts[f"refused.{code}"]}, 409)
