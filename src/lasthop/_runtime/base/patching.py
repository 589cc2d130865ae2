"""Patches a library when the host imports it, and never imports one itself.

wrapt has such hooks too, but importing it takes longer than all of `init` may.
"""

import functools
import importlib.util
import sys
import threading
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from lasthop._runtime.base.containment import contained, warn_once
from lasthop._store.db.fork_barrier import fork_barrier

Hook = Callable[[ModuleType], None]


class _Watcher:
    """Lets the other finders find a watched module, and stands in for its loader."""

    def __init__(self) -> None:
        self.hooks: dict[str, list[Hook]] = {}
        self._finding: set[tuple[str, int]] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.hooks or (search := (name, threading.get_ident())) in self._finding:
            return None
        self._finding.add(search)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(search)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, self.hooks[name])  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, hooks: list[Hook]) -> None:
        self._loader, self._hooks = loader, hooks

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None and isinstance(module.__spec__.loader, _Loader):
            module.__spec__.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _apply(self._hooks, module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)


_watcher = _Watcher()


def when_imported(module_name: str, hook: Hook) -> None:
    hooks = _watcher.hooks.setdefault(module_name, [])
    hooks.append(hook)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
    if sys.modules.get(module_name) is not None:
        with contained:
            _apply(hooks, importlib.import_module(module_name))  # waits, if another thread is still importing it


def _apply(hooks: list[Hook], module: ModuleType) -> None:
    while hooks:
        with contained, fork_barrier:  # a hook imports its own modules
            hooks.pop(0)(module)


def patch(owner: object, name: str, wrap: Callable[[Any], Callable[..., Any]]) -> None:
    """Warns if the library's version lacks the name. Does nothing if it is patched: two names may be one module."""
    plain = getattr(owner, name, None)
    if plain is None:
        where = f"{owner.__module__}.{owner.__name__}" if isinstance(owner, type) else getattr(owner, "__name__", "")
        warn_of_missing_hook(f"{where}.{name}")
    elif not hasattr(plain, "_is_lasthops"):
        patched = functools.wraps(plain)(wrap(plain))
        patched._is_lasthops = True  # type: ignore[attr-defined]
        setattr(owner, name, patched)


def warn_of_missing_hook(target: str) -> None:
    warn_once(
        f"The installed version has no hook for Lasthop at {target}, so calls through it may go unseen and unguarded. "
        "Put @lasthop.tool on your write tools, and see `lasthop doctor` after a run."
    )
