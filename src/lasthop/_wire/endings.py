"""The reasons that providers give for a reply's end. They borrow each other's words, so the tables serve them all."""

import re

from lasthop._facts.vocabulary import Cause
from lasthop._wire.values import by_word

BAD_ENDINGS = by_word(
    {
        Cause.OUTPUT_TRUNCATED: "length max_tokens max_output_tokens max_completion_tokens token_limit incomplete "
        "max_length max_messages reasoning_deadline_exceeded budget_exceeded",
        Cause.CONTEXT_OVERFLOW: "model_context_window_exceeded model_length context_length_exceeded error_limit",
        Cause.CONTENT_FILTERED: "content_filter content_filtered guardrail_intervened safety recitation blocklist "
        "prohibited_content spii image_safety image_prohibited_content image_recitation model_armor sensitive "
        "language error_toxic content-filter jailbreak escalation",
        Cause.PERMISSION_DENIED: "pup_limited_disabled",
        Cause.REFUSED: "refusal refused",
        Cause.EMPTY_RESPONSE: "no_image",
        Cause.INVALID_JSON: "malformed_function_call unexpected_tool_call malformed_tool_use malformed_model_output "
        "malformed_response too_many_tool_calls",
        Cause.SCHEMA_MISMATCH: "schema_enforcement_failed",
        Cause.HISTORY_MALFORMED: "missing_thought_signature",
        Cause.PROVIDER_ERROR: "error network_error server_error internal_error upstream_error failed abort aborted "
        "image_other",
        Cause.PROVIDER_TIMEOUT: "timeout server_timeout time_limit",
        Cause.STREAM_INTERRUPTED: "cancelled canceled user_cancel",
        Cause.OVERLOADED: "insufficient_system_resource overloaded engine_overloaded",
    }
)
PROMISES_A_CALL = frozenset({"tool_calls", "tool_call", "tool_use", "function_call"})
PAUSE = "pause_turn"
"""There is no answer unless the application sends the reply back."""
CONTINUED = frozenset({"continuation", "requires_continuation", "steered"})
"""Healthy. The provider's SDK, or its server, goes on with the reply by itself."""
MAY_BE_EMPTY = frozenset({"stop_sequence", "load", "unload", PAUSE, *CONTINUED})
_WHOLE = frozenset(
    {"stop", "end_turn", "end", "eos", "eos_token", "complete", "completed", "finish", "finished", "normal"}
    | {"stop_criteria_met", "compaction", "requires_action", "idle"}
)
KNOWN_ENDINGS = frozenset({*BAD_ENDINGS, *PROMISES_A_CALL, *MAY_BE_EMPTY, *_WHOLE})

_THOUGHT = re.compile(
    r"\s*(?:<((?:\w{1,10}:)?(?:think|thinking|thought))>.*?(?:</\1>|\Z)"
    r"|\[THINK\].*?(?:\[/THINK\]|\Z)|◁think▷.*?(?:◁/think▷|\Z))",
    re.DOTALL,
)


def is_only_thinking(text: str) -> bool:
    """Servers without a reasoning parser leave the model's thoughts in its text."""
    position = 0
    while thought := _THOUGHT.match(text, position):
        position = thought.end()
    rest = text[position:].strip()
    # Some chat templates open the thought themselves, so that the model only closes it.
    return not rest or (rest.endswith("</think>") and "<think>" not in rest and rest.count("</think>") == 1)
