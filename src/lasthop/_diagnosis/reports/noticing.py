"""Builds the notice from a diagnosis, and decides whether its Retry may go ahead."""

import hashlib
import math
from collections.abc import Mapping

from lasthop._diagnosis.reports.notice import Event, Notice
from lasthop._diagnosis.reports.notice_actions import ActionLists
from lasthop._diagnosis.reports.notice_results import WHOLE_ANSWERS, about_the_answer, about_the_changes
from lasthop._diagnosis.reports.notice_texts import filled
from lasthop._diagnosis.reports.report import end_users_report, shown_tags
from lasthop._diagnosis.reports.wording import provider_message
from lasthop._diagnosis.verdicts.phrases import duration, rounded_up
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._diagnosis.verdicts.safety import AWAITS_PERMISSION, REPEATS_NOTHING, wrote_past_the_ledger
from lasthop._diagnosis.verdicts.waterfall import Span, waterfall_of
from lasthop._facts.causes import ASK_ADMIN, CAUSES, describe
from lasthop._facts.moments import iso_time
from lasthop._facts.vocabulary import FUTILE_RETRIES, Blindness, Cause, Retry, Safety, State
from lasthop._rules.links import written_meanwhile

SLOW, OVERDUE = "slow", "overdue"
LIVE_STATES = (State.QUEUED, State.RUNNING, SLOW)
GRANT_HOLDS_S = 10.0
"""For this long after one click on Retry no other is granted, so that the application can start the run."""

_MAX_EVENTS = 30
_UNITS = {"s": "unit.seconds", "min": "unit.minutes", "h": "unit.hours"}


def retry_refusal(notice: Notice, confirmed: str | None) -> str | None:
    """`confirmed` is the version of the notice whose warning the user accepted."""
    if notice.state in LIVE_STATES:
        return "running"
    if notice.retry_gate == "closed":
        if notice.in_doubt or notice.retry_safety == Safety.NEEDS_DECISION:
            return "needs_decision"
        return "stale" if notice.state == State.PAUSED else "running"
    return "needs_confirmation" if notice.retry_gate == "confirm" and confirmed != notice.version else None


def overdue_notice(session: str, agent: str, late_s: float, texts: Mapping[str, str]) -> Notice:
    """Of a wake or a timer that has started no run. There is nothing to retry or dismiss; it goes once one starts."""
    keys = {"title": "title.overdue", "explanation": "explain.overdue", "next_step": "next.ask_admin"}
    said = {field: filled(texts[key], {"quiet": _length(late_s, texts)}) for field, key in keys.items()}
    return Notice(
        run_id="",
        agent=agent,
        session=session,
        correlation_id="",
        state=OVERDUE,
        title=said["title"],
        explanation=said["explanation"],
        advice="ask_admin",
        next_step=said["next_step"],
        quiet_s=math.floor(late_s),
        retry_safety=Safety.SAFE.value,
        retry_gate="closed",
        version="",
        report=f"{agent} in session {session} was due {duration(late_s)} ago. `lasthop doctor` says where it stops.",
        text_keys=keys,
    )


def _length(seconds: float, texts: Mapping[str, str]) -> str:
    count, unit = rounded_up(seconds)
    return filled(texts[_UNITS[unit]], {"count": count})


class NoticeWriter:
    def __init__(
        self, diagnosis: Diagnosis, texts: Mapping[str, str], *, now: float, slow_after: float, latest_start: float
    ) -> None:
        """`latest_start` is that of the session's latest run."""
        self._diagnosis = diagnosis
        self._verdict = verdict = diagnosis.verdict
        self._texts = texts
        self._spans = waterfall_of(diagnosis.task, verdict.run_id)
        self._cause = verdict.cause if verdict.cause in CAUSES else Cause.UNKNOWN.value
        self._last_step_at = max(span.ended_at or span.started_at for span in self._spans)
        self._quiet_s = max(0.0, now - self._last_step_at)
        end, wait_s = diagnosis.trail.end, verdict.retry_after_s
        self._retry_at = end.at + wait_s if end and wait_s and verdict.retry == Retry.LATER else None
        self._wait_s = max(0.0, (self._retry_at or 0) - now)
        self._now, self._slow_at = now, self._last_step_at + slow_after
        self._has_finished = verdict.state == State.FINISHED
        # A run that was taken for lost may finish after its retry was granted.
        granted = None if self._has_finished else diagnosis.run.retry_granted_at
        self._state = verdict.state
        if verdict.state == State.RUNNING:
            self._state = SLOW if self._quiet_s >= slow_after else verdict.state
        elif granted and abs(now - granted) < GRANT_HOLDS_S and (verdict.task or latest_start < granted):
            self._state = State.QUEUED.value
        self._has_ended = self._state not in (*LIVE_STATES, State.PAUSED, State.FINISHED)
        self._lists = ActionLists(diagnosis)
        self._writes = len(self._lists.done) + len(self._lists.under_way)
        self._answer = about_the_answer(verdict) if self._has_ended or self._has_finished else None

    @property
    def holds_until(self) -> float:
        """From when the same diagnosis may give another notice. While it counts seconds, that is at once."""
        if self._wait_s or self._state == SLOW:
            return self._now
        if self._state == State.RUNNING:
            return self._slow_at
        granted = self._diagnosis.run.retry_granted_at
        turns = (granted - GRANT_HOLDS_S, granted + GRANT_HOLDS_S) if granted else ()
        return min((at for at in turns if at >= self._now), default=math.inf)

    def write(self) -> Notice:
        diagnosis, verdict, lists = self._diagnosis, self._verdict, self._lists
        advice, step = self._advice() if self._has_ended else (None, None)
        if advice == "retry" and self._answer in WHOLE_ANSWERS:
            advice, step = "check", "next.check"
        keys = {
            "title": self._title(),
            "explanation": self._explanation(),
            "answer": self._answer,
            "changes": self._changes() if self._has_finished else None,
            "next_step": step,
            "retry_effect": self._retry_effect() if self._has_ended else None,
        }
        last = diagnosis.trail.turns[-1].last if diagnosis.trail.turns else None
        values = {
            "label": self._texts[f"cause.{self._cause}.label"],
            "wait": _length(self._wait_s, self._texts),
            "quiet": _length(self._quiet_s, self._texts),
            "count": self._writes,
        }
        texts = {field: key and filled(self._texts[key], values) for field, key in keys.items()}
        writes = (*diagnosis.effects, *written_meanwhile(diagnosis.task))
        ledger = [verdict.retry_safety, *(f"{each.id} {each.status}" for each in writes)]
        is_over = self._has_ended or self._has_finished
        gaps = (gap for gap in verdict.not_seen if is_over and gap.name not in diagnosis.unwatched)
        headers = (run.header for run in diagnosis.task.runs.values())
        return Notice(
            run_id=verdict.run_id,
            agent=verdict.agent,
            session=verdict.session,
            task=verdict.task,
            attempt=verdict.attempt,
            asked_at=iso_time(min(header.queued_at or header.started_at for header in headers)),
            correlation_id=verdict.correlation_id,
            state=self._state,
            terminal_blocker=verdict.terminal_blocker,
            cause=verdict.cause,
            title=texts["title"] or "",
            explanation=texts["explanation"],
            answer=texts["answer"],
            changes=texts["changes"],
            advice=advice,
            next_step=texts["next_step"],
            retry_at=iso_time(self._retry_at) if self._retry_at else None,
            retry_in_s=round(self._wait_s, 3) if self._retry_at else None,
            quiet_s=math.floor(self._quiet_s) if self._state == SLOW else None,
            retry_safety=verdict.retry_safety,
            retry_effect=texts["retry_effect"],
            retry_gate=self._gate(),
            version=hashlib.sha256(" ".join(ledger).encode()).hexdigest()[:16],
            done=lists.done,
            under_way=lists.under_way,
            in_doubt=lists.in_doubt,
            held=lists.held,
            allowed=lists.allowed,
            declined=lists.declined,
            not_happened=lists.not_happened,
            failed=lists.failed,
            unproven=lists.unproven,
            not_done=lists.not_done,
            unseen=list(dict.fromkeys(diagnosis.unwatched)),
            not_seen=list(dict.fromkeys(gap.kind for gap in gaps if f"not_seen.{gap.kind}" in self._texts)),
            pause_reason=diagnosis.message.text if diagnosis.message and self._state == State.PAUSED else None,
            provider_message=provider_message(diagnosis),
            provider_request_id=last.began.provider_request_id if last and last.began else None,
            tags=shown_tags(diagnosis),
            timeline=self._timeline(),
            report=end_users_report(diagnosis),
            text_keys={field: key for field, key in keys.items() if key},
        )

    @property
    def _has_a_live_part(self) -> bool:
        """A subagent may outlive the run that failed, and still write."""
        return any(span.kind == "run" and span.status == State.RUNNING for span in self._spans)

    @property
    def _needs_decision(self) -> bool:
        return self._verdict.retry_safety == Safety.NEEDS_DECISION or bool(self._diagnosis.session_doubts)

    def _changes(self) -> str | None:
        has_gaps = any(gap.kind != Blindness.UNPROVEN_FAILURE for gap in self._verdict.not_seen)
        is_all = not (has_gaps or self._has_a_live_part or wrote_past_the_ledger(self._diagnosis.task))
        return about_the_changes(self._verdict, self._lists, is_all_on_record=is_all)

    def _title(self) -> str:
        failure = self._diagnosis.ending.failure
        if failure is not None and self._state == State.CANCELLED:
            if failure.cause == Cause.CLIENT_DISCONNECTED:
                return "title.disconnected"
            return "title.cancelled_by_you" if failure.by == "user" else "title.cancelled"
        is_inferred = failure is not None and failure.inferred and self._state == State.STOPPED
        return "title.inferred" if is_inferred else f"title.{self._state}"

    def _explanation(self) -> str | None:
        if self._state == SLOW:
            waits_on = [span.kind for span in self._spans if span.status == State.RUNNING]
            return f"explain.slow_{waits_on[-1]}" if waits_on[-1] in ("model", "tool") else "explain.slow"
        if self._state == State.STOPPED:
            return f"cause.{self._cause}.explanation"
        if self._state == State.CANCELLED:
            key = "explain.disconnected_later" if self._answer in WHOLE_ANSWERS else "explain.disconnected"
            return key if self._cause == Cause.CLIENT_DISCONNECTED else None
        return None if self._state in (State.RUNNING, State.FINISHED) else f"explain.{self._state}"

    def _advice(self) -> tuple[str, str]:
        retry, own_step = self._verdict.retry, f"cause.{self._cause}.step"
        if self._needs_decision:
            if self._lists.in_doubt:
                return "decide", "next.answer"
            return ("decide", "next.permit") if self._lists.held else ("ask_admin", "next.ask_admin")
        if self._has_a_live_part:
            return "wait", "next.unwind"
        if self._cause in (Cause.EFFECT_IN_DOUBT, *AWAITS_PERMISSION):
            return "retry", "next.retry"
        if retry in FUTILE_RETRIES:
            if retry == Retry.NEVER or describe(self._cause).retry != retry:
                return "ask_admin", "next.ask_admin"
            return "ask_admin" if describe(self._cause).user_step == ASK_ADMIN else "change", own_step
        if self._wait_s:
            return "wait", "next.wait"
        # A failure may know better than its cause's usual advice, as a quota does that renews at a stated time.
        is_usual = describe(self._cause).retry in (retry, None) and self._retry_at is None
        return "retry", own_step if is_usual else "next.retry"

    def _retry_effect(self) -> str:
        if self._needs_decision:
            return "retry.needs_decision"
        if self._has_a_live_part:
            return "retry.running"
        if written_meanwhile(self._diagnosis.task):
            return "retry.linked"
        if self._verdict.retry_safety != Safety.RESUMES:
            return f"retry.{self._verdict.retry_safety}"
        if self._lists.allowed:
            return "retry.allowed"
        if not self._diagnosis.can_resume:
            return "retry.restarts"
        return "retry.resumes_one" if self._writes == 1 else "retry.resumes"

    def _gate(self) -> str:
        if not self._has_ended or self._needs_decision or self._has_a_live_part:
            return "closed"
        return "open" if self._verdict.retry_safety in REPEATS_NOTHING else "confirm"

    def _timeline(self) -> list[Event]:
        run, (whole, *spans) = self._diagnosis.run, self._spans
        events = [self._event("started", whole.started_at)]
        if queued_at := run.header.queued_at or self._granted_before():
            events.insert(0, self._event("queued", queued_at))
        if earlier := spans[:-_MAX_EVENTS]:
            events.append(self._event("earlier", earlier[0].started_at, count=len(earlier)))
        events += map(self._step, spans[-_MAX_EVENTS:])
        if self._verdict.state != State.RUNNING:
            last_heard_at = max(run.heartbeat_at, self._last_step_at)
            events.append(self._event(self._verdict.state, whole.ended_at or last_heard_at))
        return events

    def _granted_before(self) -> float | None:
        attempt = self._verdict.attempt or 0
        runs = self._diagnosis.task.runs.values()
        return next((run.retry_granted_at for run in runs if run.attempt == attempt - 1 and run.retry_granted_at), None)

    def _step(self, span: Span) -> Event:
        status = "served" if span.served else span.status
        if span.kind == "model":
            kind = "model_tries" if span.requests > 1 else "model"
            return self._event(kind, span.started_at, status, count=span.requests)
        return self._event("child" if span.kind == "run" else span.kind, span.started_at, status, span.name)

    def _event(
        self, kind: str, at: float, status: str | None = None, name: str | None = None, count: int | None = None
    ) -> Event:
        text = filled(self._texts[f"event.{kind}"], {"name": name, "count": count})
        return Event(kind, iso_time(at), text, status, name, count)
