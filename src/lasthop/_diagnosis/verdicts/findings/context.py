"""Findings on what the requests of one run held."""

from collections.abc import Iterator
from operator import attrgetter

from lasthop._diagnosis.verdicts.findings.subject import Subject
from lasthop._diagnosis.verdicts.phrases import counted
from lasthop._diagnosis.verdicts.trail import RecordedRequest
from lasthop._diagnosis.verdicts.verdict import Finding
from lasthop._facts import facts as f
from lasthop._facts.vocabulary import Cause, FindingCode as Code

_CONTEXT_FAULTS = (
    (
        Code.ORPHANED_TOOL_CALL,
        "orphans",
        "The history held a tool call without its result, or a result without its call",
    ),
    (Code.CONTEXT_LOST, "lost", "Earlier steps vanished from the history, with no note or summary in their place"),
    (Code.PIN_MISSING, "pins_missing", "A pinned constraint was not in the request"),
)
"""Each with the field of `RequestSent` that shows it."""
_SUMMARISER_FAULTS = {"raised": "raised an error", "empty": "returned no text", "too_long": "returned too much text"}


def broken_context(subject: Subject) -> Iterator[Finding]:
    for code, field, problem in _CONTEXT_FAULTS:
        if sent := subject.sent(attrgetter(field)):
            yield subject.finding(code, sent, f"{problem} ({subject.turns_of(sent)}).")


def over_limit(subject: Subject) -> Iterator[Finding]:
    over = [(request.sent, text) for request in subject.trail.requests.values() if (text := _excess(request))]
    if sent := [each for each, _ in over if each]:
        detail = (
            f"{over[-1][1]}: compaction did not run, or did too little ({subject.turns_of(sent)}). "
            "Shorten the history before each request, as run.fit() does."
        )
        yield subject.finding(Code.CONTEXT_OVER_LIMIT, sent, detail)


def _excess(request: RecordedRequest) -> str | None:
    if request.failure and request.failure.cause == Cause.CONTEXT_OVERFLOW:
        return "The history outgrew the model's window"
    limit = request.sent and request.sent.context_limit
    tokens = request.ended.usage.input_tokens if request.ended and request.ended.usage else None
    return (
        f"A request had {tokens:,} tokens, and the limit is {limit:,}" if limit and tokens and tokens > limit else None
    )


def truncated_prompt(subject: Subject) -> Iterator[Finding]:
    requests = [each for each in subject.trail.requests.values() if each.ended and each.ended.tokens_sent]
    ends, sent = [each.ended for each in requests if each.ended], [each.sent for each in requests if each.sent]
    if sent and (usage := ends[-1].usage):
        detail = (
            f"The provider counted {usage.input_tokens:,} input tokens of at least {ends[-1].tokens_sent:,} that were "
            f"sent ({subject.turns_of(sent)}). It may have cut the prompt: check its context window, such as num_ctx."
        )
        yield subject.finding(Code.PROMPT_TRUNCATED, ends, detail)


def fit_faults(subject: Subject) -> Iterator[Finding]:
    if failed := [fact for fact in subject.trail.fit_faults if fact.summariser]:
        how = _SUMMARISER_FAULTS.get(failed[-1].summariser or "", "failed")
        times = f" ({len(failed)} times)" if len(failed) > 1 else ""
        detail = f"The summariser {how}, so steps were removed without a summary{times}."
        yield subject.finding(Code.SUMMARISER_FAILED, failed, detail)
    if mended := [fact for fact in subject.trail.fit_faults if not fact.summariser]:
        yield subject.finding(Code.HISTORY_REPAIRED, mended, repair_text(mended[-1]))


def repair_text(fact: f.FitFault) -> str:
    faults = (
        (fact.unanswered, "call", "without a result"),
        (fact.strays, "result", "without a call"),
        (fact.misplaced, "result", "out of place"),
    )
    found = " and ".join(f"{counted(count, noun)} {fault}" for count, noun, fault in faults if count)
    return f"The history had {found}, which fit repaired. Check how it is saved and loaded."
