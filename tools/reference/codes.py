"""The page of causes, findings, settings and commands."""

import ast
import inspect
import itertools
import textwrap
from collections.abc import Iterator
from typing import Any

import typer.main

from lasthop._cli import app
from lasthop._facts.causes import describe
from lasthop._facts.vocabulary import Cause, FindingCode
from lasthop._runtime.base.settings import Settings
from tools.reference.markdown import GENERATED, joined, table


def page() -> str:
    causes = [
        (f"`{cause}`", info.retry or "unknown", info.explanation, info.operator_step)
        for cause, info in zip(Cause, map(describe, Cause), strict=True)
    ]
    findings = [(f"`{name.lower()}`", text) for name, text in _described(FindingCode)]
    settings = [(f"`{name.upper()}`", _default(name), text) for name, text in _described(Settings)]
    parts = [
        "# Causes, settings and commands",
        f"{GENERATED} Every set of codes may grow.",
        "## Causes",
        "`retry` is the usual value; an error may show that another applies.",
        table(("cause", "retry", "meaning", "for the operator"), causes),
        "## Findings",
        table(("code", "when"), findings),
        "## Settings",
        "Give each to `lasthop.init()` in lower case, as in `tape_days=3`, or as an environment variable with "
        "`LASTHOP_` before it, as in `LASTHOP_TAPE_DAYS=3`. The argument wins.",
        table(("setting", "default", "meaning"), settings),
        "## Commands",
        "Each takes `--url`, for another store than `LASTHOP_URL`'s.",
        *(part for name, command in commands() for part in _command(name, command)),
    ]
    return joined(parts)


def commands(group: Any = None, path: str = "lasthop") -> Iterator[tuple[str, Any]]:
    for name, command in (group or typer.main.get_command(app)).commands.items():
        yield f"{path} {name}", command
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")


def _command(name: str, command: Any) -> list[str]:
    rows = [
        (f"`{_spelling(parameter)}`", " ".join(filter(None, (parameter.help, _given_default(parameter)))))
        for parameter in command.params
        if parameter.name != "url"
    ]
    return [f"### {name}", " ".join(command.help.split()), *([table(("takes", "meaning"), rows)] if rows else [])]


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return str(parameter.metavar or parameter.name.upper())
    value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
    return ", ".join([*parameter.opts, *parameter.secondary_opts]) + value


def _given_default(parameter: Any) -> str:
    return f"Default: {parameter.default}." if parameter.default and not parameter.is_flag else ""


def _default(name: str) -> str:
    value = Settings._field_defaults.get(name)
    return "" if value in (None, ()) else f"`{value}`".lower()


def _described(kind: type) -> Iterator[tuple[str, str]]:
    """Each of a class's members, with the text under it. Python keeps those only in the source."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
    for statement, after in itertools.pairwise([*definition.body, None]):
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            name = (statement.targets[0] if isinstance(statement, ast.Assign) else statement.target).id
            if not isinstance(after, ast.Expr):
                raise ValueError(f"{kind.__name__}.{name} has no description")
            yield name, " ".join(after.value.value.split())
