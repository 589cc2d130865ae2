"""A conversation in, and out condensed spans. Each of the assistant's replies stands for a model call."""

from lasthop._facts.traces import Fault, Generation, Kind, SeenSpan, ToolAnswer
from lasthop._ingest.condensing.faults import MAX_MESSAGE, provider_failure
from lasthop._ingest.condensing.generations import PLAIN_ENDINGS
from lasthop._ingest.condensing.usage import usage_of_message
from lasthop._ingest.digests import Digests, short_name
from lasthop._ingest.formats.transcripts import Transcript
from lasthop._ingest.messages import finish_reason, said_in, unwrapped
from lasthop._wire.endings import BAD_ENDINGS
from lasthop._wire.values import Json, count, fields, text

_REPLY_ITEMS = ("message", "function_call", "custom_tool_call")
_ROOT = f"{1:016x}"


def spans_of(transcript: Transcript, digests: Digests, now: float) -> list[SeenSpan]:
    """Their times are places in the conversation, which has no clock. The root has place 1."""
    requested = short_name(transcript.record.get("model"))
    spans: list[SeenSpan] = []
    results: list[ToolAnswer] = []
    is_closed, open_reply = False, None
    for place, message in enumerate(transcript.messages, 2):
        said = said_in(message)
        results += map(digests.answered, said.results)
        if not said.is_assistants:
            if said.results or said.text:
                is_closed, open_reply = False, None
            continue
        inner = unwrapped(message)
        # The Responses API, and a log of Anthropic's stream, give one reply as several items.
        reply = inner.get("id") if "stop_reason" in inner else inner.get("type") in _REPLY_ITEMS
        if not reply or reply != open_reply:
            generation = Generation(requested, short_name(inner.get("model")), calls=[])
            spans.append(_model_call(place, generation, results))
            results, open_reply = [], reply
        reason = finish_reason(message).lower()
        generation.calls = [*(generation.calls or ()), *map(digests.asked, said.calls)]
        generation.bad_ending = BAD_ENDINGS.get(reason)
        generation.usage = usage_of_message(inner, generation.served, now) or generation.usage
        is_closed = generation.bad_ending is not None or (reason in PLAIN_ENDINGS and not generation.calls)
    end = len(transcript.messages) + 2
    if refusal := _refusal(transcript.record):
        refused = _model_call(end, Generation(requested), results)
        refused.status, refused.fault = refusal
        spans.append(refused)
        results, is_closed = [], True
    label = short_name(transcript.record.get("agent")) or "transcript"
    return [
        SeenSpan(_ROOT, None, 1, end if is_closed else None, Kind.AGENT.value, label=label, results=results),
        *spans,
    ]


def _model_call(place: int, generation: Generation, results: list[ToolAnswer]) -> SeenSpan:
    return SeenSpan(f"{place:016x}", _ROOT, place, place, Kind.MODEL.value, generation=generation, results=results)


def _refusal(record: Json) -> tuple[int | None, Fault] | None:
    """In a log of requests: the provider's status and error in place of its reply."""
    response = fields(record.get("response"))
    if type(error := response.get("error") or fields(response.get("body")).get("error")) is not dict:
        return None
    status = count(record.get("status_code") or response.get("status_code"))
    status = status if status and 400 <= status < 600 else None
    message, code = text(error.get("message"))[:MAX_MESSAGE], text(error.get("code") or error.get("type"))
    return status, Fault(failure=provider_failure(status, message=message, code=code))
