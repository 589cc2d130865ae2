"""The forms in which other tools save a run, and what becomes of a part that is not understood."""

import copy
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from lasthop._cli import app
from tests.support.samples import IMPORTS, records_of
from tests.support.traces import TOOLS, Trace, import_paths, import_text, lines_of, verdict_on, verdicts_on
from tests.support.verdicts import codes, statuses, unread, verdicts, writes

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("store")]
EXPECTED = records_of("expected.json")
ASKS, ENDS = {"role": "user", "content": "Go."}, {"role": "assistant", "content": "Done.", "finish_reason": "stop"}


def essence(verdict):
    return verdict.state, len(verdict.turns), [(call.tool, call.status) for call in verdict.tool_calls], writes(verdict)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_form_however_it_is_saved(name):
    known, records = EXPECTED[name], records_of(name)
    verdict = verdict_on((IMPORTS / name).read_bytes())
    assert (len(verdict.turns), len(verdict.tool_calls)) == (known["turns"], known["tool_calls"])
    assert [call.tool for call in verdict.tool_calls if call.status != "ok"] == known["failed_calls"]
    assert verdict.state in ([known["state"]] if "state" in known else ["finished", "unknown"])
    assert (verdict.retry_safety, verdict.not_seen) == ("may_duplicate", [])
    for text in (
        lines_of(records if type(records) is list else [records]).replace("\n", "\r\n").encode("utf-16"),
        json.dumps(records, indent=2, sort_keys=True),
        json.dumps({"data": records}, indent=1),
    ):
        assert essence(verdict_on(text)) == essence(verdict)


def test_langsmiths_runs_inside_their_parent():
    root, *children = records_of("langsmith-runs.json")
    placed = ("trace_id", "parent_run_id", "dotted_order")
    nested = root | {"child_runs": [{key: run[key] for key in run if key not in placed} for run in children]}
    verdict = verdict_on(json.dumps(nested, indent=1, sort_keys=True))
    assert essence(verdict) == essence(verdict_on([root, *children]))


def test_a_langsmith_roots_messages_stand_in_until_its_children_come():
    root, *children = records_of("langsmith-runs.json")
    alone = verdict_on([root])
    assert (statuses(alone), [gap.kind for gap in alone.not_seen]) == (["ok", "ok", "failed"], ["unrecorded"])
    whole = verdict_on(children)
    assert (essence(whole), whole.not_seen, verdict_on([root])) == (essence(alone), [], whole)


def test_the_rows_of_phoenixs_data_frame():
    def row(number, kind, **attributes):
        ids = {"context.trace_id": "a" * 32, "context.span_id": f"{number:016}", "parent_id": f"{number > 1:016}"}
        times = {"start_time": 1_790_000_000_000 + number, "end_time": 1_790_000_000_010}
        columns = {f"attributes.llm.{name}": value for name, value in attributes.items()}
        return {"name": "shop", "span_kind": kind, "status_code": "OK", **ids, **times, **columns}

    call = {"tool_call.id": "1", "tool_call.function.name": "create_bill"}
    result = {"message": {"role": "tool", "tool_call_id": "1", "content": "ok"}}
    rows = [
        row(1, "CHAIN", model_name=None),
        row(2, "LLM", output_messages=[{"message.tool_calls": [call]}], token_count={"prompt": 7.0}),
        row(3, "LLM", input_messages=[result], output_messages=[{"message.role": "assistant"}]),
    ]
    verdict = verdict_on(lines_of(rows))
    assert (essence(verdict), verdict.turns[0].input_tokens) == (("finished", 2, [("create_bill", "ok")], ["done"]), 7)


def ui(*parts, **more):
    return [{"role": "user", "parts": [{"type": "text", "text": "Go."}]}, {"role": "assistant", "parts": parts, **more}]


def billing(state, **more):
    return {"type": "tool-create_bill", "toolCallId": "1", "state": state, **more}


TEXT = {"type": "text", "text": "Done."}
OLD_CALL = {"state": "result", "toolCallId": "1", "toolName": "create_bill", "args": {}, "result": "ok"}


def test_the_ai_sdks_messages():
    cases = [
        (ui({"type": "tool-invocation", "toolInvocation": OLD_CALL}, TEXT), ("unknown", 2, ["done"])),
        (ui(toolInvocations=[OLD_CALL], content="Done."), ("unknown", 2, ["done"])),
        (ui(billing("output-available", type="dynamic-tool", toolName="send_it", output=1)), ("unknown", 1, ["done"])),
        (ui(billing("output-available", output={"note": "Cut \ud83d"})), ("unknown", 1, ["done"])),
        (ui(billing("output-available", output="half", preliminary=True)), ("unknown", 1, ["in_doubt"])),
        (ui(billing("approval-requested")), ("paused", 1, ["in_doubt"])),
        (
            ui(billing("output-denied"), {"type": "data-tip"}, TEXT, metadata={"finishReason": "stop"}),
            ("finished", 2, ["failed"]),
        ),
    ]
    found = verdicts_on([json.dumps({"id": "chat", "messages": messages}) for messages, _ in cases])
    assert [(each.state, len(each.turns), writes(each)) for each in found] == [expected for _, expected in cases]
    assert [(each.source, each.not_seen) for each in found] == [("ai-sdk", [])] * len(cases)


def test_atifs_subagents_batches_and_copied_steps():
    def step(*tools, **result):
        calls = [{"tool_call_id": tool, "function_name": tool, "arguments": {}} for tool in tools]
        return {"source": "agent", "tool_calls": calls, "observation": {"results": [{"content": "ok", **result}]}}

    def trajectory(*steps, **more):
        return {"schema_version": "ATIF-v1.7", "agent": {"name": "shop"}, **more, "steps": steps}

    batch = step("create_bill", "send_email")
    helper = trajectory(
        batch | {"is_copied_context": True}, step("send_fax", extra={"is_error": True}), trajectory_id="h"
    )
    delegating = step("delegate", subagent_trajectory_ref=[{"trajectory_id": "h"}])
    verdict = verdict_on(json.dumps(trajectory(batch, delegating, subagent_trajectories=[helper]), indent=1))
    assert (len(verdict.turns), writes(verdict), verdict.not_seen) == (3, ["done", "done", "in_doubt"], [])
    assert import_text(json.dumps(trajectory(delegating))) == []
    assert [gap.kind for gap in verdicts()[-1].not_seen] == ["unrecorded"]
    assert "versions 1.x" in import_text(json.dumps(trajectory(batch, schema_version="ATIF-v2.0")))[0].reason


def test_a_log_of_inputs_and_outputs_is_one_run_for_each():
    for record in (
        {"input": {"messages": [ASKS]}, "output": {"messages": [ENDS]}},
        {"inputs": {"messages": [ASKS]}, "outputs": {"messages": [ASKS, ENDS]}},
        {"input": [ASKS, ENDS, ASKS], "output": [ASKS, ENDS, ASKS, ENDS]},
    ):
        assert import_text(json.dumps(record)) == []
    assert [(each.state, len(each.turns)) for each in verdicts()] == [("finished", 1), ("finished", 1), ("finished", 2)]


def test_an_unknown_tracers_spans_are_not_searched_for_messages():
    (problem,) = import_text(json.dumps([{"span_id": "1", "data": {"messages": [ASKS, ENDS]}}]))
    assert ("Expected JSON" in problem.reason, verdicts()) == (True, [])


@pytest.mark.parametrize("save", [json.dumps, lines_of])
def test_only_a_part_that_is_not_understood_keeps_a_run_from_finishing(save):
    cases = [
        ({"role": "assistant", "content": [{"type": "robot_use"}]}, ["robot_use"]),
        ({"role": "model", "parts": [{"robotCall": {}}]}, ["robotCall"]),
        ({"role": "assistant", "content": "", "toolCalls": [{"name": "create_bill"}]}, ["toolCalls"]),
        ({"role": "robot", "content": "Billed."}, ["robot"]),
        ({"type": "robot_event"}, ["robot_event"]),
        ({"role": "assistant", "content": [{"type": "redacted_thinking"}, {"type": "server_tool_use"}]}, []),
        ({"role": "model", "parts": [{"inlineData": {}, "function_call": None}], "tool_calls": []}, []),
        ({"type": "reasoning", "summary": []}, []),
    ]
    for (_, kinds), verdict in zip(
        cases, verdicts_on([save([ASKS, middle, ENDS]) for middle, _ in cases]), strict=True
    ):
        assert (unread(verdict), codes(verdict)) == (kinds, [])
        assert (verdict.state, verdict.retry_safety) == (("unknown", "unknown") if kinds else ("finished", "safe"))


def test_an_unknown_part_in_each_kind_of_file():
    typed, runs = copy.deepcopy(records_of("pydantic-ai.json")), records_of("langsmith-runs.json")
    typed[1]["parts"].append({"part_kind": "robot"})
    steps = records_of("atif.json")
    steps["steps"].append({"source": "robot"})
    trace = Trace()
    trace.chat(trace.agent(), more={"gen_ai.output.messages": '[{"role": "assistant", "parts": [{"type": "robot"}]}]'})
    trace.verdict()
    for document in (typed, steps, ui(billing("robot")), [*runs[:-1], runs[-1] | {"run_type": "robot"}]):
        assert import_text(json.dumps(document)) == []
    assert [(each.state, unread(each)) for each in verdicts()] == [("unknown", ["robot"])] * 5


@pytest.mark.parametrize("name", ["pi-session.jsonl", "langsmith-runs.json", "phoenix-spans.json"])
def test_a_broken_line_counts_against_its_run_until_the_file_is_mended(name):
    lines = lines_of(records_of(name)).splitlines()
    (problem,) = import_text("\n".join([*lines[:4], lines[4][:50], *lines[5:]]), **TOOLS)
    assert (problem.line, verdicts()[0].state, unread(verdicts()[0])) == (5, "unknown", ["unreadable"])
    assert import_paths(IMPORTS / name) == []
    assert (verdicts()[-1].state, unread(verdicts()[-1])) == ("finished", [])


def test_a_span_that_a_programs_output_runs_into_is_not_lost_in_silence():
    printed = (IMPORTS / "otel-console.json").read_text().replace("}\n{", "}\nWorking...{", 1)
    assert import_text(printed) != []
    assert (verdicts()[0].state, unread(verdicts()[0])) == ("unknown", ["unreadable"])


def test_the_commands_tell_what_was_not_understood():
    Path("a.jsonl").write_text(lines_of([*records_of("claude-code-api-error.jsonl"), *[{"type": "robot"}] * 2]))
    Path("b.jsonl").write_text(lines_of([*records_of("pi-session.jsonl"), {"type": "robot"}]))
    Path("titles.jsonl").write_text(lines_of(records_of("claude-code-header.jsonl")[:1]))

    def run(*arguments):
        done = CliRunner().invoke(app, arguments)
        assert done.exit_code == 0
        return done.stdout

    assert "3 parts not understood: robot (3)" in run("import", ".")
    assert json.loads(run("import", ".", "--json"))["unread_parts"] == {"robot": 3}
    assert "pi #1 is unknown: a part of its file was not understood" in run("why", "pi#1")
    assert "Not understood in its file: 2 parts (robot)." in run("why", "claude-code#1")
    assert (verdicts()[0].cause, verdicts()[0].classification_confidence) == ("overloaded", "partial")


@pytest.mark.parametrize(("offered", "found"), [("create_bill", ["call_as_text"]), ("find_order", [])])
def test_a_conversation_that_lists_its_tools_shows_a_call_written_as_text(offered, found):
    written = '<tool_call>{"name": "create_bill", "arguments": {"vendor": "Acme"}}</tool_call>'
    messages = [
        {"role": "user", "content": "Bill Acme."},
        {"role": "assistant", "content": written, "finish_reason": "stop"},
    ]
    import_text(json.dumps({"messages": messages, "tools": [{"type": "function", "function": {"name": offered}}]}))
    assert [finding.code for finding in verdicts()[0].findings] == found


USE = {"type": "tool_use", "id": "1", "name": "create_bill", "input": {}}
CALLS = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "create_bill", "arguments": "{}"}}]}


def test_a_call_or_a_failure_in_a_place_of_its_own_is_not_passed_over():
    def between(**message):
        return [ASKS, {"role": "assistant", **message}, ENDS]

    pis = {"role": "assistant", "content": "Done.", "api": "chat", "stopReason": "stop"}
    cases = [
        (between(content=json.dumps([USE])), ["content"]),
        (between(content={"parts": [{"type": "tool-invocation"}]}), ["content"]),
        (between(blocks=[{"block_type": "tool_call"}]), ["blocks"]),
        (between(contents=[{"type": "function_call"}]), ["contents"]),
        (between(content="Done.", metadata=CALLS), ["metadata"]),
        (between(role="user", content="<tool_response>ok</tool_response>"), ["result_as_text"]),
        (between(role="user", content="[write_to_file for 'a'] Result: saved"), ["result_as_text"]),
        ([ASKS, CALLS, pis], ["tool_calls"]),
        ({"messages": [ASKS, ENDS], "intermediate_steps": [[{"tool": "create_bill"}, "ok"]]}, ["intermediate_steps"]),
        ({"messages": [ASKS, ENDS], "status": "failed"}, ["error"]),
        (between(content='{"action": "none", "tool_calls": ["a"]}', additional_kwargs={"tool_calls": []}), []),
        ({"messages": [ASKS, ENDS], "error": None, "info": {"actions": [USE]}}, []),
    ]
    for (_, kinds), verdict in zip(cases, verdicts_on([json.dumps(case) for case, _ in cases]), strict=True):
        assert unread(verdict) == kinds
        assert (verdict.state, verdict.retry_safety) == (("unknown", "unknown") if kinds else ("finished", "safe"))


def test_a_request_and_its_reply_are_one_run_with_its_call_in_each_api():
    choices = [{"message": CALLS, "finish_reason": "tool_calls"}]
    geminis = {"role": "model", "parts": [{"functionCall": {"name": "create_bill"}}]}
    old = {"type": "ai", "content": "", "additional_kwargs": {"function_call": {"name": "create_bill"}}}
    invoked = {"state": "call", "toolName": "create_bill", "toolCallId": "1"}
    logs = [
        {"request": {"contents": [ASKS]}, "response": {"candidates": [{"content": geminis}]}},
        {"request": {"input": [ASKS]}, "response": {"output": [{"type": "function_call", "name": "create_bill"}]}},
        {"body": {"messages": [ASKS]}, "response": {"status_code": 200, "body": {"choices": choices}}},
        {"messages": [ASKS], "result": {"choices": choices}},
        {"messages": [ASKS], "choices": choices},
        {"messages": [ASKS, CALLS], "result": {"score": 1}},
        {"messages": [ASKS, CALLS], "result": [1, 2]},
        {"input_messages": [ASKS], "output_messages": [CALLS]},
        [ASKS, old],
        [ASKS, {"role": "assistant", "parts": [{"type": "text", "text": "Now."}], "toolInvocations": [invoked]}],
    ]
    found = [[call.tool for call in each.tool_calls] for each in verdicts_on(list(map(json.dumps, logs)))]
    assert found == [["create_bill"]] * len(logs)


def test_each_form_gives_the_parts_that_have_their_own_price():
    counts = {"input_tokens": 1000, "output_tokens": 100}
    audio = {"input_token_details": {"audio": 900}, "output_token_details": {"audio": 80}}
    run = {"id": "a" * 32, "run_type": "llm", "start_time": "2026-11-01T00:00:00"}
    typed = {"kind": "response", "parts": [], "model_name": "gpt-audio"}
    chat = {"choices": [{"message": ENDS}], "usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
    items = {"output": [{"type": "reasoning"}, {"type": "message", **ENDS}], "usage": counts}
    geminis = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Done."}]}}]}
    geminis["usageMetadata"] = {"promptTokenCount": 1000, "candidatesTokenCount": 100}
    files = [
        run | {"outputs": {"model": "gpt-audio", "usage_metadata": counts | audio}},
        [typed | {"usage": counts | {"input_audio_tokens": 900, "output_audio_tokens": 80}}],
        {"messages": [ASKS], "response": chat | {"model": "gpt-5", "service_tier": "priority"}},
        {"request": {"input": [ASKS]}, "response": items | {"model": "gpt-5"}},
        {"request": {"contents": [ASKS]}, "response": geminis | {"modelVersion": "gemini-2.5-flash"}},
    ]
    spoken = 100 * 2.5 + 900 * 32 + 20 * 10 + 80 * 64
    costs = sorted(each.usage.cost_usd * 1e6 for each in verdicts_on(list(map(json.dumps, files))))
    assert costs == pytest.approx([300 + 250, 1250 + 1000, 2500 + 2000, spoken, spoken])
