"""A list of messages, bare or in a record, with the reply that a log keeps beside it."""

import hashlib
from typing import Any

from lasthop._facts.traces import AI_SDK, PI, PYDANTIC_AI, TRANSCRIPT
from lasthop._ingest.conversations import ai_sdk, chat, pi, pydantic_ai
from lasthop._ingest.digests import canonical
from lasthop._ingest.known_parts import ROLES, fields_with_calls
from lasthop._ingest.messages import finish_reason, is_message, messages_in, said_in, unwrapped
from lasthop._ingest.spans import Broken
from lasthop._ingest.transcript import LoggedError, LoggedReply, LoggedStep, Transcript, tags_in
from lasthop._wire.values import Json, count, fields, objects, text

_USUAL_KEYS = ("messages", "traj", "trajectory", "conversation", "history", "input", "prompt", "input_messages")
_REQUESTS = ("request", "body", "input", "inputs")
_RESPONSES = ("response", "output", "outputs", "completion", "result", "choices", "new_messages", "output_messages")
_BILLED = ("usage", "usageMetadata", "usage_metadata", "service_tier")
_SENT = ("messages", "contents", "input")
_BAD_STATUSES = ("error", "errored", "failed", "failure", "timeout", "cancelled", "canceled", "aborted")
_OWNERS = ("session_id", "sessionId", "conversation_id", "thread_id", "chat_id")
_SAYINGS = ("content", "parts", "tool_calls", "function_call", "type")
_FORMS = (
    (PYDANTIC_AI, pydantic_ai.is_marked, pydantic_ai.read),
    (AI_SDK, ai_sdk.is_marked, ai_sdk.read),
    (PI, pi.is_marked_message, pi.read),
)
"""One message with a form's mark decides for its whole list. Without any, it is in a provider's form."""

Owner = tuple[str, str]
"""The field and the id that say whose message it is."""


def transcripts_in(value: Any) -> list[Transcript | Broken]:
    if is_history(value):
        return _transcripts_of(value, {})
    record = fields(value)
    lists = [key for key in record if is_history(record[key])]
    if not (keys := [key for key in _USUAL_KEYS if key in lists][:1]):
        for key in _REQUESTS:
            request = {"messages": record[key]} if key in lists else fields(record.get(key))
            if sent := next(filter(is_history, map(request.get, _SENT)), None):
                found = _transcripts_of(sent, {**record, key: None, "model": request.get("model")})
                for each in found:
                    if isinstance(each, Transcript):
                        each.tools = each.tools or request.get("tools")
                return found
    # Without one of the usual keys, each list is a conversation, as in a map from ids.
    beside = {name: item for name, item in record.items() if name not in (keys or lists)}
    return [transcript for key in keys or lists for transcript in _transcripts_of(record[key], beside)]


def transcript_of(messages: list[Json], record: Json) -> Transcript:
    """`record` is what stands beside the messages."""
    digest = hashlib.sha256(canonical(record))
    for message in messages:
        digest.update(canonical(message))
    marked = ((form, read) for form, is_marked, read in _FORMS if any(map(is_marked, messages)))
    form, read = next(marked, (TRANSCRIPT, chat.read))
    transcript = Transcript(form, digest.hexdigest()[:32], agent=record.get("agent"), tags=tags_in(record))
    transcript.tools = record.get("tools")
    read(messages, transcript)
    _add_bill(transcript.steps, fields(_logged_response(record)))
    if error := _logged_error(record):
        transcript.steps.append(LoggedReply(error=error))
    elif record.get("error") or record.get("exception") or text(record.get("status")).lower() in _BAD_STATUSES:
        transcript.skip("error")  # it may be the run's, or a grader's
    if not any(isinstance(step, LoggedReply) and step.calls for step in transcript.steps):
        transcript.unread.update(fields_with_calls({key: record[key] for key in record if _tells_of_calls(key)}))
    for step in transcript.steps:
        if isinstance(step, LoggedReply):
            step.requested = record.get("model")
    return transcript


def _tells_of_calls(key: str) -> bool:
    """Other fields may hold what should have happened, as a benchmark's do."""
    return key in _RESPONSES or key in ("tool_calls", "toolCalls", "intermediate_steps", "intermediateSteps", "steps")


def owner_of(message: Json) -> Owner | None:
    """For a table with one message in each row."""
    return next(((key, str(message[key])) for key in _OWNERS if type(message.get(key)) in (str, int)), None)


def as_fields(owner: Owner | None) -> Json:
    return dict([owner] if owner else [])


def is_history(value: object) -> bool:
    return type(value) is list and any(map(is_spoken, value[:5]))


def is_spoken(value: object) -> bool:
    """Stricter than `is_message`, since a row about a person has a role too."""
    message = unwrapped(fields(value))
    if is_message(message) and message.get("role") in (None, *ROLES):
        return any(key in message for key in _SAYINGS)
    return pydantic_ai.is_marked(message) or pi.is_marked_message(message)


def _transcripts_of(messages: list[Any], record: Json) -> list[Transcript | Broken]:
    if len(found := objects(messages)) < len(messages):
        return [Broken("a conversation holds something that is not a message")]
    if not all(map(owner_of, found)):
        return [transcript_of(_with_logged_reply(found, record), record)]
    rows: dict[Owner | None, list[Json]] = {}
    for message in found:
        rows.setdefault(owner_of(message), []).append(message)
    return [transcript_of(own, record | as_fields(owner)) for owner, own in rows.items()]


def _logged_response(record: Json) -> object:
    """A log of requests keeps the reply beside the messages that were sent."""
    # A batch's result has the reply in its `body`.
    holders = (fields(record.get(key)).get("body") or record.get(key) for key in _RESPONSES)
    response = next(filter(messages_in, holders), None)
    if response is not None and response is record.get("choices"):  # the record is the reply itself
        return {key: record[key] for key in ("choices", "model", *_BILLED) if key in record}
    return response


def _with_logged_reply(sent: list[Json], record: Json) -> list[Json]:
    response = _logged_response(record)
    reply, body = messages_in(response) or [], fields(response)
    if reply and "choices" in body:
        choice = {**unwrapped(reply[0]), "finish_reason": finish_reason(reply[0])}
        return [*sent, {"model": body.get("model"), "usage": body.get("usage"), **choice}]
    if reply and "candidates" in body:
        return [*sent, reply[0]]
    return reply if _repeats(reply, sent) else sent + reply


def _add_bill(steps: list[LoggedStep], response: Json) -> None:
    """What a provider's response says around its messages."""
    last = next((step for step in reversed(steps) if isinstance(step, LoggedReply)), None)
    billed = {key: response[key] for key in _BILLED if key in response}
    if (
        last
        and billed
        and "role" not in response
        and not response.keys().isdisjoint(("choices", "candidates", "output"))
    ):
        last.served, last.usage = last.served or response.get("model") or response.get("modelVersion"), billed


def _repeats(output: list[Json], sent: list[Json]) -> bool:
    """A graph's output is its whole state, with the question in it."""

    def questions(messages: list[Json]) -> list[str]:
        return [said.text for said in map(said_in, messages) if said.text and not (said.is_assistants or said.results)]

    shown = questions(output)
    return bool(shown) and any(question in shown for question in questions(sent)[-1:])


def _logged_error(record: Json) -> LoggedError | None:
    """In a log of requests: the provider's status and error in place of its reply."""
    response = fields(record.get("response"))
    if type(error := response.get("error") or fields(response.get("body")).get("error")) is not dict:
        return None
    status = count(record.get("status_code") or response.get("status_code"))
    return LoggedError(text(error.get("message")), status, text(error.get("code") or error.get("type")))
