"""Which run and tool call the running code belongs to, and how that follows it into other threads."""

import functools
import os
import threading
from collections.abc import Callable
from contextvars import Context, ContextVar
from types import ModuleType
from typing import TYPE_CHECKING, Any

from lasthop._runtime.base import gevent_pool
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.patching import patch

if TYPE_CHECKING:
    from lasthop._runtime.state.live_run import LiveRun

_bound: ContextVar["LiveRun | None"] = ContextVar("lasthop_run", default=None)
_started_by: ContextVar["LiveRun | None"] = ContextVar("lasthop_thread_origin", default=None)
_whole_process: "LiveRun | None" = None
running_call: ContextVar[Any] = ContextVar("lasthop_tool_call", default=None)
"""The `ToolCall` whose body this is. It follows into threads with the run, since a body may send its requests there."""

bind = _bound.set


def bound() -> "LiveRun | None":
    """What the context holds, which may be a run that has closed."""
    return _bound.get() or _whole_process


def unbind(run: "LiveRun") -> None:
    # Not a token's reset: a generator may be closed in another context than it was opened in.
    if bound() is run:
        bind(run.outer)


def open_run() -> "LiveRun | None":
    run = bound()
    while run is not None and not run.is_open:
        run = run.outer
    return run


def run_for_calls() -> "LiveRun | None":
    """The run to which a tool call or model request belongs."""
    run = _bound.get() or _whole_process
    while run is not None and not (run.is_open or (run.lifetime.takes_calls and not _may_serve_others(run))):
        run = run.outer
    return run


def _may_serve_others(closed: "LiveRun") -> bool:
    """A thread that a closed run once started may be a shared worker, now busy for another run."""
    return _started_by.get() is closed and bool(closed.recorder.open_runs)


def bind_whole_process(run: "LiveRun") -> None:
    global _whole_process
    _whole_process = run


def _call_within(run: "LiveRun | None", call: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    run_token, call_token = _bound.set(run), running_call.set(call)
    try:
        return function(*args, **kwargs)
    finally:
        running_call.reset(call_token)
        _bound.reset(run_token)


def _as_from_here(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(_call_within, _bound.get(), running_call.get(), function)


@functools.cache
def follow_threads() -> None:
    """A write in a user's own thread would otherwise go unrecorded, and its retry be called safe."""
    from concurrent.futures import ThreadPoolExecutor

    plain_start = threading.Thread.start
    plain_submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @functools.wraps(plain_start)
    def start(self: threading.Thread) -> None:
        run = _bound.get()
        if run is not None and not self.name.startswith("lasthop-"):
            self.run = functools.partial(_run_thread, self, run, _as_from_here(self.run))  # type: ignore[method-assign]
        plain_start(self)

    @functools.wraps(plain_submit)
    def submit(self: ThreadPoolExecutor, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        run = _bound.get()
        if run is None or type(self).__name__ == "InterpreterPoolExecutor":
            return plain_submit(self, function, *args, **kwargs)
        # The run goes with the job. A worker that starts now must not keep it for the jobs of others.
        return _call_within(None, None, plain_submit, self, _as_from_here(function), *args, **kwargs)

    threading.Thread.start = start  # type: ignore[method-assign]
    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign,assignment]


def follow_thread_pools(pools: ModuleType) -> None:
    """The same for `multiprocessing.pool.ThreadPool`."""
    for name in ("apply_async", "_map_async", "imap", "imap_unordered"):
        patch(pools.ThreadPool, name, _with_the_run)


def follow_gevent_threads(pools: ModuleType) -> None:
    def spawning(plain: Any) -> Callable[..., Any]:
        def spawn(self: Any, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            return plain(self, gevent_pool.job_of(self, _as_from_here(func)), *args, **kwargs)

        return spawn

    patch(pools.ThreadPool, "spawn", spawning)


def _with_the_run(plain: Any) -> Callable[..., Any]:
    return lambda self, func, *args, **kwargs: plain(self, _as_from_here(func), *args, **kwargs)


def follow_greenlets(gevent: ModuleType) -> None:
    """A greenlet starts with an empty context. It gets the run, and none of the application's own variables."""

    def carry_into(greenlet: Any) -> None:
        run = _bound.get()
        # Under gevent's patches a thread is a greenlet too, and `follow_threads` decides about those.
        is_a_thread = isinstance(getattr(getattr(greenlet, "_run", None), "__self__", None), threading.Thread)
        if run is not None and not is_a_thread and greenlet.gr_context is None:
            greenlet.gr_context = carried = Context()
            carried.run(_bound.set, run)
            carried.run(_started_by.set, run)
            carried.run(running_call.set, running_call.get())

    gevent.Greenlet.add_spawn_callback(carry_into)


def _run_thread(thread: threading.Thread, run: "LiveRun", target: Callable[[], None]) -> None:
    _started_by.set(run)
    try:
        target()
    finally:
        vars(thread).pop("run", None)


def _before_fork() -> None:
    with contained:
        run = bound()
        while run is not None:
            run.lifetime.share_with_forks()
            run = run.outer


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)
