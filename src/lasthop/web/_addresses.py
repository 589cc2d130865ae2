"""Where the server is, as a request shows it; and where the store is, which no answer shows."""

from collections.abc import Callable
from urllib.parse import quote

from fastapi import Request
from starlette.types import Scope

from lasthop._runtime.journal import process


def root_of(request: Request) -> str:
    """The prefix under which the server is mounted."""
    return quote(request.scope.get("root_path", "").rstrip("/"))


def home_of(request: Request) -> str:
    """That prefix as a path of its own, as a cookie needs it."""
    return root_of(request) or "/"


def console_url(request: Request) -> str:
    return process.recorder().settings.console_url or f"{request.url.scheme}://{request.url.netloc}{root_of(request)}"


def path_below_prefix(scope: Scope) -> str:
    path: str = scope.get("path", "").removeprefix(scope.get("root_path", "").rstrip("/"))
    return path


def own_path(request: Request) -> str:
    return quote(path_below_prefix(request.scope)) or "/"


def without_the_stores_address(text: str, as_written: Callable[[str], str] = str) -> str:
    """It is in the messages that a command prints, where it helps. Whoever sees a page has no use for it."""
    settings = process.recorder().settings
    for address in (as_written(str(each)) for each in (settings.errors_location, settings.url)):
        text = text.replace(f"the store at {address}", "the store").replace(address, "the store")
    return text
