"""A conversation in OpenAI's or Anthropic's form. Each of the assistant's messages stands for a model call."""

import hashlib
from typing import Any, NamedTuple

from lasthop._facts.facts import Usage
from lasthop._facts.traces import Answered, Fault, Generation, Kind, SeenSpan
from lasthop._ingest.digests import Digests, canonical, identifier, short_name
from lasthop._ingest.faults import provider_failure
from lasthop._ingest.generations import PLAIN_ENDINGS
from lasthop._ingest.messages import finish_reason, is_message, messages_in, said_in, unwrapped
from lasthop._ingest.spans import Broken
from lasthop._wire.prices import cost_usd
from lasthop._wire.reply import BAD_ENDINGS
from lasthop._wire.values import Json, count, fields, objects, text

_IDS = ("id", "task_id", "trial", "conversation_id", "session_id", "thread_id", "custom_id", "run_id", "instance_id")
_USUAL_KEYS = ("messages", "traj", "trajectory", "conversation", "history", "input", "prompt")
_RESPONSES = ("response", "output", "completion")
_OWNERS = ("session_id", "sessionId", "conversation_id", "thread_id", "chat_id")
_REQUESTS = ("request", "body")
_ROLES = (None, "user", "assistant", "system", "developer", "model", "tool", "function")
_SAYINGS = ("content", "parts", "tool_calls", "function_call", "type")
_ITEMS = ("message", "function_call", "custom_tool_call")
_ROOT = f"{1:016x}"


class Transcript(NamedTuple):
    messages: list[Json]
    record: Json
    """What stands beside the messages."""

    @property
    def id(self) -> str:
        """Of its content, so that it is the same run whatever file it comes in."""
        digest = hashlib.sha256(canonical(self.record))
        for message in self.messages:
            digest.update(canonical(message))
        return digest.hexdigest()[:32]

    @property
    def tags(self) -> dict[str, str]:
        return {key: value for key in _IDS if (value := identifier(self.record.get(key))) and len(value) <= 100}


def transcripts_in(value: Any) -> list[Transcript | Broken]:
    if _is_conversation(value):
        return _checked(value, {})
    record = fields(value)
    lists = [key for key in record if _is_conversation(record[key])]
    # Without one of the usual keys, each list is a conversation, as in a map from ids.
    if keys := [key for key in _USUAL_KEYS if key in lists][:1] or lists:
        beside = {name: item for name, item in record.items() if name not in keys}
        return [transcript for key in keys for transcript in _checked(record[key], beside)]
    for key in _REQUESTS:
        if _is_conversation(fields(record.get(key)).get("messages")):
            return _checked(record[key]["messages"], {**record, key: None, "model": record[key].get("model")})
    return []


def owner_of(message: Json) -> tuple[str, str] | None:
    """In a table with one message in each row: the field and the id that say whose it is."""
    return next(((key, str(message[key])) for key in _OWNERS if type(message.get(key)) in (str, int)), None)


def _is_conversation(value: object) -> bool:
    return type(value) is list and any(map(is_spoken, value[:5]))


def is_spoken(value: object) -> bool:
    """Stricter than `is_message`, since a row about a person has a role too."""
    message = unwrapped(fields(value))
    return is_message(message) and message.get("role") in _ROLES and any(key in message for key in _SAYINGS)


def _checked(messages: list[Any], record: Json) -> list[Transcript | Broken]:
    if len(found := objects(messages)) < len(messages):
        return [Broken("a conversation holds something that is not a message")]
    if all(map(owner_of, found)):
        rows: dict[tuple[str, str] | None, list[Json]] = {}
        for message in found:
            rows.setdefault(owner_of(message), []).append(message)
        return [Transcript(own, {**record, **dict(filter(None, [owner]))}) for owner, own in rows.items()]
    response = next((record[key] for key in _RESPONSES if messages_in(record.get(key))), None)
    reply = [{**message} for message in messages_in(response) or ()]
    if reply and "choices" in fields(response):
        reply[0] = {**unwrapped(reply[0]), "finish_reason": finish_reason(reply[0])}
        reply[:] = [{"model": fields(response).get("model"), "usage": fields(response).get("usage"), **reply[0]}]
    return [Transcript(found + reply, record)]


def spans_of(transcript: Transcript, digests: Digests, now: float) -> list[SeenSpan]:
    """Their times are places in the conversation, which has no clock."""
    spans: list[SeenSpan] = []
    results: list[Answered] = []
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
        reply = inner.get("id") if "stop_reason" in inner else inner.get("type") in _ITEMS
        if not reply or reply != open_reply:
            generation = Generation(
                short_name(transcript.record.get("model")), short_name(inner.get("model")), calls=[]
            )
            spans.append(SeenSpan(f"{place:016x}", _ROOT, place, place, Kind.MODEL.value, generation=generation))
            spans[-1].results, results, open_reply = results, [], reply
        reason = finish_reason(message).lower()
        generation.calls = [*(generation.calls or ()), *map(digests.asked, said.calls)]
        generation.bad_ending = BAD_ENDINGS.get(reason)
        generation.usage = (
            _usage(fields(inner.get("usage") or inner.get("usage_metadata")), generation.served, now)
            or generation.usage
        )
        is_closed = generation.bad_ending is not None or (reason in PLAIN_ENDINGS and not generation.calls)
    end = len(transcript.messages) + 2
    if refusal := _refusal(transcript.record, end):
        refusal.results, results, is_closed = results, [], True
        spans.append(refusal)
    label = short_name(transcript.record.get("agent")) or "transcript"
    return [
        SeenSpan(_ROOT, None, 1, end if is_closed else None, Kind.AGENT.value, label=label, results=results),
        *spans,
    ]


def _refusal(record: Json, place: int) -> SeenSpan | None:
    """In a log of requests: the provider's error in place of its reply."""
    response = fields(record.get("response"))
    if type(error := response.get("error") or fields(response.get("body")).get("error")) is not dict:
        return None
    status = count(record.get("status_code") or response.get("status_code"))
    status = status if status and 400 <= status < 600 else None
    failure = provider_failure(
        status, "", text(error.get("message"))[:4000], text(error.get("code") or error.get("type"))
    )
    asked = Generation(short_name(record.get("model")))
    return SeenSpan(
        f"{place:016x}", _ROOT, place, place, Kind.MODEL, status=status, fault=Fault(failure=failure), generation=asked
    )


def _usage(given: Json, model: str | None, now: float) -> Usage | None:
    fresh = count(given.get("input_tokens", given.get("prompt_tokens")))
    if fresh is None:
        return None
    read, written = count(given.get("cache_read_input_tokens")), count(given.get("cache_creation_input_tokens"))
    output = count(given.get("output_tokens", given.get("completion_tokens")))
    usage = Usage(fresh + (read or 0) + (written or 0), output, read, written)
    details = fields(given.get("prompt_tokens_details") or given.get("input_tokens_details"))
    usage.cache_read_tokens = read or count(details.get("cached_tokens"))
    usage.cost_usd = cost_usd(usage, model, None, now) if model else None
    return usage
