"""Every ending and error code in the installed SDKs' types. A new value fails here until it is judged."""

import json
from typing import get_args

import botocore.session
import pytest
from anthropic.types import StopReason
from anthropic.types.beta import BetaStopReason
from anthropic.types.shared import ErrorType
from google.genai import types as gemini
from google.genai._gaos.types.interactions.interaction import InteractionStatus
from openai.types.chat.chat_completion import Choice
from openai.types.responses import ResponseError, ResponseStatus
from openai.types.responses.response import IncompleteDetails

from lasthop._wire.reader import ReplyReader
from lasthop._wire.request import Api, ModelRequest

BEDROCK = botocore.session.get_session().get_service_model("bedrock-runtime")
SAID = [{"type": "text", "text": "Hello."}]
OUTPUT = [{"type": "message", "content": [{"type": "output_text", "text": "Hello."}]}]
FILTERED, TRUNCATED = "content_filtered after_change", "output_truncated after_change"
BROKEN, INVALID = "invalid_json regenerate", "invalid_request after_change"
EMPTY = "empty_response regenerate"


def words(literal):
    return [word for each in get_args(literal) for word in ([each] if isinstance(each, str) else words(each))]


def field(model, name):
    return words(model.model_fields[name].annotation)


ENUMERATIONS = {
    "chat": (
        Api.OPENAI_CHAT,
        field(Choice, "finish_reason"),
        lambda word: {"choices": [{"message": {"content": "Hello."}, "finish_reason": word}]},
        {"ok": "stop", TRUNCATED: "length", FILTERED: "content_filter", EMPTY: "tool_calls function_call"},
    ),
    "responses' status": (
        Api.OPENAI_RESPONSES,
        words(ResponseStatus),
        lambda word: {"status": word, "output": OUTPUT},
        {
            "ok": "completed in_progress queued",
            "provider_error later": "failed",
            "stream_interrupted regenerate": "cancelled",
            TRUNCATED: "incomplete",
        },
    ),
    "responses' reason": (
        Api.OPENAI_RESPONSES,
        field(IncompleteDetails, "reason"),
        lambda word: {"status": "incomplete", "incomplete_details": {"reason": word}, "output": OUTPUT},
        {
            "ok": "steered",
            TRUNCATED: "max_output_tokens max_messages reasoning_deadline_exceeded",
            FILTERED: "content_filter",
        },
    ),
    "responses' error": (
        Api.OPENAI_RESPONSES,
        field(ResponseError, "code"),
        lambda word: {"status": "failed", "error": {"code": word, "message": "No."}, "output": []},
        {
            "provider_error later": "server_error",
            "rate_limited later": "rate_limit_exceeded",
            "provider_timeout later": "vector_store_timeout",
            FILTERED: "bio_policy misalignment_policy_violation image_content_policy_violation",
            "request_too_large after_change": "image_too_large image_file_too_large",
            INVALID: "invalid_prompt data_residency_mismatch invalid_image invalid_image_format invalid_base64_image "
            "invalid_image_url image_too_small image_parse_error invalid_image_mode unsupported_image_media_type "
            "empty_image_file failed_to_download_image image_file_not_found",
        },
    ),
    "anthropic": (
        Api.ANTHROPIC,
        words(StopReason) + words(BetaStopReason),
        lambda word: {"content": SAID, "stop_reason": word},
        {
            "ok": "end_turn stop_sequence pause_turn compaction",
            TRUNCATED: "max_tokens",
            EMPTY: "tool_use",
            "refused after_change": "refusal",
            "context_overflow after_change": "model_context_window_exceeded",
            "schema_mismatch regenerate": "schema_enforcement_failed",
            "provider_timeout later": "server_timeout",
        },
    ),
    "anthropic's error": (
        Api.ANTHROPIC,
        words(ErrorType),
        lambda word: {"type": "error", "error": {"type": word, "message": "No."}},
        {
            INVALID: "invalid_request_error not_found_error "
            "memory_precondition_failed_error memory_path_conflict_error",
            "auth_invalid never": "authentication_error",
            "quota_exhausted never": "billing_error",
            "permission_denied never": "permission_error",
            "rate_limited later": "rate_limit_error",
            "provider_timeout later": "timeout_error",
            "provider_error later": "api_error conflict_error",
            "overloaded later": "overloaded_error",
        },
    ),
    "gemini": (
        Api.GEMINI,
        [each.value for each in gemini.FinishReason],
        lambda word: {"candidates": [{"content": {"parts": [{"text": "Hello."}]}, "finishReason": word}]},
        {
            "ok": "FINISH_REASON_UNSPECIFIED STOP CONTINUATION",
            TRUNCATED: "MAX_TOKENS",
            FILTERED: "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII IMAGE_SAFETY ESCALATION "
            "IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION MODEL_ARMOR",
            BROKEN: "MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS MALFORMED_RESPONSE",
            "provider_error later": "OTHER IMAGE_OTHER",
            EMPTY: "NO_IMAGE",
            "history_malformed after_change": "MISSING_THOUGHT_SIGNATURE",
            "permission_denied never": "PUP_LIMITED_DISABLED",
        },
    ),
    "gemini's blocked prompt": (
        Api.GEMINI,
        [each.value for each in gemini.BlockedReason],
        lambda word: {"promptFeedback": {"blockReason": word}},
        {
            EMPTY: "BLOCKED_REASON_UNSPECIFIED",
            FILTERED: "SAFETY OTHER BLOCKLIST PROHIBITED_CONTENT IMAGE_SAFETY MODEL_ARMOR JAILBREAK",
        },
    ),
    "interactions": (
        Api.INTERACTIONS,
        words(InteractionStatus),
        lambda word: {"status": word, "steps": [{"type": "model_output", "content": SAID}]},
        {
            "ok": "in_progress queued requires_action completed idle requires_continuation",
            "provider_error later": "failed",
            "stream_interrupted regenerate": "cancelled",
            TRUNCATED: "incomplete budget_exceeded",
        },
    ),
    "bedrock": (
        Api.BEDROCK,
        BEDROCK.shape_for("StopReason").enum,
        lambda word: {"output": {"message": {"content": [{"text": "Hello."}]}}, "stopReason": word},
        {
            "ok": "end_turn stop_sequence",
            EMPTY: "tool_use",
            TRUNCATED: "max_tokens",
            FILTERED: "guardrail_intervened content_filtered",
            BROKEN: "malformed_model_output malformed_tool_use",
            "context_overflow after_change": "model_context_window_exceeded",
        },
    ),
}


def reading_of(api, body):
    reader = ReplyReader(ModelRequest(api), {}, limit=2**20)
    reader.feed(json.dumps(body).encode())
    failure = reader.judge().failure
    if failure is None:
        return "not known" if reader.reply.has_unknown_ending else "ok"
    return f"{failure.cause} {failure.retry}"


@pytest.mark.parametrize("name", ENUMERATIONS)
def test_each_value_that_an_sdk_lists_is_read_rightly(name):
    api, listed, body_with, readings = ENUMERATIONS[name]
    expected = {word: reading for reading, several in readings.items() for word in several.split()}
    assert {word: reading_of(api, body_with(word)) for word in listed} == expected


@pytest.mark.parametrize("name", ["chat", "responses' status", "anthropic", "gemini", "interactions", "bedrock"])
def test_an_ending_that_no_sdk_lists_is_not_taken_for_a_good_one(name):
    api, _, body_with, _ = ENUMERATIONS[name]
    assert reading_of(api, body_with("solar_flare")) == "not known"
