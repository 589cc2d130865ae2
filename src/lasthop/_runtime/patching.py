"""Patches a library when the host imports it, and never imports one itself."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import wrapt

from lasthop._runtime.containment import contained


def when_imported(module_name: str, hook: Callable[[ModuleType], None]) -> None:
    def apply(module: ModuleType) -> None:
        with contained:
            hook(module)

    wrapt.register_post_import_hook(apply, module_name)


def patch(owner: object, name: str, wrap: Callable[[Any], Callable[..., Any]]) -> None:
    """Does nothing if the library's version lacks the name, or if it is patched: two names may be one module."""
    plain = getattr(owner, name, None)
    if plain is not None and not hasattr(plain, "_is_lasthops"):
        patched = functools.wraps(plain)(wrap(plain))
        patched._is_lasthops = True  # type: ignore[attr-defined]
        setattr(owner, name, patched)
