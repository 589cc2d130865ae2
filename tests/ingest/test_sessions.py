"""The logs of Claude Code, Codex, Gemini CLI and pi, in the variants that their versions write."""

import itertools

import pytest

from tests.support.traces import import_text, lines_of, verdict_on, verdicts_on
from tests.support.verdicts import codes, statuses, unread, verdicts, writes

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("store")]
_numbers = itertools.count()


def claude(kind, content, more=None, **message):
    entry = {"type": kind, "uuid": f"u{next(_numbers)}", "parentUuid": None, "isSidechain": False, "sessionId": "s"}
    return entry | {"message": {"role": kind, "content": content, **message}} | (more or {})


def uses(tool, call_id="1", more=None, **message):
    return claude("assistant", [{"type": "tool_use", "id": call_id, "name": tool, "input": {}}], more, **message)


def gets(call_id="1", more=None):
    return claude("user", [{"type": "tool_result", "tool_use_id": call_id, "content": "ok"}], more)


def says(more=None, stop_reason="end_turn"):
    return claude("assistant", [{"type": "text", "text": "Done."}], more, stop_reason=stop_reason)


def fails(words, **more):
    content = [{"type": "text", "text": words}]
    return claude("assistant", content, {"isApiErrorMessage": True, **more}, model="<synthetic>")


def printed(entry, parent=None):
    return {"type": entry["type"], "message": entry["message"], "session_id": "s", "parent_tool_use_id": parent}


def outcome(subtype, **more):
    return {"type": "result", "subtype": subtype, "session_id": "s", **more}


ASKS, SIDE = claude("user", "Go."), {"isSidechain": True, "agentId": "a1"}
WROTE = ["done"], "may_duplicate"
CLAUDE_CODE = {
    "bookkeeping": (
        [
            {"type": "permission-mode", "sessionId": "s"},
            {"type": "api-request-blob", "sessionId": "s", "message": ASKS["message"]},
            {"type": "file-history-snapshot", "snapshot": {}},
            *(ASKS, {"type": "attachment", "uuid": "x"}, uses("Read"), gets(), says()),
            claude("user", "<command-name>/exit</command-name>"),
            claude("assistant", "No response requested.", model="<synthetic>"),
            {"type": "last-prompt", "sessionId": "s"},
        ],
        ("finished", 2, [], "safe"),
    ),
    "one reply on several lines": (
        [ASKS, uses("Read", id="m"), gets(), uses("create_bill", "2", id="m"), gets("2"), says()],
        ("finished", 2, *WROTE),
    ),
    "no reason": ([ASKS, says(stop_reason=None)], ("unknown", 1, [], "unknown")),
    "no reason, but the turn's end": (
        [ASKS, says(stop_reason=None), {"type": "system", "subtype": "turn_duration"}],
        ("finished", 1, [], "safe"),
    ),
    "interrupted": (
        [ASKS, uses("create_bill"), claude("user", "[Request interrupted by user for tool use]")],
        ("cancelled", 1, ["in_doubt"], "unknown"),
    ),
    "a branch that was left": (
        [ASKS, uses("create_bill"), gets(), claude("user", "No."), says()],
        ("finished", 2, *WROTE),
    ),
    "an error that it got over": (
        [ASKS, fails("API Error: 500"), claude("user", "Go."), says()],
        ("finished", 2, [], "safe"),
    ),
    "a subagent that ends later": (
        [ASKS, uses("Task"), uses("create_bill", "2", SIDE), gets(), says(), gets("2", SIDE), fails("Oh.", **SIDE)],
        ("finished", 4, *WROTE),
    ),
    "a subagent's end is not the run's": ([ASKS, uses("Task"), says(SIDE)], ("unknown", 2, [], "unknown")),
    "a subagent in another file": ([ASKS, uses("Agent"), gets(), says()], ("finished", 2, [], "unknown")),
    "a subagent's own file": ([claude("user", "Go.", SIDE), says(SIDE)], ("finished", 1, [], "safe")),
    "the start is missing": ([says({"parentUuid": "earlier"})], ("finished", 1, [], "unknown")),
    "resumed": (
        [ASKS, ASKS, uses("create_bill"), gets(more={"uuid": "g"}), says({"sessionId": "new", "parentUuid": "g"})],
        ("finished", 2, *WROTE),
    ),
    "one read for each question": (
        [each for _ in range(3) for each in (claude("user", "Now?"), uses("Read"), gets(), says())],
        ("finished", 6, [], "safe"),
    ),
    "printed": (
        [
            {"type": "system", "subtype": "init", "session_id": "s"},
            *(printed(uses("Task")), printed(says(), "1"), printed(gets()), printed(says(stop_reason=None))),
            outcome("success"),
        ],
        ("finished", 3, [], "safe"),
    ),
    "out of turns": (
        [printed(uses("create_bill")), printed(gets()), outcome("error_max_turns", is_error=True)],
        ("budget_exceeded", 1, *WROTE),
    ),
    **{
        cause: ([ASKS, fails(words, **more)], (cause, 1, [], "safe"))
        for cause, words, more in (
            ("context_overflow", "Prompt is too long", {"error": "invalid_request"}),
            ("auth_invalid", "Invalid API key · Please run /login", {"error": "authentication_failed"}),
            ("quota_exhausted", "Credit balance is too low", {"error": "billing_error"}),
            ("rate_limited", "API Error: Rate limit reached", {"error": "rate_limit"}),
            ("connection_failed", "API Error: Connection error.", {"error": "unknown"}),
            ("provider_timeout", "Request timed out", {}),
            ("output_truncated", "API Error: The response was too long.", {"error": "max_output_tokens"}),
        )
    },
}


def codex(kind, wrapper="response_item", **payload):
    return {"timestamp": "2026-01-01T00:00:00Z", "type": wrapper, "payload": {"type": kind, **payload}}


def event(kind, **payload):
    return codex(kind, "event_msg", **payload)


def message(role, words, **more):
    return codex("message", role=role, content=[{"type": "input_text", "text": words}], **more)


def ran(output, kind="function_call"):
    return [
        codex(kind, name="create_bill", call_id="1", arguments="{}"),
        codex(f"{kind}_output", call_id="1", output=output),
    ]


OPENS = [{"type": "session_meta", "payload": {"id": "s"}}, event("task_started"), message("user", "Go.")]
ANSWERS, COMPLETE = message("assistant", "Done."), event("task_complete", last_agent_message="Done.")
DOUBTED = ["in_doubt"], "unknown"
CODEX = {
    "bookkeeping": (
        [
            *(OPENS[0], {"type": "session_meta", "payload": {"id": "parent"}}, *OPENS[1:], codex("reasoning")),
            {"type": "compacted", "payload": {"replacement_history": [ANSWERS["payload"]]}},
            *(codex("ghost_snapshot"), codex("web_search_call"), ANSWERS, event("agent_message"), COMPLETE),
        ],
        ("finished", 1, [], "safe"),
    ),
    "a patch": ([*OPENS, *ran("Success.", "custom_tool_call"), ANSWERS, COMPLETE], ("finished", 2, *WROTE)),
    "the earliest form": (
        [
            {"id": "s", "timestamp": "2025-08-01T00:00:00Z", "instructions": None},
            {"record_type": "state"},
            *(each["payload"] for each in (OPENS[2], *ran('{"output": "", "metadata": {"exit_code": 0}}'), ANSWERS)),
        ],
        ("unknown", 2, *WROTE),
    ),
    **{
        output: ([*OPENS, *ran(output), message("assistant", "No.", phase="final_answer")], ("finished", 2, *DOUBTED))
        for output in (
            '{"output": "", "metadata": {"exit_code": 2}}',
            "Exit code: 1\nWall time: 0 seconds\nOutput:\n",
            "Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 127\nOutput:\n",
        )
    },
    "denied": ([*OPENS, *ran("exec command rejected by user")], ("unknown", 1, ["failed"], "unknown")),
    "aborted": (
        [*OPENS, *ran("aborted by user after 2.0s"), event("turn_aborted"), message("user", "<turn_aborted>")],
        ("cancelled", 1, *DOUBTED),
    ),
    "an error that was not saved": (
        [*OPENS, *ran("ok"), event("task_complete", last_agent_message=None)],
        ("unknown", 1, *WROTE),
    ),
    "an error": (
        [*OPENS, event("task_complete", error={"message": "No room.", "codex_error_info": "context_window_exceeded"})],
        ("context_overflow", 1, [], "safe"),
    ),
    "a cut stream": (
        [*OPENS, event("error", message="stream disconnected before completion: timeout"), COMPLETE],
        ("stream_interrupted", 1, [], "safe"),
    ),
    "a tool's item that failed": (
        [*OPENS, event("item_completed", item={"type": "McpToolCall", "id": "1", "status": "failed"}), *ran("No.")],
        ("unknown", 1, *DOUBTED),
    ),
    "a call inside a script": (
        [*OPENS, event("mcp_tool_call_end", call_id="9"), ANSWERS, COMPLETE],
        ("finished", 1, [], "unknown"),
    ),
}


def gemini(kind, own_id, content="", **more):
    return {"id": own_id, "type": kind, "content": content, **({"model": "m"} if kind == "gemini" else {}), **more}


def called(status, **response):
    result = [{"functionResponse": {"id": "1", "response": response}}]
    return gemini("gemini", "g", toolCalls=[{"id": "1", "name": "create_bill", "status": status, "result": result}])


HEADED = [{"sessionId": "s", "projectHash": "p"}, gemini("user", "u", [{"text": "Go."}])]
GEMINI_CLI = {
    "a message that changes": (
        [
            *(*HEADED, gemini("gemini", "g"), {"$set": {"lastUpdated": "now"}}, called("success", output="ok")),
            gemini("user", "r", [{"functionResponse": {"id": "1", "response": {}}}]),
            *(gemini("gemini", "h", "Done."), gemini("info", "i", "An update is there.")),
        ],
        ("unknown", 2, *WROTE),
    ),
    "rewound and compressed": (
        [
            *(*HEADED, called("success", output="ok"), {"$rewindTo": "u"}),
            {"$set": {"messages": [{"id": "x", "type": "gemini", "content": [{"text": "Got it."}]}]}},
        ],
        ("unknown", 1, *WROTE),
    ),
    "a call with no record yet": (
        [*HEADED, {"id": "g", "type": "gemini", "content": [{"functionCall": {"id": "1", "name": "create_bill"}}]}],
        ("unknown", 1, *DOUBTED),
    ),
    "denied": (
        [
            *(*HEADED, called("cancelled", error="[Operation Cancelled] Reason: User denied execution.")),
            gemini("info", "i", "Request cancelled."),
        ],
        ("cancelled", 1, ["failed"], "unknown"),
    ),
    "waiting": ([*HEADED, called("awaiting_approval")], ("paused", 1, *DOUBTED)),
    "an error": (
        [*HEADED, gemini("error", "e", '[API Error: {"error": {"code": 503, "message": "The model is overloaded."}}]')],
        ("overloaded", 1, [], "safe"),
    ),
}


def pi(role, content="", kind="message", **more):
    return {"type": kind, "message": {"role": role, "content": content, **more}}


STARTS = [{"type": "session", "id": "s", "cwd": "/"}, pi("user", "Go.")]
CALL = [{"type": "toolCall", "id": "1", "name": "create_bill", "arguments": {}}]
PI = {
    "bookkeeping": (
        [
            *(*STARTS, {"type": "model_change"}, {"type": "compaction"}, {"type": "custom", "data": {}}),
            *(pi("assistant", [{"type": "thinking"}], stopReason="stop"), pi("bashExecution"), {"type": "label"}),
        ],
        ("finished", 1, [], "safe"),
    ),
    "aborted": ([*STARTS, pi("assistant", CALL, stopReason="aborted")], ("cancelled", 1, [], "safe")),
    "an error": (
        [*STARTS, pi("assistant", [], stopReason="error", errorMessage="429 Rate limit reached.")],
        ("rate_limited", 1, [], "safe"),
    ),
    "no header": ([STARTS[1], pi("assistant", api="chat", stopReason="stop")], ("finished", 1, [], "unknown")),
    "cut": ([*STARTS, pi("assistant", [], stopReason="length")], ("output_truncated", 1, [], "safe")),
    "events": (
        [
            *(STARTS[0], *(pi("assistant", CALL, f"message_{when}") for when in ("start", "update", "end"))),
            *(pi("toolResult", "ok", "message_end", toolCallId="1"), {"type": "agent_end", "messages": [ASKS]}),
        ],
        ("unknown", 1, *WROTE),
    ),
    "bare messages": (
        [each["message"] for each in (STARTS[1], pi("assistant", CALL), pi("toolResult", "ok", toolCallId="1"))],
        ("unknown", 1, *WROTE),
    ),
}
FORMS = {"claude-code": CLAUDE_CODE, "codex": CODEX, "gemini-cli": GEMINI_CLI, "pi": PI}
"""Each case has its entries; and its cause or state, turns, writes and safety."""


@pytest.mark.parametrize("form", FORMS)
def test_the_variants_of_a_session(form):
    found = verdicts_on([lines_of(entries) for entries, _ in FORMS[form].values()])
    for (name, (_, expected)), verdict in zip(FORMS[form].items(), found, strict=True):
        assert (
            verdict.cause or verdict.state,
            len(verdict.turns),
            writes(verdict),
            verdict.retry_safety,
        ) == expected, name
        findings = ["context_over_limit"] if verdict.cause == "context_overflow" else []
        assert (verdict.source, unread(verdict), codes(verdict)) == (form, [], findings), name


def test_a_loop_within_one_question_is_found():
    verdict = verdict_on(lines_of([ASKS, *(each for _ in range(3) for each in (uses("Read"), gets()))]))
    assert (codes(verdict), statuses(verdict)) == (["tool_loop"], ["ok"] * 3)


def test_tokens_count_once_and_with_the_cached_ones():
    def used(total):
        last = {"input_tokens": 100, "cached_input_tokens": 90, "output_tokens": 5}
        return event("token_count", info={"last_token_usage": last, "total_token_usage": {"input_tokens": total}})

    anthropics = {"input_tokens": 20, "cache_read_input_tokens": 180, "output_tokens": 10}
    call, output = ran("ok")
    for entries in (
        [ASKS, uses("Read", id="m", usage=anthropics), uses("Read", "2", id="m", usage=anthropics)],
        [*OPENS, call, used(100), output, used(100), ANSWERS, used(200)],
        [*OPENS, used(100), call, output, used(200), ANSWERS],
        [*HEADED, gemini("gemini", "g", tokens={"input": 200, "cached": 50, "output": 4, "thoughts": 6})],
        [*STARTS, pi("assistant", usage={"input": 20, "cacheRead": 100, "cacheWrite": 80, "output": 10})],
    ):
        assert import_text(lines_of(entries)) == []
    assert [(each.usage.input_tokens, each.usage.output_tokens) for each in verdicts()] == [(200, 10)] * 5


def test_sessions_in_one_file_are_runs_of_their_own():
    other = {"sessionId": "t"}
    entries = [ASKS, claude("user", "Go.", other), says(), fails("API Error: 529", **other), *OPENS, ANSWERS, *STARTS]
    assert import_text(lines_of([*entries, {**STARTS[0], "id": "t"}, STARTS[1]])) == []
    assert [(each.source, each.tags["session_id"], each.state) for each in verdicts()] == [
        *(("claude-code", "s", "finished"), ("claude-code", "t", "stopped"), ("codex", "s", "unknown")),
        *(("pi", "s", "unknown"), ("pi", "t", "unknown")),
    ]


def test_an_entry_that_is_not_understood():
    cases = [
        ([{"type": "teleport", "sessionId": "s"}, ASKS, says()], "teleport"),
        ([ASKS, claude("assistant", [{"type": "robot_use"}]), says()], "robot_use"),
        ([ASKS, {"Not": "an entry."}, says()], "untyped"),
        ([*OPENS, codex("robot_call"), ANSWERS, COMPLETE], "robot_call"),
        ([*OPENS, ANSWERS, COMPLETE, event("turn_exploded")], "turn_exploded"),
        ([*HEADED, called("teleported")], "teleported"),
        ([*STARTS, pi("robot"), pi("assistant", stopReason="stop")], "robot"),
        ([*STARTS, {"type": "Bill Acme, please."}, pi("assistant", stopReason="stop")], "untyped"),
    ]
    found = verdicts_on([lines_of(entries) for entries, _ in cases])
    assert [unread(verdict) for verdict in found] == [[kind] for _, kind in cases]
    assert {(verdict.state, verdict.retry_safety) for verdict in found} == {("unknown", "unknown")}


def test_a_session_that_went_on_after_its_answer_or_lacks_an_entry_shows_no_end_or_no_safety():
    pis = {"role": "assistant", "content": "Done.", "api": "chat", "stopReason": "stop"}
    final = {"type": "message", "role": "assistant", "phase": "final_answer", "content": "Done."}
    logs = [
        [ASKS, says(), claude("user", "<command-message>deploy</command-message>")],
        [ASKS, says(), {"type": "system", "subtype": "api_error", "isSidechain": False}],
        [{"type": "session", "id": "s", "cwd": "/"}, {"type": "message_end", "message": pis}, {"type": "turn_start"}],
        [
            {"type": "session_meta", "payload": {"id": "s"}},
            {"type": "response_item", "payload": final},
            {"type": "event_msg", "payload": {"type": "user_message", "message": "<task>Bill.</task>"}},
        ],
        [ASKS, says({"parentUuid": "gone"})],
    ]
    found = [(each.state, each.retry_safety) for each in verdicts_on(list(map(lines_of, logs)))]
    assert found == [*[("unknown", "unknown")] * 4, ("finished", "unknown")]
