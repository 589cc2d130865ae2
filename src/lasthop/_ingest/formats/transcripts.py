"""Finds the conversations in a record, in OpenAI's or Anthropic's form."""

import hashlib
from typing import Any, NamedTuple

from lasthop._ingest.digests import canonical, identifier
from lasthop._ingest.messages import finish_reason, is_message, messages_in, unwrapped
from lasthop._ingest.spans import Broken
from lasthop._wire.values import Json, fields, objects

_IDS = ("id", "task_id", "trial", "conversation_id", "session_id", "thread_id", "custom_id", "run_id", "instance_id")
_USUAL_KEYS = ("messages", "traj", "trajectory", "conversation", "history", "input", "prompt")
_RESPONSES = ("response", "output", "completion")
_OWNERS = ("session_id", "sessionId", "conversation_id", "thread_id", "chat_id")
_REQUESTS = ("request", "body")
_ROLES = (None, "user", "assistant", "system", "developer", "model", "tool", "function")
_SAYINGS = ("content", "parts", "tool_calls", "function_call", "type")

Owner = tuple[str, str]
"""The field and the id that say whose message it is."""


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
        return _transcripts_of(value, {})
    record = fields(value)
    lists = [key for key in record if _is_conversation(record[key])]
    # Without one of the usual keys, each list is a conversation, as in a map from ids.
    if keys := [key for key in _USUAL_KEYS if key in lists][:1] or lists:
        beside = {name: item for name, item in record.items() if name not in keys}
        return [transcript for key in keys for transcript in _transcripts_of(record[key], beside)]
    for key in _REQUESTS:
        if _is_conversation(fields(record.get(key)).get("messages")):
            return _transcripts_of(record[key]["messages"], {**record, key: None, "model": record[key].get("model")})
    return []


def owner_of(message: Json) -> Owner | None:
    """For a table with one message in each row."""
    return next(((key, str(message[key])) for key in _OWNERS if type(message.get(key)) in (str, int)), None)


def as_fields(owner: Owner | None) -> Json:
    return dict([owner] if owner else [])


def _is_conversation(value: object) -> bool:
    return type(value) is list and any(map(is_spoken, value[:5]))


def is_spoken(value: object) -> bool:
    """Stricter than `is_message`, since a row about a person has a role too."""
    message = unwrapped(fields(value))
    return is_message(message) and message.get("role") in _ROLES and any(key in message for key in _SAYINGS)


def _transcripts_of(messages: list[Any], record: Json) -> list[Transcript | Broken]:
    if len(found := objects(messages)) < len(messages):
        return [Broken("a conversation holds something that is not a message")]
    if not all(map(owner_of, found)):
        return [Transcript(found + _logged_reply(record), record)]
    rows: dict[Owner | None, list[Json]] = {}
    for message in found:
        rows.setdefault(owner_of(message), []).append(message)
    return [Transcript(own, record | as_fields(owner)) for owner, own in rows.items()]


def _logged_reply(record: Json) -> list[Json]:
    """A log of requests keeps the reply beside the messages that were sent."""
    response = next((record[key] for key in _RESPONSES if messages_in(record.get(key))), None)
    reply, body = messages_in(response) or [], fields(response)
    if not reply or "choices" not in body:
        return reply
    choice = {**unwrapped(reply[0]), "finish_reason": finish_reason(reply[0])}
    return [{"model": body.get("model"), "usage": body.get("usage"), **choice}]
