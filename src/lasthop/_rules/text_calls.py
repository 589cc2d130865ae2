"""Finds a tool call that a model wrote into its text, where nothing will run it.

A model's own markup is proof by itself. JSON and `name(arguments)` are also how an answer talks about a tool, so they
count only where they stand apart from the prose, and the prose does not present them as an example or a report.
"""

import ast
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from lasthop._wire.conversation import without_thoughts
from lasthop._wire.values import fields, text

_READ_AT_EACH_END = 20_000
_MOST_PLACES = 40
_NEAR = 240

_NAMESPACE = r"(?:(?:functions?|tools?|default_api|api)[.:])?"
# Tags and special tokens differ with each family of models, but all are named after tools, functions or calls.
_TAG_NAME = r"<(?!/)[^<>\s]{0,40}(?:tool(?!tip|bar)|function|call(?!out)|invoke|python_(?:tag|start)|(?<![a-z])action)"
_MARKER = re.compile(
    rf"{_TAG_NAME}[^<>\n]{{0,40}}>|\[TOOL_[A-Z]+\]|✿FUNCTION✿|functools\[|```(?:tool|function)\w*",
    re.IGNORECASE,
)
_TAG = re.compile(r"<[^<>\n]{0,80}>")
_PROSE = re.compile(r"[^\W\d_] [^\W\d_]|[^\W\d_][.!?]\s")
_NAMED_BY_MARKUP = re.compile(
    rf"{_TAG_NAME}[^<>\n]{{0,40}}[=:] ?[\"']?$"
    r"|(?<![\w?&#])to=(?:functions\.)?$|<\|\w+\|>[\w ]{0,20}\btool=\"$"
    r"|\[(?:call(?:ing)?(?: tool| function)?|(?:tool|function)[ _](?:call|use)):? $"
    r"|\b(?:call|declaration):(?:default_api[.:])?$",
    re.IGNORECASE,
)
# Applications have their models answer in tags too, as in `<action>refund</action>` or `<tools_used>`.
_SURELY_A_CALL = re.compile(
    r"(?:tool|function)s?[\W_]?(?:call|use(?!d)|code|request|name)|invoke|python_|<\|[\w ]+\|>|\bfunctions?\b|^\[|^```",
    re.IGNORECASE,
)
_HAS_ARGUMENTS = re.compile(
    r"[^\n{(]{0,60}\s*[{(]|[\"']?\s*(?:</\w+>\s*|>\s*)?<(?!/)[^<>]{0,20}(?:arg|param|input)", re.IGNORECASE
)
_BEFORE_A_TOLD_CALL = re.compile(
    r"^[\[*#( ]{0,6}(?:calling(?: the)?(?: tool| function)?|(?:tool|function)[ _]call|(?<=\[)called)[:* ]{1,6}`?\Z",
    re.IGNORECASE | re.MULTILINE,
)
_TOLD_ARGUMENTS = re.compile(
    r"[`*]{0,3}(?: tool| function)?(?: with)?(?: (?:arguments|args|parameters|input))?:?\s*(?:```(?:json)?\s*)?(?=\{)"
)
_REPORTED = re.compile(r"final answer|^\W{0,4}(?:result|status)\W{0,3}:", re.IGNORECASE | re.MULTILINE)
_ARGUMENTS_AS_MARKUP = re.compile(
    r"[\"']?>?\s*(?:</\w+>\s*)?<(?:parameter[ =]|arg_key>)|\[(?:ARGS|CALL_ID)\]|(?::\d+)?<[|\uff5c]tool"
)
_LINE_OPENING = (
    r"(?:^|(?<=[:>])|(?<=[.!] ))[ \t]*"
    r"(?:(?:tool[ _]?(?:call|code|use)|function[ _]call|call(?:ing)?|action):? |>>>\s?)?`?\[?"
)
_BEFORE_A_CALL = re.compile(rf"{_LINE_OPENING}(?:print\(|await )?{_NAMESPACE}\Z", re.IGNORECASE | re.MULTILINE)
_BEFORE_AN_ACTION = re.compile(r"^\W{0,4}(?:action|tool|function)(?: ?\d+| name)?\W{1,6}\Z", re.I | re.MULTILINE)
_ACTION_INPUT = re.compile(
    r"\W{0,6}\n\W{0,6}(?:(?:action|tool)[ _]input\b|(?:arguments|args|parameters|input)[^\w{]{1,9}\{)|\[.*\]$",
    re.I | re.M,
)
_JSON_AFTER_A_NAME = re.compile(r"(?::\d+)?\s*(?:```(?:json)?\s*)?(?=\{\s*[\"}])")
_FURTHER_CALLS = re.compile(r",\s*[\w.]+\(.*\)")
_LABELLED_VALUES = re.compile(r"\(\s*\{?\s*\w+\s*:\s*[\"'\d][^()]*\)")
_LAST_BRACKET = re.compile(r"\)(?=[ \t\r]*(?:$|[\])`;,.<#]))", re.MULTILINE)
_JSON_OPENING = re.compile(
    r"(?:^|(?<=[:>`;\].}])|(?<=\w)(?= \{))[ \t]{0,40}+(?=[\[{][\s\[{]{0,80}+[\"'])", re.MULTILINE
)
_NAME_KEYS = ("name", "tool", "tool_name", "toolName", "function", "function_name", "action", "recipient_name")
_ARGUMENT_KEY = re.compile(
    r"(?:(?:tool|function|action)_?)?(?:arguments|parameters|args|params|inputs?)", re.IGNORECASE
)
_WRAPPERS = ("tool_calls", "tool_call", "function", "function_call", "functionCall", "tool_uses", "tool_use", "toolUse")
# Bad JSON is a common reason why a server's parser gave up.
_BROKEN_JSON = re.compile(
    rf"(?:[\s\[{{]|[\"'](?:{'|'.join(_WRAPPERS)})[\"']\s*:|[\"'](?:id|type)[\"']\s*:\s*[\"'][\w-]*[\"']\s*,){{1,60}}"
    rf"[\"'](?:{'|'.join(_NAME_KEYS)})[\"']\s*:\s*[\"']{_NAMESPACE}([\w.:/-]+)[\"']\s*,"
    rf"\s*[\"']?{_ARGUMENT_KEY.pattern}\b"
)
_CLOSING = re.compile(r"(?:[\s`\]);,]|<[^<>\n]{0,60}>)*")
_OPENING_FENCE = re.compile(r"```\w*|<[^<>\n]{0,60}>")
_NEXT_SENTENCE = re.compile(r"[.!?]\s+(?=[A-Z])")
_EXPLAINS = re.compile(
    r"\b(?:examples?|e\.g\.|for instance|such as|looks? like|like (?:this|so)|usage|syntax|signature|schema|template"
    r"|format(?:ted)?|you(?:'d| can| could| would| should| may| might| just| need to)|how (?:to|you|it|the)"
    r"|(?:I|we)(?: have|'ve| just| already)* (?:called|ran|run|used|made|executed|invoked|tried)"
    r"|(?:was|were) (?:called|run|made)|I(?: would|'d)"
    r"|shall I|should I|would you like|do you want|please confirm|beispiel|ejemplo|exemplo|exemple|esempio|например)\b"
    r"|例如|示例|例えば|예를",
    re.IGNORECASE,
)
_INTENDS = re.compile(
    r"\b(?:I(?:'ll| will| am going to|'m going to| need to| must| should)|let(?: me|'s)|we(?:'ll| will| need to)"
    r"|calling|invoking|one moment|please (?:wait|hold))\b(?! (?:know|explain|show|illustrate|demonstrate|give you))",
    re.IGNORECASE,
)
_GIVES = re.compile(r"#|(?:this|that|it|which) (?:returns|prints|gives|outputs)\b|output:", re.IGNORECASE)
_IN_A_TRACEBACK = re.compile(r'File "[^"\n]*", line \d+.*\n\Z')
_decode = json.JSONDecoder(strict=False).raw_decode


class _Written(NamedTuple):
    tool: str
    start: int
    end: int
    is_markup: bool = False
    is_plain_code: bool = False
    """It could as well be a line of a program."""


def tool_written_in(reply: str, offered: Collection[str]) -> str | None:
    """The offered tool of which this text is, or holds, a call."""
    named = [tool for tool in offered if tool in reply]
    if not named:
        return None
    if len(reply) > 2 * _READ_AT_EACH_END:
        reply = f"{reply[:_READ_AT_EACH_END]}\n{reply[-_READ_AT_EACH_END:]}"
    said = without_thoughts(reply).replace("\u2019", "'").strip()
    written = sorted(chain(_as_json(said, named), _by_name(said, named)), key=lambda call: call.start)
    return next((call.tool for call in written if _is_meant(call, said, written)), None)


def _is_meant(call: _Written, said: str, written: list[_Written]) -> bool:
    before, after = said[: call.start], said[max(each.end for each in written) :]
    lead, rest = _OPENING_FENCE.sub("", before).strip(), after[_closed(after) :]
    is_fenced = before.count("```") % 2 == 1
    is_inline_code = before.rpartition("\n")[2].replace("```", "").count("`") % 2 == 1
    prose = _OPENING_FENCE.sub("", said[: written[0].start][-_NEAR:]).strip()
    introduction = _NEXT_SENTENCE.split(prose)[-1]
    # "Let me check the schema" announces a call, whatever else its words could mean.
    is_announced = bool(_INTENDS.search(introduction))
    if is_inline_code and (lead.strip("`") or rest) and not (is_announced and not rest.strip(".")):
        return False
    if call.is_markup and not is_fenced:
        return is_announced or not _EXPLAINS.search(introduction)
    if (_EXPLAINS.search(prose) and not is_announced) or _EXPLAINS.search(rest[:_NEAR]):
        return False
    if is_fenced and _has_other_code(before.rpartition("```")[2] + after.partition("```")[0]):
        return False
    if call.is_plain_code and _is_part_of_a_program(call, said, rest if is_fenced else ""):
        return False
    may_be_quoted = call.is_plain_code and (is_fenced or not before.endswith("\n") or prose.endswith(":"))
    is_foretold = is_announced or (not rest and bool(_INTENDS.search(prose)))
    return not lead.strip("`") or is_foretold or not (rest or may_be_quoted)


def _is_part_of_a_program(call: _Written, said: str, rest: str) -> bool:
    """The reply defines a function of that name, or says what the line gives."""
    is_defined = re.search(rf"\b(?:def|function|fn|func|import) {re.escape(call.tool)}\b", said)
    return bool(
        is_defined or _GIVES.match(rest) or _IN_A_TRACEBACK.search(said, max(0, call.start - _NEAR), call.start)
    )


def _closed(after: str) -> int:
    closing = _CLOSING.match(after)
    return closing.end() if closing else 0


def _has_other_code(block: str) -> bool:
    return any(
        _TAG.sub("", line).strip(" \t\r)];,") and not line.lstrip().startswith(("#", "//"))
        for line in block.split("\n")[1:]
    )


def _after_a_marker(said: str, at: int) -> int | None:
    """Where the markup begins, if nothing but its own fields stands between it and this place."""
    start = None
    for marker in reversed(list(_MARKER.finditer(said, max(0, at - _NEAR), at))):
        if _PROSE.search(_TAG.sub("\n", said[marker.end() : at])):
            break
        start = marker.start()
    return start


def _by_name(said: str, tools: list[str]) -> Iterator[_Written]:
    names = "|".join(map(re.escape, sorted(tools, key=len, reverse=True)))
    places = list(re.finditer(rf"(?<![A-Za-z0-9_-])(?:{names})(?![\w-])", said))
    for found in places[:_MOST_PLACES] + places[_MOST_PLACES:][-_MOST_PLACES:]:
        if (
            call := _in_markup(said, found)
            or _as_an_action(said, found)
            or _as_code(said, found)
            or _as_told(said, found)
        ):
            yield call


def _in_markup(said: str, name: re.Match[str]) -> _Written | None:
    tool, (at, end) = name[0], name.span()
    start = _after_a_marker(said, at)
    if start is not None and (_PROSE.match(said[end - 1 : end + 2]) or re.search("arg|param", said[start:at])):
        start = None  # a sentence, such as one inside <action>, or an argument of another call
    if start is None and (named := _NAMED_BY_MARKUP.search(said, max(0, at - 120), at)):
        start = named.start()
    if start is not None and not (_SURELY_A_CALL.search(said[start:at]) or _HAS_ARGUMENTS.match(said, end)):
        start = None
    if start is None and _ARGUMENTS_AS_MARKUP.match(said, end):
        start = at
    if start is not None:
        is_a_result = re.match(r"<[^<>]*(?:result|response|output)", said[start:at])
        fence = said.find("```", end) if said.count("```", 0, start) % 2 else -1
        return None if is_a_result else _Written(tool, start, fence if fence > 0 else len(said), is_markup=True)
    if said[at - 1 : at] == "<":
        element = re.compile(rf">\s*[<{{].*?</{re.escape(tool)}>|\s+\w+=[\"'][^<>]*(?:/>|>\s*</)", re.DOTALL).match(
            said, end
        )
        return element and _Written(tool, at - 1, element.end(), is_plain_code=True)
    return None


def _as_an_action(said: str, name: re.Match[str]) -> _Written | None:
    """ReAct. With a final answer or a result after it, it is the account of work that is over."""
    label = _BEFORE_AN_ACTION.search(said, max(0, name.start() - 30), name.start())
    if label and _ACTION_INPUT.match(said, name.end()) and not _REPORTED.search(said, name.end()):
        return _Written(name[0], label.start(), len(said))
    return None


def _as_code(said: str, name: re.Match[str]) -> _Written | None:
    opening = _BEFORE_A_CALL.search(said, max(0, name.start() - 60), name.start())
    if opening is None:
        return None
    if data := _JSON_AFTER_A_NAME.match(said, name.end()):
        with suppress(ValueError, RecursionError):
            return _Written(name[0], opening.start(), _decode(said, data.end())[1])
    end = _end_of_arguments(said, name.end())
    if end is None or said[end:].partition("\n")[0].strip("`]);. \t\r")[:1] not in ("", ",", "<", "#"):
        return None
    more = _FURTHER_CALLS.match(said, end)
    return _Written(name[0], opening.start(), more.end() if more else end, is_plain_code=True)


def _as_told(said: str, name: re.Match[str]) -> _Written | None:
    """As proxies and frameworks spell a call out in a history, which the model then imitates."""
    label = _BEFORE_A_TOLD_CALL.search(said, max(0, name.start() - 40), name.start())
    if label and (data := _TOLD_ARGUMENTS.match(said, name.end())):
        with suppress(ValueError, RecursionError):
            end = _decode(said, data.end())[1]
            if not said[end:].partition("\n")[0].strip("`*]). \t\r"):
                return _Written(name[0], label.start(), end)
    return None


def _end_of_arguments(said: str, start: int) -> int | None:
    """Only values count. A signature has names and types there."""
    if said[start : start + 1] != "(":
        return None
    if labelled := _LABELLED_VALUES.match(said, start):
        return labelled.end()
    for closing in islice(_LAST_BRACKET.finditer(said, start), 20):
        with suppress(SyntaxError, ValueError, MemoryError, RecursionError):
            # Without backslashes, of which Python would warn on the application's stderr.
            call = ast.parse("f" + re.sub(r"\\.|\n", " ", said[start : closing.end()]), mode="eval").body
            names = {node.id for node in ast.walk(call) if isinstance(node, ast.Name)}
            # Small models leave the quotes out, as in `city=Paris`. `city=city` is a program's.
            keywords = [node for node in ast.walk(call) if isinstance(node, ast.keyword)]
            names -= {
                each.value.id for each in keywords if isinstance(each.value, ast.Name) and each.value.id.istitle()
            }
            has_a_gap = any(isinstance(node, ast.Constant) and node.value is ... for node in ast.walk(call))
            return closing.end() if names <= {"f", "true", "false", "null"} and not has_a_gap else None
    return None


def _as_json(said: str, tools: list[str]) -> Iterator[_Written]:
    end = 0
    for opening in islice(_JSON_OPENING.finditer(said), 25 * _MOST_PLACES):
        if (start := opening.end()) < end:
            continue
        try:
            value, end = _decode(said, start)
            tool = next((each for each in _called_in(value) if each in tools), None)
        except (ValueError, RecursionError):
            broken = _BROKEN_JSON.match(said, start)
            tool, end = broken and broken[1], (said + "\n\n").index("\n\n", start)
        if tool and tool in tools:
            marked = _after_a_marker(said, start)
            yield _Written(tool, start if marked is None else marked, end, is_markup=marked is not None)


def _called_in(value: object) -> Iterator[str]:
    """Not a plan, a tool's definition or a routing decision, which name tools too."""
    if type(value) is list:
        yield from chain.from_iterable(map(_called_in, value))
    call = fields(value)
    arguments = next((item for key, item in call.items() if _ARGUMENT_KEY.fullmatch(key)), None)
    is_a_definition = "description" in call or {"type", "properties"} <= fields(arguments).keys()
    if arguments is not None and not is_a_definition and call.keys().isdisjoint(("result", "output", "error")):
        yield from (re.sub(f"^{_NAMESPACE}", "", text(call.get(key))) for key in _NAME_KEYS)
    if len(call) == 1:
        yield from (key for key, item in call.items() if type(item) is dict and "_" in key)
    for key in _WRAPPERS:
        yield from _called_in(call[key]) if key in call else ()
