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
    user_label: str = ""
    """For the notice, where `label` has a developer's words. A stored halt is known by `label`, so that one stays."""
    user_explanation: str = ""


_WAIT = "Wait a moment, then press Retry."
_AGAIN = "Press Retry."
_AGAIN_OR_ASK = "Press Retry. If it recurs, ask an administrator."
_DECIDE = "Decide whether the action that was held back should happen too."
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
        user_explanation="One request is larger than the model provider accepts.",
    ),
    Cause.CONTEXT_OVERFLOW: CauseInfo(
        "context window exceeded",
        Retry.AFTER_CHANGE,
        "The conversation and its answer do not fit in the model's context window.",
        "Start a new conversation, or send less.",
        "Shorten the history, or use a model with a larger window.",
        user_label="the conversation is too long",
        user_explanation="The conversation and its answer are longer than the model can handle.",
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
        "The provider does not offer a model of this name.",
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
        user_label="the conversation is damaged",
        user_explanation="Parts of the conversation that was sent to the model are missing or do not fit together.",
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
        user_label="error on the way to the provider",
        user_explanation="Another server, between this application and the model provider, answered in its place.",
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
        user_label="reply cut off",
        user_explanation="The reply broke off while the model was asking for an action.",
    ),
    Cause.OUTPUT_TRUNCATED: CauseInfo(
        "output limit reached",
        Retry.AFTER_CHANGE,
        "The model ran out of output tokens before it had finished.",
        "Ask for a shorter answer.",
        "Raise the output token limit. If a cut reply is fine here, call run.finish() to count the run as finished.",
        user_explanation="The reply reached its length limit before it was finished.",
    ),
    Cause.INVALID_JSON: CauseInfo(
        "unusable JSON",
        Retry.REGENERATE,
        "The reply, or a tool call in it, is not valid.",
        _AGAIN,
        "If it recurs, simplify the tool's schema or use another model.",
        user_label="unusable reply",
        user_explanation="The model's reply, or a part of it, could not be read.",
    ),
    Cause.EMPTY_RESPONSE: CauseInfo(
        "empty reply",
        Retry.REGENERATE,
        "The reply lacks the text or tool call that it should hold.",
        _AGAIN,
        "If an empty reply is expected here, call run.finish() to count the run as finished.",
        user_explanation="The model's reply lacks the answer or action that it should hold.",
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
        "If healthy runs take this long, give lasthop.run() a larger deadline=.",
        user_label="time limit reached",
        user_explanation="This took longer than the application allows.",
    ),
    Cause.CANCELLED: CauseInfo(
        "cancelled",
        Retry.LATER,
        "The run was told to stop.",
        "Press Retry if you still want it.",
        "Retry it if it is still wanted.",
    ),
    Cause.CLIENT_DISCONNECTED: CauseInfo(
        "client disconnected",
        Retry.LATER,
        "Whoever was reading the stream went away. Stop was not pressed.",
        _AGAIN,
        "To keep the agent going when the page reloads, run it outside the HTTP request.",
        user_label="connection closed",
        user_explanation="The connection to the page closed. Stop was not pressed.",
    ),
    Cause.PROCESS_LOST: CauseInfo(
        "process lost",
        Retry.LATER,
        "The run never recorded an end. Its process was killed, is frozen or cannot reach the store.",
        _AGAIN,
        "Look for a crash, a deploy or an out-of-memory kill on its host.",
        user_label="lost contact with the agent",
        user_explanation="The agent went silent before it finished. Its server may have restarted.",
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
        user_label="an action could not be recorded",
        user_explanation="Each action must be recorded first. That failed, so this one was not carried out.",
    ),
    Cause.EFFECT_IN_DOUBT: CauseInfo(
        "a write is in doubt",
        Retry.AFTER_CHANGE,
        "An earlier write may or may not have happened, so no further write was made.",
        "Check whether it happened, and say so.",
        "To automate this check, give the tool a reconcile= function that looks the write up.",
        user_label="an action may or may not have happened",
        user_explanation="It was not known whether an earlier action had happened, so the agent went no further.",
    ),
    Cause.EFFECT_IN_FLIGHT: CauseInfo(
        "the same write is under way",
        Retry.LATER,
        "The same write is still running elsewhere, so it was not started again.",
        _WAIT,
        "If such writes are slow, raise LASTHOP_WRITE_WAIT, the seconds that a call waits for the other's result.",
        user_label="the same action is under way",
        user_explanation="The same action is still running elsewhere, so it was not started again.",
    ),
    Cause.RETRY_DIVERGED: CauseInfo(
        "the retry took another path",
        Retry.AFTER_CHANGE,
        "The agent asked for a new write without knowing of one that this task had already made.",
        _DECIDE,
        "If your code skips finished writes on purpose, pass their ids to run.account_for() first.",
        user_label="the agent asked for a different action",
        user_explanation="The agent asked for a new action without knowing of one that was already done.",
    ),
    Cause.REPEATED_WRITE: CauseInfo(
        "a write was repeated",
        Retry.AFTER_CHANGE,
        "The agent asked for the same write again after another one. That may be meant, or a loop.",
        "Decide whether the action that was held back should happen again.",
        "If this tool sets state or may repeat, declare it with repeatable=True.",
        user_label="an action was asked for again",
        user_explanation="The agent asked for the same action again after another one. That may be a mistake.",
    ),
    Cause.KEY_CONFLICT: CauseInfo(
        "same key, other arguments",
        Retry.AFTER_CHANGE,
        "A write that counts as the same one was already made, with different arguments.",
        _DECIDE,
        "If these are different writes, give the tool a key= that tells them apart.",
        user_label="already done, with other details",
        user_explanation="The agent asked for an action that was already done, but with different details.",
    ),
    Cause.RESULT_UNAVAILABLE: CauseInfo(
        "a write's result is gone",
        Retry.AFTER_CHANGE,
        "An earlier write's result is needed, and it has expired, was redacted or was never recorded.",
        ASK_ADMIN,
        "To avoid this, have the tool return plain data without secrets, and retry before that expires.",
        user_label="an action's result is missing",
        user_explanation="An earlier action was done. The agent needs its result, which was not kept in full.",
    ),
    Cause.REPLAY_DIVERGED: CauseInfo(
        "the replay diverged",
        Retry.AFTER_CHANGE,
        "The code did something that the recording does not hold.",
        ASK_ADMIN,
        "Replay the code that made the recording, or record the run again.",
        user_label="differs from the recording",
        user_explanation="This was a playback of earlier work, and the application did something else this time.",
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
        user_label="answer in the wrong form",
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
        user_explanation="The revision was never saved: a check afterwards found something else in its place.",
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
