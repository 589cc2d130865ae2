"""Lets a `BrokenTurn` out of `requests`, which would put a connection error of its own in its place."""

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from lasthop._runtime.base.halts import BrokenTurn, guard_error
from lasthop._runtime.base.patching import patch
from lasthop._runtime.state import context


def install(models: ModuleType) -> None:
    patch(models.Response, "iter_content", _reading)


def _reading(plain: Any) -> Callable[..., Any]:
    def iter_content(self: Any, *args: Any, **kwargs: Any) -> Any:
        chunks = plain(self, *args, **kwargs)
        return chunks if context.bound() is None else _unwrapping(chunks)

    return iter_content


def _unwrapping(chunks: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from chunks
    except OSError as error:
        if not (error.args and isinstance(wrapped := error.args[0], BrokenTurn)):
            raise
        broken = guard_error(BrokenTurn, wrapped._failure, also=type(error))
        vars(broken).update(request=None, response=None)
        raise broken from wrapped.__cause__
