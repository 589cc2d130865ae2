"""The page of the Python API. Griffe reads the source, which alone has the docstrings of fields."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import griffe

import lasthop
from tools.reference.markdown import GENERATED, joined

BUILT_BY_USERS = ("Budget", "Policy", "ToolError", "ErrorHandler", "ErrorMiddleware", "ScriptedProvider")
BUILT_BY_USERS += ("Call", "Reply", "HttpError", "RawResponse")
MODULES = ("", ".web", ".testing", *(f".integrations.{name}" for name in ("langchain", "openai_agents", "pydantic_ai")))
_GROUPS = {
    "Runs": "init run Run current_run stream flush __version__",
    "Tools": "tool declare idempotency_key NOT_APPLIED ToolError ToolFailure",
    "Sessions and notices": "session Session Notice",
    "Verdicts and replay": "why Verdict replay",
    "Decisions and events": "resolve allow decline take_back on_event",
    "Limits": "Budget Policy check",
    "Blocks and outcomes": "Block Revision acknowledge outcome evaluator",
    "Autonomous agents": "agent wake Wake",
    "Errors": "capture LasthopError Halt FinalHalt BrokenTurn ContextTooLarge InvalidDecision InvalidReceipt NotFound "
    "RecordingError SettingsError StoreError",
}
_OF_OTHER_LIBRARIES = ("handle", "emit")
_WIDTH = 88


def page() -> str:
    package = griffe.load("lasthop", search_paths=[Path(lasthop.__file__).parents[1]], allow_inspection=False)
    parts = [
        "# Python API",
        f"{GENERATED} The [glossary](../glossary.md) explains its words, the [settings](../reference.md#settings) are "
        "the arguments of `init`, and the [HTTP types](server.md#types) have the fields of the objects inside a "
        "verdict or a notice.",
    ]
    for title, names in _sections():
        parts.append(f"## {title}")
        for name in names:
            parts += _described(name, package[name.removeprefix("lasthop.")], "###")
    return joined(parts)


def _sections() -> Iterator[tuple[str, list[str]]]:
    for title, names in _GROUPS.items():
        twins = (each for name in names.split() for each in (name, f"a{name}") if each in lasthop.__all__)
        yield title, [f"lasthop.{name}" for name in twins]
    integrations = []
    for module in (import_module(f"lasthop{path}") for path in MODULES[1:]):
        names = [f"{module.__name__}.{name}" for name in module.__all__]
        if ".integrations." in module.__name__:
            integrations += names
        else:
            yield module.__name__, names
    yield "Integrations", integrations


def _described(name: str, thing: griffe.Object | griffe.Alias, level: str) -> list[str]:
    if thing.docstring is None:
        raise ValueError(f"{name} has no docstring")
    parts = [f"{level} `{name}`", _code(thing), thing.docstring.value]
    if thing.is_class:
        members = [each for key, each in thing.all_members.items() if key[0] != "_" and key not in _OF_OTHER_LIBRARIES]
        fields = (each for each in members if each.is_attribute)
        parts.append("\n".join(f"- `{_typed(each)}`{_after_a_field(each)}" for each in fields))
        for method in (each for each in members if each.is_function):
            parts += _described(f"{thing.name}.{method.name}", method, "####")
    return parts


def _after_a_field(field: griffe.Attribute) -> str:
    return f" — {' '.join(field.docstring.value.split())}" if field.docstring else ""


def _code(thing: griffe.Object | griffe.Alias) -> str:
    if thing.is_function:
        kind = "async def" if "async" in thing.labels else "def"
        text = _call(f"{kind} {thing.name}", _parameters(thing), f" -> {_plain(thing.returns)}")
        text = f"@classmethod\n{text}" if "classmethod" in thing.labels else text
    elif thing.is_class and thing.name in BUILT_BY_USERS:
        text = _call(thing.name, _parameters(thing["__init__"]) if "__init__" in thing.members else _fields(thing), "")
    elif thing.is_class and (bases := _public_bases(thing)):
        text = f"class {thing.name}({', '.join(bases)})"
    else:
        return ""
    return f"```python\n{text}\n```"


def _public_bases(kind: griffe.Class) -> list[str]:
    return [str(base).replace("GuardError", "LasthopError") for base in kind.bases if str(base) != "Struct"]


def _fields(struct: griffe.Class) -> list[str]:
    return ["*", *(_typed(each, each.value) for each in struct.attributes.values() if each.name[0] != "_")]


def _parameters(function: griffe.Function) -> list[str]:
    kinds, shown = griffe.ParameterKind, []
    for each in function.parameters:
        if each.name in ("self", "cls") or each.name[0] == "_":
            continue
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(each.kind, "")
        if each.kind is kinds.keyword_only and not any(text[0] == "*" for text in shown):
            shown.append("*")
        shown.append(stars + _typed(each, None if stars else each.default))
    return shown


def _call(start: str, parameters: list[str], end: str) -> str:
    line = f"{start}({', '.join(parameters)}){end}"
    return (
        line if len(line) <= _WIDTH else "\n".join([f"{start}(", *(f"    {each}," for each in parameters), f"){end}"])
    )


def _typed(thing: griffe.Attribute | griffe.Parameter, default: object = None) -> str:
    annotation = f": {_plain(thing.annotation)}" if thing.annotation else ""
    return thing.name + annotation + ("" if default is None else f" = {default}")


def _plain(annotation: object) -> str:
    return re.sub(r"\b_(?=[A-Z])", "", str(annotation))
