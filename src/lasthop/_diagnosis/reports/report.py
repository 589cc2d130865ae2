"""One block to paste into a bug report. It holds ids, codes and the redacted message, and no other content."""

import json
from typing import Any

from lasthop._diagnosis.reports.block_wording import lines_of
from lasthop._diagnosis.reports.wording import error_line, headline, provider_message
from lasthop._diagnosis.verdicts.imported import has_times
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._diagnosis.verdicts.verdict import Step
from lasthop._facts.facts import RequestSent

_RECENT_EVENTS = 20
_FOR_OPERATORS = ("verdict", "findings", "not_seen", "models", "versions")
_FROM_VERDICT = (
    *("run_id", "correlation_id", "task_correlation_id", "trace_id", "source", "parent_id"),
    *("agent", "session", "task", "number", "attempt", "tags"),
    *("started_at", "ended_at", "state", "terminal_blocker", "cause", "retry", "retry_after_s", "retry_safety"),
    *("timeout_owner", "contributing_failures", "classification_confidence", "facts_missing", "tape", "usage"),
    *("delivery", "lacking_receipt"),
)


def report_of(diagnosis: Diagnosis) -> dict[str, Any]:
    verdict, header = diagnosis.verdict.to_dict(), diagnosis.run.header
    requests = list(diagnosis.trail.requests.values())[-_RECENT_EVENTS:]
    began = [request.began for request in requests if request.began]
    return {
        "verdict": headline(diagnosis),
        **{key: verdict[key] for key in _FROM_VERDICT},
        "message": error_line(diagnosis, shareable=True) if diagnosis.ending.failure else None,
        "models": list(dict.fromkeys(_model(request.sent) for request in requests if request.sent)),
        "provider_request_ids": [response.provider_request_id for response in began if response.provider_request_id],
        "mode": header.mode,
        "versions": header.versions,
        "blocks": lines_of(diagnosis.verdict)[: _RECENT_EVENTS * 3],
        "findings": [f"{each.code}: {each.detail}" for each in diagnosis.verdict.findings[:_RECENT_EVENTS]],
        "not_seen": [each.detail for each in diagnosis.verdict.not_seen[:_RECENT_EVENTS]],
        "not_done": [f"{each.tool} {each.reason}" for each in diagnosis.verdict.not_done[:_RECENT_EVENTS]],
        "side_effects": [
            f"{effect.id} {effect.tool} {effect.status}" for effect in diagnosis.effects[-_RECENT_EVENTS:]
        ],
        "children": [
            f"{child.run_id} {child.agent} {child.state}" for child in diagnosis.verdict.children[-_RECENT_EVENTS:]
        ],
        "recent_events": [
            _event(step, has_times(diagnosis.verdict)) for step in diagnosis.verdict.timeline[-_RECENT_EVENTS:]
        ],
    }


def end_users_report(diagnosis: Diagnosis) -> str:
    """Without the application's exceptions, hosts, other tags or staff. The run's id leads an operator to those."""
    report = {key: value for key, value in report_of(diagnosis).items() if key not in _FOR_OPERATORS}
    return report_text(
        {**report, "tags": shown_tags(diagnosis), "message": provider_message(diagnosis, shareable=True)}
    )


def shown_tags(diagnosis: Diagnosis) -> dict[str, Any]:
    header = diagnosis.run.header
    return {name: value for name, value in header.tags.items() if name in header.shown_tags}


def report_text(report: dict[str, Any]) -> str:
    lines = ["Lasthop report"]
    for key, value in report.items():
        if value is None or value in ([], {}):
            continue
        if isinstance(value, list):
            lines += [f"{key}:", *(f"  {_one_line(item)}" for item in value)]
        elif isinstance(value, dict):
            pairs = (f"{name}={'unknown' if item is None else item}" for name, item in value.items())
            lines.append(f"{key}: {_one_line(', '.join(pairs))}")
        else:
            lines.append(f"{key}: {_one_line(value)}")
    return "\n".join(lines)


def _model(sent: RequestSent) -> str:
    return f"{sent.model or 'unknown'} ({', '.join(filter(None, (sent.api, sent.host)))})"


def _one_line(value: object) -> str:
    text = str(value)
    return text if text.isprintable() else json.dumps(text)


def _event(step: Step, is_timed: bool) -> str:
    details = (step.turn and f"turn {step.turn}", step.name, step.http_status and f"HTTP {step.http_status}")
    words = (
        f"+{step.offset_s:.3f}s" if is_timed else None,
        step.stage,
        step.status,
        *details,
        *step.reason_codes,
        "served" if step.served else None,
        step.retry_layer and f"{step.retry_layer} retry",
    )
    return " ".join(word for word in words if word)
