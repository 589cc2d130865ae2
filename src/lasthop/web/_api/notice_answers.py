"""A user's answers to their session's notices. These routes take a viewer token."""

from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from msgspec import Struct
from pydantic import Field, StrictBool, StrictInt

from lasthop._diagnosis.reports.notice_texts import filled
from lasthop._operations import agents, notice_decisions, notices
from lasthop._operations.notice_decisions import Rebuff
from lasthop._operations.viewer_tokens import Viewer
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


class AboutAction(Body):
    effect_id: Id
    version: StrictInt | None = Field(default=None, ge=1, description="That of the action as the user saw it.")


class Answer(AboutAction):
    yes: StrictBool = Field(description="A write in doubt did happen, or a held action may run.")


@router.post("/notice/retry", responses=_REFUSED)
def ask_to_retry(request: Request, viewer: AsViewer, asked: RetryRequest) -> Retry:
    """Decides from the ledger, now, whether the task may be retried. The application then starts the run."""
    notice, refusal = notices.ask_to_retry(store(), viewer.session, asked.run_id, asked.confirmed)
    if refusal is not None or notice is None:
        return _refused(request, Rebuff(refusal or "stale"))  # type: ignore[return-value]
    is_queued = notice.task is not None and agents.requeue_if_set_aside(store(), notice.task, viewer.session)
    return Retry(notice.run_id, notice.agent, notice.session, notice.task, is_queued)


@router.post("/notice/dismiss", status_code=204)
def dismiss_notice(viewer: AsViewer, about: AboutRun) -> None:
    """Does nothing if the run has no notice, or is still running."""
    notices.dismiss(store(), viewer.session, about.run_id)


@router.post("/notice/answer", status_code=204, responses=_REFUSED)
def answer_notice(request: Request, viewer: AsViewer, answer: Answer) -> Response | None:
    """Settles a doubt, or rules on a held action, that one of this session's notices shows."""
    rebuff = notice_decisions.answer(store(), _deciding(viewer), answer.effect_id, answer.yes, answer.version)
    return _refused(request, rebuff) if rebuff else None


@router.post("/notice/take-back", status_code=204, responses=_REFUSED)
def take_back_answer(request: Request, viewer: AsViewer, about: AboutAction) -> Response | None:
    """Undoes "it did not happen", an allowance or a decline from a notice, until a retry has acted on it."""
    rebuff = notice_decisions.take_back(store(), _deciding(viewer), about.effect_id, about.version)
    return _refused(request, rebuff) if rebuff else None


def _deciding(viewer: Viewer) -> Viewer:
    if not viewer.may_decide:
        raise HTTPException(403, "This token may not decide on actions.")
    return viewer


def _refused(request: Request, rebuff: Rebuff) -> Response:
    texts = request.app.state.texts
    detail = texts[f"refused.{rebuff.code}"]
    if rebuff.decision:
        said = {"who": rebuff.name or texts[f"who.{rebuff.by}"], "decision": texts[f"decided.{rebuff.decision}"]}
        detail = filled(texts["refused.decided"], said)
    return JSONResponse({**{key: value for key, value in rebuff._asdict().items() if value}, "detail": detail}, 409)
