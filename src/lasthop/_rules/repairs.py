"""Mends a history whose tool calls and results have come apart, in OpenAI Chat, OpenAI Responses or Anthropic form.

A call without a result gets one that says "unknown": it may well have run. A result without a call goes, since no role
that could carry it would keep a tool's words apart from the user's.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from lasthop._rules.context_note import NO_RESULT, note_in
from lasthop._wire.values import Json, fields, objects, text

_TEXT_CALLS = ("function_call", "custom_tool_call")
# Their results must be a screenshot, an exit status or a verdict, so none can say "unknown".
_OTHER_CALLS = ("computer_call", "local_shell_call", "shell_call", "apply_patch_call")
_OUTPUTS = tuple(f"{kind}_output" for kind in (*_TEXT_CALLS, *_OTHER_CALLS))


class RepairedEntry(NamedTuple):
    view: Json
    source: int | None = None
    """The place of the message that it is, or was made from. None for a new one."""
    tool: str = ""


class HistoryRepair(NamedTuple):
    entries: list[RepairedEntry]
    unanswered: int = 0
    strays: int = 0
    misplaced: int = 0

    @property
    def places(self) -> int:
        return self.unanswered + self.strays + self.misplaced


class _Result(NamedTuple):
    id: str
    at: int
    body: Json
    """The message, or Anthropic's block."""


class _Call(Struct):
    id: str
    tool: str
    kind: str
    at: int
    result: _Result | None = None
    is_apart: bool = False


def repair_of(messages: Sequence[Json], *, orders_results: bool = False) -> HistoryRepair:
    # Anthropic joins messages of one role into one turn. That is no fault, but a repair does not count on it.
    if not any(_faults(messages, orders_results, joins_turns=True)):
        return HistoryRepair([RepairedEntry(message, at) for at, message in enumerate(messages)])
    broken, strays = _faults(messages, orders_results, joins_turns=False)
    moved = [call.result for call in broken if call.result]
    entries = list(_rebuilt(messages, broken, [*strays, *moved]))
    return HistoryRepair(entries, len(broken) - len(moved), len(strays), len(moved))


def _faults(messages: Sequence[Json], orders_results: bool, *, joins_turns: bool) -> tuple[list[_Call], list[_Result]]:
    """The calls whose result is missing or out of place, and the results that answer none."""
    calls: list[_Call] = []
    strays: list[_Result] = []
    by_id: dict[str, list[_Call]] = {}
    awaited: list[_Call] = []
    for at, message in enumerate(messages):
        results = _results_in(message, at)
        for result in results:
            # Providers reuse ids, so a result answers the latest turn that has its id.
            named = by_id.get(result.id, []) if result.id else awaited
            call = next((each for each in named if each.result is None or _is_made_up(each.result)), None)
            call = call or next((each for each in awaited if not each.id and each.result is None), None)
            if call is None:
                strays += [result] if result.id else []
                continue
            strays += [call.result] if call.result else []
            is_in_reach = any(call is each for each in awaited) and not _follows_text(message, result)
            call.result, call.is_apart = result, call.kind in ("chat", "tool_use") and not is_in_reach
        made = list(_calls_in(message, at))
        if message.get("role") == "assistant":
            is_joined = joins_turns and at > 0 and messages[at - 1].get("role") == "assistant"
            awaited = [*(each for each in awaited if is_joined and each.kind == "tool_use"), *made]
        elif not orders_results and (not results or len(_blocks(message, results)) > len(results)):
            awaited = []
        for call in made:
            by_id[call.id] = [*(each for each in by_id.get(call.id, ()) if _is_same_turn(each, call, messages)), call]
        calls += made
    # Without ids, as with Ollama, nothing says which call is unanswered, and nothing is refused.
    broken = [call for call in calls if call.id and (call.result is None or call.is_apart)]
    return broken, [] if _provider_holds_the_calls(messages, strays) else strays


def _is_same_turn(earlier: _Call, call: _Call, messages: Sequence[Json]) -> bool:
    return earlier.at == call.at or (earlier.result is None and "role" not in messages[call.at - 1])


def _is_made_up(result: _Result) -> bool:
    """By an earlier repair. The real result may have come since."""
    return NO_RESULT in (result.body.get("content"), result.body.get("output"))


def _blocks(message: Json, results: list[_Result]) -> list[Json]:
    return [] if results[0].body is message else objects(message.get("content"))


def _follows_text(message: Json, result: _Result) -> bool:
    blocks = _blocks(message, [result])
    place = next((at for at, block in enumerate(blocks) if block is result.body), 0)
    return any(block.get("type") != "tool_result" for block in blocks[:place])


def _calls_in(message: Json, at: int) -> Iterator[_Call]:
    kind = text(message.get("type"))
    if kind in _TEXT_CALLS or kind in _OTHER_CALLS:
        is_run_by_the_provider = text(fields(message.get("environment")).get("type")).startswith("container")
        yield _Call("" if is_run_by_the_provider else text(message.get("call_id")), text(message.get("name")), kind, at)
    elif message.get("role") == "assistant":
        for call in objects(message.get("tool_calls")):
            yield _Call(text(call.get("id")), text(fields(call.get("function")).get("name")), "chat", at)
        for block in objects(message.get("content")):
            if block.get("type") == "tool_use":
                yield _Call(text(block.get("id")), text(block.get("name")), "tool_use", at)


def _results_in(message: Json, at: int) -> list[_Result]:
    if message.get("role") == "tool":
        return [_Result(text(message.get("tool_call_id")), at, message)]
    if message.get("type") in _OUTPUTS:
        return [_Result(text(message.get("call_id") or message.get("id")), at, message)]
    blocks = objects(message.get("content")) if message.get("role") == "user" else []
    return [_Result(text(each.get("tool_use_id")), at, each) for each in blocks if each.get("type") == "tool_result"]


def _provider_holds_the_calls(messages: Sequence[Json], strays: list[_Result]) -> bool:
    """After `previous_response_id`, the input is rightly some results and nothing of the model's."""
    if not strays or messages[strays[0].at].get("type") not in _OUTPUTS:
        return False
    if any(each.get("type") == "item_reference" or each.keys() == {"id"} for each in messages):
        return True
    others = [each for each in messages if each.get("role") not in ("system", "developer") and not note_in(each)]
    is_ours = [each.get("type") in _OUTPUTS or each.get("role") == "user" for each in others]
    return others[0].get("type") in _OUTPUTS and all(is_ours)


def _rebuilt(messages: Sequence[Json], broken: list[_Call], taken: list[_Result]) -> Iterator[RepairedEntry]:
    taken_out = {(result.at, id(result.body)) for result in taken}
    owed: dict[int, list[_Call]] = {}
    for call in broken:
        owed.setdefault(call.at, []).append(call)
    unanswerable = {call.at for call in broken if call.kind in _OTHER_CALLS}
    due: list[_Call] = []
    for at, message in enumerate(messages):
        if (at, id(message)) in taken_out or (message.get("type") == "reasoning" and at + 1 in unanswerable):
            continue
        if at in unanswerable:
            yield RepairedEntry({"role": "assistant", "content": f"[A {message['type']} was made here.] {NO_RESULT}"})
            continue
        blocks = message.get("content")
        if type(blocks) is list and any((at, id(block)) in taken_out for block in blocks):
            message = {**message, "content": [block for block in blocks if (at, id(block)) not in taken_out]}
        if due and due[0].kind == "tool_use" and message.get("role") == "user" and _results_in(message, at):
            message, due = _with_blocks(message, due), []
        elif due and not _goes_on_with_the_turn(message, due[0]):
            yield from _answers(due)
            due = []
        if message is messages[at] or message["content"]:
            yield RepairedEntry(message, at)
        due += owed.get(at, ())
    yield from _answers(due)


def _goes_on_with_the_turn(message: Json, call: _Call) -> bool:
    if call.kind in ("chat", "tool_use"):
        return message.get("role") == "tool"
    return "role" not in message and message.get("type") != "reasoning"


def _answers(due: list[_Call]) -> Iterator[RepairedEntry]:
    if due and due[0].kind == "tool_use":
        yield RepairedEntry(_with_blocks({"role": "user", "content": []}, due))
        return
    for call in due:
        if call.result is not None:
            yield RepairedEntry(call.result.body, call.result.at)
        elif call.kind == "chat":
            yield RepairedEntry({"role": "tool", "tool_call_id": call.id, "content": NO_RESULT}, tool=call.tool)
        else:
            yield RepairedEntry({"type": f"{call.kind}_output", "call_id": call.id, "output": NO_RESULT})


def _with_blocks(message: Json, due: list[_Call]) -> Json:
    made = [
        call.result.body if call.result else {"type": "tool_result", "tool_use_id": call.id, "content": NO_RESULT}
        for call in due
    ]
    blocks = message["content"]
    end = sum(fields(block).get("type") == "tool_result" for block in blocks)
    return {**message, "content": [*blocks[:end], *made, *blocks[end:]]}
