"""With `serverless`, a run's end waits until it is stored: the process may be frozen or ended the next moment."""

import functools
import threading
import time
import weakref

from lasthop._facts.errors import StoreError
from lasthop._runtime.base import gevent_pool, threads
from lasthop._runtime.base.containment import contained
from lasthop._runtime.base.frameworks import shielded_from_anyio
from lasthop._runtime.errors.api import flush_errors
from lasthop._runtime.journal.recorder import WRITING_THREAD, Recorder
from lasthop._runtime.state.live_run import LiveRun

BRIEF_WAIT_S = 0.5
"""For a store that has kept a caller waiting. It is enough for one that is back."""
_ERRORS_WAIT_S = 1.0
_waited_in_vain: "weakref.WeakSet[Recorder]" = weakref.WeakSet()


def is_awaited(run: LiveRun) -> bool:
    """A child leaves the wait to a parent that this process has yet to end."""
    return run.recorder.settings.serverless and not any(each.is_owner and each.is_open for each in run.ancestry())


def wait_until_stored(recorder: Recorder) -> None:
    # The collector may close an abandoned generator on the very thread that would store its end.
    if threading.current_thread().name != WRITING_THREAD:
        gevent_pool.wait_for(functools.partial(_store, recorder, time.monotonic()))


async def await_stored(recorder: Recorder) -> None:
    """A cancellation is put off until the wait is over, since the process may be frozen once its handler has ended."""
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:  # another event loop than asyncio's
        wait_until_stored(recorder)
        return
    storing, cancellation = asyncio.wrap_future(threads.start(_store, recorder, time.monotonic())), None
    with shielded_from_anyio():
        while not storing.done():
            try:
                await asyncio.wait([storing])
            except asyncio.CancelledError as error:
                cancellation = error
    if cancellation is not None:
        raise cancellation


def _store(recorder: Recorder, since: float) -> None:
    with contained:
        patience_s = recorder.settings.ledger_timeout
        if recorder.hangs or (recorder in _waited_in_vain and recorder.is_away):
            patience_s = min(patience_s, BRIEF_WAIT_S)
        deadline = since + patience_s
        if recorder.connector.store is None:
            try:
                recorder.connector.open(max(0.0, deadline - time.monotonic()))
                deadline = time.monotonic() + patience_s  # a cold start is no outage
            except StoreError:  # the writer reports it, and the flush only spools
                deadline = 0.0
        if recorder.flush(max(0.0, deadline - time.monotonic())):
            _waited_in_vain.discard(recorder)
            flush_errors(min(patience_s, _ERRORS_WAIT_S))
        elif time.monotonic() - since > BRIEF_WAIT_S:
            _waited_in_vain.add(recorder)
