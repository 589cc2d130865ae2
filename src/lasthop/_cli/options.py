"""The options that several commands take, and how their values are read."""

import importlib
import os
import sys
import time
import traceback
from collections.abc import Iterable
from types import ModuleType
from typing import Annotated

import typer

from lasthop._cli.output import fail
from lasthop._facts.moments import moment
from lasthop._public.setup import init
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.journal import process

Url = Annotated[
    str | None, typer.Option("--url", help="The store. By default LASTHOP_URL, or .lasthop/ in this folder.")
]
Modules = Annotated[
    list[str] | None, typer.Option(metavar="MODULE", help="A module or file with @lasthop.on_event. May be repeated.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Writes = Annotated[
    list[str] | None, typer.Option(metavar="GLOB,...", help="The tools that write. By default LASTHOP_WRITES.")
]
Reads = Annotated[
    list[str] | None,
    typer.Option(metavar="GLOB,...", help="The tools that only read; '*' for all others. By default LASTHOP_READS."),
]
RunName = Annotated[
    str | None,
    typer.Argument(metavar="[RUN]", help="A run's id, the start of one, or AGENT#NUMBER. By default the latest run."),
]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]
Host = Annotated[str, typer.Option(help="The address to listen on. By default this machine only.")]
Upstreams = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=URL", help="A provider. May be repeated. By default openai, anthropic and gemini."),
]
PolicyFile = Annotated[
    str | None, typer.Option(metavar="FILE|MODULE:NAME", help="A JSON or TOML file, or a Policy in your code.")
]
Limit = Annotated[int, typer.Option(min=1, max=10**9, help="How many at most.")]
Since = Annotated[str | None, typer.Option(help="An age such as 30m or 7d, or an ISO date.")]
Tags = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="May be repeated.")]


def one_of(option: str, value: str | None, known: Iterable[str]) -> str | None:
    if value is not None and value not in list(known):
        fail(f"--{option} must be one of {', '.join(known)}; not {value!r}", 2)
    return value


def since_option(text: str | None) -> float | None:
    try:
        return None if text is None else moment(text, time.time())
    except ValueError as error:
        fail(f"--since {error}", 2)


def load_modules(modules: list[str] | None, url: str | None, **options: object) -> Settings:
    """Gives the settings as the modules have left them, with `options`."""
    if not modules:
        return Settings.load(url=url, **options)
    if url is not None:
        os.environ["LASTHOP_URL"] = url  # so that a module's own `init()` keeps it
    init()
    for module in modules:
        users_module(module)
    given, names = Settings.load(**options), [name for name, value in options.items() if value is not None]
    return process.recorder().settings._replace(**{name: getattr(given, name) for name in names})


def users_module(name: str) -> ModuleType:
    """Imports it, by its name or its file."""
    folder, name = os.path.split(name.removesuffix(".py")) if name.endswith(".py") else ("", name)
    sys.path.insert(0, os.path.abspath(folder))
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith("<")][2:]
        place = "".join(f" at {each.filename}:{each.lineno}" for each in frames[:1])
        fail(f"Cannot import {name}: {type(error).__name__}{place}: {error}", 2)
