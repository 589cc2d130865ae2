"""Lets a real thread of gevent's pool wait for the store.

Under gevent's patches our threads are greenlets, and our locks are gevent's, which can miss a release in another real
thread. So a pool's thread hands its waiting to the hub that gave it the job.
"""

import contextvars
import functools
from collections.abc import Callable
from typing import Any

_hub: contextvars.ContextVar[Any] = contextvars.ContextVar("lasthop_gevent_hub", default=None)


def job_of(pool: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    from gevent import monkey

    if not monkey.is_module_patched("threading"):
        return function
    return functools.partial(_call_for, _hub.get() or pool.hub, function)


def wait_for(work: Callable[[], Any]) -> Any:
    """Does the work here, unless this is a pool's thread."""
    if (hub := _hub.get()) is None:
        return work()
    from gevent import monkey, spawn_raw

    context, ended = contextvars.copy_context(), monkey.get_original("_queue", "SimpleQueue")()

    def in_a_greenlet() -> None:
        try:
            ended.put((context.run(_call_for, None, work), None))
        except BaseException as error:
            ended.put((None, error))

    hub.loop.run_callback_threadsafe(spawn_raw, in_a_greenlet)
    result, error = ended.get()
    if error is not None:
        raise error
    return result


def _call_for(hub: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = _hub.set(hub)
    try:
        return function(*args, **kwargs)
    finally:
        _hub.reset(token)
