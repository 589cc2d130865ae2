"""Histories in the three forms, and what each provider demands of one. Nothing here comes from Lasthop."""

import json
import re

FORMS = ("chat", "responses", "anthropic")
SYSTEM = {"role": "system", "content": "You are a billing clerk."}


def words(count):
    return " ".join(["the bill is due on time"] * (count // 6 + 1))


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def turn(form, results, *, name="t", thinks=False):
    """A model turn with a call for each (id, result), and those results. `name` sets it apart from other turns."""
    given = {"turn": name}
    if form == "chat":
        function = {"name": "look", "arguments": json.dumps(given)}
        calls = [{"id": id, "type": "function", "function": function} for id, _ in results]
        answers = [{"role": "tool", "tool_call_id": id, "content": result} for id, result in results]
        return [{"role": "assistant", "content": None, "tool_calls": calls}, *answers]
    if form == "responses":
        thought = [{"type": "reasoning", "id": f"rs_{name}", "summary": []}, assistant("Looking.")] if thinks else []
        call = {"type": "function_call", "name": "look", "arguments": json.dumps(given)}
        outputs = [{"type": "function_call_output", "call_id": id, "output": result} for id, result in results]
        return [*thought, *({**call, "call_id": id} for id, _ in results), *outputs]
    thought = [{"type": "thinking", "thinking": "Let me look.", "signature": name}] if thinks else []
    uses = [{"type": "tool_use", "id": id, "name": "look", "input": given} for id, _ in results]
    blocks = [{"type": "tool_result", "tool_use_id": id, "content": result} for id, result in results]
    return [{"role": "assistant", "content": thought + uses}, user(blocks)]


def tool_loop(form, turns, size=100):
    steps = (turn(form, [(f"c{n}", json.dumps({"page": n, "text": words(size)}))], name=str(n)) for n in range(turns))
    return [user("Bill Acme."), *(message for step in steps for message in step)]


def assert_valid(form, messages):
    {"chat": _valid_chat, "responses": _valid_responses, "anthropic": _valid_anthropic}[form](messages)


def _valid_chat(messages):
    owed = []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] in owed
            owed.remove(message["tool_call_id"])
        else:
            assert not owed
            owed = [call["id"] for call in message.get("tool_calls") or ()]
    assert not owed


def _valid_responses(items):
    owed = []
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if item.get("type") == "function_call":
            owed.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            assert item["call_id"] in owed
            owed.remove(item["call_id"])
        elif item.get("type") == "reasoning":
            assert following.get("type") == "function_call" or following.get("role") == "assistant"
    assert not owed


def _valid_anthropic(messages):
    assert messages[0]["role"] == "user"
    owed = []
    for message in messages:
        assert message["role"] in ("user", "assistant")
        assert message["content"]
        blocks = [] if isinstance(message["content"], str) else message["content"]
        assert [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"] == owed
        owed = [block["id"] for block in blocks if block["type"] == "tool_use"]
    assert not owed


def strings_in(value):
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in strings_in(item)]
    return [value] if isinstance(value, str) else []


def said(value):
    return "\n".join(strings_in(value))


def removed_counts(value):
    return [int(count) for count in re.findall(r"(\d+) earlier (?:steps were|step was) removed", said(value))]


def rough_tokens(value):
    return len(json.dumps(value)) / 4
