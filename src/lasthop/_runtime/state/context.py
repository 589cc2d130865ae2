"""Which run the running code belongs to, and how that follows it into other threads."""

import functools
import threading
from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import TYPE_CHECKING, Any

from lasthop._runtime.base.patching import patch

if TYPE_CHECKING:
    from lasthop._runtime.state.live_run import Scope

_scope: ContextVar["Scope | None"] = ContextVar("lasthop_run", default=None)
_started_by: ContextVar["Scope | None"] = ContextVar("lasthop_thread_origin", default=None)
_whole_process: "Scope | None" = None

bind = _scope.set


def bound() -> "Scope | None":
    """What the context holds, which may be a run that has closed."""
    return _scope.get() or _whole_process


def unbind(scope: "Scope") -> None:
    # Not a token's reset: a generator may be closed in another context than it was opened in.
    if bound() is scope:
        bind(scope.outer)


def open_scope() -> "Scope | None":
    scope = bound()
    while scope is not None and not scope.is_open:
        scope = scope.outer
    return scope


def scope_for_calls() -> "Scope | None":
    """The run to which a tool call or model request belongs."""
    scope = _scope.get() or _whole_process
    while scope is not None and not (scope.is_open or (scope.takes_calls and not _may_serve_others(scope))):
        scope = scope.outer
    return scope


def _may_serve_others(closed: "Scope") -> bool:
    """A thread that a closed run once started may be a shared worker, now busy for another run."""
    return _started_by.get() is closed and bool(closed.recorder.open_runs)


def bind_whole_process(scope: "Scope") -> None:
    global _whole_process
    _whole_process = scope


def call_within(scope: "Scope | None", function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = _scope.set(scope)
    try:
        return function(*args, **kwargs)
    finally:
        _scope.reset(token)


@functools.cache
def follow_threads() -> None:
    """A write in a user's own thread would otherwise go unrecorded, and its retry be called safe."""
    from concurrent.futures import ThreadPoolExecutor

    plain_start = threading.Thread.start
    plain_submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @functools.wraps(plain_start)
    def start(self: threading.Thread) -> None:
        scope = _scope.get()
        if scope is not None and not self.name.startswith("lasthop-"):
            self.run = functools.partial(_run_thread, self, scope, self.run)  # type: ignore[method-assign]
        plain_start(self)

    @functools.wraps(plain_submit)
    def submit(self: ThreadPoolExecutor, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        scope = _scope.get()
        if scope is None or type(self).__name__ == "InterpreterPoolExecutor":
            return plain_submit(self, function, *args, **kwargs)
        # The run goes with the job. A worker that starts now must not keep it for the jobs of others.
        return call_within(None, plain_submit, self, call_within, scope, function, *args, **kwargs)

    threading.Thread.start = start  # type: ignore[method-assign]
    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign,assignment]


def follow_thread_pools(pools: ModuleType) -> None:
    """The same for `multiprocessing.pool.ThreadPool`."""

    def with_the_run(plain: Any) -> Callable[..., Any]:
        return lambda self, func, *args, **kwargs: plain(
            self, functools.partial(call_within, _scope.get(), func), *args, **kwargs
        )

    for name in ("apply_async", "_map_async", "imap", "imap_unordered"):
        patch(pools.ThreadPool, name, with_the_run)


def _run_thread(thread: threading.Thread, scope: "Scope", run: Callable[[], None]) -> None:
    _started_by.set(scope)
    try:
        call_within(scope, run)
    finally:
        vars(thread).pop("run", None)
