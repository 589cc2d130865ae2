"""Calls that were written as text, demanded in vain, or required and never made."""

import json
from contextlib import suppress

import anthropic
import httpx
import pytest

import lasthop
from lasthop._rules.text_calls import tool_written_in
from lasthop._wire.request import read_request
from lasthop.testing import Call, Reply, assert_policy
from tests.support.agents import AGENTS, pydantic_ai_model
from tests.support.billing import Billing, asks_for, attempt, bill
from tests.support.processes import cli
from tests.support.traces import Trace
from tests.support.troubles import OFFERED, QUESTION, Chat, findings
from tests.support.verdicts import codes
from tests.support.wire import TLS

pytestmark = pytest.mark.sqlite_only

ARGUMENTS = '{"name": "Acme"}'
AS_JSON = f'{{"name": "look_up", "arguments": {ARGUMENTS}}}'
BAR, GAP = "\uff5c", "\u2581"
WRITTEN = [
    f"<tool_call>\n{AS_JSON}\n</tool_call>",
    f'<tool_call>\n{{"arguments": {ARGUMENTS}, "name": "look_up"}}\n</tool_call>',
    'Einen Moment.\n<tool_call>{"name": "look_up", "arguments": {"name": "Acme"</tool_call>',
    f"<think>For example, look_up would do.</think>\n<tool_call>{AS_JSON}",
    f"{AS_JSON}\n</tool_call>",
    f"<tools>\n{AS_JSON}\n</tools>",
    f"<TOOLCALL>[{AS_JSON}]</TOOLCALL>",
    "First the vendor.\n\n<function=look_up>\n<parameter=name>\nAcme\n</parameter>\n</function>\n</tool_call>",
    "<name>look_up\n</parameter>\n<parameter=name>\nAcme\n</parameter>\n</function>",
    "<tool_call>look_up\n<arg_key>name</arg_key>\n<arg_value>Acme</arg_value>\n</tool_call>",
    f"<{BAR}tool{GAP}call{GAP}begin{BAR}>look_up<{BAR}tool{GAP}sep{BAR}>{ARGUMENTS}<{BAR}tool{GAP}call{GAP}end{BAR}>",
    f"<{BAR}tool{GAP}call{GAP}begin{BAR}>function<{BAR}tool{GAP}sep{BAR}>look_up\n```json\n{ARGUMENTS}\n```",
    f'<{BAR}DSML{BAR}function_calls>\n<{BAR}DSML{BAR}invoke name="look_up">\n</{BAR}DSML{BAR}invoke>',
    f"<|tool_call_begin|>functions.look_up:0<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|>",
    f"functions.look_up:0{ARGUMENTS}",
    '<|open|>toolscall tool="look_up" index="1"<|sep|><|open|>argument key="name"<|sep|>Acme',
    f'<|python_tag|>{{"type": "function", "name": "look_up", "parameters": {ARGUMENTS}}}',
    '<|python_tag|>look_up.call(name="Acme")',
    f"<function=look_up>{ARGUMENTS}</function>",
    f"<function=look_up {ARGUMENTS}</function>",
    f"<function>look_up</function>{ARGUMENTS}",
    f"[TOOL_CALLS] [{AS_JSON}]",
    f"[TOOL_CALLS]look_up[ARGS]{ARGUMENTS}",
    f"look_up[ARGS]{ARGUMENTS}",
    f"look_up{ARGUMENTS}",
    f"[TOOL_REQUEST]\n{AS_JSON}\n[END_TOOL_REQUEST]",
    f"<|channel|>commentary to=functions.look_up <|constrain|>json<|message|>{ARGUMENTS}<|call|>",
    f"analysisWe need the vendor.assistantcommentary to=functions.look_up json{ARGUMENTS}",
    f"to=look_up code{ARGUMENTS}",
    'I will check.\n<function_calls>\n<invoke name="look_up">\n<parameter name="name">Acme</parameter>\n</invoke>',
    '確認します。\n\n<invoke name="look_up">\n<parameter name="name">Acme</parameter>\n</invoke>',
    '<call_record tool="look_up">\n<parameter name="name">Acme</parameter>\n</call_record>',
    "<tool_use>\n<name>look_up</name>\n<arguments>{}</arguments>\n</tool_use>",
    f"<use_mcp_tool>\n<server_name>erp</server_name>\n<tool_name>look_up</tool_name>\n<arguments>{ARGUMENTS}",
    "I need the vendor.\n<look_up>\n<name>Acme</name>\n</look_up>",
    '<look_up name="Acme"/>',
    '```tool_code\nprint(default_api.look_up(name="Acme"))\n```',
    'Gleich.\n```tool_code\nlook_up(name="Acme")\n```',
    'tool_code\nprint(default_api.look_up(name="Acme"))',
    "declaration:default_api:look_up{name:Acme}",
    '<|tool_call>call:look_up{name:<|"|>Acme<|"|>}<tool_call|>',
    f'<|START_ACTION|>[{{"tool_call_id": "0", "tool_name": "look_up", "parameters": {ARGUMENTS}}}]<|END_ACTION|>',
    f"functools[{AS_JSON}]",
    f">>>look_up\n{ARGUMENTS}",
    f"✿FUNCTION✿: look_up\n✿ARGS✿: {ARGUMENTS}",
    f"[Calling tool: look_up({ARGUMENTS})]",
    AS_JSON,
    f"{AS_JSON}; {AS_JSON}",
    f"{AS_JSON}\n\nAcme is a vendor in Leeds.",
    AS_JSON.replace('"', "'"),
    AS_JSON[:-1],
    f"Here is the function call that best answers the prompt:\n\n{AS_JSON}",
    f"Let me check.\n```json\n{json.dumps(json.loads(AS_JSON), indent=2)}\n```\nThis will find the vendor.",
    f"Ich sehe nach.\n```json\n{AS_JSON}\n```",
    f"I will look it up {AS_JSON}",
    json.dumps({"tool_calls": [{"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}]}),
    json.dumps({"tool_uses": [{"recipient_name": "functions.look_up", "parameters": {}}]}),
    json.dumps({"thought": "I lack the vendor.", "action": "look_up", "action_input": "Acme"}),
    json.dumps({"type": "tool_use", "id": "1", "name": "look_up", "input": {}}),
    f'{{"look_up": {ARGUMENTS}}}',
    'look_up(name="Acme", exact=true)',
    '`look_up("Acme")`',
    "look_up()",
    f"functions.look_up({ARGUMENTS});",
    'look_up({name: "Acme"})',
    '[look_up(name="Acme"), look_up(name="Birch (UK)")]',
    'Sure.\n\nlook_up(\n    name="Acme",\n)',
    'I\'ll look it up now: look_up(name="Acme")',
    'I\'ll look it up. look_up(name="Acme")',
    'Let me look.\n```python\nlook_up(name="Acme")\n```',
    f"Thought: I lack the vendor.\nAction: look_up\nAction Input: {ARGUMENTS}",
    "**Action:** `look_up`\n**Action Input:** Acme\nObservation:",
    "Action 1: look_up[Acme]",
    f"Tool: look_up\nArguments: {ARGUMENTS}",
    f"Let me check the schema for examples:\n```json\n{AS_JSON}\n```",
    'I used the wrong name. Let me retry.\n\nlook_up(name="Acme")',
    f'{{"function_name": "look_up", "function_args": {ARGUMENTS}}}',
    "look_up(name=Acme)",
    f"Calling tool look_up with arguments {ARGUMENTS}",
    f"[Called look_up with {ARGUMENTS}]",
    f"Let me check.\n\n**Tool Call: look_up**\n```json\n{ARGUMENTS}\n```",
    '<look_up name="Acme"></look_up>',
]
ONLY_MENTIONED = [
    "I can use look_up to find a vendor. Which one?",
    "look_up",
    "The look_up tool found nothing.",
    "look_up(name) finds a vendor.",
    "look_up(name: str) -> dict",
    "look_up(name, exact)",
    "look_up(...)",
    'Use `look_up(name="Acme")` to find it.',
    'My tools:\n- look_up(name="Acme")\n- nothing else',
    'I called look_up(name="Acme"), and it is in Leeds.',
    'Acme is in Leeds. I ran:\n\nlook_up(name="Acme")',
    'Acme is in Leeds.\n\nSource: look_up(name="Acme")',
    'look_up(name="Acme") returned nothing.',
    'look_up(name="Acme")\n\nis an example of a call.',
    'You can call it so:\n```python\nlook_up(name="Acme")\n```',
    'Here is the script:\n```python\nlook_up(name="Acme")\n```',
    'I\'ll show the script.\n```python\nfrom erp import look_up\nlook_up(name="Acme")\n```',
    '```python\nlook_up(name="Acme")\nprint("done")\n```',
    "```python\ndef look_up():\n    return 1\n```",
    'With your consent this comes next:\nlook_up(name="Acme")\nShall I go ahead?',
    f"A call looks like this:\n```json\n{AS_JSON}\n```",
    f"The request has this body:\n```json\n{AS_JSON}\n```\nThe server answers with the vendor.",
    f"For example, the model emits <tool_call>{AS_JSON}</tool_call> and the server parses it.",
    f"Qwen writes `<tool_call>{AS_JSON}</tool_call>` for that.",
    f"Qwen writes:\n```\n<tool_call>\n{AS_JSON}\n</tool_call>\n```\nThe parser takes it from there.",
    "The <tool_call> tag wraps calls of tools such as look_up.",
    f"<think>I could send <tool_call>{AS_JSON}</tool_call></think>Which vendor?",
    "<action>look_up the vendor by hand</action>",
    '<tool_result name="look_up">Leeds</tool_result>',
    json.dumps({"name": "look_up", "description": "Finds a vendor.", "parameters": {"type": "object"}}),
    json.dumps({"tool": "look_up", "confidence": 0.9}),
    json.dumps({"steps": [json.loads(AS_JSON)]}),
    json.dumps({"tool": "look_up", "args": {}, "result": "Leeds"}),
    f"Action: look_up\nAction Input: {ARGUMENTS}\nObservation: Leeds\nFinal Answer: Leeds",
    "Next action: look_up",
    "<action>look_up</action>\n<reason>The vendor is new.</reason>",
    "It is in Leeds.\n<tools_used>look_up</tools_used>",
    "<recommended_action>look_up</recommended_action>",
    "<call_summary>\nlook_up\n</call_summary>",
    "Set redirect to=look_up in the settings.",
    "Your call:look_up was logged.",
    f"Steps taken\n\nAction: look_up\nInput: {ARGUMENTS}\nResult: Leeds",
    f"Calling look_up with {ARGUMENTS} gives its address.",
    "```python\ndef look_up(n):\n    return n\n```\nLet's try it:\n```python\nprint(look_up(2))\n```",
    "I'll write that for you:\n```python\nlook_up(2)\n```\nThis returns 5.",
    'Traceback (most recent call last):\n  File "x.py", line 3\n    look_up()',
    "Tool: look_up\nParameters: name",
    'To find a vendor, call:\n\nlook_up(name="Acme")',
    'Let me explain. It takes a name:\n```python\nlook_up(name="Acme")\n```\nIt returns the vendor.',
    '<div class="tooltip">look_up</div>',
    "[Tool: look_up] found it in Leeds.",
    "See https://erp.example/?to=look_up",
    '{"name": "look_up"}',
    AS_JSON.replace("look_up", "look_up_all"),
    '<tool_call>{"name": "pay", "arguments": {"after": "look_up"}}</tool_call>',
    'pay(name="Acme")',
    "look_up" + "\n" * 20_000 + "\n[" * 9000,
]


def test_a_call_is_recognised_however_a_model_writes_it():
    assert [text for text in WRITTEN if tool_written_in(text, ["create_bill", "look_up"]) != "look_up"] == []
    assert [text for text in ONLY_MENTIONED if tool_written_in(text, ["create_bill", "look_up"])] == []


@pytest.mark.parametrize("name", ["openai", "anthropic", "agents-responses"])
def test_a_call_as_text_is_seen_in_every_format(provider, name):
    provider.play([Reply('<tool_call>{"name": "create_bill", "arguments": {"vendor": "Acme"}}</tool_call>')])
    with attempt() as run:
        AGENTS[name](provider, [Billing().acreate_bill], "Bill Acme.", "async-stream")
    assert list(findings(run)) == ["call_as_text"]
    assert "create_bill" in findings(run)["call_as_text"]


def test_text_that_the_application_goes_on_from_is_no_finding(provider):
    look_up = lasthop.tool(effect="read", name="look_up")(lambda name: "found")
    with attempt(task="parsed") as parsed:
        Chat(provider).turn(Reply(AS_JSON), tools=OFFERED, tool_choice="required")
        look_up("Acme")
    with attempt(task="continued") as continued:
        chat = Chat(provider)
        chat.turn(Reply(AS_JSON), tools=OFFERED)
        chat.messages.append({"role": "user", "content": "Observation: found"})
        chat.turn(tools=OFFERED)
    with attempt(task="not offered") as not_offered:
        Chat(provider).turn(Reply(AS_JSON))
    assert (findings(parsed), findings(continued), findings(not_offered)) == ({}, {}, {})


CHAT, GEMINI, BEDROCK = "/v1/chat/completions", "/v1/models/m:generateContent", "/model/m/converse"
NAMED, SPEC = {"name": "look_up"}, {"tools": [{"toolSpec": {"name": "look_up"}}]}
ANY, THIS = (), ("look_up",)
CHOICES = [
    (CHAT, {"tool_choice": "required"}, ANY),
    (CHAT, {"tool_choice": "any"}, ANY),
    (CHAT, {"tool_choice": {"type": "function", "function": NAMED}}, THIS),
    (CHAT, {"function_call": NAMED}, THIS),
    (CHAT, {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": OFFERED}}}, THIS),
    (CHAT, {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": OFFERED}}}, None),
    (CHAT, {"tool_choice": "auto"}, None),
    (CHAT, {"tool_choice": "none"}, None),
    (CHAT, {"tool_choice": "required", "tools": []}, None),
    (CHAT, {"tool_choice": [7]}, None),
    ("/v1/responses", {"tool_choice": {"type": "function", **NAMED}}, THIS),
    ("/v1/responses", {"tool_choice": {"type": "allowed_tools", "mode": "required", "tools": [NAMED]}}, THIS),
    ("/v1/responses", {"tool_choice": {"type": "web_search"}}, None),
    ("/v1/messages", {"tool_choice": {"type": "any"}}, ANY),
    ("/v1/messages", {"tool_choice": {"type": "tool", **NAMED}}, THIS),
    ("/v1/messages", {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}, None),
    ("/v2/chat", {"tool_choice": "REQUIRED"}, ANY),
    (GEMINI, {"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}}, ANY),
    (GEMINI, {"tool_config": {"function_calling_config": {"mode": 2, "allowed_function_names": ["look_up"]}}}, THIS),
    (
        GEMINI,
        {"toolConfig": {"functionCallingConfig": {"mode": "VALIDATED", "allowedFunctionNames": ["look_up"]}}},
        None,
    ),
    ("/v1/interactions", {"generation_config": {"tool_choice": "any"}}, ANY),
    (
        "/v1/interactions",
        {"generation_config": {"tool_choice": {"allowed_tools": {"mode": "any", "tools": THIS}}}},
        THIS,
    ),
    (BEDROCK, {"tools": None, "toolConfig": {**SPEC, "toolChoice": {"any": {}}}}, ANY),
    (BEDROCK, {"tools": None, "toolConfig": {**SPEC, "toolChoice": {"tool": NAMED}}}, THIS),
    (BEDROCK, {"tools": None, "toolConfig": {**SPEC, "toolChoice": {"auto": {}}}}, None),
]


def test_tool_choice_is_read_in_every_format():
    common = {"model": "m", "messages": [], "input": [], "tools": OFFERED}
    read = [read_request(path, json.dumps(common | body).encode()).demands for path, body, _ in CHOICES]
    assert read == [demands for _, _, demands in CHOICES]


def test_a_demand_is_ignored_unless_that_call_comes_or_a_second_ask_brings_it(provider):
    def ask(*replies, choice="required"):
        with lasthop.run("clerk") as run:
            for reply in replies:
                Chat(provider).turn(reply, tools=OFFERED, tool_choice=choice)
        return findings(run).get("action_missing", "")

    named, looks = {"type": "function", "function": NAMED}, asks_for(Call("look_up"))
    assert "demanded a tool call, and the reply had none (turn 2)" in ask(looks, Reply("Done."))
    assert "demanded a call of look_up" in ask(asks_for(bill()), choice=named)
    assert (ask(looks, choice=named), ask(Reply("Done."), looks), ask(Reply("Done."), choice="auto")) == ("", "", "")


def test_anthropics_and_geminis_demands_are_held_to(provider):
    provider.play([Reply("Done.")])
    with lasthop.run("clerk") as first, anthropic.Anthropic(base_url=provider.url, api_key="none") as client:
        tools = [{**NAMED, "input_schema": {"type": "object"}}]
        client.messages.create(model="m", max_tokens=9, messages=[QUESTION], tools=tools, tool_choice={"type": "any"})
    body = {"contents": [], "tools": [{"functionDeclarations": [NAMED]}], **CHOICES[17][1]}
    with lasthop.run("clerk") as second:
        httpx.post(provider.url + GEMINI, json=body, verify=TLS)
    assert list(findings(first)) == list(findings(second)) == ["action_missing"]


def test_structured_output_that_a_framework_takes_from_the_text_is_no_missing_call(provider):
    from pydantic import BaseModel
    from pydantic_ai import Agent

    class Total(BaseModel):
        total: int

    provider.play([Reply('{"total": 3}'), asks_for(Call("final_result", {"total": 3}))])
    with attempt() as run:
        assert Agent(pydantic_ai_model(provider), output_type=Total).run_sync("Sum.").output.total == 3
    assert findings(run) == {}


def test_a_trace_shows_them_where_it_has_the_tools():
    def traced(said, **more):
        trace, reply = Trace(), [{"role": "assistant", "parts": [{"type": "text", "content": said}]}]
        trace.chat(trace.agent(), more={"gen_ai.output.messages": json.dumps(reply), **more})
        return codes(trace.verdict())

    listed = {"gen_ai.tool.definitions": json.dumps([{"type": "function", **NAMED}])}
    spread = {"llm.tools.0.tool.json_schema": json.dumps(OFFERED[0]), "llm.output_messages.0.message.content": AS_JSON}
    assert traced(AS_JSON, **listed) == traced("", **spread) == ["call_as_text"]
    assert traced("Done.", **listed, **{"llm.invocation_parameters": '{"tool_choice": "required"}'}) == [
        "action_missing"
    ]
    assert traced("Done.", **listed) == traced(AS_JSON) == []


MUST_BILL = lasthop.Policy(require=["create_*"])


def test_a_required_tool_counts_in_children_and_earlier_attempts(store, provider):
    billing = Billing()
    with attempt(task="idle", policy=MUST_BILL) as idle:
        Chat(provider).turn(Reply("I have billed them."))
    with attempt(task="child", policy=MUST_BILL) as parent, lasthop.run("helper") as child:
        billing.create_bill("Acme")
    with suppress(KeyError), attempt(policy=MUST_BILL):
        billing.create_bill("Birch")
        raise KeyError
    with attempt(policy=MUST_BILL) as served:
        billing.create_bill("Birch")
    with attempt(policy=MUST_BILL) as only_answers:
        Chat(provider).turn()
    with suppress(KeyError), attempt(task="stopped", policy=MUST_BILL) as stopped:
        raise KeyError
    assert len(billing.bills) == 2
    assert [findings(each) for each in (parent, child, served, only_answers, stopped)] == [{}] * 5
    assert findings(idle) == {
        "action_missing": "The run finished without create_*, which is required: no call of it was seen."
    }
    assert [(each.rule, each.tool) for each in lasthop.check(idle.id)] == [("require", "create_*")]
    assert_policy(served)


def test_a_required_call_that_failed_is_missing_and_one_of_unknown_outcome_is_not(provider):
    policy = lasthop.Policy(require="look_up")

    def finish(result):
        with lasthop.run("clerk", policy=policy) as run:
            chat = Chat(provider)
            chat.look_up("Acme", result)
            if result:
                chat.turn()
        return findings(run).get("action_missing", "")

    assert "every call of it failed" in finish("Error: no such vendor")
    assert (finish("found"), finish(None)) == ("", "")


def test_a_childs_own_requirement_is_not_met_by_its_parent():
    with attempt() as parent:
        Billing().create_bill("Acme")
        with lasthop.run("helper", policy=MUST_BILL) as child:
            pass
    assert (findings(parent), list(findings(child))) == ({}, ["action_missing"])


@pytest.mark.starts_processes
def test_check_takes_it_as_an_option_and_from_a_file(store, tmp_path):
    with attempt():
        Billing().create_bill("Acme")
    assert lasthop.flush()
    (rules := tmp_path / "rules.toml").write_text('require = ["create_bill", "notify"]')
    assert "require: The run finished without notify" in cli("check", "--policy", str(rules), status=1).stdout
    assert "no violations" in cli("check", "--require", "create_bill").stdout


def test_require_takes_only_names():
    with pytest.raises(TypeError, match="require takes tools' names"):
        lasthop.Policy(require=[Billing().create_bill])
