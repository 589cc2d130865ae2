"""A conversation as any form gives it, content and all."""

import re
from collections import Counter
from typing import NamedTuple

from msgspec import Struct, field

from lasthop._ingest.digests import identifier
from lasthop._wire.conversation import ShownCall, utterance_of
from lasthop._wire.values import Json, amount, count, fields, objects

_IDS = ("id", "task_id", "trial", "conversation_id", "session_id", "thread_id", "custom_id", "run_id", "instance_id")
_TYPE_NAME = re.compile(r"[A-Za-z$_][\w.:/-]{0,39}", re.ASCII)


class LoggedError(NamedTuple):
    """What stands in the place of a reply."""

    message: str
    status: int | None = None
    code: str = ""


class Prompt(NamedTuple):
    """Someone asks for more, so whatever had ended goes on."""


class LoggedReply(Struct):
    """One model call."""

    served: object = None
    requested: object = None
    text: str = ""
    calls: list[ShownCall] = []
    reason: str = ""
    """Why it ended, in any provider's words."""
    usage: Json = {}
    """A message that has it in a provider's shape."""
    error: LoggedError | None = None


class LoggedResult(NamedTuple):
    shown: ShownCall
    was_not_run: bool = False
    """The form itself says so, as after a denial. Any other failure may have come after a write."""


class Closing(NamedTuple):
    """The form's own word on how the work ended. With no field set, it finished."""

    signal: str | None = None
    cause: str | None = None
    message: str = ""


class Delegated(NamedTuple):
    """A subagent's work. Its end is not the run's."""

    steps: "list[LoggedStep]"


LoggedStep = Prompt | LoggedReply | LoggedResult | Closing | Delegated


class Transcript(Struct):
    form: str
    id: str = ""
    """Of its content, so that it is the same run whatever file it comes in."""
    steps: list[LoggedStep] = []
    agent: object = None
    tags: dict[str, str] = {}
    tools: object = None
    """Those that the model was offered, in a provider's form."""
    unread: Counter[str] = field(default_factory=Counter)
    """The parts that were not understood, by their type."""
    is_partial: bool = False
    """It tells of work that it does not show, such as a subagent's in another file."""

    def skip(self, kind: object) -> None:
        self.unread[type_name(kind)] += 1

    def objects_in(self, listed: object, name: str) -> list[Json]:
        """Of a field that should be a list of objects. Whatever else it holds is unread."""
        found = objects(listed)
        if lost := len(listed) - len(found) if type(listed) is list else int(bool(listed)):
            self.unread[name] += lost
        return found


def type_name(kind: object) -> str:
    """It is stored and shown, so it must be no prose."""
    return identifier(kind) or "untyped" if type(kind) is str and _TYPE_NAME.fullmatch(kind) else "untyped"


def tags_in(record: Json, names: tuple[str, ...] = _IDS) -> dict[str, str]:
    return {key: value for key in names if (value := identifier(record.get(key))) and len(value) <= 100}


def call_of(call_id: object, tool: object, arguments: object) -> ShownCall:
    return ShownCall(_as_id(call_id), tool if type(tool) is str else "", arguments)


def result_of(call_id: object, content: object, *, is_error: bool = False, was_not_run: bool = False) -> LoggedResult:
    block = {"type": "tool_result", "id": _as_id(call_id), "content": content, "is_error": is_error or was_not_run}
    return LoggedResult(utterance_of({"content": [block]}).results[0], was_not_run)


def _as_id(given: object) -> str:
    return str(given) if type(given) in (str, int) else ""


def chat_usage(
    prompt: object, output: object, read: object = None, written: object = None, cost: object = None
) -> Json:
    """A form's own counts in the shape of a chat completion, where the prompt includes the cached tokens."""
    if not (count(prompt) or count(output)):
        return {}
    cached = {name: number for name, number in (("cached_tokens", read), ("cache_write_tokens", written)) if number}
    usage = {"prompt_tokens": prompt, "completion_tokens": output, "prompt_tokens_details": cached}
    return {"usage": usage | ({"cost": cost} if amount(cost) else {})}


def sum_of(counts: object, *names: str) -> int:
    return sum(count(fields(counts).get(name)) or 0 for name in names)
