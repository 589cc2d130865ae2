"""The parts of providers' messages that are read, or are known to change nothing. Any other may hide a call."""

import re
from collections.abc import Iterator

from lasthop._ingest.messages import CALL_PARTS, RESULT_PARTS, RUN_ELSEWHERE, decoded, unwrapped
from lasthop._ingest.transcript import type_name
from lasthop._wire.conversation import utterance_of
from lasthop._wire.values import Json, fields, objects, text

ROLES = ("user", "assistant", "system", "developer", "model", "tool", "function")
_READ = "message tool_use tool_result function_call function_call_output custom_tool_call custom_tool_call_output "
_SAID = (
    "text input_text output_text text-plain summary_text refusal reasoning reasoning_content reasoning_text thinking "
    "redacted_thinking redacted-reasoning thought model_output user_input function_result "
    "image image_url image_file input_image audio audio_url input_audio output_audio video video_url input_video "
    "file input_file document blob uri binary media image-url audio-url video-url document-url "
    "search_result source source-url source-document citation guard_content cache_point "
)
# The provider's own tools work in its sandbox. An approval, or a call that could not be parsed, runs nothing.
_HOSTED = (
    "server_tool_use server_tool_call server_tool_result server_tool_call_response container_upload "
    "web_search_tool_result web_fetch_tool_result code_execution_tool_result bash_code_execution_tool_result "
    "text_editor_code_execution_tool_result tool_search_tool_result advisor_tool_result mcp_tool_result "
    "web_search_call file_search_call code_interpreter_call image_generation_call tool_search_call tool_search_output "
    "clock_call clock_call_output video_read_call video_read_call_output video_metadata_call "
    "video_metadata_call_output executable_code code_execution_result program program_output "
    "mcp_approval_request mcp_approval_response tool-approval-request tool-approval-response invalid_tool_call "
)
_BOOKKEEPING = (
    "compaction compaction_trigger fallback mcp_list_tools mcp_tool_listing additional_tools tool_addition "
    "tool_removal tool_reference configuration_update current_time_reminder reasoning_deadline"
)
_TYPES = frozenset(
    (
        *(_READ + _SAID + _HOSTED + _BOOKKEEPING).split(),
        *(*CALL_PARTS, *RESULT_PARTS, *RUN_ELSEWHERE),
        *(f"{kind}_output" for kind in RUN_ELSEWHERE),
    )
)
# Gemini's and Bedrock's parts have no type, but one of these fields.
_FIELDS = re.compile(
    "text|thought(?:_?signature)?|function_?(?:call|response)|(?:inline|file)_?data|executable_?code"
    "|code_?execution_?result|tool(?:use|result|addition|removal)|image|document|video|audio|json|cachepoint"
    "|searchresult|(?:guard|reasoning|citations)content",
    re.IGNORECASE,
)
_HOLDS_CALLS = re.compile(
    "(?:tool|function)_?(?:calls?|uses?|invocations?|requests)|actions?|intermediate_?steps", re.IGNORECASE
)
_A_CALLS_TYPE = re.compile("(?:tool|function)[-_]?(?:call|use|invocation)", re.IGNORECASE)
_TYPE_FIELDS = ("type", "block_type", "content_type", "kind")
_NOT_WHAT_HAPPENED = frozenset({"tools", "functions", "invalid_tool_calls", "usage", "usage_metadata"})
_MAX_DEPTH = 5
# Agents that read calls from the model's text give it their results in the user's name.
_RESULT_AS_TEXT = re.compile(
    r"\s*(?:<(?:(?:tool|function)[_-](?:response|result|output)s?|observation|returncode)\b"
    r"|(?:observation|execution result|tool (?:result|output|response))(?: of \[\w+\])?:|\[\w+[^\n]{0,300}\] result:)",
    re.IGNORECASE,
)
_WRITTEN_RESULT = "result_as_text"


def is_known_type(kind: object) -> bool:
    return text(kind) in _TYPES or text(kind).startswith("data-")


def unread_in(message: Json, has_calls: bool) -> Iterator[str]:
    """The type of each part that is neither. `has_calls` says that calls were read from the message."""
    message = unwrapped(message)
    role = message.get("role")
    if role is None and not is_known_type(message.get("type")):
        yield type_name(message.get("type"))
    elif role is not None and role not in ROLES:
        yield type_name(role)
    elif role not in (None, "tool", "function"):  # a result may hold anything
        yield from unread_parts(message.get("parts"))
        yield from unread_parts(message.get("content"))
        if role in ("assistant", "model") and not has_calls:
            yield from fields_with_calls(message)
        elif role == "user" and _RESULT_AS_TEXT.match(utterance_of(message).text):
            yield _WRITTEN_RESULT


def fields_with_calls(holder: Json) -> Iterator[str]:
    """For a message or a record from which no call was read: those of its fields that hold one in some other form."""
    for key in sorted(holder.keys() - _NOT_WHAT_HAPPENED):
        value = decoded(holder[key]) if key == "content" else holder[key]
        is_an_answer = key == "content" and type(holder[key]) is str  # in JSON, it may have any keys
        if _holds_calls(key, value) or _has_a_call(value, _MAX_DEPTH, by_key=not is_an_answer):
            yield type_name(key)


def _has_a_call(value: object, depth: int, *, by_key: bool) -> bool:
    if not depth or type(value) not in (dict, list):
        return False
    if type(value) is list:
        return any(_has_a_call(item, depth - 1, by_key=by_key) for item in value)
    part = fields(value)
    if any(_A_CALLS_TYPE.fullmatch(text(part.get(key))) for key in _TYPE_FIELDS):
        return True
    return any(
        (by_key and not key.startswith("action") and _holds_calls(key, item))
        or _has_a_call(item, depth - 1, by_key=by_key)
        for key, item in part.items()
        if key not in _NOT_WHAT_HAPPENED
    )


def unread_parts(parts: object) -> Iterator[str]:
    for part in objects(parts):
        if part.get("type") is not None:
            if not is_known_type(part["type"]):
                yield type_name(part["type"])
        elif (named := [key for key in part if part[key] is not None]) and not any(map(_FIELDS.fullmatch, named)):
            yield type_name(named[0])


def _holds_calls(key: str, value: object) -> bool:
    is_a_setting = type(value) in (bool, int) or value in ("[]", "null", "auto", "none")
    return bool(value) and not is_a_setting and _HOLDS_CALLS.fullmatch(key) is not None
