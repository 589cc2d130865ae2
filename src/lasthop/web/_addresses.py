"""Where the server is, as a request shows it."""

from urllib.parse import quote

from fastapi import Request

from lasthop._runtime.journal import process


def root_of(request: Request) -> str:
    """The prefix under which the server is mounted."""
    return quote(request.scope.get("root_path", "").rstrip("/"))


def console_url(request: Request) -> str:
    return process.recorder().settings.console_url or f"{request.url.scheme}://{request.url.netloc}{root_of(request)}"


def own_path(request: Request) -> str:
    path: str = request.scope["path"].removeprefix(request.scope.get("root_path", "").rstrip("/"))
    return quote(path) or "/"
