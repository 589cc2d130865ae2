"""`lasthop import`: formats, encodings, broken files and what is kept."""

import gzip
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

import lasthop
from lasthop._ingest import intake, json_records
from lasthop._ingest.detection import LAYOUT, items_in
from lasthop._ingest.spans import Broken
from tests.support.processes import LASTHOP, cli, cli_json
from tests.support.traces import RATE_LIMIT, Trace, billing_trace, calls, conversation, import_text, request_of, result
from tests.support.verdicts import codes, outline, statuses, verdicts

CHATS = [{"messages": conversation(number)} for number in range(3)]
LINES = [json.dumps(chat, ensure_ascii=False) for chat in CHATS]
CLEAN = "\n".join(LINES) + "\n"
ASKS = {"role": "user", "content": "Go."}
SAYS = {"role": "assistant", "content": "Done."}


def verdict_of(messages, **settings):
    assert import_text(json.dumps(messages), **settings) == []
    return verdicts()[-1]


@pytest.mark.starts_processes
def test_the_command_from_a_folder_to_the_run_to_open(store):
    Path("traces/old").mkdir(parents=True)
    stopped = billing_trace(RATE_LIMIT)
    Path("traces/a.json").write_text(json.dumps(request_of(stopped.spans + billing_trace().spans), indent=2))
    Path("traces/old/chats.jsonl.gz").write_bytes(gzip.compress(CLEAN.encode()))
    Path("traces/package.json").write_text('{"name": "app"}')
    Path("traces/notes.txt").write_text("Not a trace.")
    first = cli("import", "traces").stdout
    for part in (
        "Imported 5 runs from 2 files (otlp, transcript).",
        "3 unknown, 1 ",
        "provider_dispatch:rate_limited (1)",
        f"lasthop why {stopped.id}",
        "package.json",
        "--writes",
    ):
        assert part in first
    assert "Name the tools in LASTHOP_WRITES" in cli("why", stopped.id).stdout

    before = store.dump("lasthop_runs", "lasthop_facts", "lasthop_counters")
    again = cli_json("import", "traces")
    assert (again["runs"], again["new_runs"], again["open_first"][0]["run_id"]) == (5, 0, stopped.id)
    assert store.dump("lasthop_runs", "lasthop_facts", "lasthop_counters") == before

    assert cli_json("import", "traces", env={"LASTHOP_WRITES": "create_*"})["writes"] == {"done": 5}
    assert cli_json("import", "traces")["writes"] == {"done": 5}
    told = cli("why", stopped.id).stdout
    for part in ("Already done: create_bill", "Rate limit reached", "Read from a.json:", "a retry may repeat"):
        assert part in told
    assert "is unknown: nothing shows how it ended" in cli("why", "transcript#1").stdout
    for command in (["cost", "--since", "9999d"], ["report"], ["why", "--questions"], ["doctor"]):
        assert "None" not in cli(*command).stdout
    assert "it was imported" in cli("replay", stopped.id, "--export", "tape.json", status=1).stderr


@pytest.mark.starts_processes
def test_standard_input_and_progress_on_a_terminal():
    ours, theirs = pty.openpty()
    done = subprocess.run(
        [LASTHOP, "import", "-", "--json", "--agent", "support"],
        input=gzip.compress(CLEAN.encode("utf-16")),
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    assert b"Reading" in os.read(ours, 10_000)
    os.close(ours)
    assert (done.returncode, json.loads(done.stdout)["new_runs"]) == (0, 3)
    assert [run["agent"] for run in cli_json("runs")] == ["support"] * 3


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.encode("utf-8-sig"),
        *(CLEAN.encode(encoding) for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n \n" + CLEAN.replace("\n", "\n\n\t\n"),
        CLEAN.replace("\n", "\n\ufeff"),
        CLEAN.strip(),
        json.dumps(CHATS),
        json.dumps(CHATS, indent=1, sort_keys=True).replace("\n", "\r\n"),
        json.dumps(CHATS, indent=0),
        "[" + ",\n".join(LINES) + "]",
        "[\n" + ",\n".join(LINES) + "\n]\n",
        json.dumps({"count": 3, "data": CHATS, "next": None}, indent=2),
        json.dumps({"count": 3, "anything": CHATS}) + "\n",
        json.dumps([chat["messages"] for chat in CHATS], indent=2),
        "\n".join(json.dumps(chat["messages"]) for chat in CHATS),
        "\n".join(json.dumps({"traj": chat["messages"]}, indent=2) for chat in CHATS),
    ],
    ids=range(20),
)
def test_every_spelling_of_a_file_gives_the_same_runs(variant):
    assert import_text(variant) == []
    spelled = verdicts()
    assert import_text(CLEAN) == []
    assert verdicts() == spelled
    assert [statuses(verdict) for verdict in spelled] == [["ok"]] * 3


def test_one_conversation_may_be_bare_or_a_message_on_each_line():
    for text in (
        json.dumps(conversation()),
        json.dumps(conversation(), indent=2),
        "\n".join(map(json.dumps, conversation())),
        json.dumps({"data": conversation()}, indent=2),
    ):
        assert import_text(text) == []
        assert [len(verdict.turns) for verdict in verdicts()] == [2]


@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        (LINES[0][:40], "cut off"),
        (LINES[0][: LINES[0].index("}") + 2], "cut off"),
        ('{"messages": [', "cut off"),
        ('{"resourceSpans": [{"scopeSpans": [{"spans": [', "cut off"),
        ("{'messages': []}", "not valid JSON"),
        ("Traceback: not JSON", "not valid JSON"),
        ("\x00\x01", "not valid JSON"),
        ("42", "not a trace or a conversation"),
        ('{"messages": "none"}', "not a trace or a conversation"),
        (json.dumps({"messages": [ASKS, 7]}), "not a message"),
        ('{"a": ' + "[" * 300 + "]" * 300 + "}", "deeper than 200"),
        ('{"a": ' + "[" * 500_000, "deeper than 200"),
        ("[" * 5000 + "]" * 5000, "deeper than 200"),
        ('{"a": ' + "9" * 5000 + "}", "number that is too long"),
        (json.dumps(request_of([{"traceId": "zz"}])), "no valid trace id"),
    ],
    ids=range(15),
)
def test_a_broken_line_is_reported_and_the_rest_is_imported(broken, reason, place):
    (problem,) = import_text("\n".join([*LINES[:place], broken, *LINES[place:]]) + "\n")
    assert (problem.file, problem.line) == ("given.json", place + 1)
    assert reason in problem.reason
    assert len(verdicts()) == 3


def test_a_broken_item_of_an_indented_list_costs_only_itself():
    lines = json.dumps(CHATS, indent=2).splitlines()
    place = next(number for number, line in enumerate(lines) if "order 1" in line)
    lines[place] = lines[place].replace('"Bill', "Bill")
    (problem,) = import_text("\n".join(lines))
    assert (problem.line, len(verdicts())) == (place + 1, 2)

    trace = billing_trace()
    trace.spans[2]["startTimeUnixNano"] = "soon"
    text = json.dumps(request_of(trace.spans), indent=2)
    (problem,) = import_text(text)
    assert trace.spans[2]["spanId"] in text.splitlines()[problem.line + 1]
    assert len(lasthop.why(trace.id).turns) == 2


def test_a_file_that_is_cut_off_keeps_what_came_before():
    many = [{"messages": conversation(number)} for number in range(400)]
    for cut in (json.dumps(many)[:-50].encode(), gzip.compress("\n".join(map(json.dumps, many)).encode())[:-30]):
        assert "cut off" in import_text(cut)[-1].reason
    assert len(verdicts()) == 399


@pytest.mark.starts_processes
def test_the_exit_status_and_the_words_for_what_cannot_be_read():
    Path("some.jsonl").write_text(f"{LINES[0]}\n{{oops\x1b[2J\n{LINES[1]}\n")
    done = cli("import", "some.jsonl", "missing.json", status=1)
    assert "Imported 2 runs" in done.stdout
    assert [line.partition(": ")[0] for line in done.stderr.splitlines()] == ["some.jsonl:2", "missing.json", "lasthop"]
    Path("empty").mkdir()
    assert "holds no file" in cli("import", "empty", status=1).stderr
    for content in (b"", b"a,b\n1,2\n" * 9000, b'{"users": [{"role": "admin"}]}', os.urandom(5000), b"[]"):
        Path("other").write_bytes(content)
        (told, _) = cli("import", "other", status=1).stderr.splitlines()
        assert "Expected JSON or JSON Lines: OTLP" in told


def test_the_limits_on_size(monkeypatch):
    huge = json.dumps({"messages": [{"role": "user", "content": "x" * json_records.MAX_RECORD_BYTES}]})
    (problem,) = import_text(f"{huge}\n{CLEAN}")
    assert (problem.line, problem.reason, len(verdicts())) == (1, "a record is larger than 64 MiB", 3)
    monkeypatch.setattr(intake, "MAX_SPANS", 3)
    assert "more than 3 messages" in import_text(json.dumps(conversation(9)))[0].reason


@settings(max_examples=60)
@given(st.integers(1, 300), st.sampled_from([None, 0, 2]), st.sampled_from(["\n", "\r\n"]))
def test_where_the_pieces_of_a_file_end_makes_no_difference(size, indent, line_end):
    documents = [request_of(billing_trace().spans), CHATS, {"data": CHATS}]
    text = "\n".join(json.dumps(each, indent=indent) for each in documents).replace("\n", line_end)
    pieces = (text[start : start + size] for start in range(0, len(text), size))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_records, "_WINDOW", size + 16)
        found = list(items_in(json_records.JsonRecords(lambda: next(pieces, ""), LAYOUT)))
    assert not [each for each in found if isinstance(each.item, Broken)]
    assert [each.source for each in found] == ["otlp"] * 4 + ["transcript"] * 6


def test_reused_ids_are_paired_in_order():
    messages = [
        *(ASKS, calls(("c", "search", {"q": 1}), ("c", "refund", {})), result("c", "[]"), result("c", "Error: no")),
        *(calls(("c", "refund", {"n": 2})), result("c", "ok"), calls(("d", "search", {}))),
    ]
    verdict = verdict_of(messages, writes="refund")
    assert statuses(verdict) == ["empty", "failed", "ok", "unknown"]
    assert [effect.status for effect in verdict.side_effects] == ["failed", "done"]
    assert (outline(verdict), codes(verdict)) == (("unknown", None, None), ["tool_error_as_data"])


def test_a_reused_id_does_not_answer_an_earlier_turns_call():
    messages = [ASKS, calls(("c", "refund", {})), calls(("c", "search", {})), result("c", "Error: not found")]
    assert [effect.status for effect in verdict_of(messages, writes="refund").side_effects] == ["in_doubt"]


ENDS = {**SAYS, "finish_reason": "stop"}


@pytest.mark.parametrize(
    ("messages", "status"),
    [
        ([{"type": "mcp_call", "name": "refund", "output": "ok"}], "in_doubt"),
        (
            [
                {
                    "role": "assistant",
                    "content": [{"type": "mcp_tool_use", "name": "refund"}, {"type": "mcp_tool_result"}],
                }
            ],
            "in_doubt",
        ),
        (
            [
                {"type": "ai", "content": "", "tool_calls": [{"name": "refund", "id": "1"}]},
                {"type": "tool", "tool_call_id": "1", "content": "ok"},
            ],
            "done",
        ),
        (
            [
                {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "1", "toolName": "refund"}]},
                {
                    "role": "tool",
                    "content": [
                        {"type": "tool-result", "toolCallId": "1", "output": {"type": "error-text", "value": "down"}}
                    ],
                },
            ],
            "in_doubt",
        ),
    ],
)
def test_writes_in_other_forms(messages, status):
    verdict = verdict_of([ASKS, *messages, ENDS], writes="refund", reads="*")
    assert ([effect.status for effect in verdict.side_effects], codes(verdict)) == ([status], [])
    assert verdict.retry_safety != "safe"


def test_a_log_of_requests_has_their_replies_and_errors():
    usage = {"prompt_tokens": 100, "completion_tokens": 5}
    answered = {"model": "gpt-4o", "usage": usage, "choices": [{"message": SAYS, "finish_reason": "stop"}]}
    verdict = verdict_of({"request": {"messages": [ASKS]}, "response": answered})
    assert (verdict.state, verdict.usage.input_tokens, verdict.turns[0].served_model) == ("finished", 100, "gpt-4o")
    refused = {"messages": [ASKS], "response": {"error": {"code": "insufficient_quota"}}, "status_code": 429}
    assert verdict_of(refused).cause == "quota_exhausted"
    assert statuses(verdict_of({"input": [ASKS], "output": [calls(("1", "refund", {}))]})) == ["unknown"]


def test_conversations_in_a_map_or_in_rows_are_runs_of_their_own():
    rows = [{"session_id": session, **message} for message in conversation() for session in "abc"]
    for text in (json.dumps(rows), "\n".join(map(json.dumps, rows))):
        assert import_text(text) == []
        assert [(each.tags, codes(each)) for each in verdicts()] == [({"session_id": id}, []) for id in "abc"]
    assert import_text(json.dumps({"one": conversation(1), "two": conversation(2)}, indent=1)) == []
    assert len(verdicts()) == 5


def test_anthropics_form():
    def uses(id):
        return {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "refund", "input": {"n": 1}}]}

    def answers(id, **more):
        content = [{"type": "text", "text": "Error: no"}]
        return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": content, **more}]}

    messages = [ASKS, uses("a"), answers("a", is_error=True), SAYS]
    verdict = verdict_of({"system": "Be brief.", "model": "claude", "messages": messages})
    assert (statuses(verdict), codes(verdict), verdict.turns[0].requested_model) == (["failed"], [], "claude")
    looped = verdict_of([ASKS, *(each for id in "abc" for each in (uses(id), answers(id)))])
    assert codes(looped) == ["tool_loop", "tool_error_as_data"]


def test_the_responses_form():
    asked = [{"type": "function_call", "call_id": id, "name": "search", "arguments": "{}"} for id in "ab"]
    answered = [{"type": "function_call_output", "call_id": id, "output": "[]"} for id in "ab"]
    verdict = verdict_of({"input": [ASKS, {"type": "reasoning"}, *asked, *answered, SAYS]})
    assert ([turn.tool_calls for turn in verdict.turns], statuses(verdict), codes(verdict)) == (
        [2, 0],
        ["empty"] * 2,
        [],
    )


@pytest.mark.parametrize("middle", [[calls(("1", "search", {})), ASKS], [result("9", "ok")]])
def test_a_call_or_a_result_without_the_other(middle):
    assert codes(verdict_of([ASKS, *middle, SAYS])) == ["orphaned_tool_call"]


@pytest.mark.parametrize(
    ("last", "ending"),
    [
        ([SAYS], ("unknown", None, None)),
        ([{**SAYS, "stop_reason": "end_turn"}], ("finished", None, None)),
        ([{**SAYS, "finish_reason": "stop"}, ASKS], ("unknown", None, None)),
        ([{**SAYS, "stop_reason": "max_tokens"}], ("stopped", "response_parse", "output_truncated")),
        ([{"role": "assistant", "content": "Error code: 429 - rate limited"}], ("unknown", None, None)),
    ],
)
def test_a_transcript_ends_only_where_it_says_so(last, ending):
    verdict = verdict_of([ASKS, *last])
    assert (outline(verdict), verdict.usage.input_tokens) == (ending, None)


def test_langfuses_errors_open_observations_and_cached_tokens():
    def observation(id, kind, **more):
        times = {"startTime": f"2026-01-01T00:00:0{id}Z", "endTime": f"2026-01-01T00:00:0{id}.5Z"}
        return {
            "id": str(id),
            "traceId": "t",
            "type": kind,
            "parentObservationId": "0" if id else None,
            **times,
            **more,
        }

    steps = [
        observation(1, "GENERATION", usageDetails={"input": 10, "input_cached_tokens": 90, "output": 5, "total": 105}),
        observation(2, "TOOL", name="refund", level="ERROR", statusMessage="It broke."),
        observation(3, "GENERATION", level="ERROR", statusMessage=RATE_LIMIT[1], usageDetails={"input": 0}),
    ]
    assert import_text(json.dumps({"id": "t", "observations": [observation(0, "SPAN", endTime=None), *steps]})) == []
    assert (verdicts()[0].state, statuses(verdicts()[0]), verdicts()[0].usage.input_tokens) == (
        "unknown",
        ["failed"],
        100,
    )
    assert import_text(json.dumps({"data": [observation(0, "SPAN", endTime="2026-01-01T00:00:09Z")]})) == []
    assert [verdict.cause for verdict in verdicts()] == ["rate_limited"]


def test_jaegers_errors():
    def tags(given):
        return [{"key": key, "value": value} for key, value in given.items()]

    span = {"traceID": "1234567890abcdef", "spanID": "0123456789abcdef", "startTime": 1.79e15, "duration": 5}
    span["tags"] = tags({"gen_ai.request.model": "m", "error": True})
    span["logs"] = [{"fields": tags({"event": "exception", "exception.type": RATE_LIMIT[0]})}]
    trace = {"spans": [{**span, "processID": "p"}], "processes": {"p": {"serviceName": "shop"}}}
    assert import_text(json.dumps({"data": [trace]}, indent=1)) == []
    verdict = lasthop.why("1234567890abcdef".zfill(32))
    assert (verdict.agent, verdict.cause) == ("shop", "rate_limited")


@pytest.mark.starts_processes
def test_no_content_is_kept_but_an_errors_message_and_that_expires(store):
    trace, secret = Trace(), "sk-abcdefghijklmnop1234"
    root = trace.span("Answer CANARY for the customer today", {"input.value": "CANARY", "session.id": "chat"})
    trace.chat(root, ("CANARY", "send", {"to": "CANARY"}), ("2", "Say CANARY, please!", {}))
    trace.tool(root, "send", "CANARY", "CANARY")
    trace.chat(root, error=("BadRequestError", f"Cannot read CANARY with {secret}"))
    trace.verdict(tape_days=0)
    import_text(json.dumps({"note": "CANARY", "messages": [ASKS, calls(("1", "a", "CANARY")), result("1", "CANARY")]}))
    assert "CANARY" not in store.dump()

    trace.verdict()
    assert "CANARY" in store.dump("lasthop_messages")
    assert secret not in store.dump()
    assert "CANARY" not in cli("report", trace.id).stdout
    lasthop.session("chat").forget()
    trace.verdict()
    assert "CANARY" not in store.dump()
    cli("prune", env={"LASTHOP_KEEP_DAYS": "0"})
    assert store.dump("lasthop_traces", "lasthop_runs", "lasthop_facts") == ""
