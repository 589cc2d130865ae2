"""Writes docs/reference.md from the code."""

import ast
import inspect
import itertools
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import typer.main

from lasthop._cli import app
from lasthop._facts.causes import describe
from lasthop._facts.vocabulary import Cause, FindingCode
from lasthop._runtime.base.settings import Settings

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"


def page() -> str:
    causes = [
        (f"`{cause}`", info.retry or "unknown", info.explanation, info.operator_step)
        for cause, info in zip(Cause, map(describe, Cause), strict=True)
    ]
    findings = [(f"`{name.lower()}`", text) for name, text in _described(FindingCode)]
    settings = [(f"`{name.upper()}`", _default(name), text) for name, text in _described(Settings)]
    parts = [
        "# Reference",
        "`make reference` writes this page from the code. Every set of codes may grow.",
        "## Causes",
        "`retry` is the usual value; an error may show that another applies.",
        _table(("cause", "retry", "meaning", "for the operator"), causes),
        "## Findings",
        _table(("code", "when"), findings),
        "## Settings",
        "Each is an argument of `lasthop.init()` in lower case, or a `LASTHOP_*` variable. The argument wins.",
        _table(("setting", "default", "meaning"), settings),
        "## Commands",
        "Each takes `--url`, for another store than `LASTHOP_URL`'s.",
        *(part for name, command in commands() for part in _command(name, command)),
    ]
    return "\n\n".join(parts) + "\n"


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
    return [f"### {name}", " ".join(command.help.split()), *([_table(("takes", "meaning"), rows)] if rows else [])]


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


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = (headings, ("---",) * len(headings), *rows)
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(page())
