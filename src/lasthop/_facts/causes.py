"""What each cause is called, what it means and what to do about it."""

from typing import NamedTuple

from lasthop._facts.vocabulary import Cause, Retry


class CauseInfo(NamedTuple):
    label: str
    retry: Retry | None
    """The usual answer to "can a retry work?". A failure may know better; None is "not known"."""
    explanation: str
    user_step: str
    operator_step: str


_WAIT = "Wait a moment, then press Retry."
_AGAIN = "Press Retry."
_AGAIN_OR_ASK = "Press Retry. If it recurs, ask an administrator."
ASK_ADMIN = "Ask an administrator."

CAUSES: dict[str, CauseInfo] = {
    Cause.RATE_LIMITED: CauseInfo(
        "rate limited",
        Retry.LATER,
        "The model provider is limiting how fast this account may call it.",
        _WAIT,
        "If it recurs, lower concurrency or raise the account's rate limit.",
    ),
    Cause.OVERLOADED: CauseInfo(
        "provider overloaded",
        Retry.LATER,
        "The model provider is short of capacity. This account is not at fault.",
        _WAIT,
        "If it lasts, check the provider's status page or use another model.",
    ),
    Cause.QUOTA_EXHAUSTED: CauseInfo(
        "out of credit or quota",
        Retry.NEVER,
        "The account's credit, budget or allowance at the model provider is spent.",
        ASK_ADMIN,
        "Add credit or raise the quota at the provider.",
    ),
    Cause.REQUEST_TOO_LARGE: CauseInfo(
        "request too large",
        Retry.AFTER_CHANGE,
        "One request is larger than the provider accepts, in bytes or against a whole per-minute limit.",
        "Send less, or smaller attachments.",
        "Shrink the request, or raise the account's limit.",
    ),
    Cause.CONTEXT_OVERFLOW: CauseInfo(
        "context window exceeded",
        Retry.AFTER_CHANGE,
        "The conversation and its answer do not fit in the model's context window.",
        "Start a new conversation, or send less.",
        "Shorten the history, or use a model with a larger window.",
    ),
    Cause.AUTH_INVALID: CauseInfo(
        "credentials rejected",
        Retry.NEVER,
        "The model provider did not accept the API key or token.",
        ASK_ADMIN,
        "Set a valid API key, or renew the credentials.",
    ),
    Cause.PERMISSION_DENIED: CauseInfo(
        "permission denied",
        Retry.NEVER,
        "This account, project or region may not use the model.",
        ASK_ADMIN,
        "Get access to the model, or use one that the account may call.",
    ),
    Cause.MODEL_NOT_FOUND: CauseInfo(
        "model not found",
        Retry.AFTER_CHANGE,
        "The provider does not serve a model of this name.",
        ASK_ADMIN,
        "Check the model's name, and whether it was retired.",
    ),
    Cause.INVALID_REQUEST: CauseInfo(
        "invalid request",
        Retry.AFTER_CHANGE,
        "The provider rejected the request as it was sent.",
        ASK_ADMIN,
        "Fix the parameter or address that the provider's message names.",
    ),
    Cause.HISTORY_MALFORMED: CauseInfo(
        "malformed history",
        Retry.AFTER_CHANGE,
        "The conversation that was sent is inconsistent, such as a tool call without its result.",
        "Start a new conversation.",
        "Repair the history: keep each tool call with its result when you trim or save it.",
    ),
    Cause.CONTENT_FILTERED: CauseInfo(
        "blocked by a content filter",
        Retry.AFTER_CHANGE,
        "The provider's content filter blocked the request or the answer.",
        "Rephrase the request.",
        "Change the prompt, or review the provider's filter settings.",
    ),
    Cause.REFUSED: CauseInfo(
        "the model refused",
        Retry.AFTER_CHANGE,
        "The provider marked the reply as a refusal.",
        "Rephrase the request.",
        "Change the prompt, or use another model.",
    ),
    Cause.PROVIDER_ERROR: CauseInfo(
        "provider error",
        Retry.LATER,
        "The model provider failed while it handled the request.",
        _WAIT,
        "If it recurs, give the provider its request id from `lasthop report`.",
    ),
    Cause.GATEWAY_ERROR: CauseInfo(
        "gateway error",
        Retry.LATER,
        "A proxy or gateway answered in place of the model provider.",
        _WAIT,
        "Check the base URL and any proxy, gateway or firewall before the provider.",
    ),
    Cause.PROVIDER_TIMEOUT: CauseInfo(
        "provider timed out",
        Retry.LATER,
        "The model provider did not answer in time.",
        _WAIT,
        "If it recurs, raise the client's timeout or stream the reply.",
    ),
    Cause.STREAM_INTERRUPTED: CauseInfo(
        "reply cut off",
        Retry.REGENERATE,
        "The reply began and broke off before its end.",
        _AGAIN,
        "If it recurs, look for a proxy that closes long connections.",
    ),
    Cause.PARTIAL_TOOL_CALL: CauseInfo(
        "reply cut off in a tool call",
        Retry.REGENERATE,
        "The reply broke off inside a tool call, whose arguments cannot be trusted.",
        _AGAIN,
        "If it recurs, look for a proxy that closes long connections.",
    ),
    Cause.OUTPUT_TRUNCATED: CauseInfo(
        "output limit reached",
        Retry.AFTER_CHANGE,
        "The model ran out of output tokens before it had finished.",
        "Ask for a shorter answer.",
        "Raise the output token limit. If short text is intended, call run.finish().",
    ),
    Cause.INVALID_JSON: CauseInfo(
        "unusable JSON",
        Retry.REGENERATE,
        "The reply, or a tool call in it, is not valid.",
        _AGAIN,
        "If it recurs, simplify the tool's schema or use another model.",
    ),
    Cause.EMPTY_RESPONSE: CauseInfo(
        "empty reply",
        Retry.REGENERATE,
        "The reply lacks the text or tool call that it should hold.",
        _AGAIN,
        "If an empty reply is expected here, call run.finish().",
    ),
    Cause.UNEXPECTED_CONTENT: CauseInfo(
        "not a model reply",
        Retry.AFTER_CHANGE,
        "The server answered with something that is not a model's reply.",
        ASK_ADMIN,
        "Check the base URL; a missing /v1 often reaches a web page.",
    ),
    Cause.CONNECTION_FAILED: CauseInfo(
        "could not connect",
        Retry.LATER,
        "No connection to the model provider was made, so the request was never sent.",
        _WAIT,
        "Check the base URL, DNS, TLS and the network.",
    ),
    Cause.DEADLINE_EXCEEDED: CauseInfo(
        "deadline exceeded",
        Retry.LATER,
        "The application's own deadline for this run passed.",
        _AGAIN,
        "If healthy runs take this long, raise deadline=.",
    ),
    Cause.CANCELLED: CauseInfo(
        "cancelled",
        Retry.LATER,
        "The run was told to stop.",
        "Press Retry if you still want it.",
        "",
    ),
    Cause.CLIENT_DISCONNECTED: CauseInfo(
        "client disconnected",
        Retry.LATER,
        "Whoever was reading the stream went away. Stop was not pressed.",
        _AGAIN,
        "To outlive a reload, run the agent outside the request.",
    ),
    Cause.PROCESS_LOST: CauseInfo(
        "process lost",
        Retry.LATER,
        "The run never recorded an end. Its process was killed, is frozen or cannot reach the store.",
        _AGAIN,
        "Look for a crash, a deploy or an out-of-memory kill on its host.",
    ),
    Cause.APPLICATION_ERROR: CauseInfo(
        "application error",
        None,
        "The application's own code failed.",
        _AGAIN_OR_ASK,
        "Find the error in the application's logs.",
    ),
    Cause.TOOL_FAILED: CauseInfo(
        "tool failed",
        None,
        "One of the agent's tools failed.",
        _AGAIN_OR_ASK,
        "Check the tool and the system that it calls.",
    ),
    Cause.LEDGER_UNAVAILABLE: CauseInfo(
        "ledger unavailable",
        Retry.LATER,
        "A write could not be recorded beforehand, so it was not made.",
        _WAIT,
        "Run `lasthop doctor` to see what is wrong with the store.",
    ),
    Cause.EFFECT_IN_DOUBT: CauseInfo(
        "a write is in doubt",
        Retry.AFTER_CHANGE,
        "An earlier write may or may not have happened, so no further write was made.",
        "Check whether it happened, and say so.",
        "",
    ),
    Cause.EFFECT_IN_FLIGHT: CauseInfo(
        "the same write is under way",
        Retry.LATER,
        "The same write is still running elsewhere, so it was not started again.",
        _WAIT,
        "If such writes are slow, raise LASTHOP_WRITE_WAIT.",
    ),
    Cause.RETRY_DIVERGED: CauseInfo(
        "the retry took another path",
        Retry.AFTER_CHANGE,
        "The agent asked for a new write without knowing of one that this task had already made.",
        "Decide whether the held action should happen too.",
        "",
    ),
    Cause.REPEATED_WRITE: CauseInfo(
        "a write was repeated",
        Retry.AFTER_CHANGE,
        "The agent asked for the same write again after another one. That may be meant, or a loop.",
        "Decide whether the held action should happen again.",
        "If this tool sets state or may repeat, declare it with repeatable=True.",
    ),
    Cause.KEY_CONFLICT: CauseInfo(
        "same key, other arguments",
        Retry.AFTER_CHANGE,
        "A write with this key was already made, with different arguments.",
        "Decide whether the held action should happen too.",
        "",
    ),
    Cause.RESULT_UNAVAILABLE: CauseInfo(
        "a write's result is gone",
        Retry.AFTER_CHANGE,
        "An earlier write's result is needed, and it has expired, was redacted or was never recorded.",
        ASK_ADMIN,
        "",
    ),
    Cause.REPLAY_DIVERGED: CauseInfo(
        "the replay diverged",
        Retry.AFTER_CHANGE,
        "The code did something that the recording does not hold.",
        ASK_ADMIN,
        "Replay the code that made the recording, or record the run again.",
    ),
    Cause.BUDGET_EXCEEDED: CauseInfo(
        "budget exceeded",
        Retry.AFTER_CHANGE,
        "The task has used up what it may spend, so it was stopped before its next call.",
        "Ask for less at once, or ask an administrator.",
        "Look for a loop. If the work is real, retry with a larger budget: it counts over all attempts.",
    ),
    Cause.POLICY_VIOLATION: CauseInfo(
        "action not permitted",
        Retry.AFTER_CHANGE,
        "The agent asked for an action that its rules forbid, so it was stopped before that action.",
        ASK_ADMIN,
        "Change the prompt or the tools, or the policy if the action was right.",
    ),
    Cause.SCHEMA_MISMATCH: CauseInfo(
        "answer does not fit its schema",
        Retry.REGENERATE,
        "The model answered, but not in the form that the application requires.",
        _AGAIN,
        "The provider is not at fault. If it recurs, simplify the schema or make the prompt clearer.",
    ),
    Cause.REJECTED: CauseInfo(
        "answer rejected",
        Retry.REGENERATE,
        "An answer was written, but the application's own checks rejected it and nothing was published after that.",
        _AGAIN,
        "The provider is not at fault. Look at the validator, and at whether its feedback reaches the model.",
    ),
    Cause.READBACK_MISMATCH: CauseInfo(
        "revision never saved",
        None,
        "The revision was never saved: what was read back after the commit is something else.",
        _AGAIN_OR_ASK,
        "The model is not at fault. Check the code that saves the block, and any cache or replica behind the readback.",
    ),
    Cause.SEND_FAILED: CauseInfo(
        "answer not sent",
        None,
        "The answer was ready, but sending it failed.",
        "Reload to see whether the answer is there, or press Retry.",
        "The provider is not at fault. Check the connection to the client.",
    ),
    Cause.UNKNOWN: CauseInfo(
        "cause unknown",
        None,
        "What was recorded does not show why.",
        _AGAIN_OR_ASK,
        "Check the application's logs.",
    ),
}


def describe(cause: str | None) -> CauseInfo:
    return CAUSES.get(cause or Cause.UNKNOWN, CAUSES[Cause.UNKNOWN])
