"""Every text that an end user sees, by key. The notice's element gets this same table."""

import re
from collections.abc import Mapping

from lasthop._facts.causes import CAUSES

_PLACEHOLDER = re.compile(r"\{(\w+)\}")

TEXTS: dict[str, str] = {
    "title.queued": "Retry requested",
    "title.running": "Working…",
    "title.slow": "Still working",
    "title.overdue": "The agent has not started",
    "title.paused": "Paused",
    "title.finished": "Finished",
    "title.stopped": "Stopped: {label}",
    "title.inferred": "Stopped, probably: {label}",
    "title.lost": "Lost contact with the agent",
    "title.cancelled": "Cancelled",
    "title.cancelled_by_you": "You stopped this",
    "title.disconnected": "Interrupted",
    "explain.queued": "Waiting for it to start.",
    "explain.slow": "The agent is alive, and has had no new step for {quiet}.",
    "explain.slow_model": "The model has been working on its reply for {quiet}.",
    "explain.slow_tool": "An action has been under way for {quiet}.",
    "explain.overdue": "It was due {quiet} ago. Nothing is lost: it starts once a worker takes it.",
    "explain.paused": "The agent is waiting for a person.",
    "explain.lost": "The agent went silent before it finished. Its server may have restarted.",
    "explain.disconnected": "The connection closed before the answer was complete, as it does when the page reloads.",
    "next.wait": "Wait {wait}, then try again.",
    "next.retry": "You can try again now.",
    "next.answer": "Check whether the action below happened, and say so. Then you can retry.",
    "next.permit": "Decide whether the action that was held back should happen.",
    "next.unwind": "A part of it is still running. Wait for that to end.",
    "next.ask_admin": "Ask an administrator.",
    "retry.safe": "Nothing was changed, so a retry does no harm.",
    "retry.resumes_one": "A retry continues after this action and does not repeat it.",
    "retry.resumes": "A retry continues after these {count} actions and does not repeat them.",
    "retry.restarts": "A retry starts again but repeats nothing that is done. It stops if it takes another path.",
    "retry.allowed": "A retry continues after what is done, and runs the allowed action once, even if it is a repeat.",
    "retry.running": "A retry is not possible until then.",
    "retry.needs_decision": "A retry is not possible until this is decided.",
    "retry.may_duplicate": "A retry starts again, and may repeat what was already done.",
    "retry.unknown": "Not all that the agent did was recorded, so a retry may repeat something.",
    "list.done": "Already done",
    "list.under_way": "Under way",
    "list.in_doubt": "Did this happen?",
    "list.held": "Held back",
    "list.allowed": "Allowed for the next retry",
    "list.unseen": "Asked for, with no record of the outcome",
    "list.more": "and {count} more",
    "button.retry": "Retry",
    "button.retry_anyway": "Retry anyway",
    "button.cancel": "Cancel",
    "button.dismiss": "Dismiss",
    "button.details": "Details",
    "button.happened": "Yes, it happened",
    "button.not_happened": "No, it did not",
    "button.allow": "Allow once",
    "button.decline": "Do not allow",
    "button.copy": "Copy debug report",
    "button.errors": "Matching errors",
    "button.next": "Next notice ({position} of {count})",
    "ask.retry": "Retry, even though something may happen twice?",
    "refused.stale": "This has changed in the meantime, so nothing was done.",
    "refused.running": "This is still running, or is already being retried.",
    "refused.needs_decision": "A decision is needed first.",
    "refused.needs_confirmation": "A retry may repeat an action, so it must be confirmed.",
    "refused.failed": "That did not go through. Try again.",
    "status.copied": "Copied.",
    "status.not_copied": "The report is selected. Copy it with your keyboard or menu.",
    "status.unreachable": "Cannot reach the status server. This says nothing about your request.",
    "status.outdated": "Cannot reach the status server, so this may be out of date.",
    "status.signed_out": "This page may no longer see the status. Reload it.",
    "card.name": "Status of your request",
    "card.timeline": "Timeline",
    "card.provider": "The provider's message",
    "card.run": "Run",
    "card.task": "Task",
    "card.correlation": "Correlation id",
    "card.provider_request": "Provider's request",
    "event.queued": "Queued",
    "event.started": "Started",
    "event.earlier": "{count} earlier steps",
    "event.model": "Model request",
    "event.model_tries": "Model request, tried {count} times",
    "event.tool": "{name}",
    "event.step": "{name}",
    "event.child": "Subagent {name}",
    "event.paused": "Paused",
    "event.stopped": "Stopped",
    "event.cancelled": "Cancelled",
    "event.lost": "Last heard from",
    "outcome.ok": "done",
    "outcome.served": "reused",
    "outcome.failed": "failed",
    "outcome.unknown": "no result",
    "outcome.running": "under way",
    "unit.seconds": "{count} s",
    "unit.minutes": "{count} min",
    "unit.hours": "{count} h",
    **{f"cause.{cause}.label": info.label for cause, info in CAUSES.items()},
    **{f"cause.{cause}.explanation": info.explanation for cause, info in CAUSES.items()},
    **{f"cause.{cause}.step": info.user_step for cause, info in CAUSES.items()},
}


def with_replacements(replacements: Mapping[str, str] | None) -> Mapping[str, str]:
    for key, text in (replacements or {}).items():
        if key not in TEXTS:
            raise ValueError(f"The notice has no text {key!r}. Its keys look like 'button.retry'.")
        if not isinstance(text, str):
            raise TypeError(f"The text {key!r} must be a string, not {type(text).__name__}")
    return {**TEXTS, **replacements} if replacements else TEXTS


def filled(text: str, values: Mapping[str, object]) -> str:
    return _PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), text)
